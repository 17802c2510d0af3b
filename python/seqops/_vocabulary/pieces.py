"""A vocabulary in the form that tf_ops/ops/text/common/vocabulary.h describes."""

import functools
import re
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from seqops._vocabulary.kinds import BYTE_PIECE, speller
from seqops._vocabulary.scripts import NO_SPLITS, SPLITS_IDEOGRAPHS, SPLITS_UNSPACED_SCRIPTS

WILDCARD = "\uffff"
"""Stands for the wildcard in the texts that the ops take. It is no character."""

# The values of the ops' attribute `free_spaces`.
_NO_FREE_SPACES, _TIGHT_SPACES, _ALL_SPACES = range(3)

_WHITE_SPACE = re.compile(rb"\s+")

_Result = TypeVar("_Result")


class Description(NamedTuple):
    """All that defines a vocabulary. Stored models hold it."""

    classes: tuple[str, ...]
    blank_index: int
    kind: str
    word_separator: str | None
    hidden: tuple[int, ...]
    tight_punctuation: bool = False
    dummy_space: str | None = None
    has_byte_pieces: bool = True
    """Whether a SentencePiece name such as `<0xC3>` is a byte, and not six letters."""
    knows_scripts: bool = True
    """Whether Chinese, Japanese and the like have words without spaces between them."""


class Pieces:
    """What each class spells, and what follows from that about words."""

    def __init__(self, description: Description) -> None:
        self.names, self.blank, self.kind, separator, hidden, is_tight, *_ = description
        knows_scripts, silent = description.knows_scripts, {self.blank, *hidden}
        spell = speller(
            self.kind, self.names, ".,!?" * is_tight, description.has_byte_pieces, knows_scripts
        )
        self.spellings = [
            b""
            if i in silent or not name
            else b" "
            if name == separator
            else _WHITE_SPACE.sub(b" ", spell(name))
            for i, name in enumerate(self.names)
        ]
        # An ASCII byte between the pieces keeps the parts of a character apart.
        joined = b" ".join(self.spellings)
        self.in_bytes = joined.decode(errors="replace").encode() != joined
        self._texts = [x.decode("latin-1" if self.in_bytes else "utf-8") for x in self.spellings]
        self.codes = to_codes("".join(self._texts))
        self.limits = np.cumsum([len(text) for text in self._texts], dtype=np.int32)
        self.alphabet = {x for x in set("".join(self._texts)) if x.isascii() or not self.in_bytes}
        """The characters that it spells, or for bytes those of ASCII."""

        self.class_is_word = separator is None and self.kind == "characters"
        self.dummy_space = description.dummy_space
        self.splits = SPLITS_UNSPACED_SCRIPTS if separator is None else SPLITS_IDEOGRAPHS
        self.splits = self.splits if knows_scripts and not self.class_is_word else NO_SPLITS
        adds_spaces = self.kind in ("wordpiece", "suffix", "words") and knows_scripts
        self.free_spaces = _ALL_SPACES if self.class_is_word else _TIGHT_SPACES * adds_spaces

    @functools.cached_property
    def tables(self) -> dict[str, np.ndarray]:
        """The inputs that describe the vocabulary to the ops that are given texts or tokens."""
        return self.tables_of(self._texts)

    def tables_of(self, texts: list[str]) -> dict[str, np.ndarray]:
        """Returns those inputs for classes that spell these letters."""
        # Of equal pieces the first is taken, and a byte is only what a tokenizer falls back on.
        keys = [(x, bool(BYTE_PIECE.fullmatch(y))) for x, y in zip(texts, self.names, strict=True)]
        order = sorted((i for i in range(len(keys)) if i != self.blank), key=keys.__getitem__)
        return {
            "letters": np.pad(to_codes("".join(texts))[:, None], [(0, 0), (0, 5)]),
            "piece_limits": np.cumsum(list(map(len, texts)), dtype=np.int32),
            "piece_order": np.array(order, np.int32),
        }

    def attributes(self) -> dict[str, Any]:
        """Returns the attributes of the ops that are given texts."""
        return {"in_bytes": self.in_bytes, "splits": self.splits, "free_spaces": self.free_spaces}


def once_for_each(function: Callable[[Pieces], _Result]) -> Callable[[Pieces], _Result]:
    """Keeps what a function makes of a vocabulary, for as long as that lives."""
    results: weakref.WeakKeyDictionary[Pieces, _Result] = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def remembered(pieces: Pieces) -> _Result:
        if pieces not in results:
            results[pieces] = function(pieces)
        return results[pieces]

    return remembered


def to_codes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)
