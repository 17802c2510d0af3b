"""Aligns texts as people write them."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from seqops import _native
from seqops._arguments import to_str
from seqops._text.folding import for_transcripts
from seqops._text.frames import Frames
from seqops._text.search import Search, punctuation_argument
from seqops._text.transcript import Transcript, Word
from seqops._vocabulary.pieces import WILDCARD, Pieces, once_for_each
from seqops._vocabulary.scripts import IDEOGRAPHS
from seqops._vocabulary.texts import cut, text_arguments

SLACK = 128
"""How many letters a long row's path may stray from where the text agrees with the frames."""

_ALIGN = _native.Op("TextAlign")


def align_written(
    texts: list[str], frames: Frames, search: Search, wildcard: str | None
) -> list[Transcript]:
    marked = [with_wildcards(text, search, wildcard, re.sub) for text in texts]
    scores, counts, rows, confidences = _ALIGN(
        **frames.arguments,
        **text_arguments(marked, search.pieces) | arguments_of(search),
        **folded_tables(search.pieces),
        blank_index=search.pieces.blank,
        logits_time_major=False,
        refuse_probabilities=search.settings.from_logits is None,
    )
    data, total, words = "".join(marked).encode(), counts.sum(), []
    for (first, size, start, end), confidence in zip(
        rows[:total].tolist(), confidences[:total].tolist(), strict=True
    ):
        text = data[first : first + size].decode(errors="replace")
        words.append(
            Word(wildcard if wildcard and text == WILDCARD else text, start, end, confidence)
        )
    rows = cut(words, [0, *np.cumsum(counts).tolist()])
    return [
        Transcript(tidy(text, re.sub) * math.isfinite(score), score, row, [], 0.0)
        for text, score, row in zip(texts, scores.tolist(), rows, strict=True)
    ]


def to_wildcard(wildcard: Any, pieces: Pieces) -> str | None:
    """Converts the argument of `align`."""
    if wildcard is ...:
        return None if "*" in pieces.alphabet else "*"
    word = None if wildcard is None else to_str("wildcard", wildcard)
    if word is not None and word.split() != [word]:
        raise ValueError(f"wildcard is {word!r}, but must be one word or None.")
    return word


def with_wildcards(
    texts: Any, search: Search, wildcard: str | None, sub: Callable[[str, str, Any], Any]
) -> Any:
    """Marks the wildcards for the op. `sub` does `re.sub` on the framework's strings."""
    if wildcard is None:
        return texts
    ends = "" if search.pieces.class_is_word else f"[ {IDEOGRAPHS if search.splits else ''}]"
    pattern = f"(^|{ends}){re.escape(wildcard)}({ends}|$)"
    # A match takes the space that the next one needs, so one pass finds only every other.
    for _ in range(2):
        texts = sub(pattern, rf"\1{WILDCARD}\2", texts)
    return texts


def tidy(texts: Any, sub: Callable[[str, str, Any], Any]) -> Any:
    """Leaves one space between words, and none at either end."""
    return sub("^ | $", "", sub("  +", " ", texts))


def arguments_of(search: Search) -> dict[str, Any]:
    """Returns the op's small arguments."""
    pieces = search.pieces
    marks = punctuation_argument(for_transcripts(pieces.in_bytes).fold(search.marks))
    return marks | {"class_is_word": pieces.class_is_word, "splits": search.splits, "slack": SLACK}


@once_for_each
def folded_tables(pieces: Pieces) -> dict[str, np.ndarray]:
    """Returns the op's tables."""
    folding = for_transcripts(pieces.in_bytes)
    texts = [folding.fold(x.decode(errors="surrogateescape")) for x in pieces.spellings]
    if pieces.in_bytes:
        texts = [x.encode(errors="surrogateescape").decode("latin-1") for x in texts]
    table = folding.table(None if pieces.in_bytes else set("".join(texts)), word_ends=" ")
    return pieces.tables_of(texts) | {"folding": table}
