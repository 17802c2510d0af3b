"""Refuses probabilities that were given as logits, or takes their logarithm.

A second softmax makes every frame nearly uniform, so a loss stalls and a beam search reads nothing.
The kernels refuse probabilities by themselves, and tf_ops/core/probabilities.h has their rule.
"""

from collections.abc import Sequence

import tensorflow as tf

from seqops._native.limits import DISTRIBUTION_SLACK
from tf_seqops._arguments import checks, probabilities_portable
from tf_seqops._arguments.probabilities_portable import RULED_OUT
from tf_seqops._runtime import Op, tf_internals
from tf_seqops._stock import floats
from tf_seqops._stock.logarithm import with_finite_inverse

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


@tf_internals.without_autograph
def to_log_probs(
    probabilities: tf.Tensor, used: tf.Tensor, axes: Sequence[str] = ("row", "frame", "class")
) -> tf.Tensor:
    """Returns the logarithm of the used frames of `[B, ..., C]` values. 0 gives `RULED_OUT`."""
    if not _LOG.has_kernel(probabilities.dtype):
        return probabilities_portable.to_log_probs(probabilities, used, axes)
    return _LOG(
        probabilities=probabilities,
        used=tf.broadcast_to(used, tf.shape(probabilities)[:-1]),
        of_positions="position" in axes,
        of_durations="duration" in axes,
    )


def with_infinities(log_probs: tf.Tensor) -> tf.Tensor:
    """Turns `RULED_OUT` into `-inf`, so that a search never takes such a class."""
    return floats.infinity_where(log_probs <= RULED_OUT, log_probs, -1)


def _log_gradient(node: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor]:
    probabilities, used = node.inputs
    values = tf.cast(probabilities, tf.float32)
    counts = tf.expand_dims(used, -1) & tf.not_equal(values, 0)
    divisors = with_finite_inverse(tf.where(counts, values, 1.0), probabilities.dtype)
    gradient = tf.math.xdivy(tf.where(counts, tf.convert_to_tensor(grad), 0.0), divisors)
    return [tf.cast(gradient, probabilities.dtype)]


_LOG = Op("LogProbabilities", _log_gradient, one_pass=True)
