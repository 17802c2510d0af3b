"""Reads Keras masks, which travel as an attribute of a tensor."""

from typing import Any

import tensorflow as tf


def mask_of(tensor: Any) -> Any:
    """Returns a tensor's Keras mask, or `None`."""
    mask = getattr(tensor, "_keras_mask", None)
    # In a graph, rematerialisation passes each result through this op, which loses the attribute.
    if mask is None and tf.is_symbolic_tensor(tensor) and tensor.op.type == "IdentityN":
        return mask_of(tensor.op.inputs[tensor.value_index])
    return mask


def frame_mask_of(logits: Any, time_major: bool = False) -> tf.Tensor | None:
    """Returns the `[B, T]` booleans of the logits' Keras mask, if they have one."""
    mask = None if time_major else mask_of(logits)
    return None if mask is None else tf.cast(mask, tf.bool)
