"""Greedy CTC decoding."""

from typing import Any

import tensorflow as tf

from seqops._ops.ctc import Decoded
from tf_seqops._ctc import greedy_portable
from tf_seqops._ctc.frames import OVER_LOGITS, Frames, to_decoded_frames
from tf_seqops._ctc.used_frames import as_logits, find_used_frames
from tf_seqops._runtime import Op, public


@public
def ctc_greedy_decode(
    logits: Any,
    logit_length: Any,
    *,
    logits_time_major: bool = True,
    blank_index: int = 0,
    from_logits: bool | None = None,
) -> Decoded:
    """Takes the best class of each frame, then merges repeats and drops blanks.

    >>> logits = tf.one_hot([[1, 1, 0, 1, 2]], 3)
    >>> tf_seqops.ctc_greedy_decode(logits, None, logits_time_major=False).tokens.numpy()
    array([[ 1,  1,  2, -1, -1]], dtype=int32)

    Args:
        logits: `[T, B, C]` logits or log-probabilities, where C counts the blank. The Keras mask of
            batch-major ones applies. They may also be ragged `[B, None, C]`, or a list of `[T, C]`
            arrays of different lengths.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
        blank_index: The blank's class. A negative one counts from the end.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `Decoded`, with `tokens [B, T]`, `lengths [B]`, and the `log_probs [B]` of the one best
        path, which have a gradient.
    """
    frames = to_decoded_frames(logits, logit_length, logits_time_major, blank_index)
    return decode_frames(as_logits(frames, from_logits))


def decode_frames(frames: Frames) -> Decoded:
    """Decodes greedily."""
    if not _DECODE.has_kernel(frames.logits.dtype):
        return Decoded(*greedy_portable.ctc_greedy_decode(frames))
    return Decoded(*_DECODE(**frames._asdict()))


def _log_probs_gradient(node: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor]:
    """This gradient is seldom needed, so it has no kernel."""
    if grads[2] is None:
        return []
    frames = Frames(**_DECODE.arguments_of(node))._replace(refuse_probabilities=False)
    frames = frames._replace(logit_length=None, frame_mask=find_used_frames(frames).used)
    return [greedy_portable.log_probs_gradient(frames, tf.convert_to_tensor(grads[2]))]


_DECODE = Op("CtcGreedyDecode", _log_probs_gradient, OVER_LOGITS, one_pass=True)
