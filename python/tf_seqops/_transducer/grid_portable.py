"""Checks a transducer's lengths and labels with stock ops."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.labels import checked_labels
from tf_seqops._arguments.shapes import Argument
from tf_seqops._stock.axes import compact, length_mask
from tf_seqops._transducer.grid import Grid, Rows, checked_classes
from tf_seqops._transducer.options import Options


def find_grid(
    rows: Rows, sides: list[tf.Tensor], width: Any, options: Options, mask: tf.Tensor | None
) -> tuple[Grid, Any]:
    """Returns the grid and, with a mask, `[B, T]` frames that begin with those in use."""
    rows, (_, mask) = rows.conform_to(
        Argument("encoded", sides[0], ("batch", "time", "features")),
        Argument("frame_mask", mask, ("batch", "time")),
    )
    batch = tf.shape(rows.labels.labels)[0]
    time, positions = (tf.shape(x)[1] for x in sides)
    classes, blank, fits = checked_classes(width, options)
    bad, frames = tf.fill([batch], tf.logical_not(fits)), tf.fill([batch], time)
    if rows.logit_length is not None:
        frames, outside = checks.checked_lengths(
            "logit_length", rows.logit_length, time, "frames in logits"
        )
        bad |= outside
    order = None
    if mask is not None:
        mask &= length_mask(frames, time)
        order = tf.maximum(compact(tf.broadcast_to(tf.range(time), tf.shape(mask)), mask), 0)
        frames = tf.reduce_sum(tf.cast(mask, tf.int32), 1)
    labels, sizes, bad = checked_labels(rows.labels, blank, classes, bad)
    reason = " positions. The predictor needs one more than the labels, for the start."
    bad |= checks.bad_rows(
        "labels", sizes, sizes >= positions, " long, but there are only ", positions, reason
    )
    sizes = tf.where(bad, 0, sizes)
    padded = tf.pad(labels, [[0, 0], [0, positions]])[:, :positions]
    targets = tf.where(length_mask(sizes, positions), padded, -1)
    return Grid(tf.where(bad, 0, frames), sizes, targets, time, bad), order
