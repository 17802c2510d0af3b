"""How sure a model is of each label in an alignment."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._ctc import confidences_portable
from tf_seqops._ctc.frames import OVER_LOGITS, to_frames
from tf_seqops._ctc.used_frames import as_logits
from tf_seqops._runtime import Op, public

_RATE = Op("CtcConfidences", None, OVER_LOGITS, one_pass=True)


@public
def ctc_confidences(
    alignment: Any, logits: Any, *, logits_time_major: bool = True, from_logits: bool | None = None
) -> tf.Tensor:
    """Returns the highest probability that each aligned token has within its frames.

    >>> logits = tf.math.log([[[0.2, 0.7, 0.1]], [[0.1, 0.8, 0.1]], [[0.3, 0.1, 0.6]]])
    >>> alignment = tf_seqops.ctc_align([[1, 2]], logits, None, None)
    >>> tf_seqops.ctc_confidences(alignment, logits).numpy().round(2)
    array([[0.8, 0.6]], dtype=float32)

    The least value among a word's tokens is a good measure of whether the word is right.

    Args:
        alignment: What `ctc_align` gave.
        logits: The logits that it was given.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `[B, L]` float32, or float64 for float64 logits, with no gradient. Padding, wildcards and
        rows with no alignment get 0.
    """
    if not isinstance(alignment, tuple) or len(alignment) != 4:
        raise TypeError(
            f"alignment must be what ctc_align returns, but is {type(alignment).__name__}."
        )
    path = convert.to_ints("path", alignment[0])
    starts, ends = convert.to_ints("starts", alignment[2]), convert.to_ints("ends", alignment[3])
    used = tf.not_equal(tf.cast(path, tf.int64), -1)
    frames = as_logits(to_frames(logits, None, logits_time_major, 0, used), from_logits)
    if not _RATE.has_kernel(frames.logits.dtype):
        return confidences_portable.ctc_confidences(frames, path, starts, ends)
    return _RATE(**frames._asdict(), path=path, starts=starts, ends=ends)
