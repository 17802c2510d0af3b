"""Calls a kernel through XLA, as tf_ops/adapters/xla/custom_call.h describes it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from seqops import _native
from seqops._native.threads import thread_count
from seqops.jax._batching import batchable
from seqops.jax._mesh import Axes, varying_like

# For each of XLA's platforms, its device in the library and the name of its handler.
HANDLERS = {"cpu": ("cpu", "seqops_xla_cpu"), "cuda": ("gpu", "seqops_xla_gpu")}
# The inputs that have no rows, since all rows of a call read them.
_SHARED = "durations", "end_token", "spellings", "spelling_limits"


def register() -> None:
    """Tells XLA of the handlers."""
    for platform, (_, name) in HANDLERS.items():
        capsule = jax.ffi.pycapsule(getattr(_native.functions(), name))
        jax.ffi.register_ffi_target(name, capsule, {"cuda": "CUDA"}.get(platform, platform))


def kernel_of(name: str, inputs: Sequence[str], settings: Mapping[str, Any]) -> Callable[..., Any]:
    """Returns a function from these inputs of an op to a tuple of its outputs."""
    op = _native.Op(name).bind(**settings)

    def specs_of(arrays: Sequence[Any]) -> dict[str, _native.Spec]:
        return {n: _native.Spec(x.dtype.name, x.shape) for n, x in zip(inputs, arrays, strict=True)}

    def custom_call(device: str, handler: str, *arrays: Any) -> Any:
        threads = thread_count()
        plan = op.plan(specs_of(arrays), device, threads)
        order = list(op.schema.inputs)
        aliases = {inputs.index(order[i]): output for output, i in op.schema.overwrites.items()}
        results = [
            *_types_of(plan.outputs),
            jax.ShapeDtypeStruct((plan.workspace_bytes,), np.uint8),
        ]
        *outputs, _ = jax.ffi.ffi_call(handler, results, input_output_aliases=aliases)(
            *arrays,
            op=op.schema.name,
            operands=" ".join(inputs),
            attrs={n: _native.ATTRIBUTE_TYPES[type(x)](x) for n, x in settings.items()},
            threads=np.int64(threads),
        )
        return tuple(outputs)

    def on_the_host(*arrays: Any) -> Any:
        def run(*values: Any) -> Any:
            return list(op(**dict(zip(inputs, values, strict=True))))

        return tuple(jax.pure_callback(run, _types_of(op.plan(specs_of(arrays)).outputs), *arrays))

    def on_any_platform(*arrays: Any) -> Any:
        branches = {
            platform: functools.partial(custom_call, device, handler)
            if op.schema.has_kernel(device)
            else on_the_host
            for platform, (device, handler) in HANDLERS.items()
            if op.schema.functions.facts[f"{device}_ops"]  # A build may lack CUDA.
        }
        return tuple(varying_like(jax.lax.platform_dependent(*arrays, **branches), arrays))

    def call(*arrays: Any) -> Any:
        if is_symbolic(arrays):
            specs = _native.symbolic_outputs(op, specs_of(arrays), jax.core.min_dim)
            return without_values(_types_of(specs), arrays)
        axes = _batch_axes(op, op.plan(specs_of(arrays)), inputs)
        return batchable(on_any_platform, axes)(*arrays)

    return call


def is_symbolic(arrays: Sequence[Any]) -> bool:
    """Returns whether a size is a symbol, as while Keras infers shapes."""
    return any(jax.export.is_symbolic_dim(size) for x in arrays for size in x.shape)


def without_values(types: Sequence[Any], arrays: Sequence[Any]) -> tuple[Any, ...]:
    """Returns results that can be traced but not computed, since a workspace needs real sizes."""
    return tuple(jax.ffi.ffi_call("seqops_needs_sizes_that_are_known", types)(*arrays))


def _types_of(specs: Sequence[_native.Spec]) -> list[Any]:
    return [jax.ShapeDtypeStruct(x.shape, jax.numpy.dtype(x.dtype)) for x in specs]


def _batch_axes(op: Any, plan: _native.Plan, inputs: Sequence[str]) -> tuple[Axes, Axes] | None:
    """Returns where the inputs and outputs have their rows, or `None` if the op mixes those."""

    def batch_in(axes: list[Any]) -> int | None:
        return next((i for i, axis in enumerate(axes) if axis["name"] == "batch"), None)

    axes = plan.axes()
    in_axes = [batch_in(axes["inputs"][op.schema.inputs[name]]) for name in inputs]
    out_axes = list(map(batch_in, axes["outputs"]))
    shared = (*_SHARED, "logits") if "encoded" in inputs else _SHARED  # The grid's has no cells.
    mixes = any(i is None and name not in shared for name, i in zip(inputs, in_axes, strict=True))
    return None if mixes or None in out_axes else (in_axes, out_axes)
