"""Checks the values of the CTC functions' arguments with stock ops, and puts them in one form."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks, probabilities
from tf_seqops._arguments.labels import CheckedLabels, Labels, checked_blank, checked_labels
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.frames import Frames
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


def check_frames(frames: Frames, *others: Argument) -> tuple[CheckedFrames, list[Any]]:
    """Checks the frames, and the shapes of `others`. Returns the frames and the others' tensors."""
    logits, lengths, mask, *rest = conform(*frames.arguments(), *others)
    if frames.logits_time_major:
        logits = swap_first_axes(logits)
    batch, time, classes = (size_of(logits, axis) for axis in range(3))
    if not known_size(logits, 2):
        logits = tf.pad(logits, [[0, 0], [0, 0], [0, tf.maximum(1 - classes, 0)]])
        logits = infinity_where(tf.equal(classes, 0), logits, -1)

    blank, fits = checked_blank(frames.blank_index, classes)
    bad = tf.fill([batch], tf.logical_not(fits))
    if lengths is None:
        used = tf.fill([batch, time], True)
    else:
        lengths, outside = checks.checked_lengths("logit_length", lengths, time, "frames in logits")
        used = length_mask(lengths, time)
        bad |= outside
    used = used if mask is None else used & mask
    used.set_shape(logits.shape[:2])
    if frames.refuse_probabilities:
        bad |= probabilities.refuse_probabilities(logits, used)
    return CheckedFrames(logits, used, classes, blank, bad), rest


def check_labels(
    unchecked: Frames, given: Labels, wildcard: int | None = None
) -> tuple[CheckedFrames, CheckedLabels]:
    """Checks both, and removes the labels' padding. Any `wildcard` value counts as a label."""
    frames, (labels, lengths) = check_frames(unchecked, *given.arguments())
    given = given._replace(labels=labels, label_length=lengths)
    return frames, checked_labels(given, frames.blank, frames.classes, frames.bad, wildcard)


def without_padding(labels: Labels, frames: Frames) -> tf.Tensor:
    """Replaces the blanks and the `padding_value`s of dense labels with -1."""
    values, blank = labels.labels, frames.blank_index
    if blank < 0:
        blank += tf.shape(frames.logits, values.dtype)[2]
    is_padding = tf.equal(values, blank) | labels.is_padding_value()
    return tf.where(is_padding, tf.constant(-1, values.dtype), values)
