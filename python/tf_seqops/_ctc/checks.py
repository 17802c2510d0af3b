"""Checks the values of the CTC functions' arguments with stock ops, and puts them in one form."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks, probabilities
from tf_seqops._arguments.limits import LARGEST_INDEX
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.frames import Frames
from tf_seqops._ctc.labels import Labels
from tf_seqops._stock.axes import known_size, length_mask, size_of, swap_first_axes
from tf_seqops._stock.floats import infinity_where


class CheckedFrames(NamedTuple):
    logits: tf.Tensor
    """[B, T, C]. Logits with no classes get one class of `-inf`."""
    used: tf.Tensor
    """[B, T]"""
    classes: Any
    """An int, if it is known while tracing."""
    blank: tf.Tensor
    """Not negative."""
    bad: tf.Tensor
    """[B]: the rows with a bad value. Only where assertions are dropped can there be any."""


class CheckedLabels(NamedTuple):
    labels: tf.Tensor
    """[B, L] int32, starting at position 0 and padded with the blank."""
    lengths: tf.Tensor
    bad: tf.Tensor


def check_frames(frames: Frames, *others: Argument) -> tuple[CheckedFrames, list[Any]]:
    """Checks the frames, and the shapes of `others`. Returns the frames and the others' tensors."""
    logits, lengths, mask, *rest = conform(*frames.arguments(), *others)
    if frames.logits_time_major:
        logits = swap_first_axes(logits)
    (batch, time, _), classes = tf.unstack(tf.shape(logits)), size_of(logits, 2)
    # The usual indices, 0 and -1, stay valid with no classes at all.
    limit = max(classes, 1) if isinstance(classes, int) else tf.maximum(classes, 1)
    if not known_size(logits, 2):
        logits = tf.pad(logits, [[0, 0], [0, 0], [0, limit - classes]])
        logits = infinity_where(tf.equal(classes, 0), logits, -1)

    index = max(-LARGEST_INDEX - 1, min(frames.blank_index, LARGEST_INDEX))
    fits = (-limit <= index) & (index < limit)
    reason = f"blank_index is {frames.blank_index}, but logits has "
    checks.require(fits, lambda: [reason, classes, " classes."])
    bad = tf.fill([batch], tf.logical_not(fits))
    if lengths is None:
        lengths = tf.fill([batch], time)
    else:
        lengths, outside = checks.checked_lengths("logit_length", lengths, time, "frames in logits")
        bad |= outside
    used = length_mask(lengths, time)
    used = used if mask is None else used & mask
    used.set_shape(logits.shape[:2])
    if frames.refuse_probabilities:
        bad |= probabilities.refuse_probabilities(logits, used)
    return CheckedFrames(logits, used, classes, tf.cast(index % limit, tf.int32), bad), rest


def as_logits(frames: Frames, from_logits: bool | None) -> Frames:
    """Returns frames of logits. With `None`, whatever reads them will refuse probabilities."""
    if from_logits is None:
        probabilities.refuse_softmax_op(frames.logits)
        return frames._replace(refuse_probabilities=True)
    if from_logits:
        return frames
    checked, _ = check_frames(frames)
    values = checked.logits
    if not known_size(frames.logits, 2):  # Frames with no classes were given one.
        values = values[:, :, : checked.classes]
    logits = probabilities.to_log_probs(values, checked.used)
    return frames._replace(logits=logits, logits_time_major=False)


def check_labels(
    unchecked: Frames, given: Labels, wildcard: int | None = None
) -> tuple[CheckedFrames, CheckedLabels]:
    """Checks both, and removes the labels' padding. Any `wildcard` value counts as a label."""
    frames, (labels, lengths) = check_frames(unchecked, *given.arguments())
    width = tf.shape(labels)[1]
    is_blank = tf.equal(labels, tf.cast(frames.blank, labels.dtype))
    is_given_padding = given._replace(labels=labels).is_padding_value()
    is_padding = (labels < 0) | is_blank | is_given_padding
    is_wildcard = None if wildcard is None else tf.equal(labels, wildcard)
    is_padding = is_padding if is_wildcard is None else is_padding & ~is_wildcard
    bad = frames.bad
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
        labels >= tf.cast(frames.classes, labels.dtype),
        ", but logits has only ",
        frames.classes,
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
    labels = tf.where(length_mask(lengths, width), tf.cast(labels, tf.int32), frames.blank)
    labels.set_shape(is_blank.shape)
    return frames, CheckedLabels(labels, lengths, bad)
