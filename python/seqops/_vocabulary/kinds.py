"""What the classes of each kind of vocabulary spell, and how a bare list shows its kind."""

import collections
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from seqops._vocabulary import byte_tables
from seqops._vocabulary.scripts import WIDE

KINDS = "characters", "sentencepiece", "wordpiece", "byte_level", "suffix", "words", "icefall_bytes"

_WIDE = re.compile(f"[{WIDE}]")

BYTE_PIECE = re.compile("<0x([0-9A-Fa-f]{2})>")
MARKS = re.compile(
    f"(?P<sentencepiece>▁.+|.+▁|{BYTE_PIECE.pattern})|(?P<wordpiece>##.+)|(?P<byte_level>Ġ.+)"
    "|(?P<suffix>.+(?:</w>|@@))"
)
_SPECIAL_NAMES = (
    r"/?s|unk|pad|cls|sep|mask|[bes]os|sos/eos|so[tp]|eo[tub]|blank|blk|eps|(extra_id_|unused)\d+"
)
# A language with its script or its region. A bare one, such as <tr>, could as well be markup.
_LOCALE = r"[a-z]{2,3}([-_](?-i:[A-Z][a-z]{3}))?[-_]([a-z]{2}|\d{3}|(?-i:[A-Z][a-z]{3}))"
SPECIAL = re.compile(rf"<\|.+\|>|[<\[]({_SPECIAL_NAMES}|{_LOCALE})[>\]]", re.IGNORECASE)
"""The tokens and tags that are no text."""

SEPARATORS = " ", "|", "<space>", "▁"
"""The names of the class between words, in a list of characters."""

# Of the classes longer than a letter, this share shows a kind. Under a tenth of it is chance.
_CLEAR_SHARE = 0.1


def has_several_letters(name: str) -> bool:
    """A letter with its accents is one letter, and markup such as <td> has none."""
    return len(name) > 1 and name[0] not in "<[" and sum(map(str.isalpha, name)) > 1


def infer_kind(names: Sequence[str], separator: Any) -> str:
    """Raises unless the names show one kind as a whole.

    Args:
        names: The classes that spell something.
        separator: The argument `word_separator`.
    """
    if byte_tables.are_base64(names):
        raise ValueError(
            f"Names such as {names[-1]!r} could be text or Base64. For Base64, as in sherpa-onnx's "
            'tokens.txt, use Vocabulary.from_file(path, format="sherpa"). For text, give kind.'
        )
    if byte_tables.are_icefalls(names):
        raise ValueError(
            "The pieces could be text, or icefall's bytes. Give kind, which is 'sentencepiece' or "
            "'icefall_bytes'. For a tokens.txt, use Vocabulary.from_file(path, format=\"sherpa\")."
        )
    long = [name for name in names if len(name) > 1]
    marked = collections.defaultdict(list)
    for match in filter(None, map(MARKS.fullmatch, long)):
        marked[str(match.lastgroup)].append(match[0])
    found = {kind: x for kind, x in marked.items() if len(x) >= _CLEAR_SHARE / 10 * len(long)}
    if not found:
        return _kind_without_marks(names, separator)
    kind, examples = next(iter(found.items()))
    # One entry counts only in a list so short that it is a good part of the whole.
    if len(found) == 1 and len(examples) >= _CLEAR_SHARE * len(long if examples[1:] else names):
        return kind
    evidence = " and ".join(f"{len(x)} like {x[0]!r}, as in {k!r}" for k, x in found.items())
    raise ValueError(
        f"The vocabulary does not show one kind: of its {len(names)} classes, it has {evidence}. "
        f"Give kind, which is one of {', '.join(KINDS)}, or use Vocabulary.from_file."
    )


def _kind_without_marks(names: Sequence[str], separator: Any) -> str:
    if byte_tables.GPT2.keys() <= set(names) and " " not in names:
        return "byte_level"
    if separator is None:  # Each class is then a word.
        return "characters"
    has_separator = separator is not ... or not {*SEPARATORS}.isdisjoint(names)
    if not has_separator and 2 * sum(len(name) > 1 for name in names) > len(names):
        return "words"
    long = list(filter(has_several_letters, names))
    # An alphabet may have a letter such as "ch", and one with a space may have many of them.
    share = 0.5 if " " in names else _CLEAR_SHARE / 10 if long[1:] else _CLEAR_SHARE
    if not long or len(long) < share * len(names):
        return "characters"
    raise ValueError(
        f"The vocabulary does not show one kind: {len(long)} of its {len(names)} classes have "
        f"several letters, such as {long[0]!r}. Give kind: 'words' keeps them apart, as for "
        "phonemes, and 'characters' joins them."
    )


def usual_dummy_space(kind: str) -> str | None:
    """Returns where the tokenizers of a kind give a text a space that it does not have."""
    return "start" if kind in ("sentencepiece", "wordpiece", "words", "icefall_bytes") else None


def infer_dummy_space(kind: str, names: Sequence[str]) -> str | None:
    """SentencePiece adds its mark on the side where its pieces have it."""
    lead = sum(name.endswith("▁") - name.startswith("▁") for name in names)
    return "end" if kind == "sentencepiece" and lead > 0 else usual_dummy_space(kind)


def speller(
    kind: str, names: Sequence[str], tight: str, has_byte_pieces: bool, knows_scripts: bool
) -> Callable[[str], bytes]:
    """Returns what gives a class's UTF-8, with a space wherever a word ends.

    Args:
        kind: One of `KINDS`.
        names: All classes.
        tight: The punctuation that follows a word without a space.
        has_byte_pieces: Whether `<0xC3>` is a byte.
        knows_scripts: Whether Chinese and Japanese words need no space before them.
    """

    def sentencepiece(name: str) -> bytes:
        byte = BYTE_PIECE.fullmatch(name) if has_byte_pieces else None
        return bytes.fromhex(byte[1]) if byte else name.replace("▁", " ").encode()

    def word(name: str) -> bytes:
        needs_no_space = name[0] in tight or (knows_scripts and _WIDE.match(name))
        return (name if needs_no_space else f" {name}").encode()

    def wordpiece(name: str) -> bytes:
        return name[2:].encode() if name.startswith("##") and name[2:] else word(name)

    marks_ends = kind == "suffix" and any(name.endswith("</w>") for name in names)

    def suffix(name: str) -> bytes:
        stem = name.removesuffix("</w>" if marks_ends else "@@")
        ends_word = (stem != name) == marks_ends and not _WIDE.match(stem[-1:])
        return (f"{stem} " if ends_word else stem).encode()

    byte_level, icefall_bytes = (
        functools.partial(byte_tables.to_bytes, table=table)
        for table in (byte_tables.GPT2, byte_tables.ICEFALL)
    )
    spellers = str.encode, sentencepiece, wordpiece, byte_level, suffix, word, icefall_bytes
    return spellers[KINDS.index(kind)]
