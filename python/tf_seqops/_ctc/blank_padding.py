"""Writes padding into the logits themselves, as frames that are certain to be blank."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.probabilities_portable import RULED_OUT
from tf_seqops._ctc.frames import Frames
from tf_seqops._ctc.used_frames import as_logits, find_used_frames
from tf_seqops._stock import floats

# The logits are finite, since the CTC losses of TensorFlow and Keras turn `-inf` into NaN.
_RULED_OUT_IN_FLOAT16 = float(tf.float16.min)


def pad_with_blanks(frames: Frames, from_logits: bool | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `[B, T, C]` logits with blanks around the used frames, and which those are.

    An unused frame between two used ones stays as it is. A blank there would split a token in two.
    """
    # Afterwards, the padding could hide probabilities from whatever reads them.
    used, spanned, bad = find_used_frames(
        as_logits(frames, None) if from_logits is None else frames
    )
    logits, dtype = frames.logits, frames.logits.dtype
    ruled_out = _RULED_OUT_IN_FLOAT16 if dtype == tf.float16 else RULED_OUT
    certain, others = (1, 0) if from_logits is False else (0, ruled_out)
    blank = tf.where(_is_blank(frames), tf.constant(certain, dtype), tf.constant(others, dtype))
    keep = tf.expand_dims(spanned, 2)
    if bad is not None:  # Where nothing can raise, a bad row becomes NaN, and none of it is masked.
        bad = tf.expand_dims(bad, 1)
        blank = checks.mark(tf.expand_dims(bad, 2), blank)
        used, keep = used | bad, keep & tf.expand_dims(~bad, 2)
        logits = floats.zero_unless(keep, logits)  # It may be converted to ONNX.
    logits = tf.where(keep, logits, blank)
    logits.set_shape(frames.logits.shape)
    return logits, used


def without_blank_padding(frames: Frames) -> tf.Tensor:
    """Returns the `[B, T]` used frames, less those that `pad_with_blanks` has written."""
    used = find_used_frames(frames).used
    limit = tf.constant(_RULED_OUT_IN_FLOAT16, frames.logits.dtype)
    is_padding = tf.reduce_all((frames.logits <= limit) | _is_blank(frames), 2)
    return used & find_used_frames(frames._replace(frame_mask=used & ~is_padding)).spanned


def _is_blank(frames: Frames) -> tf.Tensor:
    classes, blank = tf.shape(frames.logits, tf.int64)[2], frames.blank_index
    return tf.equal(tf.range(classes), classes + blank if blank < 0 else blank)
