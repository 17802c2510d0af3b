"""An example call of each op that converts an argument."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments.labels import pad_labels
from tf_seqops._arguments.masks import within_lengths
from tf_seqops._arguments.probabilities import to_log_probs
from tf_seqops._runtime.examples import Array, Example


def _length_mask(steps: tf.Tensor, lengths: tf.Tensor) -> Any:
    return tf.cast(within_lengths(steps, steps > 0, tf.cast(lengths, tf.int32))[1], tf.int32)


def _pad_labels(rows: tf.Tensor, sizes: tf.Tensor) -> Any:
    limits = tf.cumsum(tf.cast(sizes, tf.int64))
    return pad_labels(tf.reshape(rows, [-1]), limits, 5)


def _log_probabilities(values: tf.Tensor, used: tf.Tensor) -> Any:
    return to_log_probs(tf.abs(values), used > 0)


EXAMPLES = [
    Example("LengthMask", _length_mask, [Array(("time",), range(3)), Array((), range(4))]),
    Example("PadLabels", _pad_labels, [Array((3,), range(9)), Array((), range(3, 4))]),
    Example("LogProbabilities", _log_probabilities, [Array((3, 19)), Array((3,), range(3))]),
]
