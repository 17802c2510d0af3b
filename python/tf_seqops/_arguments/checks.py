"""Checks of values that run with the graph, made of stock ops.

XLA and LiteRT drop assertions. So a check also returns the rows that failed, to be marked.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_seqops._runtime import tf_internals
from tf_seqops._stock.floats import nan_where


def require(condition: Any, message: Callable[[], Sequence[Any]]) -> list[tf.Operation]:
    """Raises unless `condition` holds, with a message of text and tensors.

    A Python bool raises `ValueError` at once, and a tensor `InvalidArgumentError` when it runs.

    Returns:
        The assertion, if there is one. Make later ops wait for it if they would otherwise fail
        first, with a worse message.
    """
    if isinstance(condition, bool) or tf.executing_eagerly():
        if condition:
            return []
        text = "".join(str(x.numpy().tolist() if tf.is_tensor(x) else x) for x in message())
        if isinstance(condition, bool):
            raise ValueError(text)
        raise tf.errors.InvalidArgumentError(None, None, text)
    if tf_internals.tracing_for_xla() or tf.get_static_value(condition):
        return []
    # The message stays in parts, since a graph with string ops could not be compiled or converted
    # later.
    return [tf.raw_ops.Assert(condition=condition, data=message(), summarize=8)]


def bad_rows(
    name: str,
    values: tf.Tensor,
    bad: tf.Tensor,
    *reason: Any,
    axes: Sequence[str] = ("row",),
    last_index: tf.Tensor | None = None,
) -> tf.Tensor:
    """Requires that no value is `bad`, and returns `[B]` booleans: the rows in which one is.

    Args:
        name: The argument's name.
        values: Its values, batch-major.
        bad: Booleans of the same shape.
        reason: The end of the message.
        axes: A word for each axis.
        last_index: Where on the last axis each value came from, if they were gathered.
    """
    rows = tf.reduce_any(bad, list(range(1, len(axes)))) if len(axes) > 1 else bad

    def message() -> list[Any]:
        def flat(tensor: tf.Tensor) -> tf.Tensor:
            return _with_spare(tf.reshape(tensor, [-1]))

        first = rest = first_of(tf.reshape(bad, [-1]))
        indices: list[tf.Tensor] = []
        for size in reversed(tf.unstack(tf.maximum(tf.shape(bad, tf.int64), 1), len(axes))):
            indices.insert(0, rest % size)
            rest //= size
        if last_index is not None:
            indices[-1] = tf.gather(flat(last_index), first)
        parts: list[Any] = []
        for axis, index in zip(axes, indices, strict=True):
            parts += [f", {axis} " if parts else f"{name}: {axis} ", index]
        return [*parts, " is ", tf.gather(flat(values), first), *reason]

    require(~tf.reduce_any(rows), message)
    return rows


def first_of(flags: tf.Tensor) -> tf.Tensor:
    """Returns the index of the first flag that is set, or 0. In floats, it stays on a GPU."""
    return tf.argmax(_with_spare(tf.cast(flags, tf.float32)))


def _with_spare(values: tf.Tensor) -> tf.Tensor:
    """Leaves a message something to point at in an empty list."""
    return tf.concat([values, tf.zeros([1], values.dtype)], 0)


def mark(bad: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Puts NaN or -1 where `bad`, or the zero of a type that has neither."""
    dtype = values.dtype
    if dtype.is_floating or dtype.is_complex:
        return nan_where(bad, values)
    signed = dtype.is_integer and not dtype.is_unsigned
    return tf.where(bad, tf.constant(-1, dtype) if signed else tf.zeros([], dtype), values)


def checked_lengths(
    name: str, lengths: tf.Tensor, limit: tf.Tensor, units: str, axes: Sequence[str] = ("row",)
) -> tuple[tf.Tensor, tf.Tensor]:
    """Requires lengths from 0 to `limit`, which counts `units`.

    Returns:
        The lengths as int32, with 0 for each bad one, and `[B]` booleans for the bad rows.
    """
    bad = (lengths < 0) | (lengths > tf.cast(limit, lengths.dtype))
    reason = ", but must be from 0 to ", limit, f", the number of {units}."
    rows = bad_rows(name, lengths, bad, *reason, axes=axes)
    return tf.cast(tf.where(bad, tf.zeros_like(lengths), lengths), tf.int32), rows
