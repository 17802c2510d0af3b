"""The error rates of strings."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqops import _native
from seqops._arguments import check_rows
from seqops._vocabulary.texts import to_strings

_DISTANCE = _native.Op("EditDistance")
_RUN = re.compile(r"\s+")


def error_rate(hypotheses: Any, references: Any, *, unit: str = "word") -> float:
    """Returns the errors of all texts over the size of all references, as jiwer's `wer` does.

    >>> seqops.error_rate(["the cot sat", "a"], ["the cat sat", "a"])
    0.25

    Case and punctuation count. Unlike in jiwer, Unicode's normal form does not, and a line break
    or other white space is one space. With no word in any reference, it is the number of errors.

    Args:
        hypotheses: A list of strings, or one.
        references: Their true texts.
        unit: "word", or "character" for jiwer's `cer`, which also counts the spaces between words.
    """
    check_unit(unit)
    sides = to_strings("hypotheses", hypotheses)[0], to_strings("references", references)[0]
    check_rows("references", len(sides[1]), "hypotheses", len(sides[0]))

    def units_of(text: str) -> Sequence[str]:
        text = unicodedata.normalize("NFC", _with_plain_spaces(text))
        return text.split() if unit == "word" else text

    read, truth = ([units_of(text) for text in side] for side in sides)
    return count_errors(read, truth) / max(sum(map(len, truth)), 1)


def check_unit(unit: str) -> None:
    if unit not in ("word", "character"):
        raise ValueError(f"unit is {unit!r}, but must be 'word' or 'character'.")


def _with_plain_spaces(text: str) -> str:
    """Drops white space at the ends. A run of it becomes one space, unless it has only spaces."""
    return _RUN.sub(lambda run: " " if run[0].strip(" ") else run[0], text.strip())


def count_errors(hypotheses: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> int:
    """Returns the sum of the rows' edit distances."""
    ids: dict[str, int] = {}
    arguments = {}
    for name, limits, rows in [
        ("hypotheses", "hypothesis_limits", hypotheses),
        ("references", "reference_limits", references),
    ]:
        units = [ids.setdefault(unit, len(ids)) for row in rows for unit in row]
        arguments[name] = np.array(units, np.int32)
        arguments[limits] = np.cumsum([len(row) for row in rows], dtype=np.int64)
    return int(_DISTANCE(**arguments).distances.sum(dtype=np.int64))
