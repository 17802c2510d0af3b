"""Turns every form of labels into the padded integers that the ops take."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.rows import checked_lengths_of, row_limits, to_rows
from tf_seqops._arguments.shapes import Argument, lengths_argument
from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import length_mask


class Labels(NamedTuple):
    """Dense labels, and what shows their padding. The names are those that the ops use."""

    labels: tf.Tensor
    """[B, L]"""
    label_length: tf.Tensor | None
    padding_value: int = -1

    def arguments(self) -> list[Argument]:
        return [
            Argument("labels", self.labels, ("batch", "label")),
            lengths_argument("label_length", self.label_length),
        ]

    def is_padding_value(self) -> tf.Tensor:
        """Returns `[B, L]` booleans, which are false for negative entries."""
        if not 0 <= self.padding_value <= self.labels.dtype.max:
            return tf.zeros_like(self.labels, tf.bool)
        return tf.equal(self.labels, tf.constant(self.padding_value, self.labels.dtype))


def to_dense_labels(
    labels: Any, label_length: Any, padding_value: Any, frames: Frames | None
) -> Labels:
    """Returns `[B, L]` labels and their lengths, if they have any.

    Ragged and sparse labels are padded to the longest one. XLA would compile again for each such L,
    so it gets a bound from shapes alone: a label is cut off once it is too long for the `frames`,
    and then still has no alignment. Without `frames`, even under XLA, L is the longest length of
    ragged labels and the `dense_shape[1]` of sparse ones.
    """
    padding_value = convert.to_optional_index("padding_value", padding_value)
    # The first test is only a shortcut: the second takes ten times as long.
    if isinstance(labels, tf.Tensor) or not isinstance(labels, tf.RaggedTensor | tf.SparseTensor):
        lengths = convert.to_lengths("label_length", label_length)
        dense = convert.to_padded_ints("labels", labels, lengths)
        if padding_value is None or not 0 <= padding_value < 2**63:
            return Labels(dense, lengths)
        return Labels(dense, lengths, padding_value)

    values, splits = to_rows("labels", labels)
    lengths = checked_lengths_of("labels", row_limits(splits), values)
    count = tf.size(values, tf.int64)
    if frames is None and isinstance(labels, tf.SparseTensor):
        width = labels.dense_shape[1]
    elif frames is None or not tf_internals.tracing_for_xla():
        width = tf.maximum(tf.reduce_max(lengths), 0)
    else:
        time = tf.shape(frames.logits, tf.int64)[0 if frames.logits_time_major else 1]
        width = tf.minimum(count, time + 1)
    indices = tf.cumsum(lengths, exclusive=True)[:, None] + tf.range(width)
    indices = tf.where(length_mask(lengths, width), indices, count)
    dense = convert.to_ints("labels", tf.gather(tf.pad(values, [[0, 1]]), indices))
    return Labels(dense, tf.minimum(lengths, width))


def without_padding(labels: Labels, frames: Frames) -> tf.Tensor:
    """Replaces the blanks and the `padding_value`s of dense labels with -1."""
    values, blank = labels.labels, frames.blank_index
    if blank < 0:
        blank += tf.shape(frames.logits, values.dtype)[2]
    is_padding = tf.equal(values, blank) | labels.is_padding_value()
    return tf.where(is_padding, tf.constant(-1, values.dtype), values)
