"""What a search's loop needs from each step. tf_ops/ops/beam_follow/op.h describes it."""

import tensorflow as tf

from tf_seqops._beams.slots import LIVE
from tf_seqops._stock.axes import merge_first_axes, size_of


def follow(
    tokens: tf.Tensor,
    parents: tf.Tensor,
    status: tf.Tensor,
    sequences: tf.Tensor | None,
    beam_width: int,
) -> tuple[tf.Tensor, ...]:
    """Returns the fields of `follow.Followed`."""
    batch = size_of(status, 0)
    first_rows = beam_width * tf.cast(tf.range(batch), tf.int64)
    sources = parents[:, :beam_width] + tf.expand_dims(first_rows, 1)
    latest = tokens[:, :beam_width]
    if sequences is None:
        sequences = tf.zeros([batch, beam_width, 0], tf.int64)
    else:
        earlier = tf.gather(merge_first_axes(sequences), sources)
        sequences = tf.concat([earlier, tf.expand_dims(latest, 2)], 2)
    entry = tf.stack([tokens, parents], 2)
    return latest, sources, entry, sequences, tf.reduce_any(tf.equal(status, LIVE))
