"""The transducer's best path."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.transducer import reference
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import Case, case

OPS = ["TransducerAlign"]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for topology, durations in ("regular", None), ("modified", None), ("regular", [0, 1, 3]):
        yield case(_best_path, kernels, topology, durations)


def _best_path(kernels: Kernels, topology: str, durations: list[int] | None) -> None:
    """The blank is class 0, and every label is class 1."""
    logits = 3 * np.random.default_rng(0).standard_normal([3, 6, 4, 2 + len(durations or ())])
    heads = [logits[..., :2], logits[..., 2:]] if durations else [logits]
    frames, sizes = [6, 4, 2], [3, 2, 3]
    found = kernels.run(
        "TransducerAlign",
        scores=upload(np.concatenate([reference.log_softmax(x) for x in heads], 3), "float64"),
        logit_length=upload(frames, "int32"),
        label_length=upload(sizes, "int32"),
        durations=upload(durations, "int32") if durations else None,
        modified=topology == "modified",
    )
    for row, (time, size) in enumerate(zip(frames, sizes, strict=True)):
        best, scores = reference.best_of_every_path(
            logits[row, :time], [1] * size, topology=topology, durations=durations
        )
        assert_array_equal(download(found["frames"])[row, :size], best)
        assert_allclose(download(found["log_probs"])[row, :size], scores, 1e-6)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    yield case(_time_best_path, kernels, (2, 5, 3) if small else (30, 400, 91))


def _time_best_path(kernels: Kernels, shape: tuple[int, int, int]) -> None:
    scores = upload(-np.random.default_rng(0).random([*shape, 2]), "float64")
    trace = jax.jit(lambda scores: kernels.call("TransducerAlign", scores=scores))
    timing.compare(f"A transducer's best path: {list(shape)}", functools.partial(trace, scores), {})
