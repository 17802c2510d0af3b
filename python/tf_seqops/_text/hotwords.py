"""Converts hotwords in tensors to the lists that tf_ops/ops/text/words/hotwords.h describes."""

from typing import Any

import tensorflow as tf

from seqops._text import hotwords as plain
from tf_seqops._arguments import convert
from tf_seqops._vocabulary.texts import byte_limits, to_bytes


def call_arguments(hotwords: Any) -> dict[str, Any]:
    """Returns the search's inputs for the hotwords of a call: one list, or one for each row."""
    lists = _to_lists(hotwords)
    if isinstance(lists, bytes):
        return {"hotwords": plain.to_list([lists])}
    limits = {"hotword_limits": byte_limits(lists)} if lists.shape.rank == 1 else {}
    return {"hotwords": to_bytes(lists), **limits}


def _to_lists(hotwords: Any) -> Any:
    """Joins each list into one string."""
    if not tf.is_tensor(hotwords):
        entries = plain.entries_of(hotwords)
        if plain.are_strings(entries):
            return plain.joined(entries)
        if not all(tf.is_tensor(entry) and entry.shape.rank == 0 for entry in entries):
            rows = [tf.convert_to_tensor(_to_lists(row)) for row in entries]
            return _checked(tf.stack(rows), most_axes=1)
        hotwords = tf.stack(entries)
    if not isinstance(hotwords, tf.RaggedTensor):
        hotwords = convert.to_strings("hotwords", hotwords)
    elif hotwords.flat_values.shape.num_elements() == 0 or hotwords.dtype != tf.string:
        hotwords = hotwords.with_flat_values(convert.to_strings("hotwords", hotwords.flat_values))
    hotwords = _checked(hotwords, most_axes=2)
    return tf.strings.reduce_join(hotwords, hotwords.shape.rank - 1, separator=plain.BETWEEN)


def _checked(strings: Any, most_axes: int) -> Any:
    if not 1 <= (strings.shape.rank or 0) <= most_axes:
        raise ValueError(plain.BAD_SHAPE)
    return strings
