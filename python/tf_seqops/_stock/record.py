"""Keeps a tensor for each round of a loop."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._runtime import tf_internals


class Record(NamedTuple):
    """A `[B, ...]` tensor for each frame of a loop, which another can read without a copy.

    A graph keeps them in a TensorArray, since it would copy a whole tensor to change one frame. XLA
    changes a tensor in place, and cannot compile a TensorArray that `tf.vectorized_map` has been
    through. That tensor has a spare row, since XLA cannot compile a write to an empty one.
    """

    frames: tf.TensorArray | tf.Tensor

    @classmethod
    def empty(cls, count: tf.Tensor, like: tf.Tensor) -> "Record":
        if tf_internals.tracing_for_xla():
            return cls(tf.zeros([count, *tf.unstack(tf.shape(one_more(like)))], like.dtype))
        return cls(tf.TensorArray(like.dtype, count, element_shape=like.shape))

    @classmethod
    def with_spare(cls, count: tf.Tensor, spare: tf.Tensor) -> "Record":
        """Returns a record whose `count` frames can be stacked even if none has been written."""
        record = cls.empty(count + 1, spare)
        # LiteRT converts an array with an unknown B only if it starts full. TF1's arrays cannot,
        # since they take one write for each frame.
        if (
            isinstance(record.frames, tf.TensorArray)
            and not spare.shape.is_fully_defined()
            and tf.compat.v1.control_flow_v2_enabled()
        ):
            zeros = tf.zeros([count + 1, *tf.unstack(tf.shape(spare))], spare.dtype)
            return cls(record.frames.unstack(zeros))
        return record.write(count, spare)

    @classmethod
    def growing(cls, spare: tf.Tensor, most: tf.Tensor, fixed: bool) -> "Record":
        """Returns a record for a loop that seldom needs the `most` frames that it could.

        Write `spare` after the last frame. If its size has to be `fixed`, more spares follow.
        """
        if fixed:
            return cls(tf.tile(one_more(spare)[None], [most + 1] + [1] * spare.shape.rank))
        return cls(tf.TensorArray(spare.dtype, 0, dynamic_size=True, element_shape=spare.shape))

    def write(self, t: tf.Tensor, value: tf.Tensor) -> "Record":
        if isinstance(self.frames, tf.TensorArray):
            return Record(self.frames.write(t, value))
        return Record(tf.tensor_scatter_nd_update(self.frames, [[t]], one_more(value)[None]))

    def read(self, t: tf.Tensor) -> tf.Tensor:
        if isinstance(self.frames, tf.TensorArray):
            return self.frames.read(t)
        return tf.gather(self.frames, t)[:-1]

    def stack(self) -> tf.Tensor:
        """Returns the `[T, B, ...]` tensor, without its last frame, which is a spare."""
        if isinstance(self.frames, tf.TensorArray):
            return self.frames.stack()[:-1]
        return self.frames[:-1, :-1]


def one_more(tensor: tf.Tensor) -> tf.Tensor:
    """Adds a row of zeros."""
    if tensor.dtype == tf.bool:  # LiteRT cannot pad booleans.
        return one_more(tf.cast(tensor, tf.int32)) > 0
    return tf.pad(tensor, [[0, 1]] + [[0, 0]] * (tensor.shape.rank - 1))
