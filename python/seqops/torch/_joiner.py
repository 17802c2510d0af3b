"""The user's joiner, with all that it takes to run it twice and to differentiate it."""

import contextlib
import random
from collections.abc import Iterator, KeysView, Sequence
from typing import Any

import numpy as np
import torch

from seqops._ops.framework import Framework
from seqops._ops.joint import MIXES_ITS_ROWS, Joint
from seqops._ops.tiles import LEAST_CELLS


class Joiner:
    """It tries the joiner on a few made-up cells, and raises if that cannot run in tiles."""

    def __init__(self, framework: Framework, joint: Joint) -> None:
        self._framework, self._joint, self.device = framework, joint, joint.sides[0].device
        kind = self.device.type
        self._autocast = kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
        self._stand_ins, self._first_noise = _StandIns(), _Noise(self.device)
        self.weights: dict[int, torch.Tensor] = {}
        """The leaves that have reached any of its results, by their ids."""

        self._cells = [_made_up_cells(side) for side in joint.sides]
        logits, noise = self._try(self._first_noise), _Noise(self.device)
        self.sample, self.tile_size = logits.detach(), joint.tile_size(logits, kind == "cpu")
        self.is_random = joint.joiner.is_random or noise.differs_from(self._first_noise)
        others = self._try(noise, with_other_rows=True)
        if not _are_close(logits[0], others[0]):
            raise ValueError(
                "join_fn has noise from a generator of its own, or mixes its rows, "
                + MIXES_ITS_ROWS
            )
        # What lies in both graphs was computed before either call.
        self._stand_ins.earlier = {
            x for x in _nodes_of(logits) & _nodes_of(others) if not _is_a_leaf(x)
        }
        if self._stand_ins.earlier:
            logits = self._try(_Noise(self.device))
        self.note_weights(logits)
        noise.restore(_Noise(self.device))

    def __call__(self, inputs: Sequence[torch.Tensor], number: int) -> torch.Tensor:
        stand_ins = self._stand_ins if self._stand_ins.earlier else contextlib.nullcontext()
        # Autocast's cache would tie the graphs of different tiles together.
        with torch.autocast(*self._autocast, cache_enabled=False), stand_ins:
            return self._joint.join(self._framework, inputs[0], inputs[1], number)

    def note_weights(self, logits: torch.Tensor) -> None:
        """Walks the graph of each result, since the weights in use may depend on the cells."""
        nodes = _nodes_of(logits)
        if not nodes.isdisjoint(self._stand_ins.earlier):
            raise ValueError(
                "join_fn hands a tensor that was computed outside of it straight to TorchScript or "
                "to an autograd.Function, where its gradient cannot be taken. Compute that tensor "
                "inside join_fn, or pass a clone of it."
            )
        leaves = [x.variable for x in nodes if _is_a_leaf(x)]
        self.weights |= {id(x): x for x in leaves}

    def sources(self) -> list[torch.Tensor]:
        """Returns the tensor that the gradient of each of the `weights` belongs to."""
        originals = {id(leaf): x for x, leaf in self._stand_ins.pairs.values()}
        return [originals.get(key, x) for key, x in self.weights.items()]

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        """Lets it draw the noise of the first pass again."""
        later = _Noise(self.device)
        try:
            with torch.enable_grad(), _without_hooks(list(self.weights.values())):
                if not _are_close(self._try(later), self.sample):
                    raise RuntimeError(
                        "join_fn runs again for the gradient, and then gave other logits. Its "
                        "weights and its mode must not change before that."
                    )
                yield
        finally:
            later.restore(_Noise(self.device))

    def _try(self, now: "_Noise", with_other_rows: bool = False) -> torch.Tensor:
        """Joins made-up cells with the first noise. The first cell is always the same."""
        self._first_noise.restore(now)
        return self([x[int(with_other_rows)].clone() for x in self._cells], 0)


def _made_up_cells(side: torch.Tensor) -> torch.Tensor:
    """Returns two sets of a side's inputs, which share only their first row."""
    values = torch.arange(2 * LEAST_CELLS * side.shape[2], device=side.device).sin()
    values = values.reshape(2, LEAST_CELLS, side.shape[2]).to(side.dtype)
    values[1, 0] = values[0, 0]
    values[1, 1:] *= -2
    return values


class _StandIns(torch.overrides.TorchFunctionMode):
    """Replaces each result of the `earlier` nodes, such as a tied weight, by a leaf.

    A tile's gradient then stops there. Only the sum of all tiles goes on into the earlier graph.
    """

    def __init__(self) -> None:
        super().__init__()
        self.earlier: set[Any] = set()
        self.pairs: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = {name: self._replaced(x) for name, x in (kwargs or {}).items()}
        return function(*map(self._replaced, args), **named)

    def _replaced(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._replaced, value))
        if not isinstance(value, torch.Tensor) or value.grad_fn not in self.earlier:
            return value
        return self.pairs.setdefault(id(value), (value, value.detach().requires_grad_()))[1]


class _Noise:
    """The states of the default random generators of PyTorch, Python and NumPy."""

    def __init__(self, device: torch.device) -> None:
        self._gpu = device if device.type == "cuda" else None
        self.of_torch = [torch.get_rng_state()]
        self.of_torch += [torch.cuda.get_rng_state(self._gpu)] if self._gpu else []
        self.of_python, self.of_numpy = random.getstate(), np.random.get_state()

    def differs_from(self, other: "_Noise") -> bool:
        return any(self._differences(other))

    def restore(self, now: "_Noise") -> None:
        """It leaves alone those that have not changed, which other threads may be about to use."""
        in_torch, in_python, in_numpy = self._differences(now)
        if in_torch:
            torch.set_rng_state(self.of_torch[0])
        if in_torch and self._gpu:
            torch.cuda.set_rng_state(self.of_torch[1], self._gpu)
        if in_python:
            random.setstate(self.of_python)
        if in_numpy:
            np.random.set_state(self.of_numpy)

    def _differences(self, other: "_Noise") -> tuple[bool, bool, bool]:
        return (
            not all(map(torch.equal, self.of_torch, other.of_torch)),
            self.of_python != other.of_python,
            not all(map(np.array_equal, self.of_numpy, other.of_numpy)),
        )


def _nodes_of(result: torch.Tensor) -> KeysView[Any]:
    """Their order is the same on every run, as a checkpoint needs of the weights."""
    nodes: dict[Any, None] = {}
    unseen = [result.grad_fn]
    while unseen:
        if (node := unseen.pop()) is not None and node not in nodes:
            nodes[node] = None
            unseen += [x for x, _ in node.next_functions]
    return nodes.keys()


def _is_a_leaf(node: Any) -> bool:
    return hasattr(node, "variable")


def _are_close(first: torch.Tensor, second: torch.Tensor) -> bool:
    pair = first.detach(), second.detach()
    slack = torch.finfo(first.dtype).eps ** 0.5  # A product may add in another order.
    # They are nearly always equal, which takes far fewer kernels to find out.
    return bool(torch.equal(*pair) or torch.allclose(*pair, slack, slack, equal_nan=True))


@contextlib.contextmanager
def _without_hooks(weights: Sequence[torch.Tensor]) -> Iterator[None]:
    """A weight's hooks are for its whole gradient, but PyTorch would call them for each tile's."""
    hooks = [(own, dict(own)) for x in weights if (own := x._backward_hooks)]  # noqa: SLF001
    for own, _ in hooks:
        own.clear()
    try:
        yield
    finally:
        for own, before in hooks:
            own.update(before)
