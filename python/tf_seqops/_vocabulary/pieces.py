"""Turns a vocabulary into the pieces that tf_ops/ops/text/common/vocabulary.h describes."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from tf_seqops._runtime.tables import HoldsTables, to_table

SPACES = " \t\n\v\f\r"
WILDCARD = "\uffff"
"""Stands for the wildcard in the texts that the ops take. It is no character."""

_STARTS_WORD, _CONTINUES_WORD = "▁", "##"


class Pieces(HoldsTables):
    """What each class spells, and what follows from that about words."""

    def __init__(
        self,
        names: Sequence[str],
        blank_index: int,
        separator: str | None,
        punctuation: str,
        ignore_case: bool,
    ) -> None:
        super().__init__(name="pieces")
        blank = blank_index % len(names)
        others = [*names[:blank], *names[blank + 1 :]]
        starts = any(name.startswith(_STARTS_WORD) and name != separator for name in others)
        continues = not starts and any(map(_continues_word, others))
        self.marks_words = starts or continues
        self.class_is_word = separator is None and not self.marks_words
        if separator not in (None, " ", *others):
            raise ValueError(f"word_separator is {separator!r}, which is not in the vocabulary.")
        if any(WILDCARD in name for name in others):
            raise ValueError("The vocabulary holds U+FFFF, which is no character.")

        def to_piece(name: str) -> str:
            if name == separator:
                return " "
            if starts:
                name = name.replace(_STARTS_WORD, " ")
            elif continues and name:
                name = name[2:] if _continues_word(name) else f" {name}"
            return re.sub(f"[{SPACES}]+", " ", name)

        pieces = [to_piece(name) if i != blank else "" for i, name in enumerate(names)]
        # A function that is traced gets this small array as a constant. The first is for -1.
        self.strings = np.array([piece.encode() for piece in ("", *pieces)], object)
        self.alphabet = [" ", *sorted(set("".join(pieces)) - {" "})]
        self.fold: Callable[[str], str] = str.casefold if ignore_case else str
        self._word_ends = re.compile(f"[{SPACES}{re.escape(punctuation)}]+")
        rows = {
            x: [ord(x), x in punctuation, column, *map(ord, self.fold(x).ljust(3, "\0"))]
            for column, x in enumerate(self.alphabet, 1)
        }
        tokens = [i for i in range(len(pieces)) if i != blank]
        arrays = {
            "letters": np.array([rows[x] for x in "".join(pieces)], np.int32).reshape(-1, 6),
            "piece_limits": np.cumsum([len(piece) for piece in pieces], dtype=np.int32),
        }
        self.tables = {name: to_table(name, array) for name, array in arrays.items()}
        self.order = to_table(
            "piece_order", np.array(sorted(tokens, key=pieces.__getitem__), np.int32)
        )

    def to_words(self, text: str) -> str:
        """Returns a text's words as they are looked up, with spaces for all that ends one."""
        return self.fold(self._word_ends.sub(" ", text))


def _continues_word(name: str) -> bool:
    return name.startswith(_CONTINUES_WORD) and name != _CONTINUES_WORD
