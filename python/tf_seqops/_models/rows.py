"""Helpers for `[B, T, ...]` values with a `[B, T]` mask. They use int64 to stay on a GPU."""

from typing import Any

import keras

from tf_seqops._stock.axes import take


def positions_of(values: Any) -> Any:
    """Returns the numbers from 0 to T - 1."""
    return keras.ops.arange(keras.ops.cast(keras.ops.shape(values)[1], "int64"), dtype="int64")


def filled(values: Any, mask: Any, filling: Any = 0) -> Any:
    """Puts `filling` in the steps that the mask drops."""
    mask = mask[(..., *[None] * (len(values.shape) - 2))]
    return keras.ops.where(mask, values, keras.ops.convert_to_tensor(filling, values.dtype))


def kept_first(values: Any, mask: Any) -> tuple[Any, Any]:
    """Moves the steps that the mask keeps to the front of each row, and counts them."""
    kept, time = keras.ops.cast(mask, "int64"), keras.ops.shape(mask)[1]
    ranks = kept * keras.ops.cast(time, "int64") - positions_of(mask)
    order = keras.ops.cast(keras.ops.top_k(ranks, time)[1], "int64")
    return take(values, order), keras.ops.sum(kept, 1)
