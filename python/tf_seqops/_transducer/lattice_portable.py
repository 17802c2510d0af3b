"""The transducer's lattice in stock ops, with a step for each diagonal of cells.

Going back, each arc gets its share of the paths that leave its cell. Going forward, a mass of 1
flows from the first cell and splits by those shares, which gives the occupancy.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seqops._native.limits import IMPOSSIBLE_SCORE, LARGEST_LOSS, NEGLIGIBLE_OCCUPANCY
from tf_seqops._arguments import checks
from tf_seqops._stock import floats
from tf_seqops._stock.axes import swap_first_axes
from tf_seqops._stock.scan import scan, traced_when_eager
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.scores_portable import without_derivative

# Stands for log(0), and stays far below any real weight however many arcs are added to it.
_NOWHERE = -1e30


def solve(scores: tf.Tensor, grid: Grid, options: Options) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the losses and the occupancy, in the type of the scores."""
    used, zero = grid.used()[..., None], tf.zeros([], scores.dtype)

    @tf.custom_gradient
    def loss_of(scores: tf.Tensor) -> tuple[Any, Callable[..., tf.Tensor]]:
        nan, total, flows = _flows(scores, grid, options, _sweep_all)
        finite = (total >= -LARGEST_LOSS) & ~nan
        # Only the delay penalty can make a loss negative, other than by rounding.
        counts = finite if options.delay_penalty else finite & (total < 0)
        loss = tf.where(counts, -total, zero)
        loss = loss if options.zero_infinity else floats.infinity_where(~finite, loss)
        occupancy = tf.where(used & finite[:, None, None, None], _by_column(flows, options), zero)
        occupancy = checks.mark(used & nan[:, None, None, None], occupancy)
        results = checks.mark(nan, loss), occupancy
        return results, lambda grad_loss, _: gradient_of_scores(scores, occupancy, grad_loss)

    loss, occupancy = loss_of(scores)
    return loss, occupancy


def best_path(scores: tf.Tensor, grid: Grid, options: Options) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each label's frame and score. The whole mass takes the best arc out of each cell."""
    nan, total, flows = _flows(scores, grid, options, _sweep_best)
    is_taken = tf.reduce_sum(flows[:, :, :-1, 1::2], 3) > 0
    frames = tf.reduce_sum(tf.where(is_taken, tf.range(grid.time)[:, None], 0), 1)
    log_probs = tf.reduce_sum(floats.zero_unless(is_taken, scores[:, :, :-1, 1]), 1)
    is_label, has_path = grid.used_positions()[:, 1:], ((total >= -LARGEST_LOSS) & ~nan)[:, None]
    log_probs = floats.infinity_where(~has_path, log_probs, -1)
    log_probs = floats.zero_unless(is_label, checks.mark(nan[:, None], log_probs))
    return checks.mark(~(is_label & has_path), frames), log_probs


