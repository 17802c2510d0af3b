"""Counts the errors of greedy decoding, for the metrics."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.labels import to_dense_labels
from tf_seqops._ctc.checks import without_padding
from tf_seqops._ctc.frames import OVER_LOGITS, Frames
from tf_seqops._ctc.greedy import decode_frames
from tf_seqops._ctc.loss import find_bad_labels
from tf_seqops._edit_distance.edit_distance import compare, to_side
from tf_seqops._edit_distance.spelling import Spelling
from tf_seqops._runtime import Op, tf_internals
from tf_seqops._stock.axes import length_mask

_ERRORS = Op("CtcErrors", None, OVER_LOGITS._replace(shared_inputs=Spelling._fields), one_pass=True)


@tf_internals.without_autograph
def count_errors(
    frames: Frames,
    labels: Any,
    padding_value: int | None,
    separator: int = -1,
    spelling: Spelling | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's edit distance, which is -1 in a bad row, and the size of its label.

    They count tokens, or with a `spelling` characters. If `separator` is not negative, they count
    the words between those that equal it.
    """
    dense = to_dense_labels(labels, None, padding_value, frames.time)
    # Under XLA, ragged labels are padded to at most T + 1 entries, but a distance needs them whole.
    may_be_cut_off = dense.label_length is not None and tf_internals.tracing_for_xla()
    if _ERRORS.has_kernel(frames.logits.dtype) and not may_be_cut_off:
        settings = {"separator": separator, **(spelling._asdict() if spelling else {})}
        distances, sizes = _ERRORS(**frames._asdict(), **dense._asdict(), **settings)
        return distances, sizes

    decoded, bad = decode_frames(frames), find_bad_labels(frames, dense)
    references = without_padding(dense, frames) if dense.label_length is None else labels
    distances, sizes = count_token_errors(decoded.tokens, references, -1, None, separator, spelling)
    return checks.mark(bad | (decoded.lengths < 0), distances), sizes


@tf_internals.without_autograph
def count_token_errors(
    tokens: tf.Tensor,
    labels: Any,
    blank: int,
    padding_value: int | None,
    separator: int,
    spelling: Spelling | None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Likewise for `[B, N]` tokens that are padded with -1. Only a spelling checks their values."""
    if not isinstance(labels, tf.RaggedTensor | tf.SparseTensor):
        dense = to_dense_labels(labels, None, padding_value, None)
        wide = tf.cast(dense.labels, tf.int64)  # int32 would leave a GPU.
        is_padding = tf.equal(wide, blank) | dense._replace(labels=wide).is_padding_value()
        labels = tf.where(is_padding, tf.constant(-1, tf.int64), wide)
    elif spelling:
        whole = to_dense_labels(labels, None, None, None)
        used = length_mask(whole.label_length, tf.shape(whole.labels, tf.int64)[1])
        labels = tf.where(used, tf.cast(whole.labels, tf.int64), tf.constant(-1, tf.int64))
    return compare(
        to_side("hypotheses", "hypothesis", tokens),
        to_side("references", "reference", labels),
        separator,
        spelling,
    )
