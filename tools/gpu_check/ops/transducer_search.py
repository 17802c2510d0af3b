"""The transducer's searches, with the model in NumPy."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose

from tests.transducer import reference
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["TransducerSearchStart", "TransducerSearchRound", "TransducerSearchEnd"]

_SHAPES: dict[str, dict[str, Any]] = {
    "regular": {},
    "modified": {"topology": "modified"},
    "durations": {"durations": [0, 2, 1]},
}


class _Model:
    """Its logits are drawn from the frame's number and the tokens so far."""

    blank = 0

    def __init__(self, dtype: str, classes: int, durations: int) -> None:
        self.classes, self.dtype = classes, dtype
        table = 3 * np.random.default_rng(classes).standard_normal([101, classes + durations])
        table[:, 0] += table.max(1) - 1
        self._table = download(upload(table, dtype))

    def logits(self, frame: int, tokens: Any) -> Any:
        return self._table[hash((frame, *map(int, tokens))) % len(self._table)]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # A warp reads up to 256 classes, and a block more. A warp advances a beam of any width.
    for dtype, shape, classes in zip(ROUNDING, _SHAPES, [5, 70, 300], strict=True):
        yield case(_greedy, kernels, dtype, shape, classes)
    for shape in ["modified"] if small else _SHAPES:
        yield case(_exhaustive_beam, kernels, shape)


def _search(kernels: Kernels, model: _Model, lengths: list[int], slots: int, shape: str) -> Any:
    """Returns each row's tokens, frames and score."""
    batch, time, durations = len(lengths), max(lengths), _SHAPES[shape].get("durations")
    window = 4 * (slots == 1)
    state = kernels.run(
        "TransducerSearchStart",
        encoded=upload(np.zeros([batch, time, 1]), "float32"),
        encoded_length=upload(lengths, "int32"),
        slot_count=slots,
        greedy_window=window,
    )
    memories: list[list[int]] = [[]] * (batch * slots + 1)
    steps = []
    while download(state["cell_count"]):
        cells = zip(*(download(state[x]) for x in ("cell_frames", "cell_memories")), strict=True)
        state = kernels.run(
            "TransducerSearchRound",
            rows=state["next_rows"],
            slots=state["next_slots"],
            logits=upload([model.logits(t, memories[i]) for t, i in cells], model.dtype),
            durations=durations and upload(durations, "int64"),
            greedy_window=window,
            modified=shape == "modified",
            max_tokens_per_frame=1,
            refuse_probabilities=True,
        )
        steps.append(download(state["step"]))
        before, lists = [*memories], (download(state[x]) for x in ("tokens", "sources", "targets"))
        for token, source, target in zip(*lists, strict=True):
            memories[target] = [*before[source], token]
    found = kernels.run(
        "TransducerSearchEnd",
        rows=state["next_rows"],
        slots=state["next_slots"],
        steps=upload(steps, "int64"),
        width=upload(np.zeros([0, download(state["longest"])]), "int64"),
    )
    results = (download(found[x]) for x in ("tokens", "frames", "lengths", "best_scores"))
    return [(list(y[:n]), list(t[:n]), score) for y, t, n, score in zip(*results, strict=True)]


def _greedy(kernels: Kernels, dtype: str, shape: str, classes: int) -> None:
    options, lengths = _SHAPES[shape], [12, 0, 7]
    model = _Model(dtype, classes, len(options.get("durations", ())))
    for row, (*found, score) in enumerate(_search(kernels, model, lengths, 1, shape)):
        frames = range(12 * row, 12 * row + lengths[row])
        *wanted, wanted_score = reference.greedy(model, frames, max_tokens_per_frame=1, **options)
        assert found == wanted
        assert_allclose(score, wanted_score, 1e-5)


def _exhaustive_beam(kernels: Kernels, shape: str) -> None:
    options = _SHAPES[shape]
    model = _Model("float32", 3, len(options.get("durations", ())))
    ((tokens, _, score),) = _search(kernels, model, [3], 70, shape)
    wanted = reference.every_label(model, range(3), max_tokens_per_frame=1, **options)
    assert tuple(tokens) == max(wanted, key=wanted.get)
    assert_allclose(score, max(wanted.values()), 1e-5)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    for shape in [] if small else [(32, 1, 1024), (32, 4, 1024), (32, 4, 8193)]:
        yield case(_time_round, kernels, *shape)


def _time_round(kernels: Kernels, batch: int, slots: int, classes: int) -> None:
    window = 4 * (slots == 1)
    state = kernels.call(
        "TransducerSearchStart",
        encoded=upload(np.zeros([batch, 9, 1]), "float32"),
        scores=upload(np.zeros([batch, slots]), "float64"),
        keys=upload([range(slots)] * batch, "int64"),
        slot_count=slots,
        greedy_window=window,
    )
    logits = np.random.default_rng(0).standard_normal([4 * batch, classes], np.float32)
    step = jax.jit(functools.partial(kernels.call, "TransducerSearchRound", greedy_window=window))
    inputs = {"rows": state["next_rows"], "slots": state["next_slots"]}
    ours = functools.partial(step, logits=jax.device_put(logits), **inputs)
    name = f"A round of a transducer's search: {[batch, slots, classes]}"
    timing.compare(name, ours, {})
