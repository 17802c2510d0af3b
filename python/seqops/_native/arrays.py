"""Arrays and attributes as the C interface takes and gives them."""

import array
import ctypes
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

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
        values = empty_shareable(self.shape[: self.rank], self.dtype.decode())
        ctypes.memmove(values.ctypes.data, self.data, values.nbytes)
        return values


ATTRIBUTE_TYPES: dict[type, type[np.generic]] = {bool: np.bool_, int: np.int64, float: np.float32}

# Unlike `ctypes.string_at`, a slice of this can pass 2 GB.
_BYTES = ctypes.POINTER(ctypes.c_char)
_BITS = np.dtype(np.uint16)
# NumPy takes microseconds to spell a type's name.
_name_of = functools.cache(str)
_c_strings: list[Any] = []


@functools.cache
def address_of(name: str) -> int:
    """Returns where a name lies as a C string. It stays there, and such names are few."""
    _c_strings.append(string := ctypes.create_string_buffer(name.encode()))
    return ctypes.addressof(string)


def to_c(name: str, value: Any, held: list[Any]) -> tuple[int, ...]:
    """Returns the fields of a `CArray`. What they point to goes into `held`.

    Data is copied only if it is not dense.
    """
    if isinstance(value, Spec):
        dtype, address = value.dtype, 0
        shape = None if value.shape is None else [-1 if n is None else n for n in value.shape]
    else:
        is_bits = isinstance(value, BFloat16)
        dense = _to_dense(name, value.bits if is_bits else value)
        dtype, shape, address = _name_of(dense.dtype), list(dense.shape), dense.ctypes.data
        if is_bits and dtype not in ("uint16", "int16"):
            raise TypeError(f"The bits of {name} must be uint16 or int16, but are {dtype}.")
        dtype = "bfloat16" if is_bits else dtype
        held.append(dense)
    held.append(sizes := array.array("q", shape or ()))
    rank = -1 if shape is None else len(sizes)
    return address_of(name), address_of(dtype), rank, sizes.buffer_info()[0], address


def unpack(address: int) -> list[Any]:
    """Returns read-only copies of the arrays in a block that `seqops_call` gave."""
    block: Any = ctypes.cast(address, _BYTES)[: ctypes.c_int64.from_address(address).value]
    cells = memoryview(block).cast("q")
    numbers, arrays, place = cells[2 : 2 + cells[1]].tolist(), [], 0
    while place < len(numbers):
        type_name, offset, rank = numbers[place : place + 3]
        place += 3 + rank
        dtype = _type_named_at(type_name)
        values: Any = np.ndarray(numbers[place - rank : place], dtype, block, offset)
        arrays.append(BFloat16(values) if dtype is _BITS else values)
    return arrays


@functools.cache
def _type_named_at(address: int) -> np.dtype:
    name = ctypes.string_at(address).decode()
    return _BITS if name == "bfloat16" else np.dtype(name)


def _to_dense(name: str, value: Any) -> np.ndarray:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise ValueError(f"{name} is {value}, which does not fit int64.")
    dense = np.asarray(value, ATTRIBUTE_TYPES.get(type(value)), order="C")
    if dense.flags.aligned and dense.dtype.isnative:
        return dense
    return dense.astype(dense.dtype.newbyteorder("="))
