"""An example call of each op of beam search."""

from typing import Any

import tensorflow as tf

from tf_seqops._beams.gather_tree import gather_tree
from tf_seqops._beams.slots import ENDED, LIVE, Rules, Slots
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
    ends, shortest, longest = (tf.constant(value, tf.int64) for value in ([1, 2], 2, 9))
    rules = Rules(ends, None, shortest, longest, tf.constant(0.5), True, 2)
    return tuple(tf.nest.flatten(beam_step(logits, slots, tf.cast(sequences, tf.int64), rules)))


_STEP = [Array((3, 19)), Array((3, 4), range(4)), Array((6,), range(5))]
EXAMPLES = [
    Example("GatherTree", _gather_tree, [Array(("time", 4), range(4)), LENGTHS]),
    Example("BeamStep", _beam_step, _STEP),
]
