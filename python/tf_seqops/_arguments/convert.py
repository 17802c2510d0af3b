"""Turns arguments into tensors of the types that the ops take."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import whole_floats
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._stock.axes import length_mask

_FLOATS = (tf.float32, tf.float16, tf.bfloat16, tf.float64)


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
    return whole_floats.to_int64(name, tensor, counts)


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


def to_lengths(name: str, value: Any) -> tf.Tensor | None:
    """Converts optional lengths."""
    return None if value is None else to_ints(name, value)


def to_strings(name: str, value: Any) -> tf.Tensor:
    """Converts `value` to a dense tensor of strings."""
    tensor = to_tensor(name, value)
    if tensor.dtype == tf.string:
        return tensor
    if tensor.shape.num_elements() == 0:  # TensorFlow and NumPy make [] a float.
        return tf.zeros(tensor.shape, tf.string)
    raise TypeError(f"{name} must be strings, but is {tensor.dtype.name}.")
