"""The mean of each ragged row, without padding."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.rows import checked_lengths_of
from tf_seqops._stock import floats
from tf_seqops._stock.axes import along_batch, rows_of_values


def ragged_mean(values: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """Takes `[steps, ...]` values, and where each row ends."""
    lengths = checked_lengths_of("inputs", limits, values)
    bad, lengths = lengths < 0, tf.cast(tf.maximum(lengths, 0), tf.int32)
    batch, count = tf.size(lengths), tf.shape(values)[0]
    rows, dtype = rows_of_values(lengths, count), floats.sum_type(values)
    # Dividing first keeps the sum in range.
    divisors = tf.gather(tf.pad(lengths, [[0, 1]], constant_values=1), rows)
    sums = tf.cast(values, dtype) / along_batch(tf.cast(divisors, dtype), values)
    # As in `long_sum`, each level sums blocks of terms. A block that holds the end of a row is
    # split there, so each row moves all later sums up by one place.
    splits = tf.pad(tf.cumsum(lengths), [[1, 0]])
    for _ in range(floats.BLOCK_LEVELS):
        places = tf.range(count) // floats.BLOCK + rows
        splits = splits // floats.BLOCK + tf.range(batch + 1)
        # XLA can bound a size through this division, but not through `//`.
        count = tf.truncatediv(count, floats.BLOCK) + batch + 1
        sums = tf.math.unsorted_segment_sum(sums, places, count)
        rows = rows_of_values(splits[1:] - splits[:-1], count)
    mean = tf.math.unsorted_segment_sum(sums, rows, batch + 1)[:-1]
    mean = checks.mark(along_batch(bad, mean), tf.cast(mean, values.dtype))
    mean.set_shape(limits.shape.concatenate(values.shape[1:]))
    return mean
