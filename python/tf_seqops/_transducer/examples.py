"""An example call of each of the transducer's ops."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime import public
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._runtime.examples import LENGTHS, Array, Example
from tf_seqops._transducer import grid, lattice, loss, scores
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.search_examples import SEARCHES

_LABELS = Array((2,), range(1, 4))


def _transducer_loss(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return loss.transducer_loss(labels, logits, None, lengths)


def _transducer_scores(logits: tf.Tensor, targets: tf.Tensor) -> Any:
    return _scores_of(logits, targets)


def _transducer_lattice(values: tf.Tensor, labels: tf.Tensor) -> Any:
    return _loss_of(values, labels)


# No public function runs just one of these two ops, so these stand in for one.
@public
def _scores_of(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    found = scores.score_cells(logits, tf.cast(targets, tf.int32), Options(durations=(0, 1)))
    return tf.cast(found, logits.dtype)


@public
def _loss_of(values: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    options = Options(durations=(0, 1), delay_penalty=0.1)
    rows = grid.to_rows(labels, None, None, values, (values, 2), options)
    cells = rows.check(tf.shape(values)[1], tf.shape(values)[2], 6, options)
    wide = tf.cast(values, widest_type(values.dtype))
    return lattice.solve(wide, cells, options, values.dtype)[0]


EXAMPLES = [
    *SEARCHES,
    Example(
        "TransducerLoss TransducerLossGrad",
        _transducer_loss,
        [Array(("time", 3, 19)), _LABELS, LENGTHS],
    ),
    Example(
        "TransducerScores TransducerLossGrad",
        _transducer_scores,
        [Array((21,)), Array((), range(1, 19))],
    ),
    Example("TransducerLattice", _transducer_lattice, [Array(("time", 3, 4)), _LABELS]),
]
