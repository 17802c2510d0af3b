"""The op of the error rates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.testing import assert_array_equal

from tests.ctc import reference
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case
from tools.gpu_check.ops.align import timings_on_ctc_shapes

OPS = ["CtcErrors"]

# Letters, spaces, nothing, and parts of characters.
_SPELLINGS = b"", b"a", b" ", b" b ", b"", b"\xc3", b"\xa9", b"\xe2\x82", b"\xf0\x9f\x98", b"\xed"


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for dtype, unit in zip(ROUNDING, ("tokens", "characters", "words"), strict=True):
        yield case(_errors, kernels, dtype, unit)


def _errors(kernels: Kernels, dtype: str, unit: str) -> None:
    """The last row has NaN."""
    random, times, sizes = np.random.default_rng(0), [400, 0, 33, 5], [300, 4, 0, 2]
    values = random.standard_normal([400, 4, len(_SPELLINGS)])
    values[0, -1, 0] = np.nan
    logits, labels = upload(values, dtype), random.integers(1, len(_SPELLINGS), [4, 300])
    spelling = {
        "spellings": upload(list(b"".join(_SPELLINGS)), "int32"),
        "spelling_limits": upload(np.cumsum([len(x) for x in _SPELLINGS]), "int32"),
        "longest_spelling": 3,
    }
    results = kernels.run(
        "CtcErrors",
        logits=logits,
        logit_length=upload(times, "int32"),
        labels=upload(labels, "int64"),
        label_length=upload(sizes, "int32"),
        separator=ord(" ") if unit == "words" else -1,
        **({} if unit == "tokens" else spelling),
    )

    def units(tokens: Any) -> Any:
        words = b"".join(_SPELLINGS[x] for x in tokens).decode(errors="replace").split()
        return {"tokens": tokens, "characters": " ".join(words), "words": words}[unit]

    read = [units(reference.greedy(download(logits)[:n, i])[0]) for i, n in enumerate(times[:-1])]
    wanted = [units(row[:size]) for row, size in zip(labels, sizes, strict=True)]
    distances = map(reference.edit_distance, read, wanted)
    assert_array_equal(download(results["distances"]), [*distances, -1])
    assert_array_equal(download(results["reference_units"]), [len(x) for x in wanted])


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    return timings_on_ctc_shapes(kernels, small, "CtcErrors", "The error rates' op")
