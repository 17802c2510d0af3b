"""Keeps a batch that is spread over devices where it is, in each of JAX's three ways to shard."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

Axes = Sequence[int | None]
"""The batch's axis in each array, or `None` for one that all rows share."""


def varying_axes(array: Any) -> frozenset[Any]:
    """Returns the axes of a `shard_map` along which an array differs between devices."""
    kind = jax.typeof(array)
    return frozenset(kind.mat.varying if hasattr(kind, "mat") else kind.vma)


def varying_like(arrays: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """Tells `shard_map` that some arrays differ between devices wherever one of the others does."""
    if not (axes := frozenset().union(*map(varying_axes, others))):
        return list(arrays)

    def cast(array: Any) -> Any:
        missing = tuple(axes - varying_axes(array))
        if hasattr(jax.lax, "pcast"):
            return jax.lax.pcast(array, missing, to="varying")
        return jax.lax.pvary(array, missing)

    return list(map(cast, arrays))


def may_be_sharded() -> bool:
    """Returns whether an array of this trace may lie on several devices."""
    return bool(jax.device_count() > 1 and not jax.sharding.get_abstract_mesh().manual_axes)


def on_shards(
    function: Callable[..., Any], arrays: Sequence[Any], in_axes: Axes, out_axes: Axes
) -> Any:
    """Runs a function that treats each row by itself, and returns its tuple of arrays."""
    meshes = [mesh for x in arrays if (mesh := jax.typeof(x).sharding.mesh).explicit_axes]
    if meshes:  # The arrays' types state their shardings.
        return _on_explicit_shards(function, arrays, in_axes, out_axes, meshes[0])
    if not may_be_sharded():
        return function(*arrays)

    def partition(mesh: Any, inputs: Any, _: Any) -> Any:
        rows = _rows_of(inputs, in_axes, mesh)
        outs, ins = (
            tuple(NamedSharding(mesh, spec) for spec in _specs(axes, rows))
            for axes in (out_axes, in_axes)
        )
        return mesh, function, outs, ins

    def rule(side: str, values: Sequence[Any], axes: Axes) -> str:
        return ", ".join(
            " ".join("rows" if j == axis else f"{side}{i}_{j}" for j in range(value.ndim))
            for i, (value, axis) in enumerate(zip(values, axes, strict=True))
        )

    results = jax.eval_shape(function, *arrays)
    partitioned = custom_partitioning(lambda *operands: function(*operands))
    partitioned.def_partition(
        partition,
        lambda *arguments: partition(*arguments)[2],
        sharding_rule=f"{rule('in', arrays, in_axes)} -> {rule('out', results, out_axes)}",
    )
    return partitioned(*arrays)


def _on_explicit_shards(
    function: Callable[..., Any], arrays: Sequence[Any], in_axes: Axes, out_axes: Axes, mesh: Any
) -> Any:
    rows = _rows_of([jax.typeof(x) for x in arrays], in_axes, mesh)
    specs = _specs(in_axes, rows)

    # An empty operand crashes the compiler of JAX 0.11, so each shard makes its own.
    def on_a_shard(*shards: Any) -> Any:
        inputs = [
            y if x.size else jnp.zeros(NamedSharding(mesh, spec).shard_shape(x.shape), x.dtype)
            for x, y, spec in zip(arrays, shards, specs, strict=True)
        ]
        return function(*inputs)

    layout = {"in_specs": specs, "out_specs": _specs(out_axes, rows)}
    with jax.sharding.use_abstract_mesh(mesh):
        mapped = jax.shard_map(on_a_shard, axis_names=set(mesh.explicit_axes), **layout)
        return mapped(*(x if x.size else None for x in jax.sharding.reshard(tuple(arrays), specs)))


def _specs(axes: Axes, rows: Any) -> tuple[Any, ...]:
    return tuple(PartitionSpec(*([] if i is None else [None] * i + [rows])) for i in axes)


def _rows_of(types: Sequence[Any], axes: Axes, mesh: Any) -> Any:
    """Returns the mesh's axes over which the first array that has any spreads its rows evenly."""
    for kind, axis in zip(types, axes, strict=True):
        spec = tuple(getattr(kind.sharding, "spec", ()))
        if axis is not None and axis < len(spec) and spec[axis] is not None:
            share = NamedSharding(mesh, PartitionSpec(spec[axis]))
            if kind.shape[axis] % (mesh.size // share.shard_shape((mesh.size,))[0]) == 0:
                return spec[axis]
    return None
