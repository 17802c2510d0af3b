"""The tables that tell a decoder's kernel how each character is looked up."""

import functools
import sys
from collections.abc import Callable

import numpy as np

from seqops._text.folding import Folding, for_words, to_columns
from seqops._text.pattern import pattern_table
from seqops._text.settings import Settings
from seqops._vocabulary.pieces import Pieces, to_codes

# An alphabet with so many letters is of several languages, where I is more likely the capital of i.
_MOST_TURKISH_LETTERS = 128


def folding_of(settings: Settings, pieces: Pieces) -> Folding:
    is_small = len(pieces.alphabet) <= _MOST_TURKISH_LETTERS
    return for_words(settings.ignore_case, is_small and not pieces.alphabet.isdisjoint("\u0131İ"))


def letter_tables(
    settings: Settings, pieces: Pieces, folding: Folding, refuse: Callable[[str], None]
) -> dict[str, np.ndarray]:
    """Returns the search's inputs that describe the vocabulary, and its pattern."""
    own = np.union1d(pieces.codes, [ord(" ")]).astype(np.int32)
    alphabet = _every_character() if pieces.in_bytes and settings.pattern is not None else own
    pattern, columns = pattern_table(settings, alphabet, refuse)
    word_ends, edges = to_codes(settings.word_ends), to_codes(settings.edges)

    def rows_of(codes: np.ndarray, identity_is_zero: bool) -> np.ndarray:
        letters = list(map(chr, codes.tolist()))
        folded = (folding.fold(x)[:3] for x in letters)
        folded = (
            "" if identity_is_zero and x == y else x for x, y in zip(folded, letters, strict=True)
        )
        rest = to_columns(folded)
        places = np.searchsorted(alphabet, codes, "right") - 1
        # These are the values of Punctuation, in tf_ops/ops/text/common/vocabulary.h.
        punctuation = np.isin(codes, word_ends) + 2 * np.isin(codes, edges)
        return np.column_stack([codes, punctuation, columns[places], rest]).astype(np.int32)

    letters = rows_of(own, False)[np.searchsorted(own, pieces.codes)]
    tables = {"letters": letters, "piece_limits": pieces.limits, "pattern": pattern}
    if pieces.in_bytes:
        odd = np.concatenate([folding.changes[0], word_ends, edges])
        starts = np.unique([0x80, *odd, *(odd + 1), *alphabet[1:][np.diff(columns) != 0]])
        tables["characters"] = rows_of(starts[(starts >= 0x80) & (starts <= sys.maxunicode)], True)
    return tables


@functools.cache
def _every_character() -> np.ndarray:
    return np.delete(np.arange(sys.maxunicode + 1, dtype=np.int32), np.s_[0xD800:0xE000])
