"""Converts hotwords to the lists that tf_ops/ops/text/words/hotwords.h describes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from seqops._arguments import to_plain

BETWEEN = b"\xff"
BAD_SHAPE = "hotwords must have shape [hotwords] or [batch, hotwords]."


def to_list(hotwords: Iterable[str | bytes]) -> np.ndarray:
    return _to_cells(joined(hotwords))


def call_arguments(hotwords: Any) -> dict[str, np.ndarray]:
    """Returns the search's inputs for the hotwords of a call: one list, or one for each row."""
    entries = _plain_entries(hotwords)
    if are_strings(entries):
        return {"hotwords": to_list(entries)}
    rows = list(map(_plain_entries, entries))
    if not all(map(are_strings, rows)):
        raise ValueError(BAD_SHAPE)
    lists = list(map(joined, rows))
    limits = np.cumsum(list(map(len, lists)), dtype=np.int64)
    return {"hotwords": _to_cells(b"".join(lists)), "hotword_limits": limits}


def first_state(arguments: dict[str, Any]) -> Any:
    """Returns a stream's state before any frames, from what `call_arguments` gave."""
    if "hotword_limits" in arguments:
        raise ValueError("A stream has one row, so hotwords must have shape [hotwords].")
    return arguments["hotwords"]


def entries_of(hotwords: Any) -> list[Any]:
    if isinstance(hotwords, Mapping):
        raise TypeError(
            "The hotwords of a call must list strings. For each to have its own bonus, give the "
            "dict to the decoder."
        )
    if isinstance(hotwords, str | bytes) or not isinstance(hotwords, Iterable):
        raise TypeError(f"hotwords must list strings, but is one {type(hotwords).__name__}.")
    return list(hotwords)


def are_strings(entries: list[Any]) -> bool:
    return all(isinstance(entry, str | bytes) for entry in entries)


def joined(hotwords: Iterable[str | bytes]) -> bytes:
    return BETWEEN.join(x if isinstance(x, bytes) else x.encode() for x in hotwords)


def _plain_entries(hotwords: Any) -> list[Any]:
    return list(map(to_plain, entries_of(to_plain(hotwords))))


def _to_cells(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8).astype(np.int32)
