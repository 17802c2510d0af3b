"""What steers a transducer's beam: which tokens to try, and how to rank the results."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf

from tf_seqops._stock.axes import known_size

NEVER = -1e30
"""Stands for log(0), so that `enable_check_numerics` stays quiet."""
WAITS, IS_EMPTY = -1, -2
"""The places of the slots that do not go on in a round."""

_BLOCK = 32


class Advice(NamedTuple):
    notes: tf.Tensor
    """[B, S, cells]: what the guide wants back in the next round, for the slot's children."""
    tokens: tf.Tensor
    """[B, S, K]: the tokens to try, or -1."""
    terms: tf.Tensor | None
    """[B, S, 1 + K, rankings]: what each ranking adds, without a token and after each."""


class Guide(Protocol):
    widths: Sequence[int]
    """How many slots each ranking fills, from what the ones before it have left."""
    threshold: float | None
    """How far behind the best a hypothesis may fall, in any ranking but the last."""

    def advise(
        self, notes: tf.Tensor, new_tokens: tf.Tensor, log_probs: tf.Tensor, places: tf.Tensor
    ) -> Advice:
        """Takes each slot's notes, its newest token, and its row of `log_probs`."""

    def end(
        self, notes: tf.Tensor, new_tokens: tf.Tensor, places: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor] | None:
        """Returns `[B, S]` keys that are equal for equal results, and what those add to the score.

        With `None`, the tokens are the result.
        """


class Likeliest:
    """Goes by the model alone."""

    threshold: float | None = None

    def __init__(self, width: int) -> None:
        self.widths: Sequence[int] = [width]

    def advise(
        self, notes: tf.Tensor, new_tokens: tf.Tensor, log_probs: tf.Tensor, places: tf.Tensor
    ) -> Advice:
        count = self.widths[0] + 1  # One of them may be the blank.
        tokens = tf.pad(_top_classes(log_probs, count), [[2, 0], [0, 0]], constant_values=-1)
        return Advice(notes, tf.gather(tokens, places + 2), None)

    def end(self, notes: tf.Tensor, new_tokens: tf.Tensor, places: tf.Tensor) -> None:
        return None


def _top_classes(log_probs: tf.Tensor, count: int) -> tf.Tensor:
    """Returns the indices of `tf.math.top_k`, which is slow for many classes.

    So those are cut into blocks, and it searches only the blocks with the largest maxima.
    """
    classes = known_size(log_probs, 1)
    if classes is None or classes < 2 * count * _BLOCK:
        return tf.math.top_k(log_probs, tf.minimum(count, tf.shape(log_probs)[1])).indices
    rows, blocks = tf.shape(log_probs)[0], -(-classes // _BLOCK)
    padded = tf.pad(log_probs, [[0, 0], [0, blocks * _BLOCK - classes]], constant_values=NEVER)
    by_block = tf.reshape(padded, [rows, blocks, _BLOCK])
    best = tf.math.top_k(tf.reduce_max(by_block, 2), count).indices
    inside = tf.reshape(tf.gather(by_block, best, batch_dims=1), [rows, count * _BLOCK])
    places = tf.math.top_k(inside, count).indices
    found = tf.gather(best, places // _BLOCK, batch_dims=1) * _BLOCK + places % _BLOCK
    return tf.where(found < classes, found, -1)
