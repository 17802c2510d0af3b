"""PyTorch, as the calls in `seqops._ops` see it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from seqops._ops.framework import Framework
from seqops._ops.gradients import GRADIENTS
from seqops.torch import _joint
from seqops.torch._kernels import Kernel
from seqops.torch._operators import Operator, refuse_tangents

# With those that have gradients, these are all the ops outside of loops.
_WITHOUT_GRADIENTS = (
    "CtcAlign", "CtcBeamSearchDecode", "CtcErrors", "CtcUsedFrames", "EditDistance", "GatherTree",
    "LengthMask", "PadLabels", "TransducerGrid", "TransducerSimpleSides", "TransducerWindows",
)  # fmt: skip
_kernel_of = functools.cache(Kernel)


class Torch(Framework):
    xp = torch
    index = torch.int64

    def call(self, op: str, /, **arguments: Any) -> Any:
        if op in OPERATORS:
            return OPERATORS[op](arguments)
        return _in_a_loop(op, arguments)

    def cast(self, array: Any, dtype: Any) -> Any:
        return array if array.dtype == dtype else array.to(dtype)

    def product(self, left: Any, right: Any, turned: tuple[bool, bool] = (False, False)) -> Any:
        return (left.mT if turned[0] else left) @ (right.mT if turned[1] else right)

    def to_array(self, name: str, value: Any, like: Any = None) -> Any:
        if not isinstance(value, torch.Tensor):
            try:
                # PyTorch cannot share an array that is read-only or has negative strides.
                is_plain = isinstance(value, (list, tuple, int, float))
                value = torch.as_tensor(value if is_plain else np.array(value))
            except (TypeError, ValueError, RuntimeError) as error:
                raise TypeError(f"{name} does not convert to a dense tensor: {error}") from None
        elif value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{name} must be a dense tensor, but is sparse or nested. Pad it.")
        return value if like is None or value.device == like.device else value.to(like.device)

    def is_float(self, dtype: Any) -> bool:
        return isinstance(dtype, torch.dtype) and bool(dtype.is_floating_point)

    def known(self, array: Any) -> np.ndarray | None:
        if torch.compiler.is_compiling() or torch.jit.is_tracing() or array.is_meta:
            return None
        return np.array(array.tolist()).reshape(array.shape)

    def keras_mask_of(self, array: Any) -> Any:
        return getattr(array, "_keras_mask", None)

    def full(self, shape: Sequence[int], value: float, dtype: Any, like: Any) -> Any:
        return torch.full(shape, value, dtype=dtype, device=like.device)

    def arange(self, count: int, like: Any) -> Any:
        return torch.arange(count, device=like.device)

    def take(self, values: Any, places: Any) -> Any:
        return values[self.arange(len(values), values)[:, None], places]

    def put(self, array: Any, places: Any, values: Any) -> Any:
        array[places] = values
        return array

    def loop(self, goes_on: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
        with torch.no_grad():
            while goes_on(state):
                state = step(state)
        return state

    def joined_scores(self, joint: Any) -> tuple[Any, Any]:
        # How many tiles there are depends on the data, so the compiled graph ends here.
        function = _joint.joined_scores
        function = torch.compiler.disable(function) if torch.compiler.is_compiling() else function
        return function(self, joint)

    def in_order_of_memory(self, logits: Any, time_major: bool) -> tuple[Any, bool]:
        if logits.ndim == 3 and logits.stride(0) < logits.stride(1):
            return logits.transpose(0, 1), not time_major
        return logits, time_major

    def counted(self, count: Any, *lists: Any) -> list[Any]:
        size = int(count)
        return [entries[:size] for entries in lists]


def _in_a_loop(op: str, arguments: dict[str, Any]) -> Any:
    """Runs a step of a loop in Python, which no trace could repeat for other data."""
    if torch.compiler.is_compiling():
        return torch.compiler.disable(_in_a_loop)(op, arguments)
    if torch.jit.is_tracing():
        raise RuntimeError("torch.jit.trace cannot record a joint loss. Use torch.compile.")
    refuse_tangents(arguments.values())
    kernel = _kernel_of(op)
    given = dict.fromkeys(kernel.schema.inputs) | kernel.schema.defaults | arguments
    outputs = kernel.run(*given.values(), in_place=True)
    return kernel.schema.results._make(outputs) if len(outputs) > 1 else outputs[0]


TORCH = Torch()
OPERATORS = {name: Operator(name, TORCH) for name in (*GRADIENTS, *_WITHOUT_GRADIENTS)}
