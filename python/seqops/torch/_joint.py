"""The joint loss's loop over tiles, and its place in autograd's graph."""

from collections.abc import Callable
from typing import Any

import torch

from seqops._ops.framework import Framework
from seqops._ops.gradients import NO_SECOND_DERIVATIVE
from seqops._ops.joint import Joint, Passes
from seqops._ops.lattice import Grid
from seqops._ops.tiles import Cells, divide_up
from seqops.torch._joiner import Joiner


def joined_scores(framework: Framework, joint: Joint) -> tuple[torch.Tensor, Grid]:
    """Returns the `[B, T, V, K]` scores and the grid."""
    # The graphs of this pass are only looked at, so a checkpoint around it need not know of them.
    unsaved = torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda x: x)
    with unsaved:
        joiner = Joiner(framework, joint)
    grid, sides = joint.find_grid(framework, joiner.sample.shape[1])
    values = [x.detach() for x in sides]
    passes = _Passes(joiner, framework, values, grid, joint.windows, joint.options)
    with unsaved:
        scores = passes.forward()
    return _Scores.apply(passes, [scores], *sides, *joiner.sources()), grid


class _Passes(Passes):
    def __init__(self, joiner: Joiner, *others: Any) -> None:
        super().__init__(*others)
        self.joiner = joiner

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
            with torch.autocast(self.joiner.device.type, enabled=False):
                return list(torch.autograd.grad(logits, sources, grad, allow_unused=True))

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
