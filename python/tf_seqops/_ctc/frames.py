"""The arguments that all CTC functions share."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.shapes import Argument, check_shapes, lengths_argument
from tf_seqops._runtime import tf_internals


class Frames(NamedTuple):
    """Logits, and which of their frames count. The names are those that the ops use."""

    logits: tf.Tensor
    logit_length: tf.Tensor | None
    frame_mask: tf.Tensor | None
    logits_time_major: bool
    blank_index: int
    refuse_probabilities: bool = False

    def arguments(self) -> list[Argument]:
        leading = ("time", "batch") if self.logits_time_major else ("batch", "time")
        return [
            Argument("logits", self.logits, (*leading, "classes")),
            lengths_argument("logit_length", self.logit_length),
            Argument("frame_mask", self.frame_mask, ("batch", "time")),
        ]

    def check_shapes(self, *others: Argument) -> None:
        classes = check_shapes([*self.arguments(), *others]).get("classes")
        # The usual indices, 0 and -1, stay valid with no classes at all.
        if classes is not None and not -max(classes, 1) <= self.blank_index < max(classes, 1):
            raise ValueError(
                f"blank_index is {self.blank_index}, but logits has {classes} classes."
            )

    def check_shapes_with_labels(self, labels: tf.Tensor, label_length: tf.Tensor | None) -> None:
        self.check_shapes(*label_arguments(labels, label_length))

    def frame_count(self) -> int:
        """Returns B times T for eager logits, padding included."""
        return math.prod(tuple(self.logits.shape)[:2])

    def op_arguments(self, **others: Any) -> dict[str, Any]:
        """Returns the keyword arguments that all CTC ops but the gradient take, and `others`."""
        return {
            "logits": self.logits,
            "logit_length": convert.optional(self.logit_length),
            "frame_mask": convert.optional(self.frame_mask),
            "logits_time_major": self.logits_time_major,
            "blank_index": self.blank_index,
            "refuse_probabilities": self.refuse_probabilities,
            **others,
        }


@tf_internals.without_autograph
def to_frames(
    logits: Any,
    logit_length: Any,
    time_major: bool,
    blank_index: Any,
    frame_mask: tf.Tensor | None = None,
) -> Frames:
    """Converts the arguments of a CTC function."""
    return Frames(
        convert.to_floats("logits", logits),
        convert.to_lengths("logit_length", logit_length),
        frame_mask,
        bool(time_major),
        convert.to_index("blank_index", blank_index),
    )


def label_arguments(labels: tf.Tensor, label_length: tf.Tensor | None) -> list[Argument]:
    """Describes dense labels."""
    return [
        Argument("labels", labels, ("batch", "label")),
        lengths_argument("label_length", label_length),
    ]
