"""Runs the library's ops on NumPy arrays."""

import builtins
import collections
import ctypes
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from seqops._native import library
from seqops._native.arrays import unpack
from seqops._native.c_api import Call, Functions
from seqops._native.plan import Plan
from seqops._native.threads import gets_signals, thread_count


class Schema:
    """An op's arguments and results, as one library describes them."""

    def __init__(self, name: str, functions: Functions) -> None:
        self.name, self.functions = f"SeqOps>{name}", functions
        if (facts := functions.facts["ops"].get(self.name)) is None:
            raise ValueError(f"There is no op {self.name}.")
        self.inputs: dict[str, int] = {x["name"]: i for i, x in enumerate(facts["inputs"])}
        """The place of each input."""
        self.results: Any = collections.namedtuple(name, [x["name"] for x in facts["outputs"]])  # type: ignore[misc]
        """The named tuple of its outputs."""
        self.defaults: dict[str, Any] = {
            x["name"]: getattr(builtins, x["type"])(x["default"]) for x in facts["attrs"]
        }
        """Those of its attributes, in their order."""
        self.optional = {x["name"] for x in facts["inputs"] if x["optional"]}
        self.overwrites = {
            place: self.inputs[name.removeprefix("updated_")]
            for place, name in enumerate(x["name"] for x in facts["outputs"])
            if name.startswith("updated_")
        }
        """For each output that may have an input's memory, the place of that input."""
        self._floats = {x["name"] for x in facts["attrs"] if x["type"] == "float"}
        self._attrs = {x["name"] for x in facts["attrs"]}

    def has_kernel(self, device: str) -> bool:
        """Takes "cpu" or "gpu"."""
        return self.name in self.functions.facts[f"{device}_ops"]

    def to_call(self, arguments: Mapping[str, Any], constants: Call | None = None) -> Call:
        """An attribute may be a NumPy scalar, and an integer where it should be a float."""
        given = dict(arguments)
        for name in self._attrs.intersection(arguments):
            value = given[name]
            if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
                value = value.item()
            given[name] = float(value) if type(value) is int and name in self._floats else value
        return Call(self.name, given, constants)


class Op:
    """One op. Any number of threads may call it at once.

    Args:
        name: Its name without the prefix "SeqOps>".
        functions: The library that has it. By default that is this package's, which loads when
            the op is first used.
    """

    def __init__(self, name: str, functions: Functions | None = None) -> None:
        self._name, self._functions = name, functions
        self._constants: Call | None = None

    @functools.cached_property
    def schema(self) -> Schema:
        return _schema_of(self._name, self._functions or library.functions())

    def bind(self, **constants: Any) -> "Op":
        """Returns the op with these arguments converted once. A call may still replace them.

        It keeps the arrays without copying them, so they must not change.
        """
        bound = Op(self._name, self._functions)
        bound._constants = self.schema.to_call(constants, self._constants)
        return bound

    def plan(
        self, arguments: Mapping[str, Any], device: str | None = None, threads: int | None = None
    ) -> Plan:
        """Checks a call whose inputs may be `Spec`s. `Plan` explains the rest."""
        call = self.schema.to_call(arguments, self._constants)
        return Plan(self.schema.functions, call, device, threads or thread_count())

    def __call__(self, **arguments: Any) -> Any:
        """Runs the op on the CPU, and returns a named tuple of its outputs, which are read-only.

        It takes inputs and attributes by name. An optional input, or an attribute that keeps its
        default, may be `None` or left out.

        Raises:
            ValueError: For a bad type, shape or value.
            MemoryError: If it needs more memory than the process may have.
        """
        schema, block = self.schema, ctypes.c_void_p()
        functions, call = schema.functions, schema.to_call(arguments, self._constants)
        try:
            while outcome := functions.seqops_call(
                call.address, thread_count(), gets_signals(), ctypes.byref(block)
            ):
                functions.raise_unless_interrupted(outcome)
            return schema.results._make(unpack(block.value or 0))
        finally:
            functions.seqops_free(block)


_schema_of = functools.cache(Schema)
