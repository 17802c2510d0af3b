"""Checks the structure of ragged and sparse arguments, which TensorFlow does not always do."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks


class Rows(NamedTuple):
    """Rows of different lengths, one after the other."""

    values: tf.Tensor
    splits: tf.Tensor
    """[B + 1]. They are not checked yet. Where nothing can raise, bad sparse indices spoil them."""


def to_rows(name: str, tensor: tf.RaggedTensor | tf.SparseTensor) -> Rows:
    """Returns the rows of a matrix. The gaps in a sparse row are left out."""
    if tensor.shape.rank not in (2, None):
        raise ValueError(f"{name} must have shape [batch, label], but has {tensor.shape}.")
    if isinstance(tensor, tf.RaggedTensor):
        return Rows(tensor.values, tensor.row_splits)
    return _sparse_rows(name, tensor)


def row_limits(splits: tf.Tensor) -> tf.Tensor:
    """Returns where each row ends, as the ops take it. If the first split is not 0, all are -1."""
    splits = tf.cast(splits, tf.int64)
    return checks.mark(tf.cast(splits[0], tf.bool), splits[1:])


def checked_lengths_of(name: str, limits: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Requires limits that rise to the number of values.

    Returns:
        The rows' int64 lengths. Where nothing can raise, one bad limit makes them all -1.
    """
    limits, count = tf.cast(limits, tf.int64), tf.shape(values, tf.int64)[0]
    lengths = limits - tf.pad(limits, [[1, 0]])[:-1]
    valid = tf.equal(tf.reduce_sum(lengths), count) & tf.reduce_all(lengths >= 0)
    reason = f"The row_splits of {name} must rise from 0 to ", count, ", the number of values."
    with tf.control_dependencies(checks.require(valid, lambda: reason)):
        return checks.mark(~valid, lengths)


def _sparse_rows(name: str, tensor: tf.SparseTensor) -> Rows:
    indices, shape = tensor.indices, tensor.dense_shape
    places = indices[:, 0] * shape[1] + indices[:, 1]
    order = tf.argsort(places)
    places, indices = tf.gather(places, order), tf.gather(indices, order)
    outside = tf.reduce_any((indices < 0) | (indices >= shape), 1)
    repeated = tf.equal(places, tf.concat([[-1], places], 0)[:-1])
    bad = outside | repeated

    def message() -> list[object]:
        # The spare row leaves something to point at in an empty tensor.
        index = tf.gather(tf.concat([indices, [[0, 0]]], 0), checks.first_of(bad))
        reason = ", which is outside its shape ", shape, " or occurs more than once."
        return [f"{name} has the sparse index ", index, *reason]

    with tf.control_dependencies(checks.require(~tf.reduce_any(bad), message)):
        # A segment sum drops negative rows. On a GPU it can add int32, but not int64.
        rows = checks.mark(outside, indices[:, 0])
    lengths = tf.math.unsorted_segment_sum(tf.cast(~outside, tf.int32), rows, shape[0])
    splits = tf.concat([[0], tf.cumsum(tf.cast(lengths, tf.int64))], 0)
    splits = checks.mark(tf.reduce_any(bad), splits)
    return Rows(tf.gather(tensor.values, order), splits)
