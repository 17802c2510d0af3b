"""The mean of ragged rows, and its gradient."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose

from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["RaggedMean", "RaggedMeanGrad"]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for dtype in ROUNDING:
        for features in 1, 37, 136:
            yield case(_ragged_mean, kernels, dtype, features)


def _ragged_mean(kernels: Kernels, dtype: str, features: int) -> None:
    """The third row is cut into chunks: with 136 features, more than a warp loads at once."""
    lengths = np.array([0, 3, 1100 + 9000 // features, 0, 21])
    limits = upload(np.cumsum(lengths), "int64")
    values = upload(np.random.default_rng(0).uniform(-1, 1, [lengths.sum(), features]), dtype)
    counts = np.maximum(lengths, 1)[:, None]
    sums = [row.sum(0) for row in np.split(download(values), np.cumsum(lengths)[:-1])]
    mean = kernels.run("RaggedMean", values=values, limits=limits)["mean"]
    assert_allclose(download(mean), sums / counts, ROUNDING[dtype], 3e-7)
    gradient = kernels.run("RaggedMeanGrad", values=values, limits=limits, grad_mean=mean)
    expected = np.repeat(download(mean) / counts, lengths, 0)
    assert_allclose(download(gradient["grad_values"]), expected, ROUNDING[dtype], 3e-7)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    for name in ["small"] if small else shapes.RAGGED:
        yield case(_time_ragged_mean, kernels, name)


def _time_ragged_mean(kernels: Kernels, name: str) -> None:
    lengths, features = shapes.RAGGED.get(name, ([2, 9], 8))
    values = np.random.default_rng(0).standard_normal([sum(lengths), features], np.float32)

    def step(**inputs: Any) -> tuple[Any, Any]:
        mean = kernels.call("RaggedMean", **inputs)["mean"]
        return mean, kernels.call("RaggedMeanGrad", grad_mean=mean, **inputs)

    inputs = {"values": upload(values, "float32"), "limits": upload(np.cumsum(lengths), "int64")}
    peers = {"copy": timing.to_torch(values).clone} if timing.HAS_TORCH else {}
    title = f"Ragged mean and gradient: {name}"
    timing.compare(title, functools.partial(jax.jit(step), **inputs), peers, 1, values.nbytes)
