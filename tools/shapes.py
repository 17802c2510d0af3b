"""The shapes that the benchmarks use, and seeded data for them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class CtcShape(NamedTuple):
    batch: int
    time: int
    classes: int
    label: int


CTC = {
    "OCR": CtcShape(64, 80, 97, 20),
    "warp-ctc characters": CtcShape(64, 150, 28, 40),
    "Speech, characters": CtcShape(32, 500, 32, 150),
    "Speech, word pieces": CtcShape(16, 400, 1024, 80),
    "warp-ctc 5,000 classes": CtcShape(64, 150, 5000, 20),
    "Long": CtcShape(4, 4000, 32, 1000),
}
# Here the last is U, and the logits are [B, T, U + 1, C].
TRANSDUCER = {
    "Short, characters": CtcShape(16, 150, 28, 40),
    "Speech, characters": CtcShape(4, 400, 32, 150),
    "500 word pieces": CtcShape(4, 200, 500, 50),
    "5,000 word pieces": CtcShape(4, 150, 5000, 20),
}
TRANSDUCER_ON_GPU = [
    CtcShape(32, 400, 32, 90),
    CtcShape(8, 1000, 128, 250),
    CtcShape(30, 400, 500, 90),
    CtcShape(32, 200, 1024, 50),
    CtcShape(16, 150, 5000, 20),
]
AN_HOUR = CtcShape(1, 180_000, 32, 50_000)
POOLING = [(64, 128, 768), (32, 512, 1024)]
POOLING_ONE_ROW = (1, 4096, 1024)
# The rows' lengths, and the features.
RAGGED = {
    "255 of 10 steps, and one of 20,000": ([10] * 255 + [20_000], 64),
    "1,024 whose lengths fall as 4,000 / rank": ([4000 // rank for rank in range(1, 1025)], 384),
}
TREE = (256, 128, 16)
BEAM_STEP = (8, 4, 32_000)
"""The batch, the beams and the vocabulary."""


class CtcBatch(NamedTuple):
    logits: np.ndarray
    """[T, B, C]"""
    labels: np.ndarray
    """[B, L], with 0 as the blank and as padding."""
    label_length: np.ndarray
    logit_length: np.ndarray


def _rows(shape: CtcShape, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Returns labels and both lengths. Rows have from T/2 to T frames, and labels in proportion."""
    times = random.integers(shape.time // 2, shape.time + 1, shape.batch, np.int32)
    times[0] = shape.time
    sizes = (times.astype(np.int64) * shape.label // shape.time).astype(np.int32)
    labels = random.integers(1, shape.classes, [shape.batch, shape.label], np.int32)
    labels[np.arange(shape.label) >= sizes[:, None]] = 0
    return labels, sizes, times


def ctc_batch(shape: CtcShape) -> CtcBatch:
    random = np.random.default_rng(0)
    rows = _rows(shape, random)
    return CtcBatch(
        random.standard_normal([shape.time, shape.batch, shape.classes], np.float32), *rows
    )


def transducer_rows(shape: CtcShape) -> tuple[np.ndarray, ...]:
    return _rows(shape, np.random.default_rng(0))


def transducer_logits(shape: CtcShape) -> np.ndarray:
    sizes = [shape.batch, shape.time, shape.label + 1, shape.classes]
    return np.random.default_rng(1).standard_normal(sizes, np.float32)


def many_normals(shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
    """Drawing half a billion values would take long, so a prime number of them repeat."""
    return np.resize(np.random.default_rng(1).standard_normal(1_000_003).astype(dtype), shape)


def joint_batch(shape: CtcShape, width: int) -> list[np.ndarray]:
    """Returns frames, predictions, the matrix of a joiner, labels and both lengths."""
    random = np.random.default_rng(0)
    sizes = [(shape.batch, steps, width) for steps in (shape.time, shape.label + 1)]
    *sides, head = (random.standard_normal(x, "f") for x in (*sizes, (width, shape.classes)))
    return [*sides, head / width**0.5, *transducer_rows(shape)]


def confident(batch: CtcBatch) -> CtcBatch:
    """Logits as a trained model's: one alignment of each label stands far out."""
    logits = 2 * batch.logits
    for row, (size, time) in enumerate(zip(batch.label_length, batch.logit_length, strict=True)):
        path = np.zeros(time, int)
        path[np.arange(size) * time // size] = batch.labels[row, :size]
        logits[np.arange(time), row, path] += 25
    return batch._replace(logits=logits)


def real_speech(copies: int = 1) -> CtcBatch | None:
    """The logits of a speech model on five sentences, if they lie beside the checkout."""
    path = SHARED_DATA / "speech.npz"
    if not path.exists():
        return None
    logits, *others = (np.repeat(np.load(path)[part], copies, 0) for part in CtcBatch._fields)
    return CtcBatch(np.ascontiguousarray(logits.swapaxes(0, 1)), *others)


def pooling_batch(shape: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Returns inputs, and a mask that keeps from T/4 to T steps."""
    random = np.random.default_rng(0)
    lengths = random.integers(shape[1] // 4, shape[1] + 1, [shape[0], 1])
    return random.standard_normal(shape, np.float32), np.arange(shape[1]) < lengths


def tree_batch(shape: tuple[int, int, int]) -> list[np.ndarray]:
    """Returns ids, parents, lengths from T/2 to T, and an end token that a third of beams meet."""
    random = np.random.default_rng(0)
    time, batch, width = shape
    return [
        random.integers(0, 2 * time, shape, np.int32),
        random.integers(0, width, shape, np.int32),
        random.integers(time // 2, time + 1, batch, np.int32),
        np.array(0, np.int32),
    ]
