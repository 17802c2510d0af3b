"""Finds a way through a row's frames, by its durations, that stops in as many as any can.

This is tf_ops/ops/transducer/windows/stops.h in stock ops, and that explains the method.
"""

import functools
from collections.abc import Sequence

import tensorflow as tf

from tf_seqops._stock.axes import length_mask


def most_stops(frames: tf.Tensor, time: tf.Tensor, durations: Sequence[int]) -> tf.Tensor:
    """Returns `[B, time]` booleans: the frames from which it hops, to end exactly at `frames`."""
    shortest, *longer = sorted(filter(None, durations or [1]))
    t, left = tf.range(time), frames[:, None]
    stops = tf.zeros([1, time], tf.bool)
    table = _last_hops(shortest, tuple(longer))
    last_hops = tf.constant(table, tf.int32)
    for _ in range(shortest - 1 if longer else 0):
        # A row that is longer than the table only has more of the shortest hops.
        excess = tf.maximum(left - len(table) + shortest, 0) // shortest * shortest
        left -= tf.gather(last_hops, left - excess)
        stops |= tf.equal(t, left)
    stops |= tf.equal(t % shortest, 0) & (t < left)
    return stops & length_mask(frames, time)


@functools.cache
def _last_hops(shortest: int, longer: tuple[int, ...]) -> list[int]:
    """For each number of frames, one longer hop of its best way, or 0 if it needs or has none."""
    most_hops: dict[int, int] = {}
    table = []
    for frames in range(shortest * max(longer, default=0)):
        ways = [(most_hops[frames - hop] + 1, hop) for hop in longer if frames - hop in most_hops]
        if frames % shortest == 0:
            ways = [(frames // shortest, 0)]
        count, hop = max(ways, default=(None, 0))
        if count is not None:
            most_hops[frames] = count
        table.append(hop)
    return table
