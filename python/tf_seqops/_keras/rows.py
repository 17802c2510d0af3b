"""Helpers for `[B, T, ...]` values with a `[B, T]` mask, on any back end."""

import math
from typing import Any

import keras

from seqops._keras_masks import set_keras_mask
from seqops._ops.convert import Labels
from tf_seqops._arguments import checks, notes
from tf_seqops._backends import backend, is_on_tensorflow


def as_index(values: Any) -> Any:
    return keras.ops.cast(values, backend().index_type)


def positions_of(values: Any, axis: int = 1) -> Any:
    """Returns the numbers from 0 to T - 1."""
    size = keras.ops.shape(values)[axis]
    size = as_index(size) if keras.ops.is_tensor(size) else size
    return keras.ops.arange(0, size, dtype=backend().index_type)


def filled(values: Any, mask: Any, filling: Any = 0) -> Any:
    """Puts `filling` in the steps that the mask drops."""
    mask = mask[(..., *[None] * (len(values.shape) - 2))]
    return keras.ops.where(mask, values, keras.ops.convert_to_tensor(filling, values.dtype))


def marked(bad: Any, values: Any) -> Any:
    """Puts NaN or -1 where `bad`."""
    if is_on_tensorflow():  # This has no constant that is NaN, for `enable_check_numerics`.
        return checks.mark(bad, values)
    return keras.ops.where(
        bad, math.nan if keras.backend.is_float_dtype(values.dtype) else -1, values
    )


def with_mask(tensor: Any, mask: Any, source: Any) -> Any:
    """Returns a copy that has a Keras mask, and what is known of its `source`."""
    copy = backend().copy(tensor)
    set_keras_mask(copy, mask)
    notes.pass_on(source, copy)
    return copy


def kept_first(values: Any, mask: Any) -> tuple[Any, Any]:
    """Moves the steps that the mask keeps to the front of each row, and counts them."""
    kept, time = as_index(mask), keras.ops.shape(mask)[1]
    ranks = kept * as_index(time) - positions_of(mask)
    order = as_index(keras.ops.top_k(ranks, time)[1])
    return backend().take(values, order), keras.ops.sum(kept, 1)


def tokens_among(dense: Labels, blank: Any) -> tuple[Any, Any]:
    """Returns `[B, L]` labels as indices, and which of them are tokens and not padding."""
    labels = dense.labels
    if dense.label_length is not None:
        return as_index(labels), positions_of(labels) < as_index(dense.label_length)[:, None]
    # A value that int32 cannot hold stays too large for a class.
    labels = as_index(labels if backend().index_type == "int64" else labels.clip(-1, 2**31 - 1))
    is_token = (labels >= 0) & keras.ops.not_equal(labels, blank)
    return labels, is_token & keras.ops.not_equal(dense.labels, dense.padding_value)
