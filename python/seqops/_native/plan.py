"""A checked call, which any framework can run in its own memory."""

import array
import ctypes
import json
import threading
from collections.abc import Sequence
from typing import Any

from seqops._native.arrays import CArray, Spec
from seqops._native.c_api import Call, Functions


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
            ctypes.addressof(call), device and device.encode(), threads, ctypes.byref(handle)
        ):
            raise functions.take_error(outcome)
        plan = handle.contents
        self._functions, self._handle = functions, ctypes.addressof(plan)
        self._on_cpu = device == "cpu"
        count = len(functions.facts["ops"][call.op.decode()]["outputs"])
        self.outputs: list[Spec] = [output.spec() for output in plan.outputs[:count]]
        """In the op's order. With a device, only a size that the kernel finds is unknown."""
        self.workspace_bytes: int = plan.workspace_bytes

    def axes(self) -> dict[str, Any]:
        """Returns what `seqops_plan_axes` says of the inputs and outputs."""
        answer = ctypes.c_void_p()
        self._functions.call("plan_axes", ctypes.c_void_p(self._handle), ctypes.byref(answer))
        return dict(json.loads(self._functions.take_text(answer.value or 0)))

    def run(
        self, inputs: Sequence[int], outputs: Sequence[int], workspace: int, stream: int = 0
    ) -> dict[int, Any]:
        """Runs the kernel on addresses in the device's memory. Ctrl-C stops it on the CPU.

        Args:
            inputs: In the op's order, with 0 for an absent one.
            outputs: In the op's order, with 0 for one of unknown size.
            workspace: The start of `workspace_bytes` bytes.
            stream: On a GPU, the CUDA stream. The default one is 0.

        Returns:
            The outputs of unknown size as NumPy arrays, by their index.
        """
        functions, given = self._functions, array.array("Q", inputs)
        # Python handles signals on its main thread alone.
        interruptible = self._on_cpu and threading.current_thread() is threading.main_thread()
        unsized = [i for i, address in enumerate(outputs) if not address]
        while True:
            results = array.array("Q", outputs)
            try:
                outcome = functions.seqops_run(
                    self._handle,
                    given.buffer_info()[0],
                    results.buffer_info()[0],
                    workspace,
                    stream,
                    interruptible,
                )
                if not outcome:
                    found = (i for i in unsized if results[i])
                    return {i: CArray.from_address(results[i]).copy() for i in found}
            finally:
                for i in unsized:
                    functions.seqops_free(results[i])
            # After SIGINT, Python has by now run the program's handler. If that has raised nothing,
            # the program wants to go on, so the kernel starts again.
            if not isinstance(error := functions.take_error(outcome), InterruptedError):
                raise error

    def __del__(self) -> None:
        if self._handle:
            self._functions.seqops_free_plan(self._handle)
