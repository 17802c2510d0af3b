"""An example call of each mean."""

from typing import Any

import tensorflow as tf

from tf_seqops._pooling.masked_mean import masked_mean
from tf_seqops._runtime.examples import LENGTHS, Array, Example
from tf_seqops._stock.axes import size_of

_STEPS = Array(("time", 19))


def _masked_mean(steps: tf.Tensor, lengths: tf.Tensor) -> Any:
    return masked_mean(steps, lengths=lengths)


def _weighted_mean(steps: tf.Tensor, counts: tf.Tensor) -> Any:
    """The weights depend on the steps, so their gradient counts too."""
    return masked_mean(
        steps, tf.sigmoid(tf.cast(steps[..., 0], "float32")) * tf.cast(counts, "float32")
    )


def _ragged_mean(steps: tf.Tensor, lengths: tf.Tensor) -> Any:
    """Each row becomes two ragged rows: the steps within its length, and the rest."""
    batch, time, features = (size_of(steps, axis) for axis in range(3))
    starts = time * tf.range(batch)
    ends = starts + (time if lengths is None else tf.cast(lengths, tf.int32))
    limits = tf.reshape(tf.where([True, False], starts[:, None], ends[:, None]), [-1])
    splits = tf.pad(limits, [[0, 1]], constant_values=batch * time)
    values = tf.reshape(steps, [batch * time, features])
    rows = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    return tf.reshape(masked_mean(rows), [batch, 2, features])[:, 0]


EXAMPLES = [
    Example("MaskedMean MaskedMeanGrad", _masked_mean, [_STEPS, LENGTHS]),
    Example("MaskedMean MaskedMeanGrad", _weighted_mean, [_STEPS, Array(("time",), range(4))]),
    Example("RaggedMean RaggedMeanGrad", _ragged_mean, [_STEPS, LENGTHS]),
]
