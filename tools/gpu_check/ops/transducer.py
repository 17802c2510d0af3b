"""The transducer's loss and its gradient, and the two steps of that loss by themselves."""

import functools
import importlib.util
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.transducer import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["TransducerLoss", "TransducerLossGrad", "TransducerScores", "TransducerLattice"]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # A warp takes a cell of up to 8,192 classes, and a block a larger one.
    for dtype in ROUNDING:
        for classes in (3, 97, 8201):
            yield case(_transducer, kernels, dtype, 4, 2, classes)
    yield case(_transducer, kernels, "float32", 12, 5, 29, topology="modified")
    yield case(_transducer, kernels, "float32", 12, 5, 29, durations=[0, 2, 1], sigma=0.0625)
    yield case(_transducer, kernels, "float32", 3, 9, 29, fast_emit=0.25, delay_penalty=0.125)
    if not small:
        # The emulator would take an hour for the longer, whose diagonals are wider than a block.
        yield case(
            _transducer, kernels, "float32", *((4000, 1000) if timing.on_gpu() else (700, 2)), 4
        )


def _transducer(
    kernels: Kernels, dtype: str, time: int, size: int, classes: int, **options: Any
) -> None:
    """The first row has the full sizes, and the last a bad length."""
    random, durations = np.random.default_rng(size), options.get("durations", [])
    frames, sizes = np.array([time, time // 2 + 1, time + 1]), np.array([size, size // 2, 0])
    labels = random.integers(1, classes, [3, size])
    values = 3 * random.standard_normal([3, time, size + 1, classes + len(durations)])
    values[1, frames[1] :] = values[1, :, sizes[1] + 1 :] = np.nan
    logits, factors = upload(values, dtype), np.array([1, -0.5, 1])
    lattice = {name: options.get(name, 0.0) for name in ("sigma", "fast_emit", "delay_penalty")} | {
        "logit_length": upload(frames, "int32"),
        "label_length": upload(sizes, "int32"),
        "durations": upload(durations, "int32") if durations else None,
        "modified": "topology" in options,
        "save_for_gradient": True,
    }
    saved = kernels.run("TransducerLoss", logits=logits, labels=upload(labels, "int64"), **lattice)
    loss = download(saved.pop("loss"))
    grad_loss = upload(factors, "float32")
    gradient = kernels.run("TransducerLossGrad", logits=logits, grad_loss=grad_loss, **saved)

    rounded = download(logits)
    losses, gradients = reference.batch(rounded[:2], labels, sizes[:2], frames[:2], **options)
    assert_allclose(loss, [*losses, np.nan], 1e-6, 1e-7)
    wanted = np.pad(gradients, [(0, 1), (0, 0), (0, 0), (0, 0)]) * factors[:, None, None, None]
    assert_allclose(download(gradient["grad_logits"]), wanted, ROUNDING[dtype], 1e-6)

    targets = np.repeat(download(saved["targets"]), time, 0).ravel()
    scores = kernels.run(
        "TransducerScores",
        logits=upload(rounded.reshape(len(targets), -1), dtype),
        targets=upload(targets, "int32"),
        duration_count=len(durations),
    )["scores"]
    by_cell = upload(download(scores).reshape(saved["occupancy"].shape), "float64")
    solved = download(kernels.run("TransducerLattice", scores=by_cell, **lattice)["loss"])
    assert_allclose(solved, loss, 1e-6)
    assert_array_equal(download(saved["targets"])[0], [*labels[0], -1])


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    chosen = {"Tiny": shapes.CtcShape(2, 9, 5, 3)} if small else shapes.TRANSDUCER
    for name, shape in chosen.items():
        yield case(_time_transducer_loss, kernels, name, shape)


def _time_transducer_loss(kernels: Kernels, name: str, shape: shapes.CtcShape) -> None:
    logits, rows = shapes.transducer_logits(shape), shapes.transducer_rows(shape)

    def step(logits: Any, labels: Any, sizes: Any, frames: Any, grad_loss: Any) -> tuple[Any, Any]:
        lengths = {"label_length": sizes, "logit_length": frames}
        saved = kernels.call(
            "TransducerLoss", logits=logits, labels=labels, save_for_gradient=True, **lengths
        )
        loss = saved.pop("loss")
        return loss, kernels.call("TransducerLossGrad", logits=logits, grad_loss=grad_loss, **saved)

    arguments = *jax.device_put((logits, *rows)), upload(np.ones(shape.batch), "float32")
    ours = functools.partial(jax.jit(step), *arguments)
    peers = {"copy": timing.to_torch(logits).clone} if timing.HAS_TORCH else {}
    if importlib.util.find_spec("torchaudio"):
        peers["torchaudio"] = _torchaudio_loss(logits, *rows)
        assert_allclose(peers["torchaudio"]().cpu().numpy(), download(ours()[0]), 1e-4)
    # We read the used logits at most twice and write all, where a copy reads all and writes all.
    used = np.mean((rows[1] + 1) * rows[2]) / (shape.time * (shape.label + 1))
    timing.compare(f"Transducer loss and gradient: {name}", ours, peers, used + 0.5, logits.nbytes)


def _torchaudio_loss(*arrays: np.ndarray) -> timing.Queue:
    import torch
    from torchaudio.functional import rnnt_loss

    logits, labels, sizes, frames = map(timing.to_torch, arrays)
    logits.requires_grad_()

    def loss() -> Any:
        losses = rnnt_loss(logits, labels, frames, sizes, blank=0, reduction="none")
        torch.autograd.grad(losses.sum(), logits)
        return losses.detach()

    return loss
