"""Writes padding into the logits themselves, as frames that are certain to be blank."""

from typing import Any

import keras
import numpy as np

from seqops._ops.ctc import Frames
from tf_seqops._arguments import checks
from tf_seqops._arguments.probabilities_portable import RULED_OUT
from tf_seqops._backends import backend
from tf_seqops._keras.rows import positions_of
from tf_seqops._stock import floats

# The logits are finite, since the CTC losses of TensorFlow and Keras turn `-inf` into NaN.
_RULED_OUT_IN_FLOAT16 = float(np.finfo(np.float16).min)


def pad_with_blanks(frames: Frames, from_logits: bool | None) -> tuple[Any, Any]:
    """Returns the `[B, T, C]` logits with blanks around the used frames, and which those are.

    An unused frame between two used ones stays as it is. A blank there would split a token in two.
    """
    # Afterwards, the padding could hide probabilities from whatever reads them.
    checked = backend().as_logits(frames, None) if from_logits is None else frames
    used, spanned, bad = backend().find_used_frames(checked)
    logits, dtype = frames.logits, keras.backend.standardize_dtype(frames.logits.dtype)
    ruled_out = _RULED_OUT_IN_FLOAT16 if dtype == "float16" else RULED_OUT
    values = (1.0, 0.0) if from_logits is False else (0.0, ruled_out)
    blank = keras.ops.where(_is_blank(frames), *(keras.ops.array(x, dtype) for x in values))
    keep = keras.ops.expand_dims(spanned, 2)
    if bad is not None:  # Where nothing can raise, a bad row becomes NaN, and none of it is masked.
        blank = checks.mark(bad[:, None, None], blank)
        used, keep = used | bad[:, None], keep & ~bad[:, None, None]
        logits = floats.zero_unless(keep, logits)  # It may be converted to ONNX.
    return keras.ops.where(keep, logits, blank), used


def without_blank_padding(frames: Frames) -> Any:
    """Returns the `[B, T]` used frames, less those that `pad_with_blanks` has written."""
    used = backend().find_used_frames(frames).used
    is_padding = keras.ops.all((frames.logits <= _RULED_OUT_IN_FLOAT16) | _is_blank(frames), 2)
    return used & backend().find_used_frames(frames._replace(frame_mask=used & ~is_padding)).spanned


def blank_of(frames: Frames) -> Any:
    """Returns the blank's class, counted from the first."""
    if frames.blank_index >= 0:
        return frames.blank_index
    return (
        keras.ops.cast(keras.ops.shape(frames.logits)[2], backend().index_type) + frames.blank_index
    )


def _is_blank(frames: Frames) -> Any:
    return keras.ops.equal(positions_of(frames.logits, 2), blank_of(frames))
