"""The files of other tools, which leave out classes that the tool's own reader adds."""

import base64
import collections
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from seqops._arguments import limited
from seqops._vocabulary import byte_tables
from seqops._vocabulary.blank import FAIRSEQS_FIRST
from seqops._vocabulary.kinds import SPECIAL, has_several_letters
from seqops._vocabulary.readers.arguments import Arguments
from seqops._vocabulary.readers.lines import bare_names, matches, names_with_ids

_WITH_COUNT = re.compile(r"(?P<name>.+)[ \t]-?[0-9]+(?P<may_repeat> #fairseq:overwrite)?[ \t]*")
# With these, fairseq fills its dictionary up to a multiple of 8.
_FILLER = re.compile("madeupword[0-9]{4}")
# These keep the paths of icefall's graphs apart. The model has no class for them.
_DISAMBIGUATION = re.compile("#[0-9]+")


class Format(NamedTuple):
    """A tool's way to list its classes."""

    file: str
    """What messages call the file."""
    read: Callable[[list[str]], Arguments]
    """Takes the file's lines."""
    count_classes: Callable[[list[str]], int | None]
    """Takes the names that a file lists, and gives the model's number of classes, or `None` if they
    cannot be this tool's."""


def _read_paddleocr(lines: list[str]) -> Arguments:
    """Every line is a class as it stands. Some of its dictionaries have empty ones, or repeats."""
    if not lines[-1]:
        raise ValueError(
            "The file ends in an empty line, which PaddleOCR would count as a class before the "
            "space. Remove it, or if the model was trained with it, give a list of the classes."
        )
    if 2 * sum(line[-1:].isspace() for line in lines) > len(lines):  # An editor padded them.
        lines = [line.rstrip(" \t") or " " for line in lines]
    return {"classes": ["", *lines, " "], "blank_index": 0, "kind": "characters", "hidden": ()}


def _read_nemo(lines: list[str]) -> Arguments:
    names = bare_names(lines)
    if "<unk>" in names:
        raise ValueError("The file has <unk>, which NeMo leaves out of its vocab.txt.")
    if "[UNK]" in names:  # The file of a WordPiece tokenizer is whole.
        return {"classes": names, "blank_index": "append", "kind": "wordpiece"}
    # NeMo rewrites SentencePiece's pieces with WordPiece's marks, but keeps the bare "▁".
    pieces = [x[2:] if x.startswith("##") and x[2:] else "▁" + x.removeprefix("▁") for x in names]
    return {"classes": ["<unk>", *pieces], "blank_index": "append", "kind": "sentencepiece"}


def _count_nemo(names: list[str]) -> int | None:
    if "<unk>" in names or not any(name.startswith("##") for name in names):
        return None
    return len(names) + (1 if "[UNK]" in names else 2)


def _read_fairseq(lines: list[str]) -> Arguments:
    repeats: collections.Counter[str] = collections.Counter()

    def name_of(entry: re.Match[str]) -> str:
        name = entry["name"].strip(" \t") or " "
        repeats[name] += bool(entry["may_repeat"])
        return name

    entries = matches(lines, _WITH_COUNT, "a token and its count")
    classes = FAIRSEQS_FIRST + limited("vocabulary", map(name_of, entries))
    for name, count in collections.Counter(classes).items():
        if count > 1 + repeats[name]:
            raise ValueError(
                f"{name!r} would be a class twice, which fairseq refuses. It adds "
                f"{', '.join(FAIRSEQS_FIRST)} by itself."
            )
    hidden = [x for x in classes if SPECIAL.fullmatch(x) or _FILLER.fullmatch(x)]
    return {"classes": classes, "blank_index": 0, "hidden": hidden}


def _count_fairseq(names: list[str]) -> int | None:
    return None if any(map(_is_added_by_tools, names)) else len(FAIRSEQS_FIRST) + len(names)


def _read_sherpa(lines: list[str]) -> Arguments:
    # A line with only an id is the space, even if an editor has taken the spaces before it.
    names = names_with_ids([f" {line}" if line.isdecimal() else line for line in lines])
    if names is None:
        raise ValueError("Each line of sherpa's tokens.txt must have a token and its id.")
    names = _without_disambiguation(names)
    kind = None
    if byte_tables.are_base64(names):
        names = [
            byte_tables.to_gpt2(base64.b64decode(x)) if byte_tables.is_base64(x) else x
            for x in names
        ]
        kind = "byte_level"
    elif byte_tables.are_icefalls(names):
        kind = "icefall_bytes"
    elif any(name.startswith("▁") and name[1:] for name in names):
        kind = "sentencepiece"
    blanks = (names.index(x) for x in ("<blk>", "<eps>", "<blank>", "") if x in names)
    # Without such a name it is class 0, but not for Whisper, which has "!" there and no blank.
    blank = next(blanks, "append" if kind == "byte_level" else 0)
    return {"classes": names, "blank_index": blank, "kind": kind}


def _without_disambiguation(names: list[str]) -> list[str]:
    end = len(names)
    while end and _DISAMBIGUATION.fullmatch(names[end - 1]):
        end -= 1
    return names[:end]


def _count_sherpa(names: list[str]) -> int | None:
    count = len(_without_disambiguation(names))
    return count if count < len(names) else None


def _read_tensorflowasr(lines: list[str]) -> Arguments:
    names = []
    for number, line in enumerate(lines, 1):
        name = unicodedata.normalize("NFKC", line.lower())
        if not name or name.startswith("#"):
            continue
        name = name.strip(" \t") or " "
        if name != "<blank>" and (has_several_letters(name) or " " in name[1:]):
            raise ValueError(f"Line {number}, {line[:60]!r}, is no character and no # comment.")
        if name == " " and name in names:
            raise ValueError(f"Line {number} is a second space, so the ids after it are unclear.")
        names.append(name)
    if not names:
        raise ValueError("The file has only comments.")
    # Its files have a line for the blank since version 2. Before that, its reader added one.
    blank = names.index("<blank>") if "<blank>" in names else "prepend"
    return {"classes": names, "blank_index": blank, "kind": "characters", "word_separator": " "}


def _count_characters(added: int) -> Callable[[list[str]], int | None]:
    def count(names: list[str]) -> int | None:
        is_bare = not any(map(_is_added_by_tools, names))
        are_letters = 2 * sum(len(name) == 1 for name in names) > len(names)
        is_marked = any(name.startswith(("##", "▁")) and name[1:] for name in names)
        return len(names) + added if is_bare and are_letters and not is_marked else None

    return count


def _is_added_by_tools(name: str) -> bool:
    return not name or bool(SPECIAL.fullmatch(name))


FORMATS = {
    "paddleocr": Format("PaddleOCR's dictionary", _read_paddleocr, _count_characters(added=2)),
    "nemo": Format("NeMo's vocab.txt", _read_nemo, _count_nemo),
    "fairseq": Format("fairseq's dictionary", _read_fairseq, _count_fairseq),
    "sherpa": Format("the tokens.txt of sherpa-onnx or icefall", _read_sherpa, _count_sherpa),
    "tensorflowasr": Format(
        "TensorFlowASR's file of characters", _read_tensorflowasr, _count_characters(added=1)
    ),
}
