"""What the readers return, and how a user's settings overrule it."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

Arguments = dict[str, Any]

MOST_CLASSES = 2**20
"""The lines of a file, or the entries of a list in one."""


def overrule(stated: Arguments, settings: Arguments) -> Arguments:
    """Returns the arguments of a source, with the user's in their place."""
    defaults = [x for x in ("blank_index", "kind", "hidden") if settings.get(x) is None]
    given = {name: x for name, x in settings.items() if name not in defaults}
    # An index that names the very blank which the source adds must not take that class away.
    same_blank = {"prepend": [0], "append": [-1, len(stated["classes"])]}
    if given.get("blank_index") in same_blank.get(stated.get("blank_index", ""), []):
        del given["blank_index"]
    return stated | given


def to_id(name: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise ValueError(f"The id of {name!r} is {value!r}, but must be an integer.")
    return operator.index(value)


def in_order(names: Sequence[str], ids: Iterable[int]) -> list[str]:
    """Returns each name at the place that its id gives."""
    by_id = dict(zip(ids, names, strict=True))
    try:
        return [by_id[i] for i in range(len(names))]
    except KeyError as missing:
        raise ValueError(
            f"A vocabulary's ids must be 0, 1, 2 and so on, but no name has {missing}."
        ) from None
