"""Reads lines of names: bare, with their ids, or with SentencePiece's scores."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from seqops._arguments import limited
from seqops._vocabulary.kinds import SPECIAL, has_several_letters
from seqops._vocabulary.readers.arguments import Arguments, in_order

# Spreadsheets may quote an id, or write it as 2.0.
_ID = r'"?(?P<id>[0-9]{1,18})(?:\.0*)?"?'
_SCORE = r"[0-9][0-9.e+-]*[ \t]*"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_BETWEEN_COLUMNS = re.compile(r"[,;:| \t]|=[0-9]")
_HEADING = re.compile(
    r"(token|name|symbol|char|character|label|piece|phone|phoneme|word|class|vocab|vocabulary)"
    r"(e?s)?",
    re.IGNORECASE,
)
_NAME_OF_NO_TEXT = re.compile("blank|blk|pad|eps|sil|unk|space|[bes]os", re.IGNORECASE)
_OF_A_TOOL = "If the file is one of a tool's own, give its format."
# So many lines show how all are laid out.
_SAMPLE = 200


class _Layout(NamedTuple):
    """How a line holds a name and its id."""

    is_csv: bool
    pattern: re.Pattern[str]


# `h, 2` also fits the layout with spaces, so that one comes after those with a comma.
_LAYOUTS = [
    *(_Layout(True, re.compile(rf"(?P<name>.+){x} *{_ID}[ \t{x}]*")) for x in ",;"),
    *(_Layout(True, re.compile(rf" *{_ID} *{x}(?P<name>.+)")) for x in ",;"),
    _Layout(False, re.compile(rf"(?P<name>.*)[ \t]{_ID}[ \t]*")),
    _Layout(False, re.compile(rf" *{_ID}[ \t](?P<name>.+)")),
]


def read_lines(lines: list[str]) -> Arguments:
    """Takes the lines as they stand, and adds no class."""
    if _most(re.compile(rf"\t-{_SCORE}$").search, _sample(lines)):
        pieces = matches(
            lines, re.compile(rf"(?P<name>[^\t]+)\t-?{_SCORE}"), "a token and its score"
        )
        return {"classes": limited("vocabulary", (piece["name"] for piece in pieces))}
    return {"classes": names_with_ids(lines) or bare_names(lines)}


def matches(
    lines: list[str], pattern: re.Pattern[str], what: str, start: int = 0
) -> Iterator[re.Match[str]]:
    """Yields the match of each line that is not empty, and raises at one that has none."""
    for number, line in enumerate(lines[start:], start + 1):
        if match := pattern.fullmatch(line):
            yield match
        elif line.strip(" \t"):
            raise ValueError(f"Line {number}, {line[:60]!r}, is not {what}.")


def names_with_ids(lines: list[str]) -> list[str] | None:
    """Returns the names in the order of their ids, or `None` if most lines have no id."""
    sample = _sample(lines)
    layout = next((x for x in _LAYOUTS if _most(x.pattern.fullmatch, sample)), None)
    if layout is None:
        return None
    if layout.is_csv:  # A spreadsheet's empty row keeps its separators.
        lines = [line if line.strip(",;") else "" for line in lines]
    ids: list[int] = []

    def cells() -> Iterator[str]:
        for match in matches(lines, layout.pattern, "a token and its id", _heading(lines, layout)):
            ids.append(int(match["id"]))
            # Beside a space or a tab, an empty place is what an editor leaves of the space.
            yield match["name"] if layout.is_csv else match["name"].strip(" \t") or " "

    names = limited("vocabulary", cells())
    if layout.is_csv:
        names = _of_csv(names)
    elif names.count(" ") > 1:
        raise ValueError(
            "Several lines have only an id, so each could be the space or the blank. Write <blank> "
            "for the blank."
        )
    elif odd := [name for name in names if "\t" in name]:
        raise ValueError(f"{odd[0][:60]!r} is more than a token, but its line has only one id.")
    else:
        _refuse_quotes(names)
    _refuse_columns(names)
    return _to_order(names, ids)


def bare_names(lines: list[str]) -> list[str]:
    """A line's number is its id, so no line may be skipped on a guess."""
    names = limited("vocabulary", (x if x == " " else x.strip(" \t") for x in lines))
    while not names[-1]:
        names.pop()
    for number, name in enumerate(names, 1):
        if not name or (name == " " and names.index(name) < number - 1):
            raise ValueError(
                f"Line {number} is empty, so the ids after it are unclear. If it is the blank, "
                f"write <blank> there. {_OF_A_TOOL}"
            )
        if name != " " and (" " in name or "\t" in name):
            raise ValueError(f"Line {number}, {name[:60]!r}, is more than a token. {_OF_A_TOOL}")
    _refuse_columns(names)
    _refuse_quotes(names)
    _refuse_heading(names)
    return names


