"""Converts the plain settings that users give, and holds lists of strings to their limits."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from seqops._native.limits import LARGEST_BEAM_WIDTH, LONGEST_ENTRY, MOST_HOTWORD_LETTERS

# The characters of a whole list, counting one more for each entry.
_MOST_CHARACTERS = {"vocabulary": 2**22, "hotwords": MOST_HOTWORD_LETTERS, "lexicon": 2**25}

UNREAD_MASK = (
    "{} has a Keras mask, which this function does not read, so its padding would count. Give "
    "logit_length."
)


def to_plain(value: Any) -> Any:
    """Returns an array of any framework as Python's lists and scalars, and all else as it is."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def to_index(name: str, value: Any, kind: str = "an integer") -> int:
    """Converts an integer, or a float that is whole. `kind` is what an error asks for."""
    if type(value) is int:
        return value
    plain = to_plain(value)
    if isinstance(plain, float) and plain.is_integer():
        return int(plain)
    try:
        return operator.index(plain)
    except TypeError:
        raise TypeError(f"{name} must be {kind}, but is {value!r}.") from None


def to_ints(name: str, value: Any) -> np.ndarray:
    """Converts an array of any framework to int64. Floats must be whole."""
    array = np.asarray(to_plain(value))
    if array.dtype.kind not in "if":
        kind = "string" if array.dtype.kind in "SU" else array.dtype.name
        raise TypeError(f"{name} must be integers that fit int64, or whole floats, but is {kind}.")
    if array.dtype.kind == "f":
        rows = np.atleast_1d(array)
        for place in np.argwhere(~((rows == np.floor(rows)) & (np.abs(rows) < 2.0**62)))[:1]:
            where = ", ".join(map("{} {}".format, ("row", "position"), place))
            raise ValueError(
                f"{name}: {where} is {rows[tuple(place)]}, which is not a whole number."
            )
    return array.astype(np.int64, copy=False)


def to_beam_width(value: Any) -> int:
    """Converts `beam_width`, and checks its range."""
    width = to_index("beam_width", value)
    if not 1 <= width <= LARGEST_BEAM_WIDTH:
        raise ValueError(f"beam_width is {width}, but must be from 1 to {LARGEST_BEAM_WIDTH}.")
    return width


def to_str(name: str, value: Any) -> str:
    """Converts one string, which may be UTF-8 bytes."""
    if type(value) is str:
        return value
    plain = to_plain(value)
    if not isinstance(plain, str | bytes):
        raise TypeError(f"{name} must be a string, but is {type(plain).__name__}.")
    try:
        return plain.decode() if isinstance(plain, bytes) else str(plain)
    except UnicodeDecodeError:
        raise ValueError(f"{name} must be UTF-8, but is {plain[:60]!r}.") from None


def limited(name: str, entries: Iterable[str]) -> list[str]:
    """Reads no further than the limit, so that even an endless list is refused quickly."""
    kept, room = [], _MOST_CHARACTERS[name]
    for entry in entries:
        room -= len(entry) + 1
        if room < 0:
            raise ValueError(f"{name} may have at most {_MOST_CHARACTERS[name]} characters in all.")
        if len(entry) > LONGEST_ENTRY and name != "lexicon":  # Its line may have many words.
            raise ValueError(
                f"{name} has an entry of {len(entry)} characters, but the limit is {LONGEST_ENTRY}."
            )
        kept.append(entry)
    return kept


def require_version(framework: str, version: str, oldest: tuple[int, int]) -> None:
    """Raises if a framework is older than we support."""
    if tuple(map(int, version.split(".")[:2])) < oldest:
        wanted = ".".join(map(str, oldest))
        raise ImportError(f"seqops needs {framework} {wanted} or later, but this is {version}.")


def check_rows(name: str, rows: int, other: str, wanted: int) -> None:
    """Raises unless two arguments have equally many rows."""
    if rows != wanted:
        raise ValueError(f"{name} and {other} differ in their batch axis: {rows} and {wanted}.")
