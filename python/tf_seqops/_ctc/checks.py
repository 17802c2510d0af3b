"""Checks the values of the CTC functions' arguments with stock ops, and puts them in one form."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.limits import LARGEST_INDEX, PADDING_CODE
from tf_seqops._arguments.probabilities import refuse_probabilities
from tf_seqops._arguments.shapes import Argument, known_size
from tf_seqops._ctc.frames import Frames
from tf_seqops._stock.axes import length_mask, swap_first_axes
from tf_seqops._stock.floats import infinity_where


class CheckedFrames(NamedTuple):
    logits: tf.Tensor
    """[B, T, C]. Logits with no classes get one class of `-inf`."""
    used: tf.Tensor
    """[B, T]"""
    classes: tf.Tensor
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
    logits, lengths, mask, *rest = checks.conform([*frames.arguments(), *others])
    if frames.logits_time_major:
        logits = swap_first_axes(logits)
    batch, time, classes = tf.unstack(tf.shape(logits))
    limit = tf.maximum(classes, 1)
    if not known_size(logits, 2):
        logits = tf.pad(logits, [[0, 0], [0, 0], [0, limit - classes]])
        logits = infinity_where(tf.equal(classes, 0), logits, -1)

    index = max(-LARGEST_INDEX - 1, min(frames.blank_index, LARGEST_INDEX))
    fits = (-limit <= index) & (index < limit)
    checks.require(
        fits,
        lambda: [f"blank_index is {frames.blank_index}, but logits has ", classes, " classes."],
    )
    bad = tf.fill([batch], ~fits)
    if lengths is None:
        lengths = tf.fill([batch], time)
    else:
        lengths, outside = checks.checked_lengths("logit_length", lengths, time, "frames in logits")
        bad |= outside
    used = length_mask(lengths, time)
    used = used if mask is None else used & mask
    used.set_shape(logits.shape[:2])
    if frames.refuse_probabilities:
        bad |= refuse_probabilities(logits, used)
    return CheckedFrames(logits, used, classes, index % limit, bad), rest


def check_labels(
    frames: CheckedFrames, labels: tf.Tensor, lengths: tf.Tensor | None, wildcard: int | None = None
) -> CheckedLabels:
    """Checks dense labels and removes their padding. Any `wildcard` value counts as a label."""
    width = tf.shape(labels)[1]
    is_blank = tf.equal(labels, tf.cast(frames.blank, labels.dtype))
    is_padding = (labels < 0) | is_blank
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

    def refuse(wrong: tf.Tensor, *reason: Any, values: tf.Tensor = labels) -> tf.Tensor:
        return checks.bad_rows("labels", values, inside & wrong, *reason, axes=("row", "position"))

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
    is_negative = labels < 0
    if labels.dtype == tf.int64:
        code = np.int64(PADDING_CODE)
        is_coded = (labels >= code) & (labels < code // 2)
        is_negative &= ~is_coded
        bad |= refuse(
            is_coded,
            f", which is padding_value, {place}. If labels use that class, pad with another value.",
            values=labels - code,
        )
    bad |= refuse(is_negative, f", which is negative and so is padding, {place}.")
    if start is not None:
        positions = tf.minimum(start[:, None] + tf.range(width), width - 1)
        labels = tf.gather(labels, positions, batch_dims=1)
    lengths = tf.where(bad, 0, lengths)
    labels = tf.where(length_mask(lengths, width), tf.cast(labels, tf.int32), frames.blank)
    return CheckedLabels(labels, lengths, bad)
