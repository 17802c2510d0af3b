"""Gives each beam of a search a copy of its row."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert, scalars
from tf_seqops._runtime import public


@public
def tile_batch(t: Any, multiplier: Any, name: str | None = None) -> Any:
    """Repeats each row of each tensor in a nest, as `tfa.seq2seq.tile_batch` did.

    >>> tf_seqops.tile_batch({"ids": tf.constant([7, 8])}, 3)["ids"].numpy()
    array([7, 7, 7, 8, 8, 8], dtype=int32)

    Args:
        t: A nest of `[B, ...]` tensors of any type. A list counts as part of the nest and not as a
            tensor. `None` is returned unchanged.
        multiplier: How many copies of each row to make, such as the beam width.
        name: A name for the ops.

    Returns:
        The same nest of `[B * multiplier, ...]` tensors.
    """
    return tile_rows("t", t, scalars.to_count("multiplier", multiplier))


def tile_rows(name: str, nest: Any, multiplier: int | tf.Tensor) -> Any:
    """Does `tile_batch` for the argument `name`."""

    def tile(leaf: Any) -> tf.Tensor | None:
        if leaf is None:
            return None
        tensor = convert.to_tensor(name, leaf)
        if tensor.shape.rank == 0:
            raise ValueError(
                f"Each tensor in {name} must have shape [batch, ...], but one is a scalar. A list "
                "is structure here, so convert a list of numbers to a tensor first."
            )
        shape = tf.shape(tensor, tf.int64)
        rows, rest, copies = shape[0], shape[1:], tf.cast(multiplier, tf.int64)
        tiled = tf.expand_dims(tensor, 1)
        if tensor.dtype == tf.int32:  # A GPU can tile it, but not broadcast it.
            tiled = tf.tile(tiled, tf.concat([[1, copies], tf.ones_like(rest)], 0))
        else:
            tiled = tf.broadcast_to(tiled, tf.concat([[rows, copies], rest], 0))
        tiled = tf.reshape(tiled, tf.concat([[rows * copies], rest], 0))
        if tensor.shape.rank is not None:
            batch, *others = tensor.shape.as_list()
            known = batch is not None and isinstance(multiplier, int)
            tiled.set_shape([batch * multiplier if known else None, *others])
        return tiled

    return tf.nest.map_structure(tile, nest)
