"""The forms in which text is matched, and their tables for tf_ops/ops/text/common/folding.h."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Set

import numpy as np

from seqops._vocabulary.normal_forms import changed_by, compositions
from seqops._vocabulary.pieces import to_codes

# Accents and Hangul's letters are taken apart, so that a word matches in either normal form. Not so
# in the scripts without spaces, where each character is a word.
_TAKEN_APART = re.compile("[\x80-\u0dff\u1e00-\u2fff\uac00-\ud7a3]")
_OTHER_FORMS = re.compile("[\ufb00-\ufb06\uff01-\uff5e]")  # Ligatures and wide Latin.
_LOOK_ALIKES = str.maketrans(
    "\u2018\u2019\u02bc\u201c\u201d\u2010\u2011\u2013\u2014\u0131İ", "'''\"\"----ii"
)
_HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7a3]")
# No later character has a case or accents.
_TABULATED = 0x20000

_LETTER, _NUMBER, _SYMBOL, _PUNCTUATION, _OPENING, _MARK, _WORD_END, _EDGE = range(8)
_ROLES = {"N": _NUMBER, "S": _SYMBOL, "P": _PUNCTUATION, "Z": _PUNCTUATION, "M": _MARK}
_ROLES |= {"Cc": _MARK, "Cf": _MARK, "Ps": _OPENING, "Pi": _OPENING, "Pd": _OPENING}
_LATER_ROLES = (_TABULATED, _LETTER), (0xE0000, _MARK), (0xF0000, _LETTER)


class Folding(dict[int, str]):
    """Maps each code point to those under which it is matched."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        parts = self._rule(chr(code))
        return self.setdefault(code, parts if len(parts) <= 3 else chr(code))

    def fold(self, text: str) -> str:
        return unicodedata.normalize("NFC", text).translate(self)

    def to_words(self, text: str, word_ends: str) -> str:
        """Returns a text's words as they are looked up, with spaces for all that ends one."""
        return self.fold(re.sub(rf"[\s{re.escape(word_ends)}]+", " ", text))

    def table(self, letters: set[str] | None, word_ends: str, edges: str = "") -> np.ndarray:
        """Returns the input `folding`. It folds only to these letters, or with `None` to any."""
        rows = _unfolded().copy()
        codes, folded = self.changes
        if letters is not None:
            is_needed = np.isin(folded[:, 0], to_codes("".join(letters)))
            codes, folded = codes[is_needed], folded[is_needed]
        rows[codes, 3:] = folded
        rows[to_codes(edges), 1] = _EDGE
        ends = to_codes(word_ends)
        rows[ends[ends < _TABULATED], 1] = _WORD_END
        is_first = np.concatenate([[True], (rows[1:, 1:] != rows[:-1, 1:]).any(1)])
        later = [[code, role, 0, 0, 0, 0] for code, role in _LATER_ROLES]
        pairs = _pairs()
        if self.fold("\uac00") != "\uac00" or not _HANGUL.search("".join(letters or "\uac00")):
            pairs = pairs[pairs[:, 3] < 0xAC00]  # These would be taken apart, or never match.
        return np.concatenate([rows[is_first], later, pairs], dtype=np.int32)

    @functools.cached_property
    def changes(self) -> tuple[np.ndarray, np.ndarray]:
        """The characters that it changes, and the three codes that each becomes."""
        changed = {x: folded for x in _may_fold() if (folded := self.fold(x)[:3]) != x}
        return to_codes("".join(changed)), to_columns(changed.values())


@functools.cache
def for_words(ignore_case: bool, is_turkish: bool) -> Folding:
    """Returns the form in which a decoder looks words up."""

    def rule(letter: str) -> str:
        if ignore_case and letter in "İI":
            return "\u0131" if is_turkish and letter == "I" else "i"
        letter = _one_case(letter) if ignore_case else letter
        return unicodedata.normalize("NFD", letter) if _TAKEN_APART.match(letter) else letter

    return Folding(rule)


@functools.cache
def for_transcripts(in_bytes: bool) -> Folding:
    """Returns the looser form in which `align` matches a text to the classes."""

    def rule(letter: str) -> str:
        letter = _one_case(letter.translate(_LOOK_ALIKES))
        # A class that has only some bytes of a character could not be taken apart like the text.
        if in_bytes or not (_TAKEN_APART.match(letter) or _OTHER_FORMS.match(letter)):
            return letter
        parts = unicodedata.normalize("NFKD", letter).casefold()
        return letter if " " in parts else parts

    return Folding(rule)


def nearest_spellings(alphabet: Set[str]) -> dict[str, str]:
    """Returns how an alphabet can write letters that it lacks: in the other case, or plainer."""
    loose, forms = for_transcripts(in_bytes=False), {}
    for letter in {
        *_may_fold(),
        *(x.lower() for x in _may_fold() if len(x.lower()) == 1),
    } - alphabet:
        folded = loose.fold(letter)
        bare = "".join(x for x in folded if not unicodedata.combining(x))
        choices = letter.swapcase(), folded, folded.upper(), bare, bare.upper()
        if form := next((x for x in choices if len(x) <= 3 and alphabet >= set(x)), None):
            forms[letter] = form
    return forms


@functools.cache
def all_punctuation() -> str:
    """Returns what Unicode calls punctuation, but for signs that are spoken, such as %."""
    codes = np.flatnonzero(np.isin(_unfolded()[:, 1], [_PUNCTUATION, _OPENING]))
    return "".join(x for x in map(chr, codes) if not x.isspace())


def to_columns(folded: Iterable[str]) -> np.ndarray:
    """Returns a row of three codes for each string, padded with 0."""
    return to_codes("".join(x.ljust(3, "\0") for x in folded)).reshape(-1, 3)


@functools.cache
def _may_fold() -> list[str]:
    """Returns the characters that any folding changes."""

    def loosest(text: str) -> str:
        return unicodedata.normalize("NFKD", text.translate(_LOOK_ALIKES).casefold())

    return list(changed_by(loosest, _TABULATED))


def _one_case(letter: str) -> str:
    """Unlike `casefold` alone, this keeps ß apart from ss."""
    return next(x for x in (letter.casefold(), letter.lower(), letter) if len(x) == 1)


@functools.cache
def _unfolded() -> np.ndarray:
    codes = np.arange(_TABULATED, dtype=np.int32)
    letters = codes.tobytes().decode("utf-32-le", "surrogatepass")
    role_of = functools.cache(lambda kind: _ROLES.get(kind, _ROLES.get(kind[0], _LETTER)))
    rows = np.zeros([_TABULATED, 6], np.int32)
    rows[:, 0] = codes
    rows[:, 1] = np.fromiter(map(role_of, map(unicodedata.category, letters)), np.int32)
    rows[:, 2] = np.fromiter(map(unicodedata.combining, letters), np.int32)
    rows[to_codes("#%&@§‰"), 1], rows[to_codes("¡¿"), 1] = _SYMBOL, _OPENING
    return rows


@functools.cache
def _pairs() -> np.ndarray:
    rows = [
        [ord(mark) << 16 | ord(base), 0, 0, ord(both), 0, 0]
        for (base, mark), both in compositions().items()
        if both <= "\uffff"
    ]
    return np.array(sorted(rows), np.int32)
