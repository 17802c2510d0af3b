"""The edit distance."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from numpy.testing import assert_array_equal

from tests.ctc import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import Case, case

OPS = ["EditDistance"]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for separator in -1, 0:
        yield case(_edit_distance, kernels, 70, separator)
    yield case(_spelt_rows, kernels)
    # A strip has 1,024 of the reference's units.
    yield case(_edit_distance, kernels, 1100, -1, width=40 if small else 1000)


def _edit_distance(kernels: Kernels, longest: int, separator: int, width: int = 90) -> None:
    """The hypotheses are dense and the references ragged."""
    random = np.random.default_rng(longest)
    hypotheses, lengths = random.integers(0, 4, [4, width]), [width, 0, 33, 1]
    references = [random.integers(0, 4, size) for size in (longest, 5, 0, 2)]

    def units(row: np.ndarray) -> list[str]:
        text = "".join(map(str, row))
        return list(text) if separator < 0 else text.replace(str(separator), " ").split()

    expected = [
        reference.edit_distance(units(row[:length]), units(other))
        for row, length, other in zip(hypotheses, lengths, references, strict=True)
    ]
    distances = kernels.run(
        "EditDistance",
        hypotheses=upload(hypotheses, "int32"),
        hypothesis_length=upload(lengths, "int32"),
        references=upload(np.concatenate(references), "int64"),
        reference_limits=upload(np.cumsum([len(row) for row in references]), "int64"),
        separator=separator,
    )["distances"]
    assert_array_equal(download(distances), expected)


def _spelt_rows(kernels: Kernels) -> None:
    classes = "", "a", " b ", "\u00e9"
    sides = np.random.default_rng(0).integers(-1, len(classes), [2, 3, 150])
    texts = [
        [" ".join("".join(classes[x] for x in row[row >= 0]).split()) for row in rows]
        for rows in sides
    ]
    distances = kernels.run(
        "EditDistance",
        hypotheses=upload(sides[0], "int32"),
        references=upload(sides[1], "int64"),
        spellings=upload(list("".join(classes).encode()), "int32"),
        spelling_limits=upload(np.cumsum([len(x.encode()) for x in classes]), "int32"),
        longest_spelling=3,
    )["distances"]
    assert_array_equal(download(distances), list(map(reference.edit_distance, *texts)))


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    for shape in [shapes.CtcShape(2, 9, 4, 3)] if small else shapes.CTC.values():
        yield case(_time_edit_distance, kernels, shape)


def _time_edit_distance(kernels: Kernels, shape: shapes.CtcShape) -> None:
    random = np.random.default_rng(0)
    rows = [
        upload(random.integers(1, shape.classes, [shape.batch, width]), "int32")
        for width in (shape.time, shape.label)
    ]
    measure = jax.jit(lambda a, b: kernels.call("EditDistance", hypotheses=a, references=b))
    timing.compare(f"Edit distance: {shape}", functools.partial(measure, *rows), {})
