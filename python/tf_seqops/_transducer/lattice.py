"""From the scores of all cells to the loss."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._runtime import Batching, Op
from tf_seqops._transducer import lattice_portable
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options

OVER_ROWS = Batching(shared_inputs=["durations"])


def solve(
    scores: tf.Tensor, grid: Grid, options: Options, dtype_of_logits: tf.DType
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the losses, and the occupancy of the `[B, T, V, K]` scores, which has no gradient."""
    if _LATTICE.has_kernel(dtype_of_logits):
        loss, occupancy = _LATTICE(
            scores=scores,
            logit_length=grid.frames,
            label_length=grid.sizes,
            save_for_gradient=True,
            **options.for_lattice(),
        )
    else:
        loss, occupancy = lattice_portable.solve(scores, grid, options)
    loss = options.cast_loss(checks.mark(grid.bad, loss), dtype_of_logits)
    return loss, tf.stop_gradient(occupancy)


def _gradient(node: tf.Operation, grad_loss: Any, _: Any) -> list[tf.Tensor]:
    if grad_loss is None:
        return []
    return [lattice_portable.gradient_of_scores(node.inputs[0], node.outputs[1], grad_loss)]


_LATTICE = Op("TransducerLattice", _gradient, OVER_ROWS)
