"""Checks a transducer's lengths and labels, and so finds its grid."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments.shapes import Argument
from tf_seqops._runtime import Batching, Op
from tf_seqops._stock.axes import size_of, take
from tf_seqops._transducer import grid_portable
from tf_seqops._transducer.grid import Grid, Rows
from tf_seqops._transducer.options import Options

_GRID = Op("TransducerGrid", batching=Batching(shared_inputs=["logits"]))


def find_grid(
    rows: Rows,
    sides: list[tf.Tensor],
    width: Any,
    options: Options,
    by_kernel: bool,
    frame_mask: tf.Tensor | None = None,
) -> tuple[Grid, list[tf.Tensor]]:
    """Takes a `[B, T, E]` and a `[B, V, P]` tensor, and the number of a cell's logits.

    It also returns the two, with the frames that the mask keeps at the front of each row.
    """
    encoded, predicted = sides
    if by_kernel:
        frames, sizes, targets, order = _GRID(
            encoded=encoded,
            predicted=predicted,
            logits=tf.zeros([0, width]),
            frame_mask=frame_mask,
            duration_count=len(options.durations),
            **rows.for_ops(options),
        )
        grid = Grid(frames, sizes, targets, size_of(encoded, 1))
    else:
        grid, order = grid_portable.find_grid(rows, sides, width, options, frame_mask)
    return grid, [encoded if frame_mask is None else take(encoded, order), predicted]


def grid_of_logits(rows: Rows, logits: tf.Tensor, options: Options) -> tuple[tf.Tensor, Grid]:
    """Checks the rows beside whole logits, which it also returns."""
    axes = "batch", "time", "positions", "classes"
    rows, (logits,) = rows.conform_to(Argument("logits", logits, axes))
    batch, time, positions, width = (size_of(logits, axis) for axis in range(4))
    sides = [tf.zeros([batch, steps, 0]) for steps in (time, positions)]
    return logits, find_grid(rows, sides, width, options, _GRID.has_kernel(logits.dtype))[0]
