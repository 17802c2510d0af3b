"""An example call of each CTC op."""

from typing import Any

import tensorflow as tf

from tf_seqops._ctc import align, beam, confidences, errors, greedy, loss, used_frames
from tf_seqops._ctc.frames import to_frames
from tf_seqops._runtime.examples import LENGTHS, Array, Example
from tf_seqops._stock.axes import swap_first_axes

_FRAMES = [Array(("time", 19)), LENGTHS]
_LABELLED = [Array(("time", 19)), Array((2,), range(1, 4)), LENGTHS]
_MASKED = [Array(("time", 19)), Array(("time",), range(3)), LENGTHS]
_ALIGNED = [Array((4, 19)), Array((4,), range(19)), Array((2,), range(2))]


def _ctc_loss(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return loss.ctc_loss(labels, swap_first_axes(logits), None, lengths)


def _ctc_greedy_decode(logits: tf.Tensor, lengths: tf.Tensor) -> Any:
    return tuple(greedy.ctc_greedy_decode(swap_first_axes(logits), lengths))


def _ctc_beam_search_decode(logits: tf.Tensor, lengths: tf.Tensor) -> Any:
    # With 16-bit logits, prefixes tie, and rounding would decide which ones stay in a wider beam.
    sizes: Any = {"beam_width": 1} if logits.dtype.size < 4 else {"beam_width": 11, "top_paths": 2}
    return tuple(beam.ctc_beam_search_decode(swap_first_axes(logits), lengths, **sizes))


def _ctc_align(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor, **options: Any) -> Any:
    return tuple(align.ctc_align(labels, swap_first_axes(logits), None, lengths, **options))


def _ctc_align_wildcards(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return _ctc_align(logits, labels + 16, lengths, wildcard_index=19)


def _ctc_confidences(logits: tf.Tensor, path: tf.Tensor, starts: tf.Tensor) -> Any:
    starts += [0, 2]
    alignment = path, None, starts, starts + 1
    return confidences.ctc_confidences(alignment, swap_first_axes(logits))


def _ctc_used_frames(logits: tf.Tensor, mask: tf.Tensor, lengths: tf.Tensor) -> Any:
    frames = to_frames(swap_first_axes(logits), lengths, True, 0, mask > 0)
    return tuple(tf.cast(x, tf.int32) for x in used_frames.find_used_frames(frames)[:2])


def _ctc_errors(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return errors.count_errors(to_frames(swap_first_axes(logits), lengths, True, 0), labels, None)


EXAMPLES = [
    Example("CtcLoss CtcLossGrad", _ctc_loss, _LABELLED),
    Example("CtcGreedyDecode", _ctc_greedy_decode, _FRAMES),
    Example("CtcBeamSearchDecode", _ctc_beam_search_decode, _FRAMES),
    Example("CtcAlign", _ctc_align, _LABELLED),
    Example("CtcAlign", _ctc_align_wildcards, _LABELLED),
    Example("CtcConfidences", _ctc_confidences, _ALIGNED),
    Example("CtcUsedFrames", _ctc_used_frames, _MASKED),
    Example("CtcErrors", _ctc_errors, _LABELLED),
]
