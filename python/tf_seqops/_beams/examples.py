"""An example call of each op of beam search."""

from typing import Any

import tensorflow as tf

from tf_seqops._beams.follow import follow
from tf_seqops._beams.gather_tree import gather_tree
from tf_seqops._beams.results import beam_results
from tf_seqops._beams.slots import ENDED, LIVE, MISSING, Rules, Slots, Step
from tf_seqops._beams.step import beam_step
from tf_seqops._runtime.examples import LENGTHS, Array, Example
from tf_seqops._stock import floats
from tf_seqops._stock.axes import swap_first_axes


def _gather_tree(parents: tf.Tensor, lengths: tf.Tensor) -> Any:
    parents = swap_first_axes(parents)
    return swap_first_axes(gather_tree(parents + 1, parents, lengths, 4))


def _beam_step(logits: tf.Tensor, sequences: tf.Tensor, lengths: tf.Tensor) -> Any:
    """Three beams are live, and one is in the pool."""
    lengths = tf.cast(lengths, tf.int64)
    costs = tf.constant([-0.1, -0.2, -0.4, -2, 0, 0], floats.sum_type(logits))
    status = tf.constant([LIVE, LIVE, LIVE, ENDED, 0, 0], tf.int64) + 0 * lengths
    slots = Slots(status, lengths, costs + tf.zeros_like(lengths, costs.dtype))
    return tuple(tf.nest.flatten(beam_step(logits, slots, tf.cast(sequences, tf.int64), _rules())))


def _beam_follow(parents: tf.Tensor, sequences: tf.Tensor) -> Any:
    parents = tf.cast(parents, tf.int64)
    step = Step(parents + 5, parents, Slots(parents, parents, tf.zeros([])))
    tokens, sources, entry, longer, _ = follow(step, tf.cast(sequences, tf.int64), 3)
    return tokens, sources % 3, entry, longer


def _beam_results(cost: tf.Tensor, history: tf.Tensor) -> Any:
    """The cost decides where the pool's three beams come among the two live ones."""
    dtype = floats.sum_type(cost)
    log_probs = tf.constant([-0.3, -0.9, 0, -0.1, -0.2, -0.4], dtype)
    log_probs -= tf.abs(tf.cast(cost, dtype)) * tf.constant([0, 0, 0, 1, 1, 1], dtype)
    rows = tf.zeros_like(log_probs, tf.int64)
    status = rows + tf.constant([LIVE, LIVE, MISSING, ENDED, ENDED, ENDED], tf.int64)
    lengths = rows + tf.constant([3, 3, 0, 2, 2, 2], tf.int64)
    history = tf.transpose(tf.cast(history, tf.int64), [1, 0, 2, 3])
    steps, vocabulary = tf.constant(3), tf.constant(6, tf.int64)
    return beam_results(history, steps, vocabulary, Slots(status, lengths, log_probs), _rules(), 3)


def _rules() -> Rules:
    ends, shortest, longest = (tf.constant(value, tf.int64) for value in ([1, 2], 2, 9))
    return Rules(ends, None, shortest, longest, tf.constant(0.5), True, 2)


_STEP = [Array((3, 19)), Array((3, 4), range(4)), Array((6,), range(5))]
EXAMPLES = [
    Example("GatherTree", _gather_tree, [Array(("time", 4), range(4)), LENGTHS]),
    Example("BeamStep", _beam_step, _STEP),
    Example("BeamFollow", _beam_follow, [Array((6,), range(3)), Array((3, 4), range(9))]),
    Example("BeamResults", _beam_results, [Array((1,)), Array((4, 6, 2), range(6))]),
]
