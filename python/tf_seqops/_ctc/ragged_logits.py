"""Logits whose rows differ in length: a ragged tensor, or a list of `[T, C]` arrays."""

from typing import Any

import tensorflow as tf

from seqops._text.frames import PAST_THE_ROW, UNEVEN
from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument


def has_rows_of_their_own(logits: Any, time_major: bool) -> bool:
    """Arrays of one shape are also a dense tensor, and so keep the layout that the caller gave."""
    if isinstance(logits, tf.RaggedTensor):
        return True
    is_list = isinstance(logits, list | tuple) or getattr(logits, "dtype", None) == "O"
    if not is_list or not all(len(getattr(row, "shape", ())) == 2 for row in logits):
        return False
    shapes = {tuple(row.shape) for row in logits}
    return len(shapes) > 1 or (not time_major and any(None in shape for shape in shapes))


def padded(logits: Any, logit_length: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `[B, T, C]` logits and their lengths, which `logit_length` may shorten."""
    if not isinstance(logits, tf.RaggedTensor):
        rows = [convert.to_floats("logits", row) for row in logits]
        if len({(row.dtype, row.shape[1]) for row in rows}) > 1:
            raise ValueError(UNEVEN)
        lengths = tf.stack([tf.shape(row)[0] for row in rows])
        logits = tf.RaggedTensor.from_row_lengths(tf.concat(rows, 0), lengths, validate=False)
    if logits.shape.rank != 3:
        raise ValueError(
            f"Ragged logits must have shape [batch, None, classes], but has {logits.shape}."
        )
    logits = logits.with_row_splits_dtype(tf.int64)  # int32 would leave a GPU.
    if logits.ragged_rank == 2:  # As `tf.ragged.constant` and `tf.ragged.stack` make them.
        sizes, frames = logits.values.row_lengths(), logits.values.to_tensor()
        is_even = tf.reduce_all(sizes == tf.shape(frames, sizes.dtype)[1])
        with tf.control_dependencies(
            checks.require(is_even, lambda: ["The frames in logits differ in their classes."])
        ):
            logits = logits.with_values(tf.identity(frames))
    lengths = logits.row_lengths()
    if logit_length is not None:
        given = lengths_argument("logit_length", convert.to_lengths("logit_length", logit_length))
        lengths, shorter = conform(Argument("logits", lengths), given)
        shorter = tf.cast(shorter, tf.int64)
        checks.bad_rows("logit_length", shorter, shorter > lengths, PAST_THE_ROW)
        lengths = shorter
    return logits.to_tensor(), lengths
