"""Checks frames and finds those that count, for code that goes on in stock ops."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._arguments import probabilities
from tf_seqops._ctc import used_frames_portable
from tf_seqops._ctc.frames import OVER_LOGITS, Frames
from tf_seqops._runtime import Op, tf_internals

_FIND = Op("CtcUsedFrames", None, OVER_LOGITS, one_pass=True)


class UsedFrames(NamedTuple):
    used: tf.Tensor
    """[B, T]"""
    spanned: tf.Tensor
    """[B, T]: the frames from a row's first used one to its last."""
    bad: tf.Tensor | None = None
    """[B]: the rows with a bad value. The kernel gives `None`, since it can always raise."""


@tf_internals.without_autograph
def find_used_frames(frames: Frames) -> UsedFrames:
    """Checks what every CTC function checks of its frames."""
    if not _FIND.has_kernel(frames.logits.dtype):
        return UsedFrames(*used_frames_portable.find_used_frames(frames))
    return UsedFrames(*_FIND(**frames._asdict()))


def as_logits(frames: Frames, from_logits: bool | None) -> Frames:
    """Returns frames of logits. With `None`, whatever reads them will refuse probabilities."""
    if from_logits is None:
        probabilities.refuse_softmax_op(frames.logits)
        return frames._replace(refuse_probabilities=True)
    if from_logits:
        return frames
    used = find_used_frames(frames).used
    values = tf.transpose(frames.logits, [1, 0, 2]) if frames.logits_time_major else frames.logits
    return frames._replace(logits=probabilities.to_log_probs(values, used), logits_time_major=False)
