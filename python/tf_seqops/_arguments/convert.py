"""Turns arguments into tensors of the types that the ops take."""

import operator
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.limits import LARGEST_BEAM_WIDTH, LARGEST_INDEX
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._stock.axes import length_mask
from tf_seqops._stock.floats import sum_type

_FLOATS = (tf.float32, tf.float16, tf.bfloat16, tf.float64)
# `beam_search` keeps `max_length + 1` steps of history, and that count must fit int32.
_LARGEST_COUNT = LARGEST_INDEX - 1
_WHOLE_LIMIT = 2.0**62


def to_tensor(name: str, value: Any) -> tf.Tensor:
    """Converts `value` to a dense tensor of its own type."""
    if isinstance(value, tf.Tensor):
        return value
    if value is None or isinstance(value, tf.RaggedTensor | tf.SparseTensor):
        raise TypeError(f"{name} must be a dense tensor, but is {type(value).__name__}.")
    try:
        return tf.convert_to_tensor(value)
    except ValueError as error:
        raise ValueError(f"{name} does not convert to a tensor: {error}") from error


def to_floats(name: str, value: Any) -> tf.Tensor:
    """Converts `value` to float16, bfloat16, float32 or float64."""
    tensor = to_tensor(name, value)
    if tensor.dtype in _FLOATS:
        return tensor
    if tensor.dtype.is_integer and isinstance(value, list | tuple):
        return tf.cast(tensor, tf.float32)
    raise TypeError(
        f"{name} must be float16, bfloat16, float32 or float64, but is {tensor.dtype.name}."
    )


def to_ints(name: str, value: Any, counts: tf.Tensor | None = None) -> tf.Tensor:
    """Converts `value` to int32 or int64, and never to a smaller type than it has.

    Floats become int64. They must be whole, or only wherever the booleans `counts` are true.
    """
    tensor = to_tensor(name, value)
    dtype = tensor.dtype
    if dtype is tf.int32 or dtype is tf.int64:
        return tensor
    if dtype.is_integer and dtype is not tf.uint64:
        return tf.cast(tensor, tf.int64 if dtype is tf.uint32 else tf.int32)
    if not dtype.is_floating:
        raise TypeError(
            f"{name} must be integers that fit int64, or whole floats, but is {dtype.name}."
        )
    if tensor.shape.num_elements() == 0:  # TensorFlow and NumPy make [] a float.
        return tf.cast(tensor, tf.int32)
    if isinstance(value, float | list | tuple) and not any(
        map(tf.is_tensor, tf.nest.flatten(value))
    ):
        tensor = tf.constant(value, tf.float64)  # TensorFlow has rounded them to float32.
    return _from_floats(name, tensor, counts)


def to_padded_ints(name: str, value: Any, lengths: tf.Tensor | None) -> tf.Tensor:
    """Does `to_ints` for `[B, width]` rows. Floats must be whole only within the lengths."""
    tensor = to_tensor(name, value)
    if not tensor.dtype.is_floating:
        return to_ints(name, tensor)
    counts = None
    if lengths is not None and tensor.shape.rank == 2:
        rows = Argument(name, tensor, ("batch", "width"))
        tensor, lengths = conform(rows, lengths_argument("lengths", lengths))
        counts = length_mask(tf.cast(lengths, tf.int64), tf.shape(tensor, tf.int64)[1])
    return to_ints(name, value, counts)


def _from_floats(name: str, tensor: tf.Tensor, counts: tf.Tensor | None) -> tf.Tensor:
    known = tf.get_static_value(tensor)
    if known is not None:
        known = np.asarray(known, np.float64)
        if np.all((known == np.floor(known)) & (np.abs(known) < _WHOLE_LIMIT)):
            return tf.constant(known.astype(np.int64))
    tensor = tf.cast(tensor, sum_type(tensor))
    whole = is_whole(tensor)
    bad = ~whole if counts is None else ~whole & counts
    reason = ", which is not a whole number."
    if tensor.shape.rank == 0:
        checks.require(~bad, lambda: [f"{name} is ", tensor, reason])
    elif tensor.shape.rank == 1:
        checks.bad_rows(name, tensor, bad, reason)
    else:
        shape = tf.concat([tf.shape(tensor), [1]], 0)
        rows = [shape[0], tf.reduce_prod(shape[1:])]
        by_row = tf.reshape(tensor, rows), tf.reshape(bad, rows)
        checks.bad_rows(name, *by_row, reason, axes=("row", "position"))
    # Where nothing can raise, a bad value becomes too large for any label or length.
    return tf.cast(tf.where(whole, tensor, tf.constant(_WHOLE_LIMIT, tensor.dtype)), tf.int64)


def is_whole(floats: tf.Tensor) -> tf.Tensor:
    return tf.equal(floats, tf.floor(floats)) & (
        tf.abs(floats) < min(_WHOLE_LIMIT, floats.dtype.max)
    )


def to_lengths(name: str, value: Any) -> tf.Tensor | None:
    """Converts optional lengths."""
    return None if value is None else to_ints(name, value)


def to_index(name: str, value: Any) -> int:
    """Converts an integer that must be known while tracing."""
    if type(value) is int:
        return value
    known = tf.get_static_value(value) if tf.is_tensor(value) else value
    if isinstance(known, float | np.floating) and float(known).is_integer():
        return int(known)
    try:
        return operator.index(known)
    except TypeError:
        raise TypeError(
            f"{name} must be an integer that is known while tracing, but is {value!r}."
        ) from None


def to_optional_index(name: str, value: Any) -> int | None:
    """Likewise, but lets `None` through."""
    return None if value is None else to_index(name, value)


def to_beam_width(value: Any) -> int:
    """Converts `beam_width`, and checks its range."""
    width = to_index("beam_width", value)
    if not 1 <= width <= LARGEST_BEAM_WIDTH:
        raise ValueError(f"beam_width is {width}, but must be from 1 to {LARGEST_BEAM_WIDTH}.")
    return width


def to_count(name: str, value: Any) -> int | tf.Tensor:
    """Converts a scalar that may not be negative: to an int if it is known, or else to int32."""
    (tensor,) = conform(Argument(name, to_ints(name, value), ()))
    known = tf.get_static_value(tensor)
    count = tensor if known is None else int(known)
    fits = (count >= 0) & (count <= _LARGEST_COUNT)
    reason = f", but must be from 0 to {_LARGEST_COUNT}."
    with tf.control_dependencies(checks.require(fits, lambda: [f"{name} is ", count, reason])):
        # XLA drops the assertion, so a bad value becomes -2, which fails when used as a size.
        return tf.where(fits, tf.cast(count, tf.int32), -2) if known is None else count


def to_str(name: str, value: Any) -> str:
    """Converts one string, which may be UTF-8 bytes or an eager tensor."""
    if type(value) is str:
        return value
    known = tf.get_static_value(value) if tf.is_tensor(value) else value
    if not isinstance(known, str | bytes):
        raise TypeError(f"{name} must be a string, but is {type(known).__name__}.")
    try:
        return known.decode() if isinstance(known, bytes) else str(known)
    except UnicodeDecodeError:
        raise ValueError(f"{name} must be UTF-8, but is {known[:60]!r}.") from None


def to_strings(name: str, value: Any) -> tf.Tensor:
    """Converts `value` to a dense tensor of strings."""
    tensor = to_tensor(name, value)
    if tensor.dtype == tf.string:
        return tensor
    if tensor.shape.num_elements() == 0:  # TensorFlow and NumPy make [] a float.
        return tf.zeros(tensor.shape, tf.string)
    raise TypeError(f"{name} must be strings, but is {tensor.dtype.name}.")
