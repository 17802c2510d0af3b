"""Converts settings that may be scalar tensors. `seqops._arguments` checks their plain values."""

from typing import Any

import tensorflow as tf

from seqops import _arguments as plain
from seqops._native.limits import LARGEST_INDEX
from tf_seqops._arguments import checks
from tf_seqops._arguments.convert import to_ints
from tf_seqops._arguments.shapes import Argument, conform

# `beam_search` keeps `max_length + 1` steps of history, and that count must fit int32.
_LARGEST_COUNT = LARGEST_INDEX - 1


def to_index(name: str, value: Any) -> int:
    """Converts an integer that must be known while tracing."""
    if type(value) is int:
        return value
    if tf.is_tensor(value):  # One whose value is unknown is refused by its description.
        known = tf.get_static_value(value)
        value = str(value) if known is None else known
    return plain.to_index(name, value, "an integer that is known while tracing")


def to_optional_index(name: str, value: Any) -> int | None:
    """Likewise, but lets `None` through."""
    return None if value is None else to_index(name, value)


def to_beam_width(value: Any) -> int:
    """Converts `beam_width`, and checks its range."""
    return plain.to_beam_width(to_index("beam_width", value))


def to_count(name: str, value: Any) -> int | tf.Tensor:
    """Converts a scalar that may not be negative: to an int if it is known, or else to int32."""
    (tensor,) = conform(Argument(name, to_ints(name, value), ()))
    known = tf.get_static_value(tensor)
    count = tensor if known is None else int(known)
    fits = (count >= 0) & (count <= _LARGEST_COUNT)
    reason = f", but must be from 0 to {_LARGEST_COUNT}."
    with tf.control_dependencies(checks.require(fits, lambda: [f"{name} is ", count, reason])):
        # XLA drops the assertion, so a bad value becomes -2, which fails when used as a size.
        return tf.where(fits, tf.cast(count, tf.int32), -2) if known is None else count
