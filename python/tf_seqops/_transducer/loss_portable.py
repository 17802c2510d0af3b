"""The transducer's loss from whole logits, in stock ops."""

import tensorflow as tf

from tf_seqops._arguments.shapes import Argument
from tf_seqops._stock.axes import size_of
from tf_seqops._transducer.grid import Rows
from tf_seqops._transducer.lattice import solve
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.scores import score_cells


def transducer_loss(logits: tf.Tensor, rows: Rows, options: Options) -> tf.Tensor:
    axes = "batch", "time", "positions", "classes"
    rows, (logits,) = rows.conform_to(Argument("logits", logits, axes))
    _, time, positions, _ = tf.unstack(tf.shape(logits))
    grid = rows.check(time, positions, size_of(logits, 3), options)
    scores = score_cells(logits, tf.tile(grid.targets[:, None], [1, time, 1]), options)
    return solve(scores, grid, options, logits.dtype)[0]
