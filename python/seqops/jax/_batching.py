"""Gives a function of arrays its rules for `vmap` and for sharding."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from seqops.jax._mesh import Axes, on_shards


def batchable(function: Callable[..., Any], axes: tuple[Axes, Axes] | None) -> Callable[..., Any]:
    """Takes a function that returns a tuple of arrays.

    If it treats each row by itself, `axes` says where its inputs and its outputs have those.
    `vmap` then makes one call on a larger batch, and otherwise one call for each element.
    """

    @custom_vmap
    def call(*arrays: Any) -> Any:
        return function(*arrays) if axes is None else on_shards(function, arrays, *axes)

    @call.def_vmap
    def over_elements(count: int, are_mapped: Sequence[bool], *arrays: Any) -> Any:
        with jax.enable_x64(True):  # Or the ops' own 64-bit arrays would be narrowed.
            if axes and all(i is not None for i, m in zip(axes[0], are_mapped, strict=True) if m):
                results = _as_one_batch(call, count, are_mapped, arrays, *axes)
            else:
                results = _one_by_one(function, count, are_mapped, arrays)
        return results, (True,) * len(results)

    return call  # type: ignore[no-any-return]


def _stacked(array: Any, is_mapped: bool, count: int) -> Any:
    return array if is_mapped else jnp.broadcast_to(array, (count, *array.shape))


def _as_one_batch(
    call: Callable[..., Any],
    count: int,
    are_mapped: Sequence[bool],
    arrays: Sequence[Any],
    in_axes: Axes,
    out_axes: Any,
) -> Any:
    merged, rows = list(arrays), 0
    for i, axis in enumerate(in_axes):
        if axis is not None:
            stack = jnp.moveaxis(_stacked(arrays[i], are_mapped[i], count), 0, axis)
            merged[i], rows = jax.lax.collapse(stack, axis, axis + 2), stack.shape[axis + 1]
    return tuple(
        jnp.moveaxis(x.reshape(*x.shape[:axis], count, rows, *x.shape[axis + 1 :]), axis, 0)
        for x, axis in zip(call(*merged), out_axes, strict=True)
    )


def _one_by_one(
    function: Callable[..., Any], count: int, are_mapped: Sequence[bool], arrays: Sequence[Any]
) -> Any:
    def each(*stacks: Any) -> Any:
        if len(stacks[0]) == 1:  # Unlike a loop, this lets an output keep its input's memory.
            return tuple(x[None] for x in function(*(x[0] for x in stacks)))
        return jax.lax.map(lambda element: function(*element), stacks)

    stacks = [_stacked(x, m, count) for x, m in zip(arrays, are_mapped, strict=True)]
    element = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in stacks]
    outputs = len(jax.eval_shape(function, *element))
    return batchable(each, ([0] * len(stacks), [0] * outputs))(*stacks)