def _sample(lines: list[str]) -> list[str]:
    return [line for line in lines[:_SAMPLE] if line.strip(" \t")]


def _most(fits: Callable[[str], Any], entries: Sequence[str]) -> bool:
    return 2 * sum(map(bool, map(fits, entries))) > len(entries)


def _heading(lines: list[str], layout: _Layout) -> int:
    """Returns how many lines stand above class 0. Since ids are stated, those shift nothing."""
    number, first = next((i, x) for i, x in enumerate(map(layout.pattern.fullmatch, lines)) if x)
    is_in_quotes = "".join(lines[:number]).count('"') % 2
    return number if int(first["id"]) == 0 and not is_in_quotes else 0


def _of_csv(cells: list[str]) -> list[str]:
    # A space on one side of some names ends a word. On both sides, or beside all, it is padding.
    all_padded = any(all(cell[side] == " " for cell in cells) for side in (0, -1))
    bare = (x.strip(" ") or " " if all_padded or x[0] == x[-1] == " " else x for x in cells)
    return list(map(_unquote, bare))


def _unquote(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _to_order(names: list[str], ids: list[int]) -> list[str]:
    try:
        classes = in_order(names, ids)
    except ValueError as error:
        # Numbers without a gap or a repeat, as from 1 up, are no counts.
        if len({*ids}) == len(ids) == max(ids) - min(ids) + 1:
            raise
        raise ValueError(
            f"{error} If these numbers are counts, as in fairseq's dictionary, give "
            'format="fairseq".'
        ) from None
    are_ids = all(map(str.isdecimal, names)) and {*map(int, names)} == {*ids}
    if are_ids and classes != in_order(list(map(str, ids)), map(int, names)):
        raise ValueError("Either column could hold the ids. Write the classes as a JSON list.")
    return classes


def _refuse_columns(names: list[str]) -> None:
    def has_columns(name: str) -> Any:
        return name[1:] and _BETWEEN_COLUMNS.search(name) and not SPECIAL.fullmatch(name)

    # The spaces at a name's ends mark the ends of words.
    sample = [name.strip(" ") for name in names[:_SAMPLE]]
    if _most(has_columns, sample):
        raise ValueError(
            f"Most tokens, such as {next(filter(has_columns, sample))[:60]!r}, hold a separator of "
            "columns. Write only a token on each line, or a token, a tab and its id."
        )


def _refuse_quotes(names: list[str]) -> None:
    """A list of pieces may have `","`, but then it also has the comma by itself."""
    known = {*names, ""}
    for name in names:
        if name[0] == '"' and _unquote(name) not in known:
            raise ValueError(
                f"{name[:60]!r} could be a token as it stands, or {_unquote(name)[:60]!r} in a "
                "spreadsheet's quotes. Remove them, or write the classes as a JSON list."
            )


def _refuse_heading(names: list[str]) -> None:
    first, *others = names[:_SAMPLE]
    is_only_word = has_several_letters(first) and not any(map(has_several_letters, others))
    if _HEADING.fullmatch(first) or (is_only_word and not _NAME_OF_NO_TEXT.search(first)):
        raise ValueError(
            f"Line 1, {first[:60]!r}, could be a heading or class 0. Remove a heading. If it is a "
            "class, give each line its id, or write the classes as a JSON list."
        )
