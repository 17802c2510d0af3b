"""How a decoder looks words up, and the tables that tell its kernel so for each character."""

import functools
import re
import sys
import unicodedata

import numpy as np

from tf_seqops._text.pattern import pattern_table
from tf_seqops._text.settings import Settings
from tf_seqops._vocabulary.pieces import Pieces, to_codes

# Accents and Hangul's letters are taken apart, so that a word matches in either normal form. Not so
# in the scripts without spaces, where each character is a word.
_TAKEN_APART = re.compile("[\x80-\u0dff\u1e00-\u2fff\uac00-\ud7a3]")
_LAST_CASED = 0x1E943
# An alphabet with so many letters is of several languages, where I is more likely the capital of i.
_MOST_TURKISH_LETTERS = 128


class Folding(dict[int, str]):
    """Maps each code point to those under which words with it are looked up."""

    def __init__(self, settings: Settings, pieces: Pieces) -> None:
        self._ignore_case = settings.ignore_case
        self._word_ends = re.compile(rf"[\s{re.escape(settings.punctuation)}]+")
        is_turkish = len(pieces.alphabet) <= _MOST_TURKISH_LETTERS and pieces.alphabet & {
            "\u0131",
            "İ",
        }
        if settings.ignore_case:
            self.update({ord("İ"): "i", ord("I"): "\u0131" if is_turkish else "i"})

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if self._ignore_case:  # Unlike `casefold` alone, this keeps ß apart from ss.
            letter = next(x for x in (letter.casefold(), letter.lower(), letter) if len(x) == 1)
        parts = unicodedata.normalize("NFD", letter) if _TAKEN_APART.match(letter) else letter
        return self.setdefault(code, parts if len(parts) <= 3 else letter)

    def fold(self, text: str) -> str:
        return unicodedata.normalize("NFC", text).translate(self)

    def to_words(self, text: str) -> str:
        """Returns a text's words as they are looked up, with spaces for all that ends one."""
        return self.fold(self._word_ends.sub(" ", text))


def letter_tables(settings: Settings, pieces: Pieces, folding: Folding) -> dict[str, np.ndarray]:
    """Returns the search's inputs that describe the vocabulary, and its pattern."""
    own = np.union1d(pieces.codes, [ord(" ")]).astype(np.int32)
    alphabet = _every_character() if pieces.in_bytes and settings.pattern is not None else own
    pattern, columns = pattern_table(settings, alphabet)

    def rows_of(codes: np.ndarray, identity_is_zero: bool) -> np.ndarray:
        letters = list(map(chr, codes.tolist()))
        folded = (folding.fold(x)[:3] for x in letters)
        folded = (
            "" if identity_is_zero and x == y else x for x, y in zip(folded, letters, strict=True)
        )
        rest = to_codes("".join(x.ljust(3, "\0") for x in folded)).reshape(-1, 3)
        places = np.searchsorted(alphabet, codes, "right") - 1
        is_punctuation = np.isin(codes, to_codes(settings.punctuation))
        return np.column_stack([codes, is_punctuation, columns[places], rest]).astype(np.int32)

    letters = rows_of(own, False)[np.searchsorted(own, pieces.codes)]
    tables = {"letters": letters, "piece_limits": pieces.limits, "pattern": pattern}
    if pieces.in_bytes:
        odd = np.union1d(_may_fold(), to_codes(settings.punctuation))
        starts = np.unique([0x80, *odd, *(odd + 1), *alphabet[1:][np.diff(columns) != 0]])
        tables["characters"] = rows_of(starts[(starts >= 0x80) & (starts <= sys.maxunicode)], True)
    return tables


@functools.cache
def _every_character() -> np.ndarray:
    return np.delete(np.arange(sys.maxunicode + 1, dtype=np.int32), np.s_[0xD800:0xE000])


@functools.cache
def _may_fold() -> np.ndarray:
    letters = map(chr, range(0x80, _LAST_CASED + 1))
    return to_codes("".join(x for x in letters if x != unicodedata.normalize("NFD", x.casefold())))
