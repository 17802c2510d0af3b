"""Chooses among the candidates of a round. All take `[B, count]` scores."""

from collections.abc import Sequence

import tensorflow as tf

from tf_seqops._transducer.guides import NEVER


def select(
    scores: tf.Tensor,
    terms: tf.Tensor | None,
    widths: Sequence[int],
    threshold: float | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the indices of the best, and which of them are real. `Guide` explains the rest."""
    if terms is None:
        values, indices = tf.math.top_k(scores, widths[0])
        return indices, values > NEVER / 2
    rankings = tf.unstack(scores[..., None] + terms, len(widths), 2)
    is_out, never = tf.zeros_like(scores, tf.bool), tf.constant(NEVER, scores.dtype)
    floor = never if threshold is None else tf.reduce_max(rankings[0], 1, keepdims=True) - threshold
    picks = []
    for i, (ranks, width) in enumerate(zip(rankings, widths, strict=True)):
        if width:
            is_behind = ranks < (floor if i < len(widths) - 1 else never)
            ranks = tf.where(is_out | is_behind, never, ranks)
            picks.append(tf.math.top_k(ranks, width))
            is_out |= (ranks >= picks[-1].values[:, -1:]) & (ranks > NEVER / 2)
    values, indices = (tf.concat(parts, 1) for parts in zip(*picks, strict=True))
    return indices, values > NEVER / 2


def add_up_equals(scores: tf.Tensor, same: tf.Tensor) -> tf.Tensor:
    """Gives the best of each group its summed probability, and the others NEVER.

    `same` is `[B, count, count]` booleans.
    """
    never, order = tf.constant(NEVER, scores.dtype), tf.range(tf.shape(scores)[1])
    lead = tf.where(same, scores[:, None] - scores[:, :, None], never)
    is_beaten = tf.reduce_any((lead > 0) | (tf.equal(lead, 0) & (order < order[:, None])), 2)
    total = tf.reduce_sum(tf.exp(tf.minimum(lead, 0)), 2)
    return tf.where(is_beaten, never, scores + tf.math.log(total))
