"""The CTC loss, its gradient and greedy decoding."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.ctc import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["CtcLoss", "CtcLossGrad", "CtcGreedyDecode"]

# PyTorch gives cuDNN only labels that are shorter than this.
_CUDNN_LABELS = 256


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # A warp takes a frame of up to 8,192 classes, and a block a larger one.
    for dtype in ROUNDING:
        for classes in (3, 32, 97, 8201):
            yield case(_ctc, kernels, dtype, 3, 20, classes, 6)
        yield case(_ctc, kernels, dtype, 3, 20, 97, 6, time_major=True, masked=True, blank=-1)
    yield case(_ctc, kernels, "float32", 3, 20, 8201, 6, time_major=True)
    yield case(_ctc, kernels, "float32", 3, 300, 5, 40, masked=True)
    yield case(_ctc, kernels, "float16", 3, 20, 28, 6)  # Its frames are aligned to 8 bytes.
    yield case(_ctc, kernels, "float32", 3, 20, 32, 6, blank=17)
    yield case(_ctc, kernels, "float32", 3, 20, 32, 6, lengths=False)
    yield case(_ctc, kernels, "float32", 3, 20, 5, 6, lengths=False, masked=True, blank=2)
    # A warp holds up to 31 labels, and a block up to 511.
    for size in (0, 31, 32, 520):
        yield case(_ctc, kernels, "float32", 2, size + 20, 99, size)
    if not small:
        for size in (511, 512, 1024):
            yield case(_ctc, kernels, "float32", 1, size + 60, 99, size)
        yield case(_ctc, kernels, "float32", 1, 4000, 32, 1000, time_major=True)
        yield case(_ctc, kernels, "float16", 8200, 2, 3, 1)


def _ctc(
    kernels: Kernels,
    dtype: str,
    batch: int,
    time: int,
    classes: int,
    size: int,
    *,
    time_major: bool = False,
    masked: bool = False,
    lengths: bool = True,
    blank: int = 0,
) -> None:
    """The first row has the full sizes."""
    random = np.random.default_rng(size)
    times, sizes = (np.r_[n, random.integers(0, n + 1, batch - 1)] for n in (time, size))
    times = times if lengths else np.full(batch, time)
    mask = random.random([batch, time]) < (0.8 if masked else 1)
    used = mask & (np.arange(time) < times[:, None])
    labels = (blank + random.integers(1, classes, [batch, size])) % classes
    labels[np.arange(size) >= sizes[:, None]] = 2**40 if lengths else -1
    values = np.where(used[..., None], random.uniform(-30, 30, [batch, time, classes]), np.nan)
    factors = np.linspace(1, -0.5, batch)

    def swap(array: np.ndarray) -> np.ndarray:
        return array.swapaxes(0, 1) if time_major else array

    frames = {
        "logits": upload(swap(values), dtype),
        "logit_length": upload(times, "int32") if lengths else None,
        "frame_mask": upload(mask, "bool") if masked else None,
        "logits_time_major": time_major,
        "blank_index": blank,
    }
    labelled = frames | {
        "labels": upload(labels, "int64"),
        "label_length": upload(sizes, "int32") if lengths else None,
    }
    saved = kernels.run("CtcLoss", **labelled, save_for_gradient=True)
    loss = download(saved.pop("loss"))
    gradient = kernels.run(
        "CtcLossGrad",
        logits=frames["logits"],
        grad_loss=upload(factors, "float32"),
        logits_time_major=time_major,
        **saved,
    )["grad_logits"]
    decoded = {name: download(x) for name, x in kernels.run("CtcGreedyDecode", **frames).items()}
    assert_array_equal(download(kernels.run("CtcLoss", **labelled)["loss"]), loss)

    losses, log_probs = np.empty([2, batch])
    gradients, tokens, counts = (
        np.zeros_like(values),
        np.full([batch, time], -1),
        np.full(batch, -1),
    )
    for row, rounded in enumerate(swap(download(frames["logits"]))):
        kept, label = rounded[used[row]], labels[row, : sizes[row]]
        losses[row], gradients[row, used[row]] = reference.ctc(kept, label, blank % classes)
        spelt, log_probs[row] = reference.greedy(kept, blank % classes)
        tokens[row, : len(spelt)], counts[row] = spelt, len(spelt)
    assert_allclose(loss, losses, 1e-6, 1e-7)
    assert_allclose(
        swap(download(gradient)), gradients * factors[:, None, None], ROUNDING[dtype], 1e-6
    )
    assert_array_equal(decoded["tokens"], tokens)
    assert_array_equal(decoded["lengths"], counts)
    assert_allclose(decoded["log_probs"], log_probs, 1e-6, 1e-7)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    chosen = {"Tiny": shapes.CtcShape(2, 9, 5, 3)} if small else shapes.CTC
    for name, shape in chosen.items():
        yield case(_time_ctc_loss, kernels, name, shape)
        # cuDNN takes only rows that use all of their frames.
        if shape.label < _CUDNN_LABELS:
            yield case(_time_ctc_loss, kernels, name, shape, whole_rows=True)
        yield case(_time_greedy_decoding, kernels, name, shape)


def _time_ctc_loss(
    kernels: Kernels, name: str, shape: shapes.CtcShape, whole_rows: bool = False
) -> None:
    batch = shapes.ctc_batch(shape)
    if whole_rows:
        batch = batch._replace(logit_length=np.full_like(batch.logit_length, shape.time))

    def step(inputs: dict[str, Any], grad_loss: Any) -> tuple[Any, Any]:
        saved = kernels.call("CtcLoss", **inputs, save_for_gradient=True)
        loss = saved.pop("loss")
        return loss, kernels.call(
            "CtcLossGrad",
            logits=inputs["logits"],
            grad_loss=grad_loss,
            already_checked=True,
            **saved,
        )

    inputs = {key: jax.device_put(array) for key, array in batch._asdict().items()}
    ours = functools.partial(jax.jit(step), inputs, upload(np.ones(shape.batch), "float32"))
    peers = _pytorch_losses(batch, whole_rows) if timing.HAS_TORCH else {}
    # We read the used logits twice and write all, where a copy reads all and writes all.
    traffic = (2 * batch.logit_length.mean() / shape.time + 1) / 2
    timing.compare(
        f"CTC loss and gradient: {name}{', whole rows' * whole_rows}",
        ours,
        peers,
        traffic,
        batch.logits.nbytes,
    )
    if peers:
        assert_allclose(peers["PyTorch"]().cpu().numpy(), download(ours()[0]), 1e-4)


def _pytorch_losses(batch: shapes.CtcBatch, with_cudnn: bool) -> dict[str, timing.Queue]:
    """PyTorch picks cuDNN only for int32 labels on the host, joined end to end."""
    import torch

    logits = timing.to_torch(batch.logits).requires_grad_()
    lengths = batch.logit_length.tolist(), batch.label_length.tolist()

    def loss(labels: Any, wants_cudnn: bool) -> Any:
        losses = torch.nn.functional.ctc_loss(
            logits.log_softmax(2), labels, *lengths, reduction="none"
        )
        if ("Cudnn" in losses.grad_fn.name()) != wants_cudnn:
            raise RuntimeError(f"PyTorch chose {losses.grad_fn.name()}.")
        torch.autograd.grad(losses.sum(), logits)
        return losses.detach()

    peers: dict[str, timing.Queue] = {
        "PyTorch": functools.partial(loss, timing.to_torch(batch.labels).long(), False),
        "copy": logits.detach().clone,
    }
    if with_cudnn:
        peers["cuDNN"] = functools.partial(loss, torch.tensor(batch.labels[batch.labels > 0]), True)
    return peers


def _time_greedy_decoding(kernels: Kernels, name: str, shape: shapes.CtcShape) -> None:
    batch = shapes.ctc_batch(shape)
    decode = jax.jit(lambda x, n: kernels.call("CtcGreedyDecode", logits=x, logit_length=n))
    ours = functools.partial(decode, *jax.device_put((batch.logits, batch.logit_length)))
    peers = {"copy": timing.to_torch(batch.logits).clone} if timing.HAS_TORCH else {}
    timing.compare(
        f"Greedy decoding: {name}",
        ours,
        peers,
        batch.logit_length.mean() / shape.time / 2,
        batch.logits.nbytes,
    )
