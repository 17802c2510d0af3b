"""Moves values between the axes of batch-major tensors."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime import tf_internals


def known_size(tensor: tf.Tensor, axis: int) -> int | None:
    """Returns a size if it is known while tracing, also where TF1 would give a `Dimension`."""
    size: int | None = tf.compat.dimension_value(tensor.shape[axis])
    return size


def size_of(tensor: tf.Tensor, axis: int) -> Any:
    """Returns a size as an int if it is known while tracing, and otherwise as a tensor.

    Eager code should make its shapes from these. A `tf.stack` of sizes is the op that the user's
    own threads are likeliest to be in too, as `_runtime/turns.py` explains.
    """
    size = known_size(tensor, axis)
    return tf.shape(tensor)[axis] if size is None else size


def along_batch(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Reshapes `[B]` values to broadcast against `like`."""
    if like.shape.rank is None:
        ones = tf.ones([tf.rank(like) - 1], tf.int32)
        return tf.reshape(values, tf.concat([tf.shape(values), ones], 0))
    for _ in range(like.shape.rank - 1):
        values = tf.expand_dims(values, -1)
    return values


def take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Returns `values[b, indices[b, ...]]` for each row b."""
    return tf.gather(values, indices, axis=1, batch_dims=1)


def swap_first_axes(tensor: tf.Tensor) -> tf.Tensor:
    """Turns batch-major into time-major, or back."""
    return tf.transpose(tensor, [1, 0, *range(2, tensor.shape.rank)])


def merge_first_axes(tensor: tf.Tensor) -> tf.Tensor:
    """Turns `[A, B, ...]` into `[A * B, ...]`, even if it is empty."""
    first, second, *rest = (size_of(tensor, axis) for axis in range(tensor.shape.rank))
    return tf.reshape(tensor, [first * second, *rest])


def length_mask(lengths: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns `[B, size]` booleans, as `tf.sequence_mask` does, but keeps the static shape."""
    return tf.range(size) < tf.expand_dims(lengths, 1)


def add_up(values: tf.Tensor, places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns `size` sums, in which value i counts at `places[i]`."""
    # The spare place is there because neither op can scatter into an empty tensor.
    if tf_internals.tracing_for_xla():  # There, the size of a scatter may not depend on data.
        return tf.math.unsorted_segment_sum(values, places, size + 1)[:-1]
    # ONNX has no segment sum.
    return tf.scatter_nd(tf.expand_dims(places, 1), values, [size + 1])[:-1]


def permute(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Moves value i to place `places[i]`. No two may share a place."""
    return add_up(values, places, tf.size(values))


def compact(values: tf.Tensor, keep: tf.Tensor) -> tf.Tensor:
    """Moves the kept integers of each row to its front, and fills the rest with -1."""
    ones = tf.cast(keep, tf.int32)
    batch, width = tf.unstack(tf.shape(ones))
    # The others go to the back.
    kept_before = tf.cumsum(ones, 1, exclusive=True)
    places = tf.where(keep, kept_before, width - 1 - (tf.range(width) - kept_before))
    places += tf.expand_dims(tf.range(batch) * width, 1)
    values = tf.reshape(tf.where(keep, values, tf.constant(-1, values.dtype)), [-1])
    return tf.reshape(permute(values, tf.reshape(places, [-1])), [batch, width])


def rows_of_values(lengths: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Returns the row of each of `count` values that lie end to end, or B past the last row."""
    limits = tf.minimum(tf.cumsum(lengths), count)
    # Under XLA, `tf.searchsorted` would compare every value with every limit.
    return tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(limits), limits, count + 1))[:-1]


def count_up_to(values: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns `[B, size]`: for each i, how many of a row's int32 `values` are from 0 to i."""
    batch = tf.shape(values)[0]
    slots = tf.where((values >= 0) & (values < size), values, size)
    slots += (size + 1) * tf.range(batch)[:, None]
    counts = tf.math.unsorted_segment_sum(tf.ones_like(slots), slots, batch * (size + 1))
    return tf.cumsum(tf.reshape(counts, [batch, size + 1])[:, :-1], 1)
