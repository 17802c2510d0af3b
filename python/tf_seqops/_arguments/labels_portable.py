"""Pads ragged labels."""

import tensorflow as tf

from tf_seqops._arguments.rows import checked_lengths_of
from tf_seqops._stock.axes import length_mask


def pad_labels(
    values: tf.Tensor, limits: tf.Tensor, width: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes what `labels.pad_labels` does."""
    lengths = checked_lengths_of("labels", limits, values)
    indices = tf.cumsum(lengths, exclusive=True)[:, None] + tf.range(width)
    indices = tf.where(length_mask(lengths, width), indices, tf.size(values, tf.int64))
    return tf.gather(tf.pad(values, [[0, 1]]), indices), tf.minimum(lengths, width)
