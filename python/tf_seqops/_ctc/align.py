"""Forced alignment."""

import contextlib
import math
from typing import Any

import tensorflow as tf

from seqops._ops.ctc import LONGEST_LABEL_ON_A_GPU, Alignment, to_wildcard_index
from tf_seqops._arguments import scalars
from tf_seqops._arguments.labels import Labels, to_dense_labels
from tf_seqops._arguments.notes import refuse_unread_mask
from tf_seqops._ctc import align_portable
from tf_seqops._ctc.frames import OVER_LOGITS, Frames, to_decoded_frames
from tf_seqops._ctc.used_frames import as_logits
from tf_seqops._runtime import Op, interruptibly, library, public, tf_internals

_ALIGN = Op("CtcAlign", None, OVER_LOGITS)
# Only stored graphs hold this op, and they may still be differentiated or vectorised.
Op("CtcAlignWildcards", None, OVER_LOGITS)


@public
def ctc_align(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    *,
    logits_time_major: bool = True,
    blank_index: int = 0,
    padding_value: int | None = None,
    wildcard_index: int | None = None,
    from_logits: bool | None = None,
) -> Alignment:
    """Finds the most likely path that spells each row's label.

    >>> logits = tf.one_hot([[0, 1, 1, 0, 2]], 3)
    >>> alignment = tf_seqops.ctc_align([[1, 2]], logits, None, None, logits_time_major=False)
    >>> alignment.starts.numpy(), alignment.ends.numpy()
    (array([[1, 4]], dtype=int32), array([[3, 5]], dtype=int32))

    For texts and their words, use `TextDecoder.align`.

    Args:
        labels: Dense `[B, L]`, a `tf.RaggedTensor` or a `tf.SparseTensor`.
        logits: `[T, B, C]` logits or log-probabilities, where C counts the blank.
        label_length: `[B]` numbers of tokens. With `None`, negative entries and blanks before or
            after a label are padding.
        logit_length: `[B]` numbers of frames in use, or `None` for all. Logits with a Keras mask
            need it, unless they come from `layers.BlankPadding`.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
        blank_index: The blank's class. A negative one counts from the end.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        wildcard_index: A token that marks a gap in a label. It must lie outside the classes, and
            not be -1. It gets all frames between its neighbours, which may be none.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        An `Alignment`, with no gradient. Entry j of `starts` and `ends` is for the j-th token, not
        counting padding. For ragged labels, L is the longest one's length. A row with no alignment
        has `-inf` and -1 throughout.
    """
    refuse_unread_mask(logits, logit_length)
    frames = to_decoded_frames(logits, logit_length, logits_time_major, blank_index)
    frames = frames._replace(frame_mask=None)
    frames = as_logits(frames, from_logits)
    padding_value = scalars.to_optional_index("padding_value", padding_value)
    wildcard_index = scalars.to_optional_index("wildcard_index", wildcard_index)
    wildcard = to_wildcard_index(wildcard_index, padding_value)
    dense = to_dense_labels(labels, label_length, padding_value, longest=None)
    if not _ALIGN.has_kernel(frames.logits.dtype):
        return Alignment(*align_portable.ctc_align(frames, dense, wildcard_index))
    return _run_kernel(frames, dense, wildcard)


def _run_kernel(frames: Frames, labels: Labels, wildcard_index: int) -> Alignment:
    width = labels.labels.shape[-1] if labels.labels.shape.rank else None
    is_long = (width or 0) > LONGEST_LABEL_ON_A_GPU and not tf_internals.tracing_for_xla()

    def steps_on_the_cpu() -> float:
        if library.has_cuda and "GPU" in frames.logits.device and not is_long:
            return 0
        return frames.frame_count() * math.prod(tuple(labels.labels.shape)[1:]) / 20

    arguments = {**frames._asdict(), **labels._asdict(), "wildcard_index": wildcard_index}
    with tf.device("CPU:0") if is_long else contextlib.nullcontext():
        return Alignment(*interruptibly(lambda: _ALIGN(**arguments), steps_on_the_cpu))
