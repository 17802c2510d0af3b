"""From the logits of some cells to their scores, and back for the gradient."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._runtime import Op
from tf_seqops._stock.floats import infinity_where
from tf_seqops._transducer import scores_portable
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.softmaxes import evidence_in


def score_cells(
    logits: tf.Tensor, targets: tf.Tensor, options: Options, refuse_probabilities: bool = False
) -> tf.Tensor:
    """Returns the `[N, K]` scores of `[N, C + D]` logits, given the label that leaves each cell.

    Where nothing can raise, refused probabilities get scores of `+inf`, which `were_marked` finds.
    """
    if _SCORES.has_kernel(logits.dtype):
        return _SCORES(
            logits=logits,
            targets=targets,
            blank_index=options.blank_index,
            duration_count=len(options.durations),
            refuse_probabilities=refuse_probabilities,
        )
    scores = scores_portable.score_cells(logits, targets, options)
    if not refuse_probabilities:
        return scores
    return infinity_where(refuse_evidence(evidence_in(logits, tf.constant(True), options)), scores)


def were_marked(scores: tf.Tensor) -> tf.Tensor:
    """Returns a scalar. A real score is a log-probability, and so not above 0."""
    return tf.reduce_any(scores > 1)


def gradient_of_cells(
    logits: tf.Tensor, targets: tf.Tensor, grad_scores: tf.Tensor, options: Options
) -> tf.Tensor:
    """Returns the gradient of `score_cells`, without the cost of the scores themselves."""
    if not LOSS_GRAD.has_kernel(logits.dtype):
        return scores_portable.gradient_of_cells(logits, targets, grad_scores, options)
    return _gradient_by_kernel(logits, targets, grad_scores, options.blank_index)


def _gradient_by_kernel(
    logits: tf.Tensor, targets: tf.Tensor, grad_scores: tf.Tensor, blank_index: int
) -> tf.Tensor:
    """Each cell is a row of its own."""
    gradient = LOSS_GRAD(
        logits=logits[:, None, None],
        grad_loss=-tf.ones_like(targets, tf.float32),
        occupancy=tf.cast(grad_scores, tf.float32)[:, None, None],
        targets=targets[:, None],
        blank_index=blank_index,
        already_checked=True,
    )
    return tf.squeeze(gradient, [1, 2])


def _gradient(node: tf.Operation, grad_scores: tf.Tensor) -> list[tf.Tensor]:
    logits, targets = node.inputs
    grad_scores = tf.convert_to_tensor(grad_scores)
    return [_gradient_by_kernel(logits, targets, grad_scores, node.get_attr("blank_index"))]


def refuse_second_derivative(*_: Any) -> list[tf.Tensor]:
    raise NotImplementedError(scores_portable.NO_SECOND_DERIVATIVE)


_SCORES = Op("TransducerScores", _gradient)
LOSS_GRAD = Op("TransducerLossGrad", refuse_second_derivative)
