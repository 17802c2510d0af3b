"""The windows of the pruned loss in stock ops: the positions to keep in each frame."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._stock.axes import take
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.stops import most_stops


def choose_windows(occupancy: tf.Tensor, grid: Grid, size: int, options: Options) -> tf.Tensor:
    """Returns `[B, T, size]` positions that hold much of the occupancy, and a path if one fits."""
    t, u = tf.range(grid.time), tf.range(grid.positions() + 1)
    last = tf.maximum(grid.sizes + 1 - size, 0)[:, None]
    fits = (u <= last)[:, None]
    gains = _gains(tf.pad(occupancy, [[0, 0], [0, 0], [0, 1], [0, 0]]), size, options)
    best = tf.argmax(tf.where(fits, gains, tf.constant(-2, gains.dtype)), 2, tf.int32)
    best = tf.where(t < grid.frames[:, None] - 1, best, last)

    # A path never goes back, so a window starts at u or beyond only after the last frame whose best
    # starts below u. It may have to rise before then, to get there by steps that a path can take.
    behind = tf.where(best[..., None] < u, t[:, None] + 1, 0)
    due = tf.maximum(tf.reduce_max(behind, 1), 0)
    # The path that stops in the most frames has the most room for labels, so it sets the pace.
    stops = tf.cast(most_stops(grid.frames, grid.time, options.durations), tf.int32)
    hops = tf.maximum(tf.reduce_sum(stops, 1, keepdims=True) - 1, 0)
    stops_before = tf.cumsum(tf.pad(stops, [[0, 0], [1, 0]]), 1)
    last_stop, next_stop = stops_before[:, 1:] - 1, tf.minimum(stops_before, hops)
    hops_left = take(next_stop, due)[:, None] - last_stop[..., None]
    hops_left = tf.where(t[:, None] < due[:, None], hops_left, 0)
    step = _largest_step(size, last, hops, grid, options)
    starts = tf.reduce_max(tf.where(fits, u - step[..., None] * hops_left, 0), 2)
    windows = tf.minimum(starts, step * next_stop[:, :-1])[..., None] + tf.range(size)
    return checks.mark(grid.bad[:, None, None], windows)


def _largest_step(
    size: int, last: tf.Tensor, hops: tf.Tensor, grid: Grid, options: Options
) -> tf.Tensor:
    """Returns `[B, 1]`: how far a window may rise in each of the `hops` that take it to `last`."""
    if (0, 1) not in options.arcs():  # Each label takes a hop.
        return tf.ones_like(last)
    # Windows that share a position let the blank through. With durations, a row that needs more
    # can also hop on a label.
    step = tf.minimum(size - 1, grid.positions())
    return step + tf.cast(step * hops < last, tf.int32) * int(bool(options.durations))


def _gains(occupancy: tf.Tensor, size: int, options: Options) -> tf.Tensor:
    """For each start: the paths that leave the frame inside the window, less those that enter it
    from below."""
    leaving, labels = occupancy[..., 0], occupancy[..., 1] / (1 + options.fast_emit)
    entering = tf.pad(labels, [[0, 0], [0, 0], [1, 0]])[..., :-1]
    if options.durations:
        # A blank may jump over the frame, so count the paths that have reached and not left u.
        start = tf.one_hot(0, tf.shape(labels)[2], dtype=labels.dtype)
        leaving = start + tf.cumsum(entering - labels, 1)
    from_here = tf.cumsum(leaving, 2, reverse=True)
    beyond = tf.pad(from_here, [[0, 0], [0, 0], [0, size]])[..., size:]
    return from_here - beyond - entering
