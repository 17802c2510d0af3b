"""Reads labels and lengths that arrive as floats, as they often do from Keras."""

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._stock.floats import sum_type

_WHOLE_LIMIT = 2.0**62


def to_int64(name: str, tensor: tf.Tensor, counts: tf.Tensor | None) -> tf.Tensor:
    """Requires that floats are whole, or only wherever the booleans `counts` are true."""
    known = tf.get_static_value(tensor)
    if known is not None:
        known = np.asarray(known, np.float64)
        if np.all((known == np.floor(known)) & (np.abs(known) < _WHOLE_LIMIT)):
            return tf.constant(known.astype(np.int64))
    tensor = tf.cast(tensor, sum_type(tensor))
    whole = is_whole(tensor)
    bad = ~whole if counts is None else ~whole & counts
    reason = ", which is not a whole number."
    if tensor.shape.rank == 0:
        checks.require(~bad, lambda: [f"{name} is ", tensor, reason])
    elif tensor.shape.rank == 1:
        checks.bad_rows(name, tensor, bad, reason)
    else:
        shape = tf.concat([tf.shape(tensor), [1]], 0)
        rows = [shape[0], tf.reduce_prod(shape[1:])]
        by_row = tf.reshape(tensor, rows), tf.reshape(bad, rows)
        checks.bad_rows(name, *by_row, reason, axes=("row", "position"))
    # Where nothing can raise, a bad value becomes too large for any label or length.
    return tf.cast(tf.where(whole, tensor, tf.constant(_WHOLE_LIMIT, tensor.dtype)), tf.int64)


def is_whole(floats: tf.Tensor) -> tf.Tensor:
    return tf.equal(floats, tf.floor(floats)) & (
        tf.abs(floats) < min(_WHOLE_LIMIT, floats.dtype.max)
    )
