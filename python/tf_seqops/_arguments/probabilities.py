"""Refuses probabilities that were given as logits, or takes their logarithm.

A second softmax makes every frame nearly uniform, so a loss stalls and a beam search reads nothing.
The kernels refuse probabilities by themselves, and tf_ops/core/probabilities.h has their rule.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from seqops._text.frames import NEGATIVE, RULED_OUT
from tf_seqops._arguments import checks
from tf_seqops._arguments.limits import DISTRIBUTION_SLACK
from tf_seqops._stock import floats
from tf_seqops._stock.axes import along_batch

NOTHING, PROBABILITIES, LOGITS = 0.0, 1.0, 2.0
"""The evidence that a frame gives. That of several frames is the greatest of theirs."""

_ERROR = (
    "These logits are probabilities, as a softmax gives them, and a second softmax would make the "
    "results wrong. Remove the model's last softmax, or pass from_logits=False. If they are "
    "logits, pass from_logits=True."
)


def refuse_softmax_op(logits: tf.Tensor, in_parts: bool = False) -> None:
    """Raises while tracing if logits come straight from a softmax, or `in_parts` if a part does.

    That reaches a program in which nothing else could raise.
    """
    if not tf.is_symbolic_tensor(logits):
        return
    op = logits.op
    while op.type in ("Cast", "Identity"):
        op = op.inputs[0].op
    if op.type == "Softmax":
        raise ValueError(_ERROR)
    if in_parts and op.type == "ConcatV2":
        for part in op.inputs:
            refuse_softmax_op(part)


def refuse_probabilities(logits: tf.Tensor, used: tf.Tensor) -> tf.Tensor:
    """Requires that the used frames of `[B, T, C]` logits are not probabilities.

    Returns:
        A scalar that is true if they are, for where nothing can raise.
    """
    return refuse_evidence(evidence_in(logits, used))


def evidence_in(logits: tf.Tensor, used: tf.Tensor) -> tf.Tensor:
    """Returns what the used frames of `[..., C]` logits show, as a float32 scalar."""
    values = tf.cast(tf.stop_gradient(logits), floats.sum_type(logits))
    is_nan = floats.is_nan(values)
    fits = (values >= 0) & (values <= 1 + DISTRIBUTION_SLACK)
    values = floats.zero_unless(fits, values)
    total, positives = tf.reduce_sum(values, -1), _count(values > 0, -1)
    counts = (_count(is_nan, -1) < 1) & (positives > 0)
    are_logits = (_count(~(fits | is_nan), -1) > 0) | (total > 1 + DISTRIBUTION_SLACK)
    are_logits |= counts & (total < 1 - DISTRIBUTION_SLACK)
    return tf.maximum(
        LOGITS * tf.minimum(_count(used & are_logits), 1),
        PROBABILITIES * tf.minimum(_count(used & counts & (positives > 1)), 1),
    )


def refuse_evidence(evidence: tf.Tensor) -> tf.Tensor:
    """Does `refuse_probabilities`, given the evidence of one or more softmaxes."""
    found = _count(tf.equal(evidence, PROBABILITIES)) > 0
    with tf.control_dependencies(checks.require(~found, lambda: [_ERROR])):
        return tf.identity(found)


def _count(flags: tf.Tensor, axis: int | None = None) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.float32), axis)


def to_log_probs(
    probabilities: tf.Tensor, used: tf.Tensor, axes: Sequence[str] = ("row", "frame", "class")
) -> tf.Tensor:
    """Returns the logarithm of the used frames of `[B, ..., C]` values. 0 gives `RULED_OUT`."""
    zero, one = tf.zeros([], probabilities.dtype), tf.ones([], probabilities.dtype)
    probabilities = tf.where(tf.expand_dims(used, -1), probabilities, one)
    negative = checks.bad_rows(
        "probabilities",
        probabilities,
        probabilities < zero,
        NEGATIVE,
        axes=axes,
    )
    is_zero = tf.equal(probabilities, zero)
    logits = logarithm(tf.where(is_zero | (probabilities < zero), one, probabilities))
    # The softmax of a frame that is all `RULED_OUT` would be uniform.
    floor = tf.constant(RULED_OUT, logits.dtype)
    floor = floats.infinity_where(tf.reduce_all(is_zero, -1, keepdims=True), floor, -1)
    return checks.mark(along_batch(negative, logits), tf.where(is_zero, floor, logits))


def with_infinities(log_probs: tf.Tensor) -> tf.Tensor:
    """Turns `RULED_OUT` into `-inf`, so that a search never takes such a class."""
    return floats.infinity_where(log_probs <= RULED_OUT, log_probs, -1)


def logarithm(probabilities: tf.Tensor, epsilon: float = 0) -> tf.Tensor:
    """Returns `log(probabilities + epsilon)` in float32, or in float64 if they are that.

    Its derivative is 1 / p, which float16 cannot hold for a subnormal p. Such a p gets the
    derivative of the least normal one, so that the softmax before it does not make NaN.
    """
    values = tf.cast(probabilities, floats.sum_type(probabilities))
    values = values + epsilon if epsilon else values
    if probabilities.dtype != tf.float16:
        return _log(values)
    least_normal = float(np.finfo(np.float16).smallest_normal)
    raised = values + tf.stop_gradient(tf.maximum(values, least_normal) - values)
    return _log(raised) + tf.stop_gradient(tf.math.log(values / raised))


@tf.custom_gradient
def _log(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """An incoming gradient of 0 stays 0, so that padding may hold anything."""
    return tf.math.log(values), lambda grad: tf.math.xdivy(tf.convert_to_tensor(grad), values)
