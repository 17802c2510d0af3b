"""Reads Keras masks, which travel as an attribute of a tensor, and makes them from lengths."""

from typing import Any

import tensorflow as tf

from seqops._keras_masks import keras_mask_of
from tf_seqops._arguments import masks_portable
from tf_seqops._runtime import Op, tf_internals

_LENGTH_MASK = Op("LengthMask", one_pass=True)


def mask_of(tensor: Any) -> Any:
    """Returns a tensor's Keras mask, or `None`."""
    mask = keras_mask_of(tensor)
    # In a graph, rematerialisation passes each result through this op, which loses the attribute.
    if mask is None and tf.is_symbolic_tensor(tensor) and tensor.op.type == "IdentityN":
        return mask_of(tensor.op.inputs[tensor.value_index])
    return mask


def frame_mask_of(logits: Any, time_major: bool = False) -> tf.Tensor | None:
    """Returns the `[B, T]` booleans of the logits' Keras mask, if they have one."""
    mask = None if time_major else mask_of(logits)
    return (
        None if mask is None else tf.cast(mask.cpu() if hasattr(mask, "detach") else mask, tf.bool)
    )


@tf_internals.without_autograph
def within_lengths(
    inputs: tf.Tensor, mask: tf.Tensor, lengths: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Checks the lengths of `[B, T, ...]` inputs, and drops the steps past them from their mask.

    Returns:
        The inputs and the new mask. Where nothing can raise, a bad row of floats is all NaN, and
        its length masks none of it.
    """
    if not _LENGTH_MASK.has_kernel(inputs.dtype):
        return masks_portable.within_lengths(inputs, mask, lengths)
    return inputs, _LENGTH_MASK(mask=mask, lengths=lengths)
