"""A transducer's lengths and labels, and the cells that those put in use."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.labels import Labels, checked_blank, to_dense_labels
from tf_seqops._arguments.notes import refuse_unread_mask
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._stock.axes import length_mask
from tf_seqops._transducer.options import Options


class Grid(NamedTuple):
    """Which of the `[B, T, V]` cells each row uses. Bad lengths or labels leave a row empty."""

    frames: tf.Tensor
    """[B]"""
    sizes: tf.Tensor
    """[B]: the numbers of labels."""
    targets: tf.Tensor
    """[B, V]: the label that leads on from each position, or -1."""
    time: Any
    bad: Any = None
    """[B] booleans, if stock ops made the checks. There can be any only where assertions are
    dropped."""

    def spoilt_if(self, refused: tf.Tensor) -> "Grid":
        """Marks every row as bad if the scalar `refused` is true."""
        return self._replace(bad=self.bad | refused)

    def positions(self) -> tf.Tensor:
        return tf.shape(self.targets)[1]

    def used_frames(self) -> tf.Tensor:
        return length_mask(self.frames, tf.cast(self.time, self.frames.dtype))

    def used_positions(self) -> tf.Tensor:
        return length_mask(self.sizes + 1, tf.cast(self.positions(), self.sizes.dtype))

    def used(self) -> tf.Tensor:
        return self.used_frames()[:, :, None] & self.used_positions()[:, None, :]

    def for_ops(self) -> dict[str, tf.Tensor]:
        """Returns the lengths, as the ops take them."""
        return {"logit_length": self.frames, "label_length": self.sizes}


class Rows(NamedTuple):
    """The labels and lengths of a call, converted but not yet checked."""

    labels: Labels
    logit_length: tf.Tensor | None

    def conform_to(self, *others: Argument) -> tuple["Rows", list[Any]]:
        """Checks their shapes beside those of other arguments, whose tensors it also returns."""
        own = *self.labels.arguments(), lengths_argument("logit_length", self.logit_length)
        *tensors, labels, label_length, logit_length = conform(*others, *own)
        return Rows(Labels(labels, label_length, self.labels.padding_value), logit_length), tensors

    def for_ops(self, options: Options) -> dict[str, Any]:
        """Returns what an op takes to check them."""
        return self.labels._asdict() | {
            "logit_length": self.logit_length,
            "blank_index": options.blank_index,
        }


def to_rows(
    labels: Any,
    label_length: Any,
    logit_length: Any,
    positions: tuple[tf.Tensor, int],
    options: Options,
) -> Rows:
    """Converts them. `positions` is a tensor, and its axis of those."""
    tensor, axis = positions
    dense = to_dense_labels(
        labels, label_length, options.padding_value, lambda: tf.shape(tensor)[axis]
    )
    return Rows(dense, convert.to_lengths("logit_length", logit_length))


def refuse_mask(frames: Any, logit_length: Any) -> None:
    """Raises if the frames have a Keras mask, and no lengths stand in for it."""
    refuse_unread_mask(frames, logit_length, " In a model, use tf_seqops.layers.TransducerLoss.")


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
