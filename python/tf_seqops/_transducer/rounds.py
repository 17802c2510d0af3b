"""What the loops of both searches need, so that a round's time does not grow with the rounds."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._runtime import tf_internals, use_kernels
from tf_seqops._stock.axes import compact
from tf_seqops._stock.record import one_more


def needs_fixed_sizes() -> bool:
    """Returns whether a loop may be for XLA or LiteRT, where no size should depend on data."""
    return tf_internals.tracing_for_xla() or not (tf.executing_eagerly() or use_kernels(tf.float32))


def list_set(flags: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the flat indices of the flags that are set, and each one's place among those.

    Where sizes are fixed, it lists all. An unset flag gets some valid place, if any is set.
    """
    flat = tf.reshape(flags, [-1])
    if needs_fixed_sizes():
        listed = places = tf.range(tf.size(flat))
    else:
        listed = tf.cast(tf.reshape(tf.where(flat), [-1]), tf.int32)
        places = tf.maximum(tf.cumsum(tf.cast(flat, tf.int32)) - 1, 0)
    return listed, tf.reshape(places, tf.shape(flags))


class Rounds(NamedTuple):
    """A `[B, ...]` tensor of integers for each round, after one that stands for the start.

    Few searches need the most rounds that they could. So this grows as it goes, unless sizes are
    fixed.
    """

    entries: tf.TensorArray | tf.Tensor

    @classmethod
    def begin(cls, first: tf.Tensor, most: tf.Tensor) -> "Rounds":
        if needs_fixed_sizes():
            spare = one_more(first)  # XLA cannot compile a write to an empty tensor.
            return cls(tf.tile(spare[None], [most + 2] + [1] * first.shape.rank))
        entries = tf.TensorArray(first.dtype, 1, dynamic_size=True, element_shape=first.shape)
        return cls(entries.write(0, first))

    def add(self, number: tf.Tensor, entry: tf.Tensor) -> "Rounds":
        """The first round is number 1."""
        if isinstance(self.entries, tf.TensorArray):
            return Rounds(self.entries.write(number, entry))
        return Rounds(tf.tensor_scatter_nd_update(self.entries, [[number]], one_more(entry)[None]))

    def stack(self) -> tf.Tensor:
        """Returns `[rounds, B, ...]`. The rounds that never ran, if any, are like the start."""
        if isinstance(self.entries, tf.TensorArray):
            return self.entries.stack()
        return self.entries[:, :-1]


def without_gaps(steps: tf.Tensor, most: tf.Tensor) -> tf.Tensor:
    """Keeps those of `[B, steps, columns]` whose first column, the token, is not negative.

    The result is padded with -1. It is as wide as its longest row, or under XLA `most`.
    """
    is_token = steps[..., 0] >= 0
    order = compact(tf.broadcast_to(tf.range(tf.shape(steps)[1]), tf.shape(is_token)), is_token)
    if not tf_internals.tracing_for_xla():
        most = tf.reduce_max(one_more(tf.reduce_sum(tf.cast(is_token, tf.int32), 1)))
    padded = tf.pad(steps, [[0, 0], [1, 0], [0, 0]], constant_values=-1)
    return tf.gather(padded, order[:, :most] + 1, batch_dims=1)
