"""The CTC loss with the arguments of PyTorch."""

from typing import Any

import torch

from seqops._native.limits import IMPOSSIBLE_SCORE, LARGEST_LOSS
from seqops._ops import convert, ctc
from seqops.torch._framework import TORCH


def ctc_loss(
    log_probs: torch.Tensor,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    from_logits: bool | None = None,
) -> torch.Tensor:
    """Returns the CTC loss. It replaces `torch.nn.functional.ctc_loss`.

    >>> loss = seqops.torch.ctc_loss(torch.zeros(2, 1, 3), torch.tensor([[1]]), [2], [1])
    >>> print(f"{loss.neg().exp():.4f}")
    0.3333

    Args:
        log_probs: `[T, B, C]` log-probabilities or logits, or `[T, C]` for one row. The softmax is
            part of the kernel, so leaving out your own is faster. A transposed `[B, T, C]` tensor
            is not copied.
        targets: `[B, L]` padded labels, or all labels end to end. The blank or a class past C in
            a label is an error.
        input_lengths: `[B]` numbers of frames in use, as a tensor or a sequence.
        target_lengths: `[B]` numbers of tokens, likewise.
        blank: The blank's class. A negative one counts from the end.
        reduction: "none", "sum", or "mean", which first divides each loss by its number of tokens.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`. Its
            gradient is 0 either way.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        The loss, in float32 unless `log_probs` is float64.
    """
    log_probs = TORCH.to_array("log_probs", log_probs)
    is_one_row, is_wide = log_probs.ndim == 2, log_probs.dtype == torch.float64
    log_probs = log_probs.unsqueeze(1) if is_one_row else log_probs
    lengths = _to_lengths("input_lengths", input_lengths, log_probs)
    sizes = _to_lengths("target_lengths", target_lengths, log_probs)
    labels = convert.Labels(convert.to_ints(TORCH, "targets", targets, log_probs, sizes), sizes)
    if labels.labels.ndim == 1:
        rows = convert.Labels(labels.labels.unsqueeze(0), sizes)
        labels = rows if is_one_row else _padded(labels.labels, sizes, log_probs.shape[0])
    logits = log_probs.detach().float() if is_wide else log_probs
    frames = ctc.as_logits(TORCH, ctc.to_frames(TORCH, logits, lengths, True, blank), from_logits)
    losses = ctc.loss_of_frames(TORCH, frames, labels, zero_infinity)
    if is_wide:
        if from_logits is False:
            is_zero = (log_probs == 0) | log_probs.isnan()  # Either may be padding.
            log_probs = log_probs.masked_fill(is_zero, 1).log().masked_fill(is_zero, -torch.inf)
        losses = _in_float64(log_probs, labels, lengths, blank, losses)
    if reduction == "mean":
        losses = losses / sizes.clamp(min=1)
    return reduced(losses[0] if is_one_row else losses, reduction)


class CTCLoss(torch.nn.CTCLoss):
    """`ctc_loss` as a module. It replaces `torch.nn.CTCLoss`.

    Args:
        blank: The blank's class. A negative one counts from the end.
        reduction: "none", "sum", or "mean", which first divides each loss by its number of tokens.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.
    """

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        from_logits: bool | None = None,
    ) -> None:
        super().__init__(blank, reduction, zero_infinity)
        self.from_logits = from_logits

    def forward(
        self, log_probs: torch.Tensor, targets: Any, input_lengths: Any, target_lengths: Any
    ) -> torch.Tensor:
        rows = targets, input_lengths, target_lengths
        settings = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(log_probs, *rows, *settings, from_logits=self.from_logits)


def reduced(losses: torch.Tensor, reduction: str) -> torch.Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f'reduction must be "none", "mean" or "sum", but is {reduction!r}.')
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def _to_lengths(name: str, value: Any, like: torch.Tensor) -> torch.Tensor:
    lengths = convert.to_ints(TORCH, name, value, like)
    return lengths if lengths.ndim == 1 else lengths.reshape(-1)


def _padded(tokens: torch.Tensor, sizes: torch.Tensor, time: int) -> convert.Labels:
    """Takes labels that lie end to end. One that is longer than the frames stays too long."""
    width = min(tokens.shape[0], time + 1)
    if not torch.compiler.is_compiling() and not torch.jit.is_tracing():
        known = sizes.tolist()
        if sum(known) != len(tokens) or min(known, default=0) < 0:
            raise ValueError(
                f"targets has {len(tokens)} tokens end to end, so target_lengths must add up to "
                f"that and not be negative, but is {sizes}."
            )
        width = max(known, default=0)
    positions = tokens.new_zeros(width, dtype=torch.bool)
    padded = TORCH.call("PadLabels", values=tokens, limits=sizes.cumsum(0), positions=positions)
    return convert.Labels(*padded)


def _in_float64(
    logits: torch.Tensor, labels: convert.Labels, lengths: Any, blank: int, narrow: torch.Tensor
) -> torch.Tensor:
    """Takes PyTorch's own op, once the kernel has checked all and found the `narrow` losses."""
    used = torch.arange(len(logits), device=logits.device)[:, None] < lengths
    # That op makes NaN of a class that is ruled out.
    log_probs = torch.where(used[..., None], logits, 0).log_softmax(2).clamp(min=IMPOSSIBLE_SCORE)
    arguments = labels.labels, lengths, labels.label_length, blank % logits.shape[2]
    losses = torch.nn.functional.ctc_loss(log_probs, *arguments, "none", zero_infinity=True)
    return torch.where((losses > LARGEST_LOSS) | ~narrow.isfinite(), narrow, losses)
