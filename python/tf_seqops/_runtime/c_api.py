"""The one binding to the library's C functions. tf_ops/adapters/c_api/interface.h has their rules.

`tools.gpu_check` runs this file by its path, with no TensorFlow, so it must not import the package.
"""

import builtins
import ctypes
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

ATTRIBUTE_TYPES: dict[type, type[np.generic]] = {bool: np.bool_, int: np.int64, float: np.float32}


class Spec(NamedTuple):
    """An input of which only the type and shape are given. `None` is unknown."""

    dtype: str
    shape: Sequence[int | None] | None


class _Argument(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )


class Call(ctypes.Structure):
    """An op with its arguments by name: Python's numbers as attributes, and arrays or `Spec`s."""

    _fields_ = (
        ("op", ctypes.c_char_p),
        ("arguments", ctypes.POINTER(_Argument)),
        ("count", ctypes.c_int64),
        ("device", ctypes.c_char_p),
        ("threads", ctypes.c_int64),
    )

    def __init__(
        self, op: str, arguments: Mapping[str, Any], device: str | None = None, threads: int = 1
    ) -> None:
        # These hold the data for as long as the call lives.
        self.values = {name: _to_array(name, value) for name, value in arguments.items()}
        listed = [_to_argument(name, value) for name, value in self.values.items()]
        array = (_Argument * len(listed))(*listed)
        super().__init__(op.encode(), array, len(listed), device and device.encode(), threads)


def _to_array(name: str, value: Any) -> np.ndarray | Spec:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise ValueError(f"{name} is {value}, which does not fit int64.")
    if isinstance(value, Spec):
        return value
    return np.asarray(value, ATTRIBUTE_TYPES.get(type(value)), order="C")


def _to_argument(name: str, value: np.ndarray | Spec) -> _Argument:
    sizes = [-1 if size is None else size for size in value.shape or ()]
    rank, shape = -1 if value.shape is None else len(sizes), (ctypes.c_int64 * len(sizes))(*sizes)
    data = None if isinstance(value, Spec) else value.ctypes.data
    return _Argument(name.encode(), str(value.dtype).encode(), rank, shape, data)


class Functions(ctypes.CDLL):
    """A loaded library."""

    def call(self, name: str, *arguments: Any) -> None:
        """Calls `seqops_NAME`, which can fail. Integers go as int64, and arrays by address."""
        function = getattr(self, f"seqops_{name}")
        function.restype = ctypes.c_void_p
        if outcome := function(*map(_to_c, arguments)):
            kind, message = self._take(outcome).split(" ", 1)
            raise getattr(builtins, kind)(message)

    def ask(self, name: str) -> str:
        """Returns what `seqops_NAME` says of the library."""
        function = getattr(self, f"seqops_{name}")
        function.restype = ctypes.c_char_p
        return str(function().decode())

    def plan(self, call: Call) -> dict[str, Any]:
        """Returns the `outputs` and `workspace_bytes` of a call, or raises for a bad shape."""
        answer = ctypes.c_void_p()
        self.call("plan", ctypes.byref(call), ctypes.byref(answer))
        return dict(json.loads(self._take(answer.value or 0)))

    def collect(self, name: str, *arguments: Any) -> dict[str, np.ndarray]:
        """Does `call`, and returns copies of the arrays that the function lends to a callback."""
        arrays, failures = {}, []

        @ctypes.CFUNCTYPE(None, ctypes.POINTER(_Argument))
        def receive(pointer: Any) -> None:
            lent = pointer.contents
            try:
                array = np.empty(lent.shape[: lent.rank], lent.dtype.decode())
                ctypes.memmove(array.ctypes.data, lent.data, array.nbytes)
                arrays[lent.name.decode()] = array
            except BaseException as failure:  # C could not pass it on.
                failures.append(failure)

        self.call(name, *arguments, receive)
        if failures:
            raise failures[0]
        return arrays

    def _take(self, address: int) -> str:
        text = ctypes.string_at(address).decode(errors="backslashreplace")
        self.seqops_free(ctypes.c_void_p(address))
        return text


def _to_c(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_int64(value) if isinstance(value, int) else value
