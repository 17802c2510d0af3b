"""What follows each step of a beam search, and its end."""

from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.beams import reference
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import Case, case

OPS = ["BeamFollow", "BeamResults"]

_LIVE = 2


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # A warp takes a row of the first size, and a block one of the second.
    for width, time in (5, 9), (70, 120):
        yield case(_beam_follow, kernels, width, time)
        yield case(_beam_results, kernels, width, time)


def _beam_follow(kernels: Kernels, width: int, time: int) -> None:
    random = np.random.default_rng(width)
    tokens, parents = random.integers(0, width, [2, 3, 2 * width])
    sequences = random.integers(0, 99, [3, width, time])
    given = {"tokens": tokens, "parents": parents, "status": tokens % 3, "sequences": sequences}
    arrays = {name: upload(x, "int64") for name, x in given.items()}
    found = {
        k: download(x) for k, x in kernels.run("BeamFollow", **arrays, beam_width=width).items()
    }
    sources = parents[:, :width] + width * np.arange(3)[:, None]
    longer = np.dstack([sequences.reshape([-1, time])[sources], tokens[:, :width]])
    assert_array_equal(found["next_tokens"], tokens[:, :width])
    assert_array_equal(found["sources"], sources)
    assert_array_equal(found["entry"], np.dstack([tokens, parents]))
    assert_array_equal(found["next_sequences"], longer)
    assert found["goes_on"] == np.any(tokens % 3 == _LIVE)


def _beam_results(kernels: Kernels, width: int, time: int) -> None:
    random, shape = np.random.default_rng(width), [3, 2 * width]
    history = random.integers(0, 2 * width, [time, *shape, 2])
    # The beams are best first, and so is the pool.
    costs = random.permutation(6 * width).reshape([3, 2, width])
    log_probs = -1.0 - np.sort(costs).reshape(shape)
    found = kernels.run(
        "BeamResults",
        status=upload(np.full(shape, _LIVE), "int64"),
        lengths=upload(np.full(shape, time), "int64"),
        log_probs=upload(log_probs, "float32"),
        end_tokens=upload([0], "int64"),
        length_penalty=upload(0.5, "float32"),
        history=upload(history, "int64"),
        steps=upload(time, "int32"),
        vocabulary=upload(2 * width, "int64"),
        beam_width=width,
    )
    best = np.argsort(-log_probs)[:, :width]
    beams = reference.gather_tree(history[..., 0], history[..., 1], [time] * 3, -1)
    tokens = np.take_along_axis(beams.transpose(1, 2, 0), best[..., None], 1)
    assert_array_equal(download(found["tokens"]), tokens)
    scores = np.take_along_axis(log_probs, best, 1) / ((5 + time) / 6) ** 0.5
    assert_allclose(download(found["scores"]), scores, 1e-6)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    """These ops take little time beside the steps."""
    return iter(())
