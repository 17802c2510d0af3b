"""The joint loss's loop over tiles, and the differentiation of its joiner."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from seqops._ops.framework import Framework
from seqops._ops.gradients import NO_SECOND_DERIVATIVE
from seqops._ops.joint import Joint, Passes
from seqops._ops.lattice import Grid
from seqops._ops.tiles import LEAST_CELLS, Cells, divide_up
from seqops.jax import _mesh
from seqops.jax._kernels import is_symbolic, without_values

_DRAWS = re.compile("random_|rng_|threefry")


def joined_scores(framework: Framework, joint: Joint) -> tuple[Any, Grid]:
    """Returns the `[B, T, V, K]` scores and the grid."""
    join = functools.partial(joint.join, framework)
    logits = jax.eval_shape(join, *_inputs_of(framework, joint.sides, LEAST_CELLS))
    grid, sides = joint.find_grid(framework, logits.shape[1])
    if is_symbolic(sides):
        shape = *sides[0].shape[:2], sides[1].shape[1], joint.options.columns()
        return without_values([jax.ShapeDtypeStruct(shape, "float64")], sides)[0], grid
    most = joint.tile_size(logits, jax.default_backend() == "cpu")

    def of_rows(*arrays: Any) -> Any:
        return _scores_of(framework, joint, most, *_mesh.varying_like(arrays, arrays))

    arrays = [*sides, *grid, *[joint.windows] * (joint.windows is not None)]
    # A tile takes cells from any row. So that a sharded batch can stay where it is, each device's
    # share of the rows has tiles of its own.
    batch = len(sides[0])
    groups = math.gcd(batch, jax.device_count()) if _mesh.may_be_sharded() else 1
    if groups == 1:
        return of_rows(*arrays), grid
    with jax.enable_x64(True):
        arrays = [x.reshape(groups, batch // groups, *x.shape[1:]) for x in arrays]
    return jax.lax.collapse(jax.vmap(of_rows)(*arrays), 0, 2), grid


def _inputs_of(framework: Framework, sides: list[Any], cells: int) -> list[Any]:
    """Returns stand-ins for the joiner's arguments."""
    inputs = [framework.full((cells, x.shape[2]), 0, x.dtype, x) for x in sides]
    return [*inputs, jnp.zeros((), jnp.int32)]


def _scores_of(framework: Framework, joint: Joint, most: int, *arrays: Any) -> Any:
    """Takes the two sides, the grid, and any windows."""
    sides, layout = list(arrays[:2]), arrays[2:]
    positions = min(x.shape[-1] for x in layout[2:])
    capacity = max(math.prod(sides[0].shape[:2]) * positions, 1)
    size = divide_up(capacity, divide_up(capacity, most))
    # Tracing lists all that the joiner reads from outside. Those arrays need gradients too.
    join = functools.partial(joint.join, framework)
    inputs = _inputs_of(framework, sides, size)
    traced = jax.make_jaxpr(join)(*inputs)
    is_random = joint.joiner.is_random or bool(_DRAWS.search(str(traced.jaxpr)))
    constants = [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in traced.consts]
    is_shared = [framework.is_float(x.dtype) for x in constants]
    shared = [x for x, flag in zip(constants, is_shared, strict=True) if flag]
    others = [None if flag else x for x, flag in zip(constants, is_shared, strict=True)]
    # The closures below must hold no tracer, so a second trace takes those arrays as arguments.
    run = functools.partial(jax.core.eval_jaxpr, traced.jaxpr)
    jaxpr, options = jax.make_jaxpr(run)(constants, *inputs).jaxpr, joint.options

    def passes_of(sides: Any, shared: Any, others: Any, layout: Any) -> _Passes:
        windows = layout[3] if len(layout) > 3 else None
        joiner = _Joiner(jaxpr, shared, others)
        return _Passes(joiner, size, framework, sides, Grid(*layout[:3]), windows, options)

    @jax.custom_vjp
    def scores_of(*sources: Any) -> Any:
        return passes_of(*sources).forward()

    def backward(sources: Any, grad_scores: Any) -> Any:
        sides, shared, grad_scores = _without_derivative((*sources[:2], grad_scores))
        grads = passes_of(sides, shared, *sources[2:]).backward(grad_scores, shared, is_random)
        return grads[:2], grads[2:], None, None

    scores_of.defvjp(lambda *sources: (scores_of(*sources), sources), backward)
    return scores_of(sides, shared, others, layout)


@jax.custom_jvp
def _without_derivative(arrays: Any) -> Any:
    return arrays


@_without_derivative.defjvp
def _refuse(*_: Any) -> Any:
    raise NotImplementedError(NO_SECOND_DERIVATIVE)


@custom_vmap
def _most(rounds: Any) -> Any:
    """Under `vmap`, a loop whose rounds differ would copy all its state in each."""
    return rounds


@_most.def_vmap
def _most_of_all(_: int, __: Any, rounds: Any) -> Any:
    return _most(rounds.max(initial=0)), False


class _Joiner(NamedTuple):
    """A trace of the joiner, with what it reads from outside."""

    jaxpr: Any
    shared: list[Any]
    """The floats, which get gradients."""
    others: list[Any]
    """All of them in their order, with `None` in the place of each float."""

    def run(self, frames: Any, predictions: Any, shared: Any, number: Any) -> Any:
        floats = iter(shared)
        constants = [next(floats) if x is None else x for x in self.others]
        return jax.core.eval_jaxpr(self.jaxpr, [], *constants, frames, predictions, number)[0]


class _Passes(Passes):
    def __init__(self, joiner: _Joiner, size: int, *others: Any) -> None:
        super().__init__(*others)
        self._joiner, self._size = joiner, size

    def for_each_tile(self, cells: Cells, step: Callable[..., Any], state: Any) -> Any:
        with jax.enable_x64(True):
            rounds = divide_up(cells.total, self._size).astype(jnp.int32)
        # A round adds up the weights' gradients across devices, so all take as many as the busiest.
        if axes := tuple(_mesh.varying_axes(rounds)):
            rounds = jax.lax.pmax(rounds, axes)

        def advance(number: Any, state: Any) -> Any:
            with jax.enable_x64(True):
                slots = jnp.asarray(number, jnp.int64) * self._size + jnp.arange(self._size)
            return step(slots, jnp.asarray(number, jnp.int32), state)

        return jax.lax.fori_loop(jnp.int32(0), _most(rounds), advance, state)

    def join(self, tile: Any, number: Any) -> Any:
        return self._joiner.run(tile.frames, tile.predictions, self._joiner.shared, number)

    def join_again(self, tile: Any, number: Any) -> tuple[Any, Callable[[Any], list[Any]]]:
        call = functools.partial(self._joiner.run, number=number)
        logits, pull_back = jax.vjp(call, tile.frames, tile.predictions, self._joiner.shared)
        return logits, lambda grad: jax.tree.leaves(pull_back(grad))
