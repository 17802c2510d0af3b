"""The portable beam's hypotheses, and the steps that they can take in a round."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._stock.axes import known_size, take
from tf_seqops._stock.floats import is_nan
from tf_seqops._transducer.model import Memory, Model
from tf_seqops._transducer.stock_model import LEAST_FORCED_BLANK

NEVER = -1e30
"""Stands for log(0), so that `enable_check_numerics` stays quiet."""

_BLOCK = 32


class Beam(NamedTuple):
    scores: tf.Tensor
    """[B, S]: the log-probability of the paths. An empty slot has NEVER."""
    frames: tf.Tensor
    keys: tf.Tensor
    """A hash of the tokens."""
    memory: Memory
    """[B * S, ...]"""
    now: tf.Tensor
    """[B]: the earliest frame of a row's hypotheses."""
    taken: tf.Tensor
    """[B]: how many tokens those have taken in it."""
    nan: tf.Tensor
    """[B]"""
    evidence: tf.Tensor
    """Whether the joiner has given probabilities or logits so far."""


class Candidates(NamedTuple):
    """[B, count] of each."""

    scores: tf.Tensor
    frames: tf.Tensor
    keys: tf.Tensor
    parents: tf.Tensor
    tokens: tf.Tensor
    """-1 if it took the blank, or waited."""


def extend(
    model: Model, slots: int, beam: Beam, goes: tf.Tensor, heads: list[tf.Tensor], blank: tf.Tensor
) -> tuple[Candidates, tf.Tensor]:
    """Returns the best 2 S steps of a row's slots, and which rows have met NaN.

    `heads` has `[B, S, ...]` log-probabilities: of the classes, and perhaps of the durations.
    """
    dtype, goes = beam.scores.dtype, goes[..., None]
    never, zero = tf.constant(NEVER, dtype), tf.zeros([], dtype)
    likeliest = _top_classes(heads[0], slots + 1)
    # Column 0 is the blank's, and there a slot that waits stays as it is.
    tokens = tf.pad(
        tf.where(tf.equal(likeliest, blank), -1, likeliest),
        [[0, 0], [0, 0], [1, 0]],
        constant_values=-1,
    )
    columns = tf.shape(tokens)[2]
    is_first = tf.equal(tf.range(columns), 0)
    classes = tf.where(tokens >= 0, tokens, blank)
    log_probs = tf.cast(tf.gather(heads[0], classes, batch_dims=2), dtype)
    nan = is_nan(log_probs[..., :1])
    is_full = (beam.taken >= model.most_tokens)[:, None, None]
    of_blank = tf.where(is_full, tf.maximum(log_probs, LEAST_FORCED_BLANK), log_probs)
    of_tokens = tf.where(goes & (tokens >= 0) & ~is_full, log_probs, never)
    scores = beam.scores[..., None] + tf.where(is_first, tf.where(goes, of_blank, zero), of_tokens)

    arcs = model.options.arcs()
    options = len(arcs) // 2
    if model.options.durations:
        of_durations = tf.cast(heads[1], dtype)
        nan |= is_nan(of_durations[..., :1])
        of_waiting = tf.constant([0] + [NEVER] * (options - 1), dtype)
        is_void = goes[..., None] & is_first[:, None] & [not frames for frames, _ in arcs[::2]]
        scores = scores[..., None] + tf.where(goes, of_durations, of_waiting)[:, :, None]
        scores = tf.where(is_void, never, scores)
    count = slots * columns
    scores = tf.reshape(tf.where(scores > never, scores, never), [model.batch, count * options])

    scores, best = tf.math.top_k(scores, 2 * slots)
    parents = best // options // columns
    tokens = take(tf.reshape(tokens, [model.batch, count]), best // options)
    moves = tf.gather(
        [frames for frames, _ in arcs], 2 * (best % options) + tf.cast(tokens >= 0, tf.int32)
    )
    keys = take(beam.keys, parents)
    candidates = Candidates(
        tf.where(scores > NEVER / 2, scores, never),
        take(beam.frames, parents) + tf.where(take(goes[..., 0], parents), moves, 0),
        tf.where(tokens >= 0, _hash(keys, tokens), keys),
        parents,
        tokens,
    )
    return candidates, tf.reduce_any(nan & goes, [1, 2])


def _top_classes(log_probs: tf.Tensor, count: int) -> tf.Tensor:
    """Returns the indices of `tf.math.top_k`, which is slow for many classes.

    So those are cut into blocks, and it searches only the blocks with the largest maxima.
    """
    classes = known_size(log_probs, 2)
    if classes is None or classes < 2 * count * _BLOCK:
        return tf.math.top_k(log_probs, tf.minimum(count, tf.shape(log_probs)[2])).indices
    (batch, slots, _), blocks = tf.unstack(tf.shape(log_probs)), -(-classes // _BLOCK)
    padding = [[0, 0], [0, 0], [0, blocks * _BLOCK - classes]]
    padded = tf.pad(log_probs, padding, constant_values=NEVER)
    by_block = tf.reshape(padded, [batch, slots, blocks, _BLOCK])
    best = tf.math.top_k(tf.reduce_max(by_block, 3), count).indices
    inside = tf.reshape(tf.gather(by_block, best, batch_dims=2), [batch, slots, count * _BLOCK])
    places = tf.math.top_k(inside, count).indices
    found = tf.gather(best, places // _BLOCK, batch_dims=2) * _BLOCK + places % _BLOCK
    return tf.where(found < classes, found, -1)


def _hash(keys: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """The product wraps around, and the shift brings its high bits back into play."""
    mixed = tf.bitwise.bitwise_xor(keys, tf.bitwise.right_shift(keys, 29))
    return (mixed + tf.cast(tokens + 1, tf.int64)) * tf.constant(np.int64(0x2545F4914F6CDD1D))
