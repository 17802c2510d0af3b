"""The mean of each ragged row, and its gradients."""

import tensorflow as tf

from tf_seqops._arguments.rows import row_limits
from tf_seqops._pooling import ragged_mean_portable
from tf_seqops._runtime import Batching, Op


def ragged_mean(values: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """Returns the `[B, ...]` means of `[steps, ...]` values."""
    mean = _MEAN if _MEAN.has_kernel(values.dtype) else ragged_mean_portable.ragged_mean
    return mean(values=values, limits=row_limits(row_splits))


def _gradient(node: tf.Operation, grad_mean: tf.Tensor) -> list[tf.Tensor]:
    return [_GRAD(**_MEAN.arguments_of(node), grad_mean=grad_mean)]


def _second_derivative(node: tf.Operation, grad_steps: tf.Tensor) -> list[tf.Tensor | None]:
    """Both ops are linear and each is the other's transpose, so each gives the other's gradient."""
    return [None, None, _MEAN(values=grad_steps, limits=node.inputs[1])]


_ROWS = Batching(ragged_inputs=[("limits", "values")])
_MEAN = Op("RaggedMean", _gradient, _ROWS._replace(batch_from=["limits"]), one_pass=True)
_GRAD = Op("RaggedMeanGrad", _second_derivative, _ROWS)
