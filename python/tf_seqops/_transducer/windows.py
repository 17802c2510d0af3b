"""The windows of the pruned loss (Kuang et al., 2022): the positions to keep in each frame."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._stock.axes import add_up
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options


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
    stays_in_frame = any(arc == (0, 1) for arc in options.arcs())
    step = tf.minimum(size - 1, grid.positions()) if stays_in_frame else 1
    behind = tf.where(best[..., None] < u, t[:, None] + 1, 0)
    due = tf.maximum(tf.reduce_max(behind, 1, keepdims=True), 0)
    starts = tf.reduce_max(tf.where(fits, u - step * tf.maximum(due - t[:, None], 0), 0), 2)
    windows = tf.minimum(starts, step * t)[..., None] + tf.range(size)
    return checks.mark(grid.bad[:, None, None], windows)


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


def cells_in(windows: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Returns `[B, T, positions]` booleans. A window may stick out of the grid."""
    windows, positions = tf.cast(windows, tf.int64), tf.cast(positions, tf.int64)
    batch, time, _ = tf.unstack(tf.shape(windows, tf.int64))
    count = batch * time * positions
    cells = tf.reshape(tf.range(batch * time) * positions, [batch, time, 1]) + windows
    places = tf.reshape(tf.where((windows >= 0) & (windows < positions), cells, count), [-1])
    return tf.reshape(add_up(tf.ones_like(places), places, count) > 0, [batch, time, positions])
