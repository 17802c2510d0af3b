"""Checks a transducer's lengths and labels with stock ops, and finds the cells in use."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.blanks import refuse_unread_mask
from tf_seqops._arguments.labels import Labels, checked_blank, checked_labels, to_dense_labels
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._stock.axes import length_mask, size_of
from tf_seqops._transducer.options import Options


class Grid(NamedTuple):
    """Which of the `[B, T, V]` cells each row uses. Bad lengths or labels leave a row empty."""

    frames: tf.Tensor
    """[B]"""
    sizes: tf.Tensor
    """[B]: the numbers of labels."""
    targets: tf.Tensor
    """[B, V]: the label that leads on from each position, or -1."""
    time: tf.Tensor
    blank: tf.Tensor
    """Not negative."""
    bad: tf.Tensor
    """[B]. Only where assertions are dropped can there be any."""

    def spoilt_if(self, refused: tf.Tensor) -> "Grid":
        """Marks every row as bad if the scalar `refused` is true."""
        return self._replace(bad=self.bad | refused)

    def positions(self) -> tf.Tensor:
        return tf.shape(self.targets)[1]

    def used_frames(self) -> tf.Tensor:
        return length_mask(self.frames, self.time)

    def used_positions(self) -> tf.Tensor:
        return length_mask(self.sizes + 1, self.positions())

    def used(self) -> tf.Tensor:
        return self.used_frames()[:, :, None] & self.used_positions()[:, None, :]


class Rows(NamedTuple):
    """The labels and lengths of a call, converted but not yet checked."""

    labels: Labels
    logit_length: tf.Tensor | None

    def conform_to(self, *others: Argument) -> tuple["Rows", list[Any]]:
        """Checks their shapes beside those of other arguments, whose tensors it also returns."""
        own = *self.labels.arguments(), lengths_argument("logit_length", self.logit_length)
        *tensors, labels, label_length, logit_length = conform(*others, *own)
        return Rows(Labels(labels, label_length, self.labels.padding_value), logit_length), tensors

    def check(self, time: tf.Tensor, positions: tf.Tensor, width: Any, options: Options) -> Grid:
        """Checks their values, for logits with `width` values in each cell."""
        batch = tf.shape(self.labels.labels)[0]
        classes, blank, fits = checked_classes(width, options)
        bad, frames = tf.fill([batch], tf.logical_not(fits)), tf.fill([batch], time)
        if self.logit_length is not None:
            frames, outside = checks.checked_lengths(
                "logit_length", self.logit_length, time, "frames in logits"
            )
            bad |= outside
        labels, sizes, bad = checked_labels(self.labels, blank, classes, bad)
        reason = " positions. The predictor needs one more than the labels, for the start."
        bad |= checks.bad_rows(
            "labels", sizes, sizes >= positions, " long, but there are only ", positions, reason
        )
        sizes = tf.where(bad, 0, sizes)
        padded = tf.pad(labels, [[0, 0], [0, positions]])[:, :positions]
        targets = tf.where(length_mask(sizes, positions), padded, -1)
        return Grid(tf.where(bad, 0, frames), sizes, targets, time, blank, bad)

    def check_with(self, logits: tf.Tensor, options: Options) -> tuple[tf.Tensor, Grid]:
        """Checks their shapes and values beside whole logits, which it also returns."""
        axes = "batch", "time", "positions", "classes"
        rows, (logits,) = self.conform_to(Argument("logits", logits, axes))
        _, time, positions, _ = tf.unstack(tf.shape(logits))
        return logits, rows.check(time, positions, size_of(logits, 3), options)


def to_rows(
    labels: Any,
    label_length: Any,
    logit_length: Any,
    frames: Any,
    positions: tuple[tf.Tensor, int],
    options: Options,
) -> Rows:
    """Converts them. `frames` may have a Keras mask, and `positions` is a tensor and its axis."""
    refuse_unread_mask(frames, logit_length, " In a model, use tf_seqops.layers.TransducerLoss.")
    tensor, axis = positions
    dense = to_dense_labels(
        labels, label_length, options.padding_value, lambda: tf.shape(tensor)[axis]
    )
    return Rows(dense, convert.to_lengths("logit_length", logit_length))


def checked_classes(width: Any, options: Options) -> tuple[Any, tf.Tensor, Any]:
    """Returns the classes among `width` logits, the blank's index, and whether all of that fits."""
    count, fits = len(options.durations), True
    if count:
        fits = width > count
        reason = f" values for each cell, but needs the classes and then one for each of {count} "
        checks.require(fits, lambda: ["logits has ", width, reason + "durations."])
    blank, blank_fits = checked_blank(options.blank_index, width - count)
    return width - count, blank, blank_fits & fits


def split_heads(logits: tf.Tensor, options: Options) -> list[tf.Tensor]:
    """Returns the logits of the classes and then, if there are any, those of the durations."""
    count = len(options.durations)
    return [logits[..., :-count], logits[..., -count:]] if count else [logits]
