"""Masked mean and its gradient."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose

from tests.pooling import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["MaskedMean", "MaskedMeanGrad"]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for dtype in ROUNDING:
        for shape in (3, 21, 64), (3, 300, 1), (2, 9, 37), (1, 700, 136), (2, 7, 3, 8):
            yield case(_masked_mean, kernels, dtype, shape, mask="bool")
            yield case(_masked_mean, kernels, dtype, shape, mask=dtype)
    yield case(_masked_mean, kernels, "float32", (5, 21, 64), lengths="int64")
    yield case(_masked_mean, kernels, "float32", (5, 21, 64))
    yield case(_masked_mean, kernels, "float32", (3, 170, 99))  # A lane adds up all four splits.
    if not small:
        yield case(_masked_mean, kernels, "bfloat16", (8, 512, 1024), mask="bool")


def _masked_mean(
    kernels: Kernels,
    dtype: str,
    shape: tuple[int, ...],
    mask: str | None = None,
    lengths: str | None = None,
) -> None:
    """`mask` and `lengths` are those inputs' types, if they are given."""
    random = np.random.default_rng(shape)
    sizes = random.integers(0, shape[1] + 1, shape[0]) if lengths else np.full(shape[0], shape[1])
    entries = random.integers(0, 3, shape[:-1]) if mask else np.arange(shape[1]) < sizes[:, None]
    on_device = upload(entries, mask or "bool")
    weights = download(on_device)[..., None]
    inputs = upload(np.where(weights, random.uniform(-1, 1, shape), np.nan), dtype)
    given = {
        "mask": on_device if mask else None,
        "lengths": upload(sizes, lengths) if lengths else None,
    }
    mean = kernels.run("MaskedMean", inputs=inputs, **given)["mean"]
    expected, shares = reference.masked_mean(download(inputs), weights, 1)
    assert_allclose(download(mean), expected, ROUNDING[dtype], 3e-7)
    gradient = kernels.run("MaskedMeanGrad", grad_mean=mean, mask=on_device)["grad_inputs"]
    assert_allclose(download(gradient), shares * download(mean)[:, None], ROUNDING[dtype], 3e-7)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    for shape in [(2, 9, 8)] if small else [*shapes.POOLING, shapes.POOLING_ONE_ROW]:
        for dtype in ROUNDING:
            yield case(_time_masked_mean, kernels, shape, dtype)


def _time_masked_mean(kernels: Kernels, shape: tuple[int, int, int], dtype: str) -> None:
    values, kept = shapes.pooling_batch(shape)

    def step(inputs: Any, mask: Any) -> tuple[Any, Any]:
        mean = kernels.call("MaskedMean", inputs=inputs, mask=mask)["mean"]
        return mean, kernels.call("MaskedMeanGrad", grad_mean=mean, mask=mask)

    ours = functools.partial(jax.jit(step), upload(values, dtype), upload(kept, "bool"))
    peers = _pytorch_means(values, kept, dtype) if timing.HAS_TORCH else {}
    # We read the kept steps and write all, where a copy reads all and writes all.
    timing.compare(
        f"Masked mean and gradient: {list(shape)} {dtype}",
        ours,
        peers,
        (kept.mean() + 1) / 2,
        ours.args[0].nbytes,
    )
    if peers:
        assert_allclose(peers["PyTorch"]().double().cpu().numpy(), download(ours()[0]), 0, 2e-2)


def _pytorch_means(values: np.ndarray, kept: np.ndarray, dtype: str) -> dict[str, timing.Queue]:
    import torch

    inputs = timing.to_torch(values).to(getattr(torch, dtype)).requires_grad_()
    weights = timing.to_torch(kept[..., None])

    def mean() -> Any:
        means = (inputs * weights).sum(1) / weights.sum(1)
        torch.autograd.grad(means, inputs, means)
        return means.detach()

    return {"PyTorch": mean, "copy": inputs.detach().clone}
