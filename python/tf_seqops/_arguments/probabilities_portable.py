"""Takes the logarithm of probabilities."""

from collections.abc import Sequence

import tensorflow as tf

from seqops._native.limits import LARGEST_LOSS
from tf_seqops._arguments import checks
from tf_seqops._stock import floats
from tf_seqops._stock.axes import along_batch
from tf_seqops._stock.logarithm import logarithm

RULED_OUT = -10 * LARGEST_LOSS
"""A finite logit that acts as `-inf`: a label that needs its class has an infinite loss."""


def to_log_probs(probabilities: tf.Tensor, used: tf.Tensor, axes: Sequence[str]) -> tf.Tensor:
    """Takes what `probabilities.to_log_probs` does."""
    zero, one = tf.zeros([], probabilities.dtype), tf.ones([], probabilities.dtype)
    probabilities = tf.where(tf.expand_dims(used, -1), probabilities, one)
    negative = checks.bad_rows(
        "probabilities",
        probabilities,
        probabilities < zero,
        ", but may not be negative. If these are logits, leave out from_logits=False.",
        axes=axes,
    )
    is_zero = tf.equal(probabilities, zero)
    logits = logarithm(tf.where(is_zero | (probabilities < zero), one, probabilities))
    # The softmax of a frame that is all `RULED_OUT` would be uniform.
    floor = tf.constant(RULED_OUT, logits.dtype)
    floor = floats.infinity_where(tf.reduce_all(is_zero, -1, keepdims=True), floor, -1)
    return checks.mark(along_batch(negative, logits), tf.where(is_zero, floor, logits))
