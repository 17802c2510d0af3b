"""The arguments that all CTC functions share, and the decoders' result."""

import math
from typing import Any

import tensorflow as tf

from seqops._ops import ctc
from seqops._text.frames import to_floats
from tf_seqops._arguments import convert, scalars
from tf_seqops._arguments.masks import frame_mask_of
from tf_seqops._arguments.shapes import Argument, lengths_argument
from tf_seqops._ctc.ragged_logits import has_rows_of_their_own, padded
from tf_seqops._runtime import Batching, tf_internals

OVER_LOGITS = Batching(time_major_inputs=["logits"])


class Frames(ctc.Frames):
    def arguments(self) -> list[Argument]:
        leading = ("time", "batch") if self.logits_time_major else ("batch", "time")
        return [
            Argument("logits", self.logits, (*leading, "classes")),
            lengths_argument("logit_length", self.logit_length),
            Argument("frame_mask", self.frame_mask, ("batch", "time")),
        ]

    def time(self) -> tf.Tensor:
        return tf.shape(self.logits, tf.int64)[0 if self.logits_time_major else 1]

    def frame_count(self) -> int:
        """Returns B times T for eager logits, padding included."""
        return math.prod(tuple(self.logits.shape)[:2])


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
        scalars.to_index("blank_index", blank_index),
    )


@tf_internals.without_autograph
def to_decoded_frames(logits: Any, logit_length: Any, time_major: bool, blank_index: Any) -> Frames:
    """Likewise for a decoder, which also reads a Keras mask, and rows of different lengths."""
    mask = frame_mask_of(logits, time_major)
    if hasattr(logits, "detach"):  # PyTorch's, as a model on that back end of Keras gives them.
        logits = to_floats(logits)
    if has_rows_of_their_own(logits, time_major):
        logits, logit_length = padded(logits, logit_length)
        time_major = False
    return to_frames(logits, logit_length, time_major, blank_index, mask)
