"""Finds the frames that count."""

import tensorflow as tf

from tf_seqops._ctc.checks import check_frames
from tf_seqops._ctc.frames import Frames


def find_used_frames(frames: Frames) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the fields of `used_frames.UsedFrames`."""
    checked, _ = check_frames(frames)
    ones = tf.cast(checked.used, tf.int32)
    spanned = (tf.cumsum(ones, 1) > 0) & (tf.cumsum(ones, 1, reverse=True) > 0)
    return checked.used, spanned, checked.bad
