"""Converts hotwords to the lists that tf_ops/ops/text/words/hotwords.h describes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._vocabulary.texts import byte_limits, to_bytes

_BETWEEN = b"\xff"


def to_list(hotwords: Iterable[str]) -> np.ndarray:
    return np.frombuffer(_join(hotwords), np.uint8).astype(np.int32)


def call_arguments(hotwords: Any) -> dict[str, Any]:
    """Returns the search's inputs for the hotwords of a call: one list, or one for each row."""
    lists = _to_lists(hotwords)
    if isinstance(lists, bytes):
        return {"hotwords": np.frombuffer(lists, np.uint8).astype(np.int32)}
    limits = {"hotword_limits": byte_limits(lists)} if lists.shape.rank == 1 else {}
    return {"hotwords": to_bytes(lists), **limits}


def _to_lists(hotwords: Any) -> Any:
    """Joins each list into one string."""
    if isinstance(hotwords, Mapping):
        raise TypeError(
            "The hotwords of a call must list strings. For each to have its own bonus, give the "
            "dict to the decoder."
        )
    if not tf.is_tensor(hotwords):
        if isinstance(hotwords, str | bytes) or not isinstance(hotwords, Iterable):
            raise TypeError(f"hotwords must list strings, but is one {type(hotwords).__name__}.")
        entries = list(hotwords)
        if all(isinstance(entry, str | bytes) for entry in entries):
            return _join(entries)
        if not all(tf.is_tensor(entry) and entry.shape.rank == 0 for entry in entries):
            rows = [tf.convert_to_tensor(_to_lists(row)) for row in entries]
            return _checked(tf.stack(rows), most_axes=1)
        hotwords = tf.stack(entries)
    if not isinstance(hotwords, tf.RaggedTensor):
        hotwords = convert.to_strings("hotwords", hotwords)
    elif hotwords.flat_values.shape.num_elements() == 0 or hotwords.dtype != tf.string:
        hotwords = hotwords.with_flat_values(convert.to_strings("hotwords", hotwords.flat_values))
    hotwords = _checked(hotwords, most_axes=2)
    return tf.strings.reduce_join(hotwords, hotwords.shape.rank - 1, separator=_BETWEEN)


def _checked(strings: Any, most_axes: int) -> Any:
    if not 1 <= (strings.shape.rank or 0) <= most_axes:
        raise ValueError("hotwords must have shape [hotwords] or [batch, hotwords].")
    return strings


def _join(hotwords: Iterable[str | bytes]) -> bytes:
    return _BETWEEN.join(x if isinstance(x, bytes) else x.encode() for x in hotwords)
