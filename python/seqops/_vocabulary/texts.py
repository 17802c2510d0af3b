"""Goes between Python's strings and tokens, through the ops that encode and spell."""

import itertools
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from seqops import _native
from seqops._arguments import to_ints, to_plain, to_str
from seqops._native.limits import MOST_LETTERS
from seqops._vocabulary.normal_forms import has_other_forms, in_the_vocabularys_form
from seqops._vocabulary.pieces import Pieces, to_codes

_ENCODE, _SPELL = _native.Op("TextEncode"), _native.Op("TextSpell")

WHITE_SPACE = set(filter(str.isspace, map(chr, range(0x3001))))
TOO_LONG = f" characters, but may have at most {MOST_LETTERS} in all."


def to_strings(name: str, value: Any) -> tuple[list[str], bool]:
    """Converts `[B]` strings or one. Also returns whether it was one."""
    if isinstance(value, Mapping | Set):  # Its keys, in any order, would pass for the texts.
        raise TypeError(f"{name} must list a string for each row, but is a {type(value).__name__}.")
    value = to_plain(value)
    is_one = isinstance(value, str | bytes)
    entries = [value] if is_one or not isinstance(value, Iterable) else list(map(to_plain, value))
    for entry in entries:
        if not isinstance(entry, str | bytes):
            raise TypeError(f"{name} must be strings, but has one {type(entry).__name__}.")
    return [to_str(name, entry) for entry in entries], is_one


def other_spaces(pieces: Pieces) -> str:
    """Returns the white space that no class spells, and that so stands for a space."""
    return "".join(sorted(WHITE_SPACE - {" "} - pieces.alphabet))


def with_plain_spaces(name: str, texts: Sequence[str], pieces: Pieces) -> list[str]:
    """Also refuses texts that are too long, before they take several times their memory."""
    letters = sum(len(text.encode() if pieces.in_bytes else text) for text in texts)
    if letters > MOST_LETTERS:
        raise ValueError(f"{name} has {letters}{TOO_LONG}")
    spaces = dict.fromkeys(map(ord, other_spaces(pieces)), " ")
    return [text.translate(spaces) for text in texts]


def text_arguments(texts: Sequence[str], pieces: Pieces) -> dict[str, Any]:
    """Returns the arguments of an op that finds the pieces of texts, without the tables."""
    if pieces.in_bytes:
        texts = [text.encode().decode("latin-1") for text in texts]
    limits = np.cumsum([len(text) for text in texts], dtype=np.int64)
    return {"texts": to_codes("".join(texts)), "text_limits": limits, **pieces.attributes()}


def encoding_attributes(pieces: Pieces) -> dict[str, bool]:
    return {"marks_words": pieces.dummy_space == "start", "marks_ends": pieces.dummy_space == "end"}


def encode(value: Any, pieces: Pieces) -> Any:
    """Does `Vocabulary.encode`."""
    texts, is_one = to_strings("texts", value)
    texts = with_plain_spaces("texts", texts, pieces)
    if has_other_forms(pieces):
        texts = [in_the_vocabularys_form(text, pieces) for text in texts]
    tokens, lengths = _ENCODE(
        **text_arguments(texts, pieces), **pieces.tables, **encoding_attributes(pieces)
    )
    rows = cut(tokens.tolist(), [0, *itertools.accumulate(lengths.tolist())])
    return rows[0] if is_one else rows


def to_text(tokens: Any, pieces: Pieces) -> Any:
    """Does `Vocabulary.to_text`."""
    if 0 in (leading := tuple(getattr(tokens, "shape", ()))[:-1]):  # Lists would lose its axes.
        return np.zeros(leading).tolist()
    tokens = to_plain(tokens)
    if not isinstance(tokens, Sequence):
        raise ValueError("tokens must have shape [batch, length], but has ().")
    rows = list(map(to_plain, tokens))
    if not any(isinstance(row, list | tuple) for row in rows):
        return _spell([rows], pieces)[0]
    if all(np.ndim(row[:1] if isinstance(row, list | tuple) else row) == 1 for row in rows):
        return _spell(rows, pieces)
    return [to_text(row, pieces) for row in rows]


def split_words(texts: Sequence[str], splits: int) -> list[list[str]]:
    """Returns the words of any texts, by spelling them with a class for each byte."""
    letters = np.pad(np.arange(256, dtype=np.int32)[:, None], [(0, 0), (0, 5)])
    spelt = _SPELL(
        tokens=_padded([text.encode() for text in texts]),
        letters=letters,
        piece_limits=letters[:, 0] + 1,
        in_bytes=True,
        splits=splits,
    )
    return cut(strings_of(spelt.word_codes, spelt.word_offsets), spelt.first_words.tolist())


def strings_of(codes: np.ndarray, offsets: np.ndarray) -> list[str]:
    """Returns the strings that an op gave as code points."""
    return cut(codes.tobytes().decode("utf-32-le"), offsets.tolist())


def cut(whole: Any, offsets: Iterable[int]) -> list[Any]:
    """Returns the parts of a list or a string between each two offsets."""
    return [whole[first:end] for first, end in itertools.pairwise(offsets)]


def _spell(rows: Sequence[Sequence[int]], pieces: Pieces) -> list[str]:
    tables = {name: pieces.tables[name] for name in ("letters", "piece_limits")}
    spelt = _SPELL(tokens=_padded(rows), **tables, in_bytes=pieces.in_bytes, finds_words=False)
    return strings_of(spelt.text_codes, spelt.text_offsets)


def _padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    width = max(map(len, rows), default=0)
    tokens = to_ints("tokens", [[*row, *[-1] * (width - len(row))] for row in rows])
    return tokens.reshape(len(rows), width)
