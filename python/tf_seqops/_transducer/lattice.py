"""From the scores of all cells to the loss."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._runtime import Batching, Op
from tf_seqops._transducer import lattice_portable
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.scores import were_marked

OVER_ROWS = Batching(shared_inputs=["durations"])


def solve(
    scores: tf.Tensor, grid: Grid, options: Options, dtype_of_logits: tf.DType
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the losses, and the occupancy of the `[B, T, V, K]` scores, which has no gradient.

    It refuses the scores that an earlier step has marked as those of probabilities.
    """
    refuse = options.from_logits is None
    if _LATTICE.has_kernel(dtype_of_logits):
        loss, occupancy = _LATTICE(
            scores=scores,
            save_for_gradient=True,
            refuse_marked=refuse,
            **grid.for_ops(),
            **options.for_lattice(),
        )
    else:
        grid = grid.spoilt_if(were_marked(scores)) if refuse else grid
        loss, occupancy = lattice_portable.solve(scores, grid, options)
    loss = loss if grid.bad is None else checks.mark(grid.bad, loss)
    return options.cast_loss(loss, dtype_of_logits), tf.stop_gradient(occupancy)


def _gradient(node: tf.Operation, grad_loss: Any, _: Any) -> list[tf.Tensor]:
    if grad_loss is None:
        return []
    return [lattice_portable.gradient_of_scores(node.inputs[0], node.outputs[1], grad_loss)]


_LATTICE = Op("TransducerLattice", _gradient, OVER_ROWS)
