"""The transducer's loss from whole logits, in stock ops."""

import tensorflow as tf

from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._transducer.grid import Rows
from tf_seqops._transducer.lattice import solve
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.rows import grid_of_logits
from tf_seqops._transducer.scores import score_cells
from tf_seqops._transducer.softmaxes import evidence_in


def transducer_loss(logits: tf.Tensor, rows: Rows, options: Options) -> tf.Tensor:
    logits, grid = grid_of_logits(rows, logits, options)
    if options.from_logits is None:
        grid = grid.spoilt_if(refuse_evidence(evidence_in(logits, grid.used(), options)))
    scores = score_cells(logits, tf.tile(grid.targets[:, None], [1, grid.time, 1]), options)
    return solve(scores, grid, options._replace(from_logits=True), logits.dtype)[0]
