"""A checked call, which any framework can run in its own memory."""

import array
import ctypes
import json
from collections.abc import Sequence
from typing import Any

from seqops._native.arrays import CArray, Spec
from seqops._native.c_api import Call, Functions
from seqops._native.threads import gets_signals


class _CPlan(ctypes.Structure):
    _fields_ = (("outputs", ctypes.POINTER(CArray)), ("workspace_bytes", ctypes.c_int64))


class Plan:
    """It holds no data and never changes, so it serves any number of runs, also at once.

    Args:
        functions: The library.
        call: Of its inputs, only the types and shapes count.
        device: "cpu" or "gpu", or `None` only to learn the outputs' shapes.
        threads: The most that a run on the CPU uses, counting the calling one.

    Raises:
        ValueError: For a bad type or shape.
        MemoryError: If an output or the workspace cannot fit in the host's memory.
    """

    _handle: int | None = None

    def __init__(self, functions: Functions, call: Call, device: str | None, threads: int) -> None:
        handle = ctypes.POINTER(_CPlan)()
        if outcome := functions.seqops_plan(
            call.address, device and device.encode(), threads, ctypes.byref(handle)
        ):
            raise functions.take_error(outcome)
        plan = handle.contents
        self._functions, self._handle = functions, ctypes.addressof(plan)
        self._on_cpu = device == "cpu"
        count = len(functions.facts["ops"][call.op]["outputs"])
        self.outputs: list[Spec] = [output.spec() for output in plan.outputs[:count]]
        """In the op's order. With a device, only a size that the kernel finds is unknown."""
        self.workspace_bytes: int = plan.workspace_bytes

    def axes(self) -> dict[str, Any]:
        """Returns what `seqops_plan_axes` says of the inputs and outputs."""
        answer = ctypes.c_void_p()
        self._functions.call("plan_axes", ctypes.c_void_p(self._handle), ctypes.byref(answer))
        return dict(json.loads(self._functions.take_text(answer.value or 0)))

    def run(
        self, inputs: Sequence[int], outputs: Sequence[int], workspace: int, executor: int = 0
    ) -> None:
        """Runs the kernel on addresses in the device's memory. Ctrl-C stops it on the CPU.

        Args:
            inputs: In the op's order, with 0 for an absent one.
            outputs: In the op's order. The plan must know all their sizes.
            workspace: The start of `workspace_bytes` bytes.
            executor: On a GPU, the CUDA stream, where 0 is the default one. On the CPU, the address
                of OpenMP's `GOMP_parallel`, or 0 for the library's own threads.
        """
        both = array.array("Q", [*inputs, *outputs])
        start = both.buffer_info()[0]
        addresses = start, start + both.itemsize * len(inputs)
        while outcome := self._functions.seqops_run(
            self._handle, *addresses, workspace, executor, self._on_cpu and gets_signals()
        ):
            self._functions.raise_unless_interrupted(outcome)

    def __del__(self) -> None:
        if self._handle:
            self._functions.seqops_free_plan(self._handle)
