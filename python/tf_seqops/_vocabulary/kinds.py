"""What the classes of each kind of vocabulary spell, and how a bare list shows its kind."""

import collections
import re
from collections.abc import Callable, Sequence

KINDS = "characters", "sentencepiece", "wordpiece", "byte_level", "suffix", "words"

IDEOGRAPHS = (
    "\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003fffd"
)
"""Chinese and Japanese characters, as in tf_ops/ops/text/common/scripts.h."""
_WIDE = re.compile(f"[{IDEOGRAPHS}\u3001-\u303f\uff01-\uff65]")

BYTE_PIECE = re.compile("<0x([0-9A-Fa-f]{2})>")
MARKS = re.compile(
    f"(?P<sentencepiece>▁.+|{BYTE_PIECE.pattern})|(?P<wordpiece>##.+)|(?P<byte_level>Ġ.+)"
    "|(?P<suffix>.+(?:</w>|@@))"
)
SPECIAL = re.compile(
    r"<\|.+\|>|[<\[](/?s|unk|pad|cls|sep|mask|[bes]os|sos/eos|blank|blk|eps|(extra_id_|unused)\d+)[>\]]",
    re.IGNORECASE,
)

# GPT-2 shows each byte as a character: the printable ones as themselves, and the rest from U+0100.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = sorted({*range(256)} - {*_PRINTABLE})
_BYTES = {chr(b): b for b in _PRINTABLE} | {chr(256 + i): b for i, b in enumerate(_OTHERS)}

# Of the classes longer than a letter, this share shows a kind. Under a tenth of it is chance.
_CLEAR_SHARE = 0.1


def infer_kind(names: Sequence[str], has_separator: bool) -> str:
    """Takes the classes that spell something. Raises unless they show one kind as a whole."""
    long = [name for name in names if len(name) > 1]
    marked = collections.defaultdict(list)
    for match in filter(None, map(MARKS.fullmatch, long)):
        marked[str(match.lastgroup)].append(match[0])
    found = {kind: x for kind, x in marked.items() if len(x) >= _CLEAR_SHARE / 10 * len(long)}
    if not found:
        if _BYTES.keys() <= set(names) and " " not in names:
            return "byte_level"
        return "characters" if has_separator or 2 * len(long) <= len(names) else "words"
    kind, examples = next(iter(found.items()))
    # One entry counts only in a list so short that it is a good part of the whole.
    if len(found) == 1 and len(examples) >= _CLEAR_SHARE * len(long if examples[1:] else names):
        return kind
    evidence = " and ".join(f"{len(x)} like {x[0]!r}, as in {k!r}" for k, x in found.items())
    raise ValueError(
        f"The vocabulary does not show one kind: of its {len(names)} classes, it has {evidence}. "
        f"Give kind, which is one of {', '.join(KINDS)}, or use Vocabulary.from_file."
    )


def speller(kind: str, names: Sequence[str], tight: str, is_old: bool) -> Callable[[str], bytes]:
    """Returns what gives a class's UTF-8, with a space wherever a word ends.

    Args:
        kind: One of `KINDS`.
        names: All classes.
        tight: The punctuation that follows a word without a space.
        is_old: Whether version 0.2.0 stored it. That knew no bytes and no wide characters.
    """

    def sentencepiece(name: str) -> bytes:
        byte = None if is_old else BYTE_PIECE.fullmatch(name)
        return bytes.fromhex(byte[1]) if byte else name.replace("▁", " ").encode()

    def word(name: str) -> bytes:
        needs_no_space = name[0] in tight or (_WIDE.match(name) and not is_old)
        return (name if needs_no_space else f" {name}").encode()

    def wordpiece(name: str) -> bytes:
        return name[2:].encode() if name.startswith("##") and name[2:] else word(name)

    def byte_level(name: str) -> bytes:
        # A token that was added to the tokenizer later is plain text.
        return bytes(map(_BYTES.__getitem__, name)) if _BYTES.keys() >= set(name) else name.encode()

    marks_ends = kind == "suffix" and any(name.endswith("</w>") for name in names)

    def suffix(name: str) -> bytes:
        stem = name.removesuffix("</w>" if marks_ends else "@@")
        ends_word = (stem != name) == marks_ends and not _WIDE.match(stem[-1:])
        return (f"{stem} " if ends_word else stem).encode()

    spellers = str.encode, sentencepiece, wordpiece, byte_level, suffix, word
    return spellers[KINDS.index(kind)]
