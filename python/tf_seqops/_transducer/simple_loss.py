"""The loss of a joiner that only adds, which finds the windows for the pruned loss."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import convert, scalars
from tf_seqops._arguments.limits import IMPOSSIBLE_SCORE, LARGEST_INDEX
from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._arguments.shapes import Argument
from tf_seqops._runtime import public
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock import floats
from tf_seqops._stock.axes import size_of
from tf_seqops._transducer import softmaxes
from tf_seqops._transducer.grid import Grid, split_heads, to_rows
from tf_seqops._transducer.joiner import Joiner
from tf_seqops._transducer.lattice import solve
from tf_seqops._transducer.options import Options, to_amount, to_options
from tf_seqops._transducer.tiles import joined_scores
from tf_seqops._transducer.windows import choose_windows

# A sum of products below this may have lost some of them to underflow.
_LEAST_EXACT_SUM = {tf.float32: 1e-25, tf.float64: 1e-280}


@public
def transducer_simple_loss(
    labels: Any,
    encoder_logits: Any,
    predictor_logits: Any,
    label_length: Any,
    logit_length: Any,
    *,
    window_size: int = 5,
    predictor_scale: float = 0.0,
    **options: Any,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the loss of the joiner `encoder_logits[t] + predictor_logits[u]`, and its windows.

    It never forms that sum, so it is cheap. Train with it beside `transducer_joint_loss`, and give
    that the windows, which hold the cells where this joiner's likely paths go.

    >>> encoder_logits, predictor_logits = tf.zeros([1, 4, 3]), tf.zeros([1, 3, 3])
    >>> loss, windows = tf_seqops.transducer_simple_loss(
    ...     [[1, 2]], encoder_logits, predictor_logits, [2], [4], window_size=2
    ... )
    >>> windows[0, -1].numpy()
    array([1, 2], dtype=int32)

    Args:
        labels: Dense `[B, U]`, ragged or sparse.
        encoder_logits: `[B, T, C]`, from a projection of the encoder's frames.
        predictor_logits: `[B, U + 1, C]`, from a projection of the predictor's output.
        label_length: `[B]` numbers of tokens. With `None`, the padding shows them.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        window_size: S, the positions to keep in each frame. A path through the windows emits at
            most S - 1 labels in a frame.
        predictor_scale: The weight, from 0 to 1, that the predictor's own log-probabilities have
            beside those of the sum. k2 calls it `lm_only_scale`, and its recipes use 0.25.
        options: Those of `transducer_loss`. `from_logits` applies to each of the two sides.

    Returns:
        `[B]` losses, and `[B, T, S]` int32 windows. Those may reach past the end of a short label.
    """
    settings, size = to_options(**options), scalars.to_index("window_size", window_size)
    if not 1 <= size <= LARGEST_INDEX // 2:
        raise ValueError(f"window_size is {size}, but must be from 1 to {LARGEST_INDEX // 2}.")
    scale = to_amount("predictor_scale", predictor_scale, 1)
    encoder = convert.to_floats("encoder_logits", encoder_logits)
    predictor = convert.to_floats("predictor_logits", predictor_logits)
    rows = to_rows(labels, label_length, logit_length, encoder, (predictor, 1), settings)
    rows, (encoder, predictor) = rows.conform_to(
        Argument("encoder_logits", encoder, ("batch", "time", "classes")),
        Argument("predictor_logits", predictor, ("batch", "positions", "classes")),
    )
    grid = rows.check(tf.shape(encoder)[1], tf.shape(predictor)[1], size_of(encoder, 2), settings)
    wide = floats.sum_type(encoder, predictor)
    dtype = encoder.dtype if encoder.dtype == predictor.dtype else wide
    encoder, grid = _as_logits(encoder, grid.used_frames(), "frame", grid, settings)
    predictor, grid = _as_logits(predictor, grid.used_positions(), "position", grid, settings)
    settings = settings._replace(from_logits=True)
    scores = _scores(tf.cast(encoder, wide), tf.cast(predictor, wide), grid, scale, settings)
    loss, occupancy = solve(scores, grid, settings, dtype)
    return loss, choose_windows(occupancy, grid, size, settings)


def _as_logits(
    values: tf.Tensor, used: tf.Tensor, axis: str, grid: Grid, options: Options
) -> tuple[tf.Tensor, Grid]:
    """Applies `from_logits` to one side, whose second axis has that name."""
    softmaxes.refuse_softmax_op(values, options)
    if options.from_logits is None:
        evidence = softmaxes.evidence_in(values[:, :1], used[:, :1], options)
        evidence = softmaxes.add_evidence(evidence, values, used, options)
        return values, grid.spoilt_if(refuse_evidence(evidence))
    if options.from_logits:
        return values, grid
    return softmaxes.to_log_probs(values, used, ("row", axis), options), grid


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
            by_frame, by_position = _blank_and_target(frames.shifted, positions.shifted, grid)
        sums = tf.where(lost, tf.ones([], sums.dtype), sums)
        joint.append(by_frame + by_position[:, None] - tf.math.log(sums)[..., None])
        alone.append(by_position - tf.math.log(tf.reduce_sum(exponentials, 2, keepdims=True)))

    # The product cannot serve cells whose two sides disagree by hundreds. They are joined instead.
    scores, inexact = tf.concat(joint, 3), inexact & grid.used()
    if not tf.executing_eagerly() or tf.reduce_any(inexact):
        joiner = Joiner(tf.add, encoder, predictor, options)
        exact = joined_scores(joiner, encoder, predictor, grid.targets, inexact, options)
        scores = tf.where(inexact[..., None], exact, scores)
    if not scale:
        return scores
    mixed = (1 - scale) * scores + scale * tf.concat(alone, 2)[:, None]
    return tf.where(scores > IMPOSSIBLE_SCORE, mixed, scores)


def _blank_and_target(
    frames: tf.Tensor, positions: tf.Tensor, grid: Grid
) -> tuple[tf.Tensor, tf.Tensor]:
    """Picks the `[B, T, V, 2]` logits of the encoder, and the `[B, V, 2]` of the predictor."""
    # A position with no target reads the blank again, since no path can use that score.
    blanks = tf.zeros_like(grid.targets) + grid.blank
    classes = tf.stack([blanks, tf.where(grid.targets < 0, blanks, grid.targets)], 2)
    by_frame = tf.gather(tf.transpose(frames, [0, 2, 1]), classes, axis=1, batch_dims=1)
    return tf.transpose(by_frame, [0, 3, 1, 2]), tf.gather(positions, classes, batch_dims=2)
