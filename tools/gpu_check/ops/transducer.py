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
from tools.gpu_check import table, timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["TransducerLoss", "TransducerLossGrad", "TransducerScores", "TransducerLattice"]

# The columns of the table, and their kernels.
_PARTS = {
    "Scores": ["ScoreCells"],
    "Lattice": ["WeighArcs", "SweepStages", "OccupyCells"],
    "Gradient": ["WriteCellGradients"],
}


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # A cell takes from 2 lanes to a block, and its alignment decides how wide the loads are.
    for dtype in ROUNDING:
        for classes in (3, 36, 97, 130, 264, 1032, 3073, 8201):
            yield case(_transducer, kernels, dtype, 4, 2, classes)
    # A row of over 600 steps is summed precisely.
    yield case(_transducer, kernels, "bfloat16", 610, 1, 37)
    # Over 256 positions are swept in strips, and durations are loaded five at a time.
    yield case(_transducer, kernels, "float32", 18, 260, 3)
    yield case(_transducer, kernels, "float16", 18, 260, 3, durations=[0, 1, 2, 3, 4, 6, 8])
    yield case(_transducer, kernels, "float32", 12, 5, 29, topology="modified")
    yield case(_transducer, kernels, "float32", 12, 5, 29, durations=[0, 2, 1], sigma=0.0625)
    yield case(_transducer, kernels, "float32", 3, 9, 29, fast_emit=0.25, delay_penalty=0.125)
    if not small:
        yield case(_transducer, kernels, "float32", 270, 260, 2, topology="modified")
        # The emulator would take many minutes for the longer.
        yield case(
            _transducer, kernels, "float32", *((4000, 1000) if timing.on_gpu() else (700, 2)), 4
        )


def _transducer(
    kernels: Kernels, dtype: str, time: int, size: int, classes: int, **options: Any
) -> None:
    """The first row has the full sizes, and the last one frame and no label."""
    random, durations = np.random.default_rng(size), options.get("durations", [])
    frames, sizes = np.array([time, time // 2 + 1, 1]), np.array([size, size // 2, 0])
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
    losses, gradients = reference.batch(rounded, labels, sizes, frames, **options)
    assert_allclose(loss, losses, 1e-6, 1e-7)
    wanted = gradients * factors[:, None, None, None]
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
    if small:
        yield case(_time_transducer_loss, kernels, shapes.CtcShape(2, 9, 5, 3), "float16")
        return
    for shape in shapes.TRANSDUCER_ON_GPU:
        for dtype in "float32", "float16":
            yield case(_time_transducer_loss, kernels, shape, dtype)


def _time_transducer_loss(kernels: Kernels, shape: shapes.CtcShape, dtype: str) -> table.Row:
    logits = shapes.many_normals((shape.batch, shape.time, shape.label + 1, shape.classes), dtype)
    rows = shapes.transducer_rows(shape)

    def step(logits: Any, labels: Any, sizes: Any, frames: Any, grad_loss: Any) -> tuple[Any, Any]:
        lengths = {"label_length": sizes, "logit_length": frames}
        saved = kernels.call(
            "TransducerLoss", logits=logits, labels=labels, save_for_gradient=True, **lengths
        )
        loss = saved.pop("loss")
        return loss, kernels.call(
            "TransducerLossGrad", logits=logits, grad_loss=grad_loss, already_checked=True, **saved
        )

    arguments = *jax.device_put((logits, *rows)), upload(np.ones(shape.batch), "float32")
    ours = functools.partial(jax.jit(step), *arguments)
    peers = {"copy": timing.to_torch(logits).clone} if timing.HAS_TORCH else {}
    if importlib.util.find_spec("torchaudio"):
        peers["torchaudio"] = _torchaudio_loss(logits, *rows)
        # Its loss has the type of the logits.
        tolerance = 1e-4 if dtype == "float32" else 1e-2
        assert_allclose(peers["torchaudio"]().cpu().numpy(), download(ours()[0]), tolerance)
    # We read the used logits at most twice and write all, where a copy reads all and writes all.
    used = np.mean((rows[1] + 1) * rows[2]) / (shape.time * (shape.label + 1))
    sizes = f"{shape.batch}, {shape.time}, {shape.label}, {shape.classes}"
    title = f"Transducer loss and gradient: ({sizes}) in {dtype}"
    times = timing.compare(title, ours, peers, used + 0.5, logits.nbytes)
    return {
        "B, T, U, C": sizes,
        "Type": dtype,
        f"Ours, in microseconds {times.method}": times.totals["ours"],
        **{part: times.sum_of(names) for part, names in _PARTS.items()},
        "torchaudio / ours": times.ratio("torchaudio", "ours"),
        "Ours / a copy": times.ratio("ours", "copy"),
    }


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
