"""Turns every form of labels into the padded integers that the ops take, and checks those."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seqops._native.limits import LARGEST_INDEX
from seqops._ops import convert as plain
from tf_seqops._arguments import checks, convert, labels_portable, scalars
from tf_seqops._arguments.rows import row_limits, to_rows
from tf_seqops._arguments.shapes import Argument, lengths_argument
from tf_seqops._runtime import Batching, Op, tf_internals
from tf_seqops._stock.axes import length_mask
from tf_seqops._stock.floats import sum_type

_ROWS = Batching(
    shared_inputs=["positions"], ragged_inputs=[("limits", "values")], batch_from=["limits"]
)
_PAD = Op("PadLabels", None, _ROWS, one_pass=True)


class Labels(plain.Labels):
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


class CheckedLabels(NamedTuple):
    labels: tf.Tensor
    """[B, L] int32, starting at position 0 and padded with the blank."""
    lengths: tf.Tensor
    bad: tf.Tensor


def to_dense_labels(
    labels: Any, label_length: Any, padding_value: Any, longest: Callable[[], tf.Tensor] | None
) -> Labels:
    """Returns `[B, L]` labels and their lengths, if they have any.

    Ragged and sparse labels are padded to the longest one. XLA would compile again for each such L,
    so it gets a bound from shapes alone: a label is cut off one past the `longest` that could fit,
    and so is still too long. Without that, even under XLA, L is the longest length of
    ragged labels and the `dense_shape[1]` of sparse ones.
    """
    padding_value = scalars.to_optional_index("padding_value", padding_value)
    # The first test is only a shortcut: the second takes ten times as long.
    if isinstance(labels, tf.Tensor) or not isinstance(labels, tf.RaggedTensor | tf.SparseTensor):
        lengths = convert.to_lengths("label_length", label_length)
        dense = convert.to_padded_ints("labels", labels, lengths)
        return Labels(dense, lengths, plain.to_padding_value(padding_value))

    values, splits = to_rows("labels", labels)
    count = tf.size(values, tf.int64)
    if longest is None and isinstance(labels, tf.SparseTensor):
        width = labels.dense_shape[1]
    elif longest is None or not tf_internals.tracing_for_xla():
        splits = tf.cast(splits, tf.int64)
        # The splits are not checked yet, so a length may be anything.
        width = tf.minimum(tf.maximum(tf.reduce_max(splits[1:] - splits[:-1]), 0), count)
    else:
        width = tf.minimum(count, tf.cast(longest(), tf.int64) + 1)
    dense, lengths = pad_labels(values, row_limits(splits), width)
    return Labels(convert.to_ints("labels", dense), lengths)


@tf_internals.without_autograph
def pad_labels(values: tf.Tensor, limits: tf.Tensor, width: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Checks ragged rows. Returns them as `[B, width]` with zeros, and their int64 lengths."""
    # Floats are converted once they are padded, so that an error can name a row and a position.
    is_float = values.dtype.is_floating
    values = tf.cast(values, sum_type(values)) if is_float else convert.to_ints("labels", values)
    if not _PAD.has_kernel(tf.int64):
        return labels_portable.pad_labels(values, limits, tf.cast(width, tf.int64))
    dense, lengths = _PAD(values=values, limits=limits, positions=tf.zeros([width], tf.bool))
    return dense, lengths


def checked_blank(blank_index: int, classes: Any) -> tuple[tf.Tensor, Any]:
    """Requires that the blank is a class. Returns its index from the start, and whether it is."""
    # The usual indices, 0 and -1, stay valid with no classes at all.
    limit = max(classes, 1) if isinstance(classes, int) else tf.maximum(classes, 1)
    index = max(-LARGEST_INDEX - 1, min(blank_index, LARGEST_INDEX))
    fits = (-limit <= index) & (index < limit)
    reason = f"blank_index is {blank_index}, but logits has "
    checks.require(fits, lambda: [reason, classes, " classes."])
    return tf.cast(index % limit, tf.int32), fits


def checked_labels(
    given: Labels, blank: tf.Tensor, classes: Any, bad: tf.Tensor, wildcard: int | None = None
) -> CheckedLabels:
    """Checks labels whose shapes conform, and removes their padding.

    The rows that are already `bad` come out empty too. Any `wildcard` value counts as a label.
    """
    labels, lengths, _ = given
    width = tf.shape(labels)[1]
    is_blank = tf.equal(labels, tf.cast(blank, labels.dtype))
    is_given_padding = given.is_padding_value()
    is_padding = (labels < 0) | is_blank | is_given_padding
    is_wildcard = None if wildcard is None else tf.equal(labels, wildcard)
    is_padding = is_padding if is_wildcard is None else is_padding & ~is_wildcard
    if lengths is None:
        real = tf.cast(~is_padding, tf.int32)
        started = tf.cumsum(real, 1) > 0
        inside = started & (tf.cumsum(real, 1, reverse=True) > 0)
        start, lengths = tf.reduce_sum(tf.cast(~started, tf.int32), 1), tf.reduce_sum(real, 1)
        place = "between two labels"
    else:
        lengths, outside = checks.checked_lengths(
            "label_length", lengths, width, "positions in labels"
        )
        bad |= outside
        start, inside = None, length_mask(lengths, width)
        place = "inside the label's length"

    inside = inside if is_wildcard is None else inside & ~is_wildcard

    def refuse(wrong: tf.Tensor, *reason: Any) -> tf.Tensor:
        return checks.bad_rows("labels", labels, inside & wrong, *reason, axes=("row", "position"))

    if given.padding_value >= 0:
        bad |= refuse(
            is_given_padding,
            f", which is padding_value, {place}. If labels use that class, pad with another value.",
        )
        inside &= ~is_given_padding
    bad |= refuse(
        labels >= tf.cast(classes, labels.dtype),
        ", but logits has only ",
        classes,
        " classes, and that count includes the blank. If it marks padding, give it as "
        "padding_value.",
    )
    bad |= refuse(
        is_blank,
        f", which is the blank, {place}. If labels use that class, set blank_index to another "
        "(-1 is the last).",
    )
    bad |= refuse(labels < 0, f", which is negative and so is padding, {place}.")
    if start is not None:
        positions = tf.minimum(start[:, None] + tf.range(width), width - 1)
        labels = tf.gather(labels, positions, batch_dims=1)
    lengths = tf.where(bad, 0, lengths)
    labels = tf.where(length_mask(lengths, width), tf.cast(labels, tf.int32), blank)
    labels.set_shape(is_blank.shape)
    return CheckedLabels(labels, lengths, bad)