def _flows(
    scores: tf.Tensor, grid: Grid, options: Options, sweep: Callable[..., Any]
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns which rows have a score that is no log-probability, and then what `sweep` gives."""
    used, zero = grid.used()[..., None], tf.zeros([], scores.dtype)
    moves = [[frames + positions, positions] for frames, positions in options.arcs()]
    invalid = used & (floats.is_nan(scores) | (scores > floats.largest(scores.dtype)))
    weights = _weigh_arcs(tf.where(used & ~invalid, scores, zero), grid, options)
    ring = tf.range(max(diagonals for diagonals, _ in moves))
    return tf.reduce_any(invalid, [1, 2, 3]), *sweep(weights, grid.frames, grid.sizes, moves, ring)


def gradient_of_scores(scores: tf.Tensor, occupancy: tf.Tensor, grad_loss: Any) -> tf.Tensor:
    """It is 0 wherever either factor is, even if the other is not finite."""
    factor = -tf.cast(tf.convert_to_tensor(grad_loss), scores.dtype)[:, None, None, None]
    occupancy = without_derivative(tf.cast(occupancy, scores.dtype), scores)
    zero = tf.zeros([], scores.dtype)
    return tf.where(tf.equal(occupancy, zero) | tf.equal(factor, zero), zero, occupancy * factor)


def _weigh_arcs(scores: tf.Tensor, grid: Grid, options: Options) -> tf.Tensor:
    """Returns the `[B, T, V, A]` log-weights of the arcs that leave each cell."""
    dtype = scores.dtype
    t, u = tf.range(grid.time)[:, None], tf.range(grid.positions())
    frames, sizes = grid.frames[:, None, None], grid.sizes[:, None, None]
    earliness = tf.cast(frames - 1, dtype) / 2 - tf.cast(t, dtype)
    weights = []
    for a, (duration, is_label) in enumerate(options.arcs()):
        score = scores[..., is_label]
        if options.durations:
            score += scores[..., 2 + a // 2]
        next_t, next_u = t + duration, u + is_label
        exists = (next_t < frames) & (next_u <= sizes)
        if not is_label or options.topology == "modified":
            exists |= tf.equal(next_t, frames) & tf.equal(next_u, sizes)
        exists &= (score > IMPOSSIBLE_SCORE) & (duration + is_label > 0)
        score += is_label * options.delay_penalty * earliness - options.sigma
        weights.append(tf.where(exists, score, tf.constant(_NOWHERE, dtype)))
    return tf.stack(weights, 3)


def _by_column(flows: tf.Tensor, options: Options) -> tf.Tensor:
    """Adds up the arcs that use each score."""
    blanks, labels = flows[..., 0::2], flows[..., 1::2]
    blank, label = (tf.reduce_sum(x, 3, keepdims=True) for x in (blanks, labels))
    columns = [blank, label * (1 + options.fast_emit), *[blanks + labels] * bool(options.durations)]
    negligible = blank + label < NEGLIGIBLE_OCCUPANCY
    return tf.where(negligible, tf.zeros([], flows.dtype), tf.concat(columns, 3))


@traced_when_eager
def _sweep_all(*arguments: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return _sweep(False, *arguments)


@traced_when_eager
def _sweep_best(*arguments: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return _sweep(True, *arguments)


def _sweep(
    only_best: bool,
    weights: tf.Tensor,
    frames: tf.Tensor,
    sizes: tf.Tensor,
    moves: tf.Tensor,
    ring: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the log-weight of each row's paths, and the `[B, T, V, A]` flow through each arc.

    Each arc `moves` by some diagonals and positions. Both sweeps carry `[B, V, R]` values of the
    next R diagonals, which `ring` numbers. With `only_best`, the best path alone counts.
    """
    dtype, (batch, time, positions, arcs) = weights.dtype, tf.unstack(tf.shape(weights))
    nowhere, zero = tf.constant(_NOWHERE, dtype), tf.zeros([], dtype)
    # The spare frame is for the places on a diagonal that have no cell. The spare position lets
    # even an empty grid be read.
    weights = tf.pad(weights, [[0, 0], [0, 1], [0, 1], [0, 0]], constant_values=nowhere)
    u, n = tf.range(positions + 1), tf.range(time + positions)[:, None]
    t = tf.where((n >= u) & (n - u < time), n - u, time)
    flat = tf.reshape(weights, [batch, (time + 1) * (positions + 1), arcs])
    diagonals = swap_first_axes(tf.gather(flat, t * (positions + 1) + u, axis=1))

    moves = tf.convert_to_tensor(moves)
    slots, is_label = tf.maximum(moves[:, 0] - 1, 0), moves[:, 1] > 0
    used = n < frames + sizes

    def only_at(position: tf.Tensor, value: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        return tf.where(
            tf.equal(u, position[:, None])[..., None] & tf.equal(ring, 0), value, others
        )

    def back(later: tf.Tensor, weights: tf.Tensor) -> list[tf.Tensor]:
        reached = tf.gather(later, slots, axis=2)
        above = tf.pad(reached[:, 1:], [[0, 0], [0, 1], [0, 0]], constant_values=nowhere)
        terms = tf.maximum(weights + tf.where(is_label, above, reached), nowhere)
        top = tf.reduce_max(terms, 2, keepdims=True)
        parts = (
            tf.one_hot(tf.argmax(terms, 2), arcs, dtype=dtype) if only_best else tf.exp(terms - top)
        )
        whole = tf.reduce_sum(parts, 2, keepdims=True)
        return [tf.concat([top + tf.math.log(whole), later[..., :-1]], 2), parts / whole]

    def forward(masses: tf.Tensor, shares: tf.Tensor) -> list[tf.Tensor]:
        flows = masses[..., :1] * shares
        moved = tf.where(is_label, tf.pad(flows[:, :-1], [[0, 0], [1, 0], [0, 0]]), flows)
        to_slot = tf.cast(tf.equal(slots[:, None], ring), dtype)
        arriving = tf.reduce_sum(moved[..., None] * to_slot, 2)
        return [tf.pad(masses[..., 1:], [[0, 0], [0, 0], [0, 1]]) + arriving, flows]

    like = tf.zeros([batch, positions + 1, arcs], dtype)
    end, start = only_at(sizes, zero, nowhere), only_at(tf.zeros_like(sizes), zero + 1, zero)
    (first,), shares = scan(back, [end], used, [diagonals], like, reverse=True)
    flows = swap_first_axes(scan(forward, [start], used, [shares], like)[1].stack())
    flat = tf.reshape(flows, [batch, (time + positions) * (positions + 1), arcs])
    places = (tf.range(time)[:, None] + u[:-1]) * (positions + 1) + u[:-1]
    total = tf.where(tf.equal(frames, 0) & (sizes > 0), nowhere, first[:, 0, 0])
    return total, tf.gather(flat, places, axis=1)
