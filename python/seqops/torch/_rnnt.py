"""The transducer's loss with the arguments of torchaudio."""

from typing import Any

import torch

from seqops._ops import convert, lattice
from seqops._ops.gradients import NO_SECOND_DERIVATIVE
from seqops._ops.options import Options, to_options
from seqops._ops.transducer import transducer_loss
from seqops.torch._ctc import reduced
from seqops.torch._framework import TORCH


def rnnt_loss(
    logits: torch.Tensor,
    targets: Any,
    logit_lengths: Any,
    target_lengths: Any,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
    **options: Any,
) -> torch.Tensor:
    """Returns the transducer's loss. It replaces `torchaudio.functional.rnnt_loss`.

    >>> loss = seqops.torch.rnnt_loss(torch.zeros(1, 2, 2, 3), torch.tensor([[1]]), [2], [1])
    >>> print(f"{loss.neg().exp() * 3**3:.4f}")
    2.0000

    Args:
        logits: `[B, T, U + 1, C]`, for each frame after each number of labels. No row has to
            fill T or U.
        targets: `[B, U]` padded labels. The blank or a class past C in a label is an error.
        logit_lengths: `[B]` numbers of frames in use.
        target_lengths: `[B]` numbers of tokens.
        blank: The blank's class. A negative one counts from the last of the C classes.
        clamp: If it is above 0, the greatest magnitude in the gradient of each row's own loss.
        reduction: "none", "sum" or "mean".
        fused_log_softmax: If false, the logits are taken as log-probabilities just as they are,
            and there are no further options.
        options: The others of `transducer_loss`, such as `durations` and `fast_emit`.

    Returns:
        The loss, by default in float32.
    """
    logits = convert.to_floats(TORCH, "logits", logits)
    # Without the fused softmax, this also refuses a second derivative.
    is_clamped = (clamp > 0 or not fused_log_softmax) and logits.requires_grad
    if is_clamped:
        logits, factors = _Clamp.apply(logits, clamp)
    rows = targets, logits, target_lengths, logit_lengths
    if fused_log_softmax:
        losses = transducer_loss(TORCH, *rows, blank_index=blank, **options)
    elif options:
        raise ValueError(f"{next(iter(options))} needs fused_log_softmax=True.")
    else:
        losses = _of_log_probs(*rows, to_options(blank_index=blank, from_logits=True))
    return reduced(_Defer.apply(losses, factors) if is_clamped else losses, reduction)


def _of_log_probs(
    labels: Any, values: torch.Tensor, label_length: Any, logit_length: Any, options: Options
) -> torch.Tensor:
    rows = lattice.to_rows(TORCH, labels, label_length, logit_length, options, values)
    grid, used = lattice.grid_of_logits(TORCH, rows, values, options)
    blanks = torch.full_like(grid.targets, options.blank_index % values.shape[3])
    places = torch.stack([blanks, grid.targets.clamp(min=0)], 2)
    scores = values.gather(3, places[:, None].expand(-1, values.shape[1], -1, -1)).double()
    # The lattice takes a cell's two steps to have a probability of at most 1 together. Every path
    # has equally many steps, so lowering all scores changes the loss by a known amount.
    steps = torch.where(torch.stack([blanks, grid.targets], 2)[:, None] >= 0, scores, -torch.inf)
    totals = torch.where(used, steps.detach().logsumexp(3), 0).flatten(1)
    excess = torch.nn.functional.pad(totals, (0, 1)).amax(1)
    losses, _ = lattice.solve(TORCH, scores - excess[:, None, None, None], grid, options)
    return (losses - excess * (grid.logit_length + grid.label_length)).float()


class _Defer(torch.autograd.Function):
    """Sends back a gradient of 1 for each loss, and hands the true one to `_Clamp`."""

    @staticmethod
    def forward(ctx: Any, losses: torch.Tensor, factors: torch.Tensor) -> torch.Tensor:
        return losses.clone()

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError(NO_SECOND_DERIVATIVE)
        return (grad != 0).to(grad.dtype), grad.float()


class _Clamp(torch.autograd.Function):
    """Clamps the gradient of each row's own loss, and only then applies that row's factor."""

    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, limit: float) -> Any:
        ctx.limit = limit
        return logits.view_as(logits), logits.new_zeros(logits.shape[:1], dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor, factors: torch.Tensor) -> Any:
        grad = grad.clamp(-ctx.limit, ctx.limit) if ctx.limit > 0 else grad
        return (grad * factors[:, None, None, None]).to(grad.dtype), None
