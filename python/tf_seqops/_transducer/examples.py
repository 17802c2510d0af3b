"""An example call of each of the transducer's ops."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime import public
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._runtime.examples import LENGTHS, Array, Example
from tf_seqops._transducer import lattice, loss, scores
from tf_seqops._transducer.align import transducer_align
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.joint_loss import transducer_joint_loss
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.search_examples import SEARCHES
from tf_seqops._transducer.simple_loss import transducer_simple_loss

_LABELS = Array((2,), range(1, 4))


def _transducer_loss(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return loss.transducer_loss(labels, logits, None, lengths)


def _transducer_joint(encoded: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return _joined(encoded, labels, lengths)


def _transducer_simple(encoded: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return _added(encoded, labels, lengths)


def _transducer_align(encoded: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    return _aligned(encoded, labels, lengths)


def _predict(labels: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.one_hot(tf.pad(tf.cast(labels, tf.int32), [[0, 0], [1, 0]]), 19, dtype=dtype)


@public
def _joined(encoded: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    predicted = _predict(labels, encoded.dtype)
    return transducer_joint_loss(labels, encoded, predicted, tf.add, None, lengths)


@public
def _aligned(encoded: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> Any:
    predicted = _predict(labels, encoded.dtype)
    return transducer_align(labels, encoded, predicted, tf.add, None, lengths)


@public
def _added(encoded: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """The result also depends on the windows."""
    predicted = -_predict(labels, encoded.dtype)
    losses, windows = transducer_simple_loss(
        labels, encoded, predicted, None, lengths, window_size=2, predictor_scale=0.25
    )
    return losses + tf.cast(windows[:, 1, 0], losses.dtype)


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
    options = Options(durations=(0, 1), delay_penalty=0.1, from_logits=True)
    frames = tf.fill(tf.shape(values)[:1], tf.shape(values)[1])
    sizes, targets = tf.zeros_like(frames) + 2, tf.pad(labels, [[0, 0], [0, 1]])
    cells = Grid(frames, sizes, targets, tf.shape(values)[1], frames < 0)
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
        "TransducerGrid TransducerList TransducerTile TransducerTileScores TransducerLattice "
        "TransducerList TransducerTile TransducerLossGrad TransducerTileGrad",
        _transducer_joint,
        [Array(("time", 19)), _LABELS, LENGTHS],
    ),
    Example(
        "TransducerGrid TransducerList TransducerTile TransducerTileScores TransducerAlign",
        _transducer_align,
        [Array(("time", 19)), _LABELS, LENGTHS],
    ),
    Example(
        "TransducerSimpleSides TransducerSimpleScores TransducerLattice TransducerWindows "
        "TransducerSimpleGrad",
        _transducer_simple,
        [Array(("time", 19)), _LABELS, LENGTHS],
    ),
    Example(
        "TransducerScores TransducerLossGrad",
        _transducer_scores,
        [Array((21,)), Array((), range(1, 19))],
    ),
    Example("TransducerLattice", _transducer_lattice, [Array(("time", 3, 4)), _LABELS]),
]
