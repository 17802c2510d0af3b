"""gather_tree."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from numpy.testing import assert_array_equal

from tests.beams import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import Case, case

OPS = ["GatherTree"]

_INPUTS = "step_ids", "parent_ids", "max_sequence_lengths", "end_token"


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # Up to 64 beams are traced in tiles of 4,096 entries, and more step by step.
    for dtype in ("int32", "int64"):
        for width in (1, 5, 33, 64, 300):
            yield case(_gather_tree, kernels, dtype, width)
    for width in (5, 33):
        yield case(_gather_tree, kernels, "int32", width, time_major=False, lengths=False)


def _gather_tree(
    kernels: Kernels, dtype: str, width: int, time_major: bool = True, lengths: bool = True
) -> None:
    random, time, batch = np.random.default_rng(width), 131, 9
    ids, parents = (random.integers(0, top, [time, batch, width]) for top in (2 * time, width))
    sizes = (
        np.r_[random.integers(0, time + 2, batch - 1), time] if lengths else np.full(batch, time)
    )
    expected = reference.gather_tree(ids, parents, sizes, 3)
    if not time_major:
        ids, parents, expected = (x.swapaxes(0, 1) for x in (ids, parents, expected))
    beams = kernels.run(
        "GatherTree",
        step_ids=upload(ids, dtype),
        parent_ids=upload(parents, dtype),
        max_sequence_lengths=upload(sizes, dtype) if lengths else None,
        end_token=upload(3, dtype),
        time_major=time_major,
    )["beams"]
    assert_array_equal(download(beams), expected)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    for shape in [(9, 2, 4)] if small else [shapes.TREE, (*shapes.TREE[:2], 64)]:
        yield case(_time_gather_tree, kernels, shape)


def _time_gather_tree(kernels: Kernels, shape: tuple[int, int, int]) -> None:
    inputs = dict(zip(_INPUTS, jax.device_put(shapes.tree_batch(shape)), strict=True))
    trace = jax.jit(lambda inputs: kernels.call("GatherTree", **inputs))
    timing.compare(f"gather_tree: {list(shape)}", functools.partial(trace, inputs), {})
