"""Runs a kernel in PyTorch's memory, through the C interface."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import torch

from seqops import _native
from seqops._ops.ctc import LONGEST_LABEL_ON_A_GPU

_NAMES = "bool", "int32", "int64", "float16", "bfloat16", "float32", "float64"
_TYPES = {name: getattr(torch, name) for name in _NAMES}
# The kernels borrow PyTorch's threads. A look-up in its library finds the OpenMP that it uses.
_PARALLEL: Any = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)  # noqa: SLF001
_OPENMP = ctypes.cast(_PARALLEL, ctypes.c_void_p).value or 0


class Kernel:
    """One op. Its arguments are its inputs and then its attributes, in the library's order."""

    def __init__(self, name: str, functions: _native.Functions | None = None) -> None:
        self.name, self._op = name, _native.Op(name, functions)
        self.schema = self._op.schema
        self._count = len(self.schema.inputs)
        self._plan = functools.lru_cache(256)(self._make_plan)

    def run(
        self, *arguments: Any, in_place: bool = False, on_the_cpu: bool = False
    ) -> tuple[torch.Tensor, ...]:
        """Returns the outputs. `in_place` lets each `updated_X` overwrite its input."""
        # This list keeps the copies alive while the kernel runs.
        inputs = [x if x is None else x.contiguous() for x in arguments[: self._count]]
        settings, device = arguments[self._count :], arguments[0].device
        outline = tuple([x if x is None else (x.dtype, x.shape, x.device) for x in inputs])
        plan, results, on_a_gpu = self._plan(outline, settings, torch.get_num_threads(), on_the_cpu)
        if plan is None:
            moved = [x if x is None else x.cpu() for x in inputs]
            return tuple(x.to(device) for x in self.run(*moved, *settings, on_the_cpu=True))
        reused = self.schema.overwrites if in_place else {}
        outputs: list[Any] = [
            inputs[reused[i]] if i in reused else torch.empty(*shape, dtype=dtype, device=device)
            for i, (shape, dtype) in enumerate(results)
        ]
        *addresses, workspace = [x.data_ptr() for x in outputs]
        memory = [0 if x is None else x.data_ptr() for x in inputs], addresses, workspace
        if on_a_gpu:
            run_on_a_gpu(device, plan, *memory)
        else:
            plan.run(*memory, _OPENMP)
        return tuple(outputs[:-1])

    def outline(self, *arguments: Any) -> tuple[torch.Tensor, ...]:
        """Returns outputs without values, for tensors that have none. Sizes may be symbols."""
        inputs = [x if x is None else (x.dtype, x.shape, None) for x in arguments[: self._count]]
        named = self._named(inputs, arguments[self._count :])
        specs = _native.symbolic_outputs(self._op, named, torch.sym_min)
        return tuple(arguments[0].new_empty(x.shape, dtype=_TYPES[x.dtype]) for x in specs)

    def _named(self, inputs: Sequence[Any], settings: Sequence[Any]) -> dict[str, Any]:
        specs = {
            name: _native.Spec(str(x[0]).removeprefix("torch."), tuple(x[1]))
            for name, x in zip(self.schema.inputs, inputs, strict=True)
            if x is not None
        }
        return specs | dict(zip(self.schema.defaults, settings, strict=True))

    def _make_plan(
        self, inputs: Sequence[Any], settings: Sequence[Any], threads: int, on_the_cpu: bool
    ) -> tuple[_native.Plan | None, list[Any], bool]:
        """Returns the plan, the outputs and then the workspace, and whether it is for a GPU.

        There is no plan if the inputs have to move to the CPU.
        """
        first, *others = {x[2] for x in inputs if x is not None}
        if others:
            raise ValueError(f"The inputs of {self.name} lie on both {first} and {others[0]}.")
        named, on_a_gpu = self._named(inputs, settings), not on_the_cpu and is_a_gpu(first)
        if on_a_gpu and not self.schema.functions.facts["gpu_ops"]:
            raise RuntimeError("This build of seqops has no kernels for CUDA. Build it with them.")
        is_long = self.name == "CtcAlign" and named["labels"].shape[-1:] > (LONGEST_LABEL_ON_A_GPU,)
        if on_a_gpu and (is_long or not self.schema.has_kernel("gpu")):
            return None, [], False
        plan = self._op.plan(named, "gpu" if on_a_gpu else "cpu", threads)
        # PyTorch reads sizes faster if they come one by one, but a scalar's shape must be a tuple.
        results = [(x.shape or ((),), _TYPES[x.dtype]) for x in plan.outputs]
        return plan, [*results, ((plan.workspace_bytes,), torch.uint8)], on_a_gpu


def is_a_gpu(device: torch.device) -> bool:
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"The kernels are for the CPU and CUDA, but a tensor is on {device}.")
    return bool(device.type == "cuda")


def run_on_a_gpu(device: torch.device, plan: _native.Plan, *memory: Any) -> None:
    """Memory that is freed after this is reused only by later work on the same stream."""
    with torch.cuda.device(device):
        plan.run(*memory, torch.cuda.current_stream(device).cuda_stream)  # type: ignore[call-arg]
