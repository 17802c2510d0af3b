"""Arrays and attributes as the C interface takes and gives them."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from seqops._native.shareable import empty_shareable


class Spec(NamedTuple):
    """An array of which only the type and shape are given. `None` is unknown."""

    dtype: str
    shape: Sequence[int | None] | None


class BFloat16(NamedTuple):
    """An array of bfloat16, which NumPy lacks."""

    bits: np.ndarray
    """The values' bits, as uint16 or int16."""


class CArray(ctypes.Structure):
    """A `SeqOpsArray`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )

    def spec(self) -> Spec:
        rank = self.rank
        sizes = None if rank < 0 else tuple(None if n < 0 else n for n in self.shape[:rank])
        return Spec(self.dtype.decode(), sizes)

    def copy(self) -> np.ndarray:
        array = empty_shareable(self.shape[: self.rank], self.dtype.decode())
        ctypes.memmove(array.ctypes.data, self.data, array.nbytes)
        return array


ATTRIBUTE_TYPES: dict[type, type[np.generic]] = {bool: np.bool_, int: np.int64, float: np.float32}

# NumPy takes microseconds to spell a type's name.
_name_of = functools.cache(str)


def to_c(name: str, value: Any) -> tuple[CArray, np.ndarray | None]:
    """Returns an argument, and the array that holds its data. That is a copy only if need be."""
    array = address = None
    if isinstance(value, Spec):
        dtype, shape = value
        sizes = None if shape is None else [-1 if size is None else size for size in shape]
    else:
        array = _to_dense(name, value.bits if isinstance(value, BFloat16) else value)
        dtype, sizes, address = _name_of(array.dtype), list(array.shape), array.ctypes.data
        if isinstance(value, BFloat16):
            if dtype not in ("uint16", "int16"):
                raise TypeError(f"The bits of {name} must be uint16 or int16, but are {dtype}.")
            dtype = "bfloat16"
    if sizes is None:
        return CArray(name.encode(), dtype.encode(), -1), None
    listed = (ctypes.c_int64 * len(sizes))(*sizes)
    return CArray(name.encode(), dtype.encode(), len(sizes), listed, address), array


def allocate(spec: Spec) -> tuple[Any, int]:
    """Returns an array whose values are not yet set, and its address."""
    is_bfloat16 = spec.dtype == "bfloat16"
    array = np.empty(cast("Sequence[int]", spec.shape), "uint16" if is_bfloat16 else spec.dtype)
    return BFloat16(array) if is_bfloat16 else array, array.ctypes.data


def _to_dense(name: str, value: Any) -> np.ndarray:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise ValueError(f"{name} is {value}, which does not fit int64.")
    array = np.asarray(value, ATTRIBUTE_TYPES.get(type(value)), order="C")
    if array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="))
