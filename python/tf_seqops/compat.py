"""Replaces the CTC functions of `keras.backend` that Keras 3 removed.

A model that was written for them moves by changing one import:

>>> from tf_seqops import compat as K

They keep Keras 2's conventions, which differ from the rest of this package: the input holds
probabilities, and the blank is the last class.
"""

from typing import Any

import keras
import tensorflow as tf

from tf_seqops._arguments import checks, convert, shapes
from tf_seqops._arguments.labels import Labels, to_dense_labels
from tf_seqops._ctc.beam import search_frames, to_beam_sizes
from tf_seqops._ctc.frames import Frames, to_frames
from tf_seqops._ctc.greedy import decode_frames
from tf_seqops._ctc.loss import loss_of_frames
from tf_seqops._ctc.used_frames import find_used_frames
from tf_seqops._keras import keras2
from tf_seqops._runtime import public
from tf_seqops._stock.axes import length_mask
from tf_seqops._stock.logarithm import logarithm

__all__ = ["ctc_batch_cost", "ctc_decode"]


@public
def ctc_batch_cost(y_true: Any, y_pred: Any, input_length: Any, label_length: Any) -> tf.Tensor:
    """Returns the `[B, 1]` CTC losses, in the type of `y_pred`.

    >>> y_pred = tf.fill([1, 2, 3], 1 / 3)
    >>> print(f"{tf_seqops.compat.ctc_batch_cost([[1]], y_pred, [[2]], [[1]])[0, 0]:.4f}")
    1.0986

    Args:
        y_true: `[B, L]` labels. Entries of C - 1 or more at the end of a label are padding, even
            within its length.
        y_pred: `[B, T, C]` probabilities. Keras's epsilon is added to each.
        input_length: `[B, 1]` numbers of frames. Floats are rounded towards 0.
        label_length: `[B, 1]` numbers of tokens, rounded in the same way. One over L counts as L.

    Returns:
        The losses. A label with no alignment has `+inf` and a gradient of 0.
    """
    arguments = y_true, y_pred, input_length, label_length
    if any(map(keras2.is_symbolic, arguments)):
        return keras2.call_in_a_layer(ctc_batch_cost, arguments)
    frames, dtype = _to_frames(y_pred, input_length)
    labels = to_dense_labels(y_true, _truncate("label_length", label_length), None, frames.time)
    labels = labels._replace(label_length=_without_padding(frames, labels))
    return tf.cast(tf.expand_dims(loss_of_frames(frames, labels, False), 1), dtype)


@public
def ctc_decode(
    y_pred: Any, input_length: Any, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Decodes probabilities. Unlike Keras 2's, its beam search keeps double letters.

    >>> y_pred = tf.one_hot([[0, 2, 0, 1]], 3)
    >>> tf_seqops.compat.ctc_decode(y_pred, [4], greedy=False)[0][0].numpy()
    array([[ 0,  0,  1, -1]])

    Args:
        y_pred: `[B, T, C]` probabilities. Keras's epsilon is added to each.
        input_length: `[B]` numbers of frames. Floats are rounded towards 0.
        greedy: Whether to take the best class of each frame, and not search with a beam.
        beam_width: How many unfinished labels a search keeps.
        top_paths: How many labels a search returns.

    Returns:
        A list with the int64 `[B, T]` tokens of each label, padded with -1, and their
        `[B, labels]` scores. A search gives log-probabilities. Greedy decoding gives the best
        path's negative log-probability.
    """
    arguments = y_pred, input_length, greedy, beam_width, top_paths
    if any(map(keras2.is_symbolic, arguments)):
        return keras2.call_in_a_layer(ctc_decode, arguments)  # type: ignore[no-any-return]
    frames, dtype = _to_frames(y_pred, input_length)
    if greedy:
        paths = [tf.cast(decode_frames(frames).tokens, tf.int64)]
        used, _, bad = find_used_frames(frames)
        costs = -tf.reduce_max(frames.logits, 2)
        scores = tf.reduce_sum(tf.where(used, costs, tf.zeros([], costs.dtype)), 1, keepdims=True)
        scores = scores if bad is None else checks.mark(bad[:, None], scores)
    else:
        width, count = to_beam_sizes(beam_width, top_paths)
        tokens, _, scores = search_frames(frames, width, count)
        paths = tf.unstack(tf.cast(tokens, tf.int64), count, axis=1)
    return paths, tf.cast(scores, dtype)


def _to_frames(y_pred: Any, input_length: Any) -> tuple[Frames, tf.DType]:
    """Returns frames of log-probabilities, and the type of `y_pred`."""
    y_pred = convert.to_floats("y_pred", y_pred)
    frames = to_frames(y_pred, _truncate("input_length", input_length), False, -1)
    logits = logarithm(y_pred, keras.backend.epsilon())
    return frames._replace(logits=logits), y_pred.dtype


def _truncate(name: str, lengths: Any) -> tf.Tensor:
    lengths = convert.to_tensor(name, lengths)
    return tf.cast(lengths, tf.int64) if lengths.dtype.is_floating else lengths


def _without_padding(frames: Frames, given: Labels) -> tf.Tensor:
    """Shortens each length to its last entry that is a class other than the blank."""
    _, labels, lengths = shapes.conform(frames.arguments()[0], *given.arguments())
    labels, lengths = tf.cast(labels, tf.int64), tf.cast(lengths, tf.int64)
    width, blank = tf.shape(labels, tf.int64)[1], tf.shape(frames.logits, tf.int64)[2] - 1
    is_label = length_mask(lengths, width) & (labels < blank)
    ends = tf.where(is_label, tf.range(width) + 1, tf.zeros([], tf.int64))
    # A negative length stays, for the loss to refuse.
    return tf.minimum(tf.maximum(tf.reduce_max(ends, 1), 0), lengths)
