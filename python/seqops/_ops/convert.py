"""Turns arguments into arrays of the types that the ops take."""

from typing import Any, NamedTuple

import numpy as np

from seqops import _arguments
from seqops._native.limits import LARGEST_INDEX
from seqops._ops.framework import Array, Framework

# Where nothing can raise, a float that is not whole becomes this, which is too large for any label
# or length. Unlike `LARGEST_INDEX`, it is exact in float32.
_NOT_WHOLE = LARGEST_INDEX - 127


class Labels(NamedTuple):
    """Dense labels, and what shows their padding. The names are those that the ops use."""

    labels: Array
    """[B, L]"""
    label_length: Array
    padding_value: int = -1


def to_floats(framework: Framework, name: str, value: Any, like: Array = None) -> Array:
    """Converts to float32, float16 or bfloat16. Lists and NumPy's float64 become the first."""
    array, xp = framework.to_array(name, value, like), framework.xp
    if array.dtype in (xp.float32, xp.float16, xp.bfloat16):
        return array
    is_float = framework.is_float(array.dtype)
    if isinstance(value, (list, tuple)) or (is_float and isinstance(value, np.ndarray)):
        return framework.cast(array, xp.float32)
    raise TypeError(
        f"{name} must be float32, float16 or bfloat16, but is {array.dtype}."
        + " The kernels have no float64, so cast it to float32." * (array.dtype == xp.float64)
    )


def to_ints(
    framework: Framework, name: str, value: Any, like: Array = None, lengths: Array = None
) -> Array:
    """Converts to int32 or int64. Floats must be whole, or only within the rows' `lengths`."""
    array, xp = framework.to_array(name, value, like), framework.xp
    if array.dtype in (xp.int64, xp.int32):
        return array
    if array.dtype in (xp.int16, xp.int8, xp.uint16, xp.uint8):
        return framework.cast(array, xp.int32)
    if array.dtype == xp.uint32:  # What int32 cannot hold stays too large for a label or length.
        is_wide = framework.index == xp.int64
        return framework.cast(array if is_wide else array.clip(0, LARGEST_INDEX), framework.index)
    if not framework.is_float(array.dtype):
        raise TypeError(f"{name} must be signed integers or whole floats, but is {array.dtype}.")
    if array.dtype != xp.float64:
        array = framework.cast(array, xp.float32)
    if lengths is not None and array.ndim == 2 and lengths.shape[:1] == array.shape[:1]:
        counts = framework.arange(array.shape[1], array) < lengths.reshape(array.shape[0], 1)
        array = xp.where(counts, array, 0)
    if (known := framework.known(array)) is not None:
        return framework.to_array(name, _arguments.to_ints(name, known), array)
    is_whole = (array == xp.floor(array)) & (abs(array) < _NOT_WHOLE)
    return framework.cast(xp.where(is_whole, array, _NOT_WHOLE), xp.int32)


def to_lengths(framework: Framework, name: str, value: Any, like: Array) -> Array:
    """Converts optional lengths."""
    return None if value is None else to_ints(framework, name, value, like)


def to_labels(
    framework: Framework, labels: Any, label_length: Any, padding_value: Any, like: Array
) -> Labels:
    lengths = to_lengths(framework, "label_length", label_length, like)
    dense = to_ints(framework, "labels", labels, like, lengths)
    return Labels(dense, lengths, to_padding_value(padding_value))


def to_padding_value(value: Any) -> int:
    """Returns the ops' attribute. Negative entries are padding anyway."""
    index = -1 if value is None else _arguments.to_index("padding_value", value)
    return index if 0 <= index < 2**63 else -1


def to_loss_type(framework: Framework, value: Any) -> Any:
    """Converts `loss_dtype`. In half precision a long row's loss would overflow, or be coarse."""
    if value is None:
        return framework.xp.float32
    dtype = getattr(framework.xp, value, None) if isinstance(value, str) else value
    if dtype is None or not framework.is_float(dtype):
        raise TypeError(f"loss_dtype must be a float type, but is {value!r}.")
    return dtype


def refuse_unread_mask(framework: Framework, name: str, frames: Any, logit_length: Any) -> None:
    """Raises if padding that only a Keras mask shows would count as frames."""
    if framework.keras_mask_of(frames) is not None and logit_length is None:
        raise ValueError(_arguments.UNREAD_MASK.format(name))
