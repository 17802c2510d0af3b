"""Makes a mask from lengths."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._stock.axes import along_batch, length_mask


def within_lengths(
    inputs: tf.Tensor, mask: tf.Tensor, lengths: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes what `masks.within_lengths` does."""
    time = tf.shape(inputs)[1]
    lengths, bad = checks.checked_lengths("lengths", lengths, time, "steps in inputs")
    if inputs.dtype.is_floating:
        inputs = checks.mark(along_batch(bad, inputs), inputs)
        lengths = tf.where(bad, time, lengths)
    return inputs, mask & length_mask(lengths, time)
