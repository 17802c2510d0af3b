"""Gives an op's output shapes where sizes are symbols, as they are under `torch.compile`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from seqops._native.arrays import Spec
from seqops._native.op import Op


def symbolic_outputs(
    op: Op, arguments: Mapping[str, Any], minimum: Callable[[Any, Any], Any] = min
) -> Any:
    """Returns a named tuple of `Spec`s. A size that no formula gives is `None`.

    Args:
        op: The op.
        arguments: Its attributes, and a `Spec` for each input. Any size that is not an `int` is a
            symbol, to which numbers can be added.
        minimum: Gives the lesser of two sizes, such as `torch.sym_min`.
    """
    shapes = {name: x.shape for name, x in arguments.items() if isinstance(x, Spec) and x.shape}
    unknown = {
        name: Spec(arguments[name].dtype, [n if type(n) is int else None for n in shape])
        for name, shape in shapes.items()
    }
    plan = op.plan({**arguments, **unknown})
    axes = plan.axes()
    sizes: dict[int | str, Any] = {}  # By each axis's id, and by its name.
    for name, shape in shapes.items():
        # An op need not name the axes of every input.
        for axis, size in zip(axes["inputs"][op.schema.inputs[name]], shape, strict=False):
            if axis["id"] is not None:
                sizes[axis["id"]] = sizes[axis["name"]] = size

    def size_of(axis: Mapping[str, Any]) -> Any:
        if axis["id"] is not None or axis["name"] is None:
            return sizes.get(axis["id"])
        sums = axis["name"].removeprefix("min(").removesuffix(")").split(", ")
        values = (sum(int(x) if x.isdigit() else sizes[x] for x in y.split(" + ")) for y in sums)
        return functools.reduce(minimum, values)

    def complete(output: Spec, output_axes: list[Any]) -> Spec:
        pairs = zip(output.shape or (), output_axes, strict=True)
        shape = tuple(size_of(axis) if size is None else size for size, axis in pairs)
        return Spec(output.dtype, output.shape and shape)

    return op.schema.results._make(map(complete, plan.outputs, axes["outputs"]))
