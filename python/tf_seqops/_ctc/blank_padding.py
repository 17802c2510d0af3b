"""Writes padding into the logits themselves, as frames that are certain to be blank."""

import functools

import tensorflow as tf

from seqops._text.frames import RULED_OUT
from tf_seqops._arguments import checks, probabilities
from tf_seqops._ctc.checks import CheckedFrames, check_frames
from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime import tf_internals, use_kernels
from tf_seqops._stock import floats

# The logits are finite, since the CTC losses of TensorFlow and Keras turn `-inf` into NaN.
_RULED_OUT_IN_FLOAT16 = float(tf.float16.min)


def pad_with_blanks(frames: Frames, from_logits: bool | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `[B, T, C]` logits with blanks around the used frames, and which those are.

    An unused frame between two used ones stays as it is. A blank there would split a token in two.
    """
    checked, _ = check_frames(frames)
    dtype = checked.logits.dtype
    ruled_out = _RULED_OUT_IN_FLOAT16 if dtype == tf.float16 else RULED_OUT
    certain, others = (1, 0) if from_logits is False else (0, ruled_out)
    blank = tf.where(_is_blank(checked), tf.constant(certain, dtype), tf.constant(others, dtype))
    # Where nothing can raise, a bad row becomes NaN, and none of it is masked.
    bad = tf.expand_dims(checked.bad, 1)
    if from_logits is None:  # Afterwards, the padding could hide them from whatever reads them.
        probabilities.refuse_softmax_op(frames.logits)
        bad |= _refuse_probabilities(checked)
    blank = checks.mark(tf.expand_dims(bad, 2), blank)
    logits, keep = checked.logits, tf.expand_dims(_between(checked.used) & ~bad, 2)
    if not use_kernels(dtype):  # It may be converted to ONNX.
        logits = floats.zero_unless(keep, logits)
    logits = tf.where(keep, logits, blank)
    if not frames.logits.shape[2:].num_elements():  # Logits with no classes were given one.
        logits = logits[:, :, : checked.classes]
    logits.set_shape(frames.logits.shape)
    return logits, checked.used | bad


def _refuse_probabilities(frames: CheckedFrames) -> tf.Tensor:
    """No kernel reads the frames here, so one class decides whether stock ops need read all."""
    logits = tf.stop_gradient(frames.logits)
    look = functools.partial(probabilities.refuse_probabilities, logits, frames.used)
    # XLA fuses the look with the padding, and converters want no branch.
    if tf_internals.tracing_for_xla() or not use_kernels(logits.dtype):
        return look()
    first = logits[:, :, 0]
    is_logit = tf.reduce_any(frames.used & ((first < 0) | (first > 2)))
    return tf.cond(is_logit, lambda: tf.constant(False), look)


def without_blank_padding(frames: CheckedFrames) -> tf.Tensor:
    """Returns the `[B, T]` used frames, less those that `pad_with_blanks` has written."""
    limit = tf.constant(_RULED_OUT_IN_FLOAT16, frames.logits.dtype)
    is_padding = tf.reduce_all((frames.logits <= limit) | _is_blank(frames), 2)
    return frames.used & _between(frames.used & ~is_padding)


def _is_blank(frames: CheckedFrames) -> tf.Tensor:
    return tf.equal(tf.range(tf.shape(frames.logits)[2]), frames.blank)


def _between(flags: tf.Tensor) -> tf.Tensor:
    """Returns whether each position lies from its row's first flag to its last."""
    ones = tf.cast(flags, tf.int32)
    return (tf.cumsum(ones, 1) > 0) & (tf.cumsum(ones, 1, reverse=True) > 0)
