"""Forced alignment, with and without wildcards."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.ctc import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["CtcAlign", "CtcAlignWildcards"]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for dtype in ROUNDING:
        for wildcards in False, True:
            yield case(_align, kernels, dtype, 70, 40, wildcards)
    yield case(_wildcard_index, kernels)
    # A block holds up to 511 labels, and keeps the moves of 4,096 frames.
    yield case(_align, kernels, "float32", 640, 520, True)
    if not small:
        yield case(_align, kernels, "float32", *((9000, 5000) if timing.on_gpu() else (4200, 9)))


def _align(kernels: Kernels, dtype: str, time: int, size: int, wildcards: bool = False) -> None:
    """The logits are whole numbers, so many paths tie. The first row has the full sizes."""
    random, classes = np.random.default_rng(size), 12
    logits = random.integers(0, 4, [time, 2, classes]).astype(float)
    labels, times, sizes = random.integers(1, classes, [2, size]), [time, time // 2], [size, 3]
    gaps = random.random(labels.shape) < 0.2 * wildcards
    results = kernels.run(
        OPS[wildcards],
        logits=upload(logits, dtype),
        logit_length=upload(times, "int32"),
        labels=upload(labels, "int32"),
        label_length=upload(sizes, "int64"),
        wildcards=upload(gaps, "bool") if wildcards else None,
    )
    found = {name: download(x) for name, x in results.items()}
    for row, (frames, count) in enumerate(zip(times, sizes, strict=True)):
        label = labels[row, :count]
        states, log_prob = reference.best_states(logits[:frames, row], label, gaps[row])
        path = np.insert(label, range(count + 1), 0)[states]
        assert_array_equal(found["path"][row], [*path, *[-1] * (time - frames)])
        assert_allclose(found["log_probs"][row], log_prob, 1e-6)
        for name, side in ("starts", "left"), ("ends", "right"):
            places = np.searchsorted(states, 2 * np.arange(count) + 1, side)  # type: ignore[call-overload]
            assert_array_equal(found[name][row], [*places, *[-1] * (size - count)])


def _wildcard_index(kernels: Kernels) -> None:
    """Each frame has one sure class, and a wildcard must take every 3."""
    spoken, labels = np.tile([1, 3, 3, 2], 90), np.tile([1, 9, 2], 90)
    found = kernels.run(
        "CtcAlign",
        logits=upload(30 * np.eye(4)[spoken, None], "float32"),
        labels=upload([labels], "int32"),
        wildcard_index=9,
    )
    assert_array_equal(download(found["path"])[0], np.where(spoken == 3, 9, spoken))
    ends = np.cumsum(np.tile([1, 2, 1], 90))
    assert_array_equal(download(found["starts"])[0], [0, *ends[:-1]])
    assert_array_equal(download(found["ends"])[0], ends)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    return timings_on_ctc_shapes(kernels, small, "CtcAlign", "Alignment")


def timings_on_ctc_shapes(kernels: Kernels, small: bool, op: str, title: str) -> Iterator[Case]:
    for name, shape in ({"Tiny": shapes.CtcShape(2, 9, 5, 3)} if small else shapes.CTC).items():
        yield case(_time_op, kernels, op, f"{title}: {name}", shape)


def _time_op(kernels: Kernels, op: str, title: str, shape: shapes.CtcShape) -> None:
    call = jax.jit(lambda inputs: kernels.call(op, **inputs))
    inputs = jax.device_put(shapes.ctc_batch(shape)._asdict())
    timing.compare(title, functools.partial(call, inputs), {})
