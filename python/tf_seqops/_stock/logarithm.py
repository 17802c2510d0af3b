"""The logarithm of probabilities, with a gradient that stays finite."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tf_seqops._stock import floats


def logarithm(probabilities: tf.Tensor, epsilon: float = 0) -> tf.Tensor:
    """Returns `log(probabilities + epsilon)` in float32, or in float64 if they are that."""
    values = tf.cast(probabilities, floats.sum_type(probabilities))
    values = values + epsilon if epsilon else values
    raised = with_finite_inverse(values, probabilities.dtype)
    if raised is values:
        return _log(values)
    return _log(raised) + tf.stop_gradient(tf.math.log(values / raised))


def with_finite_inverse(values: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns the p to use in the logarithm's derivative, 1 / p, if that will be a `dtype`.

    float16 cannot hold it for a subnormal p. Such a p gets the derivative of the least normal one,
    so that the softmax before it does not make NaN.
    """
    if dtype != tf.float16:
        return values
    least_normal = float(np.finfo(np.float16).smallest_normal)
    return values + tf.stop_gradient(tf.maximum(values, least_normal) - values)


@tf.custom_gradient
def _log(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """An incoming gradient of 0 stays 0, so that padding may hold anything."""
    return tf.math.log(values), lambda grad: tf.math.xdivy(tf.convert_to_tensor(grad), values)
