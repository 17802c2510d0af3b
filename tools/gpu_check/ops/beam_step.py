"""A step of beam search."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose

from tests.beams.reference import Generation
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["BeamStep"]

_MARKED, _MISSING, _LIVE = -1, 0, 2
_STEPS, _ENDS, _PENALTY = 4, [1, 0], 0.5


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # A warp takes 1,024 logits. A block lists and merges up to 8 beams, and more take another
    # launch. Each lane looks after every 32nd part of a beam, and every 32nd beam.
    for dtype in ROUNDING:
        yield case(_beam_step, kernels, dtype, 3, 1031, keep_finished=dtype != "float16")
    yield case(_beam_step, kernels, "float32", 40, 5, keep_finished=True)
    if not small:
        yield case(_beam_step, kernels, "float32", 12, 3072, keep_finished=False)
        yield case(_beam_step, kernels, "float16", 2, 34_004, keep_finished=False)


def _first_slots(batch: int, count: int, live: int) -> dict[str, Any]:
    return {
        "status": upload([[_LIVE] * live + [_MISSING] * (count - live)] * batch, "int64"),
        "lengths": upload(np.zeros([batch, count]), "int64"),
        "log_probs": upload(np.zeros([batch, count]), "float32"),
    }


def _settings(min_length: int) -> dict[str, Any]:
    return {
        "end_tokens": upload(_ENDS, "int64"),
        "min_length": upload(min_length, "int64"),
        "max_length": upload(_STEPS, "int64"),
        "length_penalty": upload(_PENALTY, "float32"),
    }


def _beam_step(kernels: Kernels, dtype: str, width: int, size: int, keep_finished: bool) -> None:
    """Runs a whole search with every ban. Row 1 has a prompt, and row 2 meets a NaN."""
    table = np.random.default_rng(size).standard_normal([11, size])
    table[:, :4] += 3  # So that repeats and ends are worth banning.
    table = download(upload(table, dtype))

    def logits_after(tokens: list[int]) -> Any:
        return table[hash(tuple(tokens)) % len(table)]

    count, prompts = width * (1 + keep_finished), [(), (3,), ()]
    slots = _first_slots(3, count, live=1)
    beams: list[list[list[int]]] = [[[]] * count] * 3
    for t in range(_STEPS):
        logits = np.array([[logits_after(beam) for beam in row[:width]] for row in beams])
        logits[2, 0, -1] = np.nan
        step = kernels.run(
            "BeamStep",
            logits=upload(logits, dtype),
            **slots,
            prompt=upload([[-1], [3], [-1]], "int32"),
            sequences=upload(
                [[[*x, *[0] * _STEPS][:t] for x in r[:width]] for r in beams], "int32"
            ),
            **_settings(min_length=3),
            keep_finished=keep_finished,
            no_repeat_ngram_size=2,
        )
        slots = {name: step[f"next_{name}"] for name in slots}
        parts = (download(step[name]).tolist() for name in ("parents", "tokens", "next_lengths"))
        beams = [
            [[*row[parent], token][:length] for parent, token, length in zip(*new, strict=True)]
            for row, *new in zip(beams, *parts, strict=True)
        ]

    status, lengths, log_probs = map(download, slots.values())
    assert set(status[2]) == {_MARKED}
    scores = np.where(status > _MISSING, log_probs / ((5 + lengths) / 6) ** _PENALTY, -np.inf)
    for row in 0, 1:
        rules = _ENDS, _STEPS, _PENALTY, keep_finished, 3, 2, prompts[row]
        expected = Generation(logits_after, *rules).search(width)
        best = np.argsort(-scores[row], stable=True)[: len(expected)]
        assert [beams[row][i] for i in best] == [tokens for _, tokens in expected]
        assert_allclose(scores[row, best], [score for score, _ in expected], 1e-5)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    for shape in [(2, 2, 9)] if small else [shapes.BEAM_STEP, (64, 8, 128_000)]:
        yield case(_time_beam_step, kernels, shape)


def _time_beam_step(kernels: Kernels, shape: tuple[int, int, int]) -> None:
    batch, width, _ = shape
    logits = np.random.default_rng(0).standard_normal(shape, np.float32)
    inputs = _first_slots(batch, width, live=width) | _settings(min_length=0)
    step = jax.jit(lambda logits, inputs: kernels.call("BeamStep", logits=logits, **inputs))
    peers: dict[str, timing.Queue] = {}
    if timing.HAS_TORCH:
        theirs = timing.to_torch(logits)
        peers["log_softmax and topk"] = lambda: theirs.log_softmax(2).flatten(1).topk(width)
        peers["copy"] = theirs.clone
    ours = functools.partial(step, jax.device_put(logits), inputs)
    timing.compare(f"A step of beam search: {list(shape)}", ours, peers, 0.5, logits.nbytes)
