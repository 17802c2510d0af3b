"""The one binding to a library's C functions. tf_ops/adapters/c_api/interface.h has their rules."""

import array
import builtins
import ctypes
import functools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from seqops._native.arrays import CArray, address_of, to_c


class Call:
    """An op with its arguments by name: Python's numbers as attributes, and arrays or `Spec`s.

    An argument that is `None` is left out. Those of the `constants` count too.
    """

    __slots__ = "_held", "address", "op"

    def __init__(
        self, op: str, arguments: Mapping[str, Any], constants: "Call | None" = None
    ) -> None:
        # Every field of these structs has 8 bytes. ctypes would take longer to fill them than a
        # small op takes to run.
        held: list[Any] = [constants]
        listed, count = array.array("q"), 0
        for name, value in arguments.items():
            if value is not None:
                listed.extend(to_c(name, value, held))
                count += 1
        fields = (
            address_of(op),
            listed.buffer_info()[0],
            count,
            constants.address if constants else 0,
        )
        call = array.array("q", fields)
        self.op, self._held = op, (held, listed, call)
        self.address: int = call.buffer_info()[0]
        """That of the `SeqOpsCall`."""


class Functions(ctypes.CDLL):
    """A loaded library. Its functions release the GIL."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        pointer = ctypes.c_void_p
        for free in self.seqops_free, self.seqops_free_plan:
            free.argtypes, free.restype = [pointer], None
        self.seqops_plan.argtypes = pointer, ctypes.c_char_p, ctypes.c_int64, pointer
        self.seqops_run.argtypes = *[pointer] * 5, ctypes.c_int
        self.seqops_call.argtypes = pointer, ctypes.c_int64, ctypes.c_int, pointer
        self.seqops_plan.restype = self.seqops_run.restype = self.seqops_call.restype = pointer

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        """What `seqops_describe` says of the build."""
        return dict(json.loads(self.ask("describe")))

    def ask(self, name: str) -> str:
        """Returns what `seqops_NAME` says of the library."""
        function = getattr(self, f"seqops_{name}")
        function.restype = ctypes.c_char_p
        return str(function().decode())

    def call(self, name: str, *arguments: Any) -> None:
        """Calls `seqops_NAME`, which can fail. Integers go as int64, and the rest by address."""
        function = getattr(self, f"seqops_{name}")
        function.restype = ctypes.c_void_p
        if outcome := function(*map(_to_parameter, arguments)):
            raise self.take_error(outcome)

    def collect(self, name: str, *arguments: Any) -> dict[str, np.ndarray]:
        """Does `call`, and returns copies of the arrays that the function lends to a callback."""
        arrays, failures = {}, []

        @ctypes.CFUNCTYPE(None, ctypes.POINTER(CArray))
        def receive(lent: Any) -> None:
            try:
                arrays[lent.contents.name.decode()] = lent.contents.copy()
            except BaseException as failure:  # C could not pass it on.
                failures.append(failure)

        self.call(name, *arguments, receive)
        if failures:
            raise failures[0]
        return arrays

    def raise_unless_interrupted(self, outcome: int) -> None:
        """Takes the outcome of a kernel that failed. If this returns, run the kernel again.

        After SIGINT, Python has by now run the program's handler. If that has raised nothing, the
        program wants to go on.
        """
        if not isinstance(error := self.take_error(outcome), InterruptedError):
            raise error

    def take_error(self, outcome: int) -> Exception:
        """Returns the exception for what a function that failed has returned."""
        kind, message = self.take_text(outcome).split(" ", 1)
        error: Exception = getattr(builtins, kind)(message)
        return error

    def take_text(self, address: int) -> str:
        """Returns a string that is the caller's to free, and frees it."""
        text = ctypes.string_at(address).decode(errors="backslashreplace")
        self.seqops_free(address)
        return text


def _to_parameter(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, Call):
        return ctypes.c_void_p(value.address)
    return ctypes.c_int64(value) if isinstance(value, int) else value
