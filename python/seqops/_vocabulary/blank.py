"""Finds the blank among the names of the classes."""

from collections.abc import Sequence

ADDED_BLANK = "<blank>"
"""The name of a blank that is appended or prepended."""

FAIRSEQS_FIRST = ["<s>", "<pad>", "</s>", "<unk>"]
"""The classes that fairseq puts before those of its dictionary."""


def is_named_blank(name: str) -> bool:
    return name.lower() in ("<blank>", "<blk>", "[blank]")


def find_blank(names: Sequence[str]) -> int:
    """Returns the class that the conventions agree on, and raises where they differ."""
    (blank, why), *others = sorted(_candidates(names).items())
    if others:
        other, why_else = others[0]
        raise ValueError(
            f"The blank could be {names[blank]!r}, class {blank} or {names[other]!r}, class "
            f"{other}: the one {why}, and the other {why_else}. Give blank_index."
        )
    return blank


def _candidates(names: Sequence[str]) -> dict[int, str]:
    """Returns each class that a convention takes for the blank, with that convention."""
    named = {i: "by its name" for i, name in enumerate(names) if is_named_blank(name)}
    empty = {i: "since it is empty" for i, name in enumerate(names) if not name}
    pads = {
        i: "as in Transformers"
        for i, name in enumerate(names)
        if name.lower() in ("<pad>", "[pad]")
    }
    first = {0: "since it is the first"}
    # Several empty names may only fill the list up to the size of the logits.
    only_empty = empty if len(empty) == 1 else {}
    if named:
        return named | only_empty
    if 0 in empty or 0 in pads:
        return first | only_empty
    if list(names[:4]) == FAIRSEQS_FIRST:
        return {0: "as in fairseq"} | pads | only_empty
    return (pads | only_empty) or (first | empty)
