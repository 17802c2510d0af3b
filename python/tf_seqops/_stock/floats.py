"""Finds and makes values that are not finite, and sums many floats without losing digits.

No constant here is NaN or infinite, since `tf.debugging.enable_check_numerics` would stop at it.
"""

import math
from typing import Any

import tensorflow as tf

from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock.axes import known_size

# A long sum first adds blocks of this many terms, then blocks of those sums, and so on.
BLOCK = 16
BLOCK_LEVELS = 5


def is_nan(values: tf.Tensor) -> tf.Tensor:
    """Does `tf.math.is_nan`, which LiteRT lacks."""
    return tf.not_equal(values, values)


def is_finite(values: tf.Tensor) -> tf.Tensor:
    """Does `tf.math.is_finite`, which LiteRT lacks."""
    return tf.abs(values) <= largest(values.dtype)


def largest(dtype: tf.DType) -> tf.Tensor:
    """Returns the largest finite value."""
    return tf.constant(dtype.max, dtype)


def nan_where(flags: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Puts NaN where the flags are set."""
    # XLA would turn 0 / 0 into 0 if all flags come from one scalar.
    infinite_where_set = tf.ones([], values.dtype) / tf.cast(~flags, values.dtype)
    return tf.where(flags, infinite_where_set - infinite_where_set, values)


def infinity_where(flags: tf.Tensor, values: tf.Tensor, sign: int = 1) -> tf.Tensor:
    """Puts an infinity where the flags are set."""
    zero_where_set = tf.cast(~flags, values.dtype)
    return tf.where(flags, tf.constant(sign, values.dtype) / zero_where_set, values)


def zero_unless(keep: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Puts 0 where `keep` is false, even in place of NaN or an infinity.

    tf2onnx turns `tf.where` into a sum of products, through which those would leak.
    """
    return tf.math.divide_no_nan(values, tf.cast(keep, values.dtype))


def clean_frames(logits: tf.Tensor, used: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Makes `[B, T, C]` logits safe for a softmax, given which `[B, T]` frames count.

    Returns:
        The logits, with zeros in every frame that has no softmax or does not count. Then two masks
        of the frames that count: those with NaN or `+inf`, and the dead ones, with only `-inf`.
    """
    nan = used & tf.reduce_any(is_nan(logits) | (logits > largest(logits.dtype)), -1)
    dead = used & tf.reduce_all(logits < -largest(logits.dtype), -1)
    return zero_unless(tf.expand_dims(used & ~nan & ~dead, -1), logits), nan, dead


def sum_type(*tensors: tf.Tensor) -> tf.DType:
    """Returns the type in which to sum these tensors, which is also that of losses and scores."""
    return tf.float64 if any(tensor.dtype == tf.float64 for tensor in tensors) else tf.float32


def log1p(values: tf.Tensor) -> tf.Tensor:
    """Does `tf.math.log1p`, which ONNX lacks, for values that are not negative."""
    if values.dtype == tf.float64:
        return tf.math.log1p(values)
    # Adding 1 would round a small value away. For those, four terms of 2 atanh(z) are enough.
    z = values / (2 + values)
    square = z * z
    series = 2 * z * (1 + square * (1 / 3 + square * (1 / 5 + square / 7)))
    return tf.where(values < 0.25, series, tf.math.log(1 + values))


def long_sum(terms: tf.Tensor, axis: int) -> tf.Tensor:
    """Sums over `axis`, which stays with size 1. The rank may be unknown.

    `tf.reduce_sum` may add one term at a time, which in float32 is off by 0.1% after a million.
    """
    count = known_size(terms, axis)
    if count is not None and count <= BLOCK:
        return tf.reduce_sum(terms, axis, keepdims=True)
    if tf_internals.tracing_for_xla():
        # XLA cannot cut an axis into blocks if any size depends on data. It sums as a tree, which
        # is accurate enough for a few thousand terms.
        dtype = terms.dtype if count is not None and count <= 4096 else widest_type(terms.dtype)
        return tf.cast(tf.reduce_sum(tf.cast(terms, dtype), axis, keepdims=True), terms.dtype)
    (outer, size, inner), shape = _around(terms, axis)
    sums = tf.reshape(terms, [outer, size, inner])
    for level in range(BLOCK_LEVELS):
        if count is not None and count <= BLOCK ** (level + 1):
            break
        blocks = (size + BLOCK - 1) // BLOCK
        # Padding a few terms to a whole block would waste time.
        block = tf.minimum(size, BLOCK) if tf.is_tensor(size) else min(size, BLOCK)
        sums = tf.pad(sums, [[0, 0], [0, blocks * block - size], [0, 0]])
        sums, size = tf.reduce_sum(tf.reshape(sums, [outer, blocks, block, inner]), 2), blocks
    return tf.reshape(tf.reduce_sum(sums, 1), shape)


def _around(terms: tf.Tensor, axis: int) -> tuple[list[Any], Any]:
    """Returns the sizes before, along and after an axis, and the shape with a 1 in its place."""
    if terms.shape.is_fully_defined():
        sizes, axis = terms.shape.as_list(), axis % terms.shape.rank
        before, after = sizes[:axis], sizes[axis + 1 :]
        return [math.prod(before), sizes[axis], math.prod(after)], [*before, 1, *after]
    shape, axes = tf.shape(terms), tf.range(tf.rank(terms))
    position = axis % tf.rank(terms)
    outer = tf.reduce_prod(tf.where(axes < position, shape, 1))
    inner = tf.reduce_prod(tf.where(axes > position, shape, 1))
    return [outer, shape[axis], inner], tf.where(tf.equal(axes, position), 1, shape)
