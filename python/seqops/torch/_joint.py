"""The joint loss's loop over tiles, and the differentiation of its joiner."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from seqops._ops.framework import Framework
from seqops._ops.gradients import NO_SECOND_DERIVATIVE
from seqops._ops.joint import MIXES_ITS_ROWS, Joint, Passes
from seqops._ops.lattice import Grid
from seqops._ops.tiles import LEAST_CELLS, Cells, divide_up


def joined_scores(framework: Framework, joint: Joint) -> tuple[torch.Tensor, Grid]:
    """Returns the `[B, T, V, K]` scores and the grid."""
    # The graphs of this pass are only looked at, so a checkpoint around it need not know of them.
    with torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda x: x):
        joiner = _Joiner(framework, joint)
    grid, sides = joint.find_grid(framework, joiner.sample.shape[1])
    passes = _Passes(framework, [x.detach() for x in sides], grid, joint.windows, joint.options)
    passes.joiner = joiner
    with torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda x: x):
        scores = passes.forward()
    return _Scores.apply(passes, [scores], *sides, *joiner.weights.values()), grid


class _Joiner:
    """The user's joiner, with all that it takes to run it the same way a second time."""

    def __init__(self, framework: Framework, joint: Joint) -> None:
        self._framework, self._joint, self.device = framework, joint, joint.sides[0].device
        kind = self.device.type
        self._autocast = kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
        self._first_noise = self._noise()
        self.weights: dict[int, torch.Tensor] = {}
        """The leaves that have reached any of its results, by their ids."""
        self.reads_a_result = False
        """Whether it reads a tensor that has a graph of its own, as tied weights may."""
        self._first_nodes: set[Any] = set()
        inputs, logits = self._try()
        self.sample = logits.detach()
        self.is_random = joint.joiner.is_random or not all(
            map(torch.equal, self._first_noise, self._noise())
        )
        self.tile_size = joint.tile_size(logits, kind == "cpu")
        if logits.requires_grad:
            self.note_weights(logits, inputs)
            _refuse_mixing(inputs, logits)

    def __call__(self, inputs: Sequence[torch.Tensor], number: int) -> torch.Tensor:
        return self._joint.join(self._framework, inputs[0], inputs[1], number)

    def note_weights(self, logits: torch.Tensor, inputs: Sequence[torch.Tensor] = ()) -> None:
        """Walks the graph of each result, since the weights in use may depend on the cells."""
        nodes, seen = [logits.grad_fn], {None, logits.grad_fn}
        while node := nodes and nodes.pop():
            if (leaf := getattr(node, "variable", None)) is None:
                self.reads_a_result |= node in self._first_nodes
            elif not any(leaf is x for x in inputs):
                self.weights[id(leaf)] = leaf
            following = [x for x, _ in node.next_functions if x not in seen]
            seen.update(following)
            nodes += following
        self._first_nodes = self._first_nodes or seen

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        """Restores the random generators and autocast as the first pass had them."""
        devices = [self.device] * (self.device.type == "cuda")
        with (
            torch.random.fork_rng(devices),
            torch.autocast(*self._autocast),
            torch.enable_grad(),
            _without_hooks(list(self.weights.values())),
        ):
            torch.set_rng_state(self._first_noise[0])
            for device, state in zip(devices, self._first_noise[1:], strict=True):
                torch.cuda.set_rng_state(state, device)
            slack = 16 * torch.finfo(self.sample.dtype).eps  # A GPU may add in another order.
            if not torch.allclose(self._try()[1], self.sample, slack, slack, equal_nan=True):
                raise RuntimeError(
                    "join_fn runs again for the gradient, and then gave other logits. Its weights "
                    "and its mode must not change before that, and any noise must come from "
                    "PyTorch's default generator."
                )
            yield

    def _noise(self) -> list[torch.Tensor]:
        on_a_gpu = [torch.cuda.get_rng_state(self.device)] if self.device.type == "cuda" else []
        return [torch.get_rng_state(), *on_a_gpu]

    def _try(self) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Joins a few made-up cells."""
        inputs = []
        for side in self._joint.sides:
            values = torch.arange(LEAST_CELLS * side.shape[2], device=self.device).sin()
            inputs.append(values.reshape(LEAST_CELLS, side.shape[2]).to(side.dtype))
        inputs = [x.requires_grad_(torch.is_grad_enabled()) for x in inputs]
        return inputs, self(inputs, 0)


def _refuse_mixing(inputs: list[torch.Tensor], logits: torch.Tensor) -> None:
    grads = torch.autograd.grad(logits[0, :1].sum(), inputs, allow_unused=True)
    if any(x is not None and x[1:].nan_to_num().any() for x in grads):
        raise ValueError(f"join_fn mixes its rows, {MIXES_ITS_ROWS}")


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


class _Passes(Passes):
    joiner: _Joiner

    def for_each_tile(self, cells: Cells, step: Callable[..., Any], state: Any) -> Any:
        if total := int(cells.total):
            rounds = divide_up(total, self.joiner.tile_size)
            size = divide_up(total, rounds)
            slots = torch.arange(size, device=self.joiner.device)
            for number in range(rounds):
                state = step(slots + number * size, number, state)
        return state

    def join(self, tile: Any, number: Any) -> torch.Tensor:
        logits = self.joiner([tile.frames, tile.predictions], number)
        self.joiner.note_weights(logits)
        return logits

    def join_again(self, tile: Any, number: Any) -> tuple[Any, Callable[[Any], list[Any]]]:
        inputs = [tile.frames.requires_grad_(), tile.predictions.requires_grad_()]
        logits = self.joiner(inputs, number)
        sources = [*inputs, *self.joiner.weights.values()]

        def pull_back(grad: torch.Tensor) -> list[Any]:
            if not logits.requires_grad:
                return [None] * len(sources)
            keep = self.joiner.reads_a_result
            with torch.autocast(self.joiner.device.type, enabled=False):
                return list(torch.autograd.grad(logits, sources, grad, keep, allow_unused=True))

        return logits.detach(), pull_back


class _Scores(torch.autograd.Function):
    """Ties scores that are already there to the two sides and to the joiner's weights."""

    @staticmethod
    def forward(ctx: Any, passes: _Passes, scores: list[Any], *sources: Any) -> Any:
        ctx.passes = passes
        ctx.save_for_backward(*sources)  # So that changing one in place is an error.
        return scores[0]

    @staticmethod
    def backward(ctx: Any, grad_scores: Any) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError(NO_SECOND_DERIVATIVE)
        weights, joiner = list(ctx.saved_tensors[2:]), ctx.passes.joiner
        with joiner.rewound():
            return None, None, *ctx.passes.backward(grad_scores, weights, joiner.is_random)
