"""Sets and requires Keras masks."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments.blanks import pass_blank_on


def with_mask(tensor: tf.Tensor, mask: Any) -> tf.Tensor:
    """Returns a copy that has the mask. The caller's tensor keeps its own."""
    result = tf.identity(tensor)
    pass_blank_on(tensor, result)
    result._keras_mask = mask
    return result


def require_mask(mask: Any, name: str, reader: object) -> None:
    """Raises if the argument `name` has no mask, though `reader` is set to require one."""
    if mask is None and not is_inferring_shapes():
        raise ValueError(
            f"{name} has no Keras mask, and {type(reader).__name__} has require_mask set. Many "
            "layers drop masks, and so do `predict` and `tf.function`: put "
            "tf_seqops.layers.MaskFromLengths directly before it."
        )


def is_inferring_shapes() -> bool:
    """Returns whether Keras is calling on placeholders of its own, which never have a mask."""
    if tf.executing_eagerly():
        return False
    graph_name = getattr(tf.compat.v1.get_default_graph(), "name", "")
    return "scratch_graph" in graph_name or bool(tf.distribute.in_cross_replica_context())
