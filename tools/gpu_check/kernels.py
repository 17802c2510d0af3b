"""Calls the ops through their XLA handler, from JAX.

On a GPU, XLA gives the handler its own compute stream. The handler refuses the default stream.
"""

import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from seqops import _native

_PREFIX = "SeqOps>"


def upload(values: Any, dtype: str) -> Any:
    """Converts on the host, so that only a plain copy runs on the device."""
    return jax.device_put(np.asarray(values).astype(jax.numpy.dtype(dtype)))


def download(array: Any) -> np.ndarray:
    """Waits for an array, and returns it. Floats become float64."""
    values = np.asarray(array)
    return values.astype(np.float64) if "float" in values.dtype.name else values


class Kernels:
    """The kernels of a built library, for one device."""

    def __init__(self, library: Path, handler: str, platform: str) -> None:
        """Registers the handler "gpu", "emulated_gpu" or "cpu" for the platform "CUDA" or "cpu"."""
        self.target = f"checked_{handler}"  # `seqops.jax` has the handlers' own names.
        self._device = "cpu" if handler == "cpu" else "gpu"
        self._library = _native.Functions(str(library.absolute()))
        capsule = jax.ffi.pycapsule(getattr(self._library, f"seqops_xla_{handler}"))
        jax.ffi.register_ffi_target(self.target, capsule, platform)

    def ops(self) -> set[str]:
        """Returns the ops that have a kernel for the device."""
        names = self._library.facts[f"{self._device}_ops"]
        return {name.removeprefix(_PREFIX) for name in names}

    def plan(self, op: str, **arguments: Any) -> tuple[dict[str, Any], list[Any], dict[str, Any]]:
        """Returns the results by name, the operands and the attributes of the custom call.

        Python's bools, ints and floats are the op's attributes. Arrays are its inputs, and `None`
        is an absent one.
        """
        types, threads = _native.ATTRIBUTE_TYPES, os.cpu_count() or 1
        numbers = {name: x for name, x in arguments.items() if type(x) in types}
        operands = {
            name: x for name, x in arguments.items() if x is not None and name not in numbers
        }
        specs = {name: _native.Spec(x.dtype.name, x.shape) for name, x in operands.items()}
        call = _native.Call(_PREFIX + op, numbers | specs)
        plan = _native.Plan(self._library, call, self._device, threads)
        names = _native.Op(op, self._library).schema.results._fields
        results = {
            name: jax.ShapeDtypeStruct(output.shape, jax.numpy.dtype(output.dtype))
            for name, output in zip(names, plan.outputs, strict=True)
        }
        results["workspace"] = jax.ShapeDtypeStruct([plan.workspace_bytes], np.uint8)
        attributes = {
            "op": f"{_PREFIX}{op}",
            "operands": " ".join(operands),
            "attrs": {name: types[type(x)](x) for name, x in numbers.items()},
            "threads": np.int64(threads),
        }
        return results, list(operands.values()), attributes

    def call(self, op: str, **arguments: Any) -> dict[str, Any]:
        """Queues an op, and returns its outputs by name. It works inside `jax.jit` too."""
        results, operands, attributes = self.plan(op, **arguments)
        *outputs, _ = jax.ffi.ffi_call(self.target, list(results.values()))(*operands, **attributes)
        return dict(zip(results, outputs, strict=False))

    def assert_refused(self, message: str, op: str, **arguments: Any) -> None:
        """Requires that an op raises an error that has `message` in it."""
        try:
            jax.block_until_ready(self.call(op, **arguments))
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if "INVALID_ARGUMENT" not in str(error):
                raise
            assert message in str(error), f"{op} raised {error}"  # noqa: PT017
        else:
            raise AssertionError(f"{op} did not raise {message!r}.")

    def run(self, op: str, **arguments: Any) -> dict[str, Any]:
        """Calls an op twice, and returns its outputs if both runs gave the same bits."""
        results = self.plan(op, **arguments)[0].values()
        runs: list[dict[str, Any]] = []
        for garbage in (0x7B, 0xFF):
            # JAX allocates the results. Freeing garbage of their sizes first makes it likely that
            # an element which the kernel leaves unwritten differs between the runs.
            sizes = [result.size * result.dtype.itemsize for result in results]
            jax.block_until_ready([jax.device_put(np.full(n, garbage, np.uint8)) for n in sizes])
            runs.append(jax.block_until_ready(self.call(op, **arguments)))
        for name, first in runs[0].items():
            same = np.asarray(first).tobytes() == np.asarray(runs[1][name]).tobytes()
            assert same, f"{op} gave {name} different bits in two runs."
        return runs[0]
