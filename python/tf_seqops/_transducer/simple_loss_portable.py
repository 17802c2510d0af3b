"""The scores of a joiner that only adds, in stock ops."""

from typing import NamedTuple

import tensorflow as tf

from seqops._native.limits import IMPOSSIBLE_SCORE
from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock import floats
from tf_seqops._transducer import softmaxes, tiles_portable
from tf_seqops._transducer.grid import Grid, split_heads
from tf_seqops._transducer.joiner import Joiner
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.passes import joined_scores
from tf_seqops._transducer.scores_portable import token_columns

# A sum of products below this may have lost some of them to underflow.
_LEAST_EXACT_SUM = {tf.float32: 1e-25, tf.float64: 1e-280}


def score_sums(
    sides: list[tf.Tensor], grid: Grid, scale: float, options: Options
) -> tuple[tf.Tensor, Grid]:
    """Returns `[B, T, V, K]` scores, and the grid, whose rows are bad if they are probabilities."""
    if options.from_logits is None:
        for values, used in zip(sides, (grid.used_frames(), grid.used_positions()), strict=True):
            evidence = softmaxes.evidence_in(values[:, :1], used[:, :1], options)
            evidence = softmaxes.add_evidence(evidence, values, used, options)
            grid = grid.spoilt_if(refuse_evidence(evidence))
    encoder, predictor = (tf.cast(x, floats.sum_type(x)) for x in sides)
    return _scores(encoder, predictor, grid, scale, options._replace(from_logits=True)), grid


class _Side(NamedTuple):
    """One head of the encoder's or the predictor's logits."""

    shifted: tf.Tensor
    """[B, T or V, classes]. Its largest value in each step is 0."""
    broken: tf.Tensor
    """[B, T or V]: the steps in use that have no softmax. They hold zeros, as padding does."""

    @classmethod
    def of(cls, logits: tf.Tensor, used: tf.Tensor) -> "_Side":
        clean, nan, dead = floats.clean_frames(logits, used)
        clean = tf.cast(clean, widest_type(logits.dtype))
        top = tf.stop_gradient(tf.reduce_max(clean, 2, keepdims=True))
        return cls(tf.maximum(clean - top, 2 * IMPOSSIBLE_SCORE), nan | dead)


def _scores(
    encoder: tf.Tensor, predictor: tf.Tensor, grid: Grid, scale: float, options: Options
) -> tf.Tensor:
    """A softmax's sum for all cells is one matrix product of the two sides' exponentials."""
    joint, alone, inexact = [], [], tf.zeros_like(grid.used())
    heads = zip(split_heads(encoder, options), split_heads(predictor, options), strict=True)
    for i, (of_frames, of_positions) in enumerate(heads):
        frames = _Side.of(of_frames, grid.used_frames())
        positions = _Side.of(of_positions, grid.used_positions())
        exponentials = tf.exp(positions.shifted)
        sums = tf.matmul(tf.exp(frames.shifted), exponentials, transpose_b=True)
        lost = sums < _LEAST_EXACT_SUM[sums.dtype]
        inexact |= lost | frames.broken[:, :, None] | positions.broken[:, None]
        by_frame, by_position = frames.shifted[:, :, None], positions.shifted
        if i == 0:
            by_frame, by_position = _blank_and_target(frames, positions, grid, options)
        sums = tf.where(lost, tf.ones([], sums.dtype), sums)
        joint.append(by_frame + by_position[:, None] - tf.math.log(sums)[..., None])
        alone.append(by_position - tf.math.log(tf.reduce_sum(exponentials, 2, keepdims=True)))

    # The product cannot serve cells whose two sides disagree by hundreds. They are joined instead.
    scores, inexact = tf.concat(joint, 3), inexact & grid.used()
    if not tf.executing_eagerly() or tf.reduce_any(inexact):
        sides = [encoder, predictor]
        tiles = tiles_portable.tiles_of(sides, grid.targets, inexact, options, scores.dtype)
        exact = joined_scores(Joiner(tf.add, sides, options), tiles)
        scores = tf.where(inexact[..., None], exact, scores)
    if not scale:
        return scores
    mixed = (1 - scale) * scores + scale * tf.concat(alone, 2)[:, None]
    return tf.where(scores > IMPOSSIBLE_SCORE, mixed, scores)


def _blank_and_target(
    frames: _Side, positions: _Side, grid: Grid, options: Options
) -> tuple[tf.Tensor, tf.Tensor]:
    """Picks the `[B, T, V, 2]` logits of the encoder, and the `[B, V, 2]` of the predictor."""
    # A position with no target reads any class, since no path can use that score.
    classes = token_columns(positions.shifted, tf.maximum(grid.targets, 0), options)
    by_frame = tf.gather(tf.transpose(frames.shifted, [0, 2, 1]), classes, axis=1, batch_dims=1)
    by_position = tf.gather(positions.shifted, classes, batch_dims=2)
    return tf.transpose(by_frame, [0, 3, 1, 2]), by_position
