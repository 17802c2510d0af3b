"""Checks shapes by named axes, for code that no op's own inference covers.

What is known while tracing raises at once, and the rest when the graph runs. XLA and LiteRT drop
assertions, so each check also reshapes in a way that cannot compile if it failed.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments.checks import require
from tf_seqops._stock.axes import known_size, size_of

_LAYOUT_HINT = " If the batch and time of logits are swapped, set logits_time_major."


class Argument(NamedTuple):
    name: str
    tensor: tf.Tensor | None
    axes: tuple[str, ...] = ("batch",)
    may_be_column: bool = False
    """Whether a last axis of size 1 may follow. It is dropped."""


def lengths_argument(name: str, lengths: tf.Tensor | None) -> Argument:
    """Describes lengths, which are `[B]` or `[B, 1]`."""
    return Argument(name, lengths, may_be_column=True)


def conform(*arguments: Argument) -> list[Any]:
    """Requires that axes of one name have one size. Returns the tensors, each of a known rank."""
    sources: dict[str, tuple[str, tf.Tensor, int]] = {}
    checks: list[tf.Operation] = []
    tensors = []
    for argument in arguments:
        name, tensor = argument.name, _with_rank(argument)
        for i, axis in enumerate(() if tensor is None else argument.axes):
            other, source, j = sources.setdefault(axis, (name, tensor, i))
            size, wanted = known_size(tensor, i), known_size(source, j)
            if other != name and (size is None or size != wanted):
                with tf.control_dependencies(checks[-1:]):
                    checks += _require_size(name, tensor, i, other, source, j, axis)
                    tensor = _with_size(tensor, i, tf.shape(source)[j], checks)
                if wanted is None and size is not None:
                    sources[axis] = name, tensor, i
        tensors.append(tensor)
    if not checks:
        return tensors
    with tf.control_dependencies(checks):  # The optimiser may drop the reshapes.
        return [None if tensor is None else tf.identity(tensor) for tensor in tensors]


def with_shape(
    tensor: tf.Tensor, shape: tf.Tensor, message: Callable[[], Sequence[Any]]
) -> tf.Tensor:
    """Requires at run time that `tensor` has a shape. Ranks may be unknown."""
    actual, size = tf.shape(tensor), tf.rank(tensor) + tf.size(shape)
    padded = (tf.pad(s, [[0, size - tf.size(s)]], constant_values=-1) for s in (actual, shape))
    # Only a tensor of that shape can be broadcast to it and then reshaped back.
    with tf.control_dependencies(require(tf.reduce_all(tf.equal(*padded)), message)):
        return tf.reshape(tf.broadcast_to(tensor, shape), actual)


def _with_rank(argument: Argument) -> Any:
    name, tensor, axes, may_be_column = argument
    rank = len(axes)
    if tensor is None or tensor.shape.rank == rank:
        return tensor
    shown = [*axes, "1"] if may_be_column and tensor.shape.rank == rank + 1 else axes
    wanted = f"{name} must have shape [{', '.join(shown)}], but has "
    column = tensor.shape.is_compatible_with([None] * rank + [1] * may_be_column)
    require(column, lambda: [wanted, tensor.shape, "."])
    shape, actual = tf.shape(tensor), tf.rank(tensor)
    fits = tf.equal(actual, rank)
    if may_be_column:
        fits |= tf.equal(actual, rank + 1) & tf.reduce_all(tf.equal(shape[rank:], 1))
    # This avoids `tf.ensure_shape`, from which the optimiser would conclude that the check cannot
    # fail.
    sizes = tf.pad(shape, [[0, rank]], constant_values=2)
    with tf.control_dependencies(require(fits, lambda: [wanted, shape, "."])):
        result = tf.reshape(tensor, [sizes[i] for i in range(rank)])
    result.set_shape(tensor.shape[:rank])
    return result


def _require_size(
    name: str, tensor: tf.Tensor, i: int, other: str, source: tf.Tensor, j: int, axis: str
) -> list[tf.Operation]:
    """Requires that dimension `i` of `tensor` equals dimension `j` of `source`."""
    size, wanted = size_of(tensor, i), size_of(source, j)
    is_known = isinstance(size, int) and isinstance(wanted, int)
    shape, other_shape = (x.shape if is_known else tf.shape(x) for x in (tensor, source))
    parts = [f"{name} ", shape, f" and {other} ", other_shape, f" differ in their {axis} axis: "]
    parts += [size, " and ", wanted, "." + _LAYOUT_HINT * (other == "logits" and axis == "batch")]
    return require(size == wanted if is_known else tf.equal(size, wanted), lambda: parts)


def _with_size(tensor: tf.Tensor, i: int, size: tf.Tensor, checks: list[tf.Operation]) -> tf.Tensor:
    sizes = tf.unstack(tf.shape(tensor))
    sizes[i] = size
    with tf.control_dependencies(checks):
        result = tf.reshape(tensor, sizes)
    result.set_shape(tensor.shape)
    return result
