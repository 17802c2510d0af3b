"""Scores cells without holding all their logits, by joining one tile of cells at a time.

Only a cell's few scores are kept. The backward pass joins each tile again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments.limits import IMPOSSIBLE_SCORE
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import has_only_a_cpu, widest_type
from tf_seqops._stock.axes import add_up, merge_first_axes
from tf_seqops._stock.floats import sum_type
from tf_seqops._stock.record import one_more
from tf_seqops._transducer.joiner import Joiner
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.scores import gradient_of_cells, score_cells
from tf_seqops._transducer.scores_portable import without_derivative

DEFAULT_MAX_BYTES = 2**28
# On a CPU, a larger tile leaves the cache, and the allocator takes fresh pages for its tensors.
_BYTES_FOR_A_CPU = 2**25
# Run eagerly, each tile copies all the sums. For more tiles than this, tracing takes less time.
_MOST_EAGER_TILES = 16
# Each tile is searched for probabilities by itself, and a few logits may sum to 1 by chance.
_LEAST_CELLS = 8


class _Tile(NamedTuple):
    """N cells. Each has its index in `[B * T * V]`, in `[B * T]` and in `[B * V]`."""

    cells: tf.Tensor
    frames: tf.Tensor
    positions: tf.Tensor
    real: tf.Tensor
    """`[N, 1]`. The others only fill the last tile up, and repeat those of the first tile."""


def joined_scores(
    joiner: Joiner,
    encoded: tf.Tensor,
    predicted: tf.Tensor,
    targets: tf.Tensor,
    wanted: tf.Tensor,
    options: Options,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> tf.Tensor:
    """Returns `[B, T, V, K]` scores, which are impossible in the cells that are not `wanted`."""
    columns, dtype = 2 + len(options.durations), widest_type(joiner.dtype)
    refuse = options.from_logits is None
    size = _tile_size(joiner, encoded, predicted, max_bytes)
    # Each has a spare row, since XLA cannot compile a read from an empty tensor.
    targets = one_more(tf.reshape(targets, [-1]))

    @tf.custom_gradient
    def scores_of(encoded: tf.Tensor, predicted: tf.Tensor, *_: tf.Tensor) -> Any:
        def inputs_of(tile: _Tile) -> list[tf.Tensor]:
            return [tf.gather(encoded, tile.frames), tf.gather(predicted, tile.positions)]

        def forward(tile: _Tile, scores: tf.Tensor) -> list[tf.Tensor]:
            logits = joiner.call(*inputs_of(tile))
            found = score_cells(logits, tf.gather(targets, tile.positions), options, refuse)
            places = tf.where(tile.real, tile.cells[:, None], count)
            return [tf.tensor_scatter_nd_update(scores, places, found)]

        def gradient(grad_scores: Any, variables: Any = None) -> Any:
            grad_scores = tf.convert_to_tensor(grad_scores)
            shared = [*joiner.tensors, *(variables or ())]

            def backward(tile: _Tile, *sums: tf.Tensor) -> list[tf.Tensor]:
                grads = tf.where(tile.real, tf.gather(grad_scores, tile.cells), tf.zeros([], dtype))
                own_targets = tf.gather(targets, tile.positions)
                of_frames, of_positions, *of_shared = _gradients(
                    joiner,
                    inputs_of(tile),
                    shared,
                    lambda logits: gradient_of_cells(logits, own_targets, grads, options),
                )
                return [
                    _add(sums[0], of_frames, tile.frames),
                    _add(sums[1], of_positions, tile.positions),
                    *map(_add, sums[2:], of_shared),
                ]

            # Most cells have no gradient. But noise repeats only if the tiles are the same.
            counts = tf.reduce_any(tf.not_equal(grad_scores[:-1], tf.zeros([], dtype)), 1)
            again = wanted if joiner.is_random else wanted & tf.reshape(counts, tf.shape(wanted))
            sources = [encoded, predicted, *shared]
            zeros = [tf.zeros(tf.shape(x), sum_type(x)) for x in sources]
            second_pass = partial(_for_each_tile, again, size, backward, zeros)
            sums = seeds.rewound(partial(weights.rewound, second_pass))
            grads = [
                without_derivative(tf.cast(s, x.dtype), grad_scores)
                for s, x in zip(sums, sources, strict=True)
            ]
            inputs = 2 + len(joiner.tensors)
            return (grads[:inputs], grads[inputs:]) if variables else grads

        # This tells `custom_gradient` of the variables, even if there is no tile.
        reads = [variable.read_value() for variable in joiner.variables]
        (seeds, weights), count = joiner.snapshots(), tf.size(wanted, tf.int64)
        impossible = tf.fill([count + 1, columns], tf.constant(IMPOSSIBLE_SCORE, dtype))
        with tf.control_dependencies(reads + seeds.values + weights.values):
            return _for_each_tile(wanted, size, forward, [impossible])[0], gradient

    flat = (one_more(merge_first_axes(x)) for x in (encoded, predicted))
    scores = scores_of(*flat, *joiner.tensors)[:-1]
    return tf.reshape(scores, tf.concat([tf.shape(wanted), [columns]], 0))


def _tile_size(
    joiner: Joiner, encoded: tf.Tensor, predicted: tf.Tensor, max_bytes: int
) -> tf.Tensor:
    """A cell has logits and two inputs, and a gradient for each. The inputs count for the joiner's
    own tensors too, which are far larger than the logits if there are few classes."""
    floats = joiner.width + tf.shape(encoded)[2] + tf.shape(predicted)[2]
    cell_bytes = 2 * joiner.dtype.size * tf.cast(tf.maximum(floats, 1), tf.int64)
    budget = min(max_bytes, _BYTES_FOR_A_CPU if has_only_a_cpu() else 2**62)
    return tf.maximum(tf.constant(budget, tf.int64) // cell_bytes, _LEAST_CELLS)


def _for_each_tile(
    wanted: tf.Tensor, most: tf.Tensor, step: Callable[..., Any], state: list[tf.Tensor]
) -> list[tf.Tensor]:
    """Replaces `state` with `step(tile, *state)`, for tiles of at `most` that many cells."""
    _, time, positions = tf.unstack(tf.maximum(tf.shape(wanted, tf.int64), 1), 3)
    ones, total = tf.cast(tf.reshape(wanted, [-1]), tf.int64), tf.size(wanted, tf.int64)
    count = tf.reduce_sum(ones)
    places = tf.where(ones > 0, tf.cumsum(ones, exclusive=True), total)
    listed = add_up(tf.range(total), places, total + 1)
    # All tiles have one size. Under XLA, that may not depend on data.
    to_share = tf.maximum(total if tf_internals.tracing_for_xla() else count, 1)
    size = _divide_up(to_share, _divide_up(to_share, most))

    def advance(start: tf.Tensor, state: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        slots = start + tf.range(size)
        real = slots < count
        cells = tf.gather(listed, slots % tf.maximum(count, 1))
        frames = cells // positions
        tile = _Tile(cells, frames, frames // time * positions + cells % positions, real[:, None])
        following = step(tile, *state)
        for new, old in zip(following, state, strict=True):
            new.set_shape(old.shape)
        return start + size, following

    def loop() -> Any:
        first = tf.zeros([], tf.int64)
        return tf.while_loop(
            lambda i, _: i < count, advance, (first, state), parallel_iterations=1
        )[1]

    is_long = tf.executing_eagerly() and count > _MOST_EAGER_TILES * size
    # For a persistent tape, a traced loop would keep every tile's logits to be differentiated.
    with tf_internals.tapes_record(False):
        # In a loop of TF1's own, neither a tape nor the forward pass's tensors could be used.
        if is_long or tf_internals.in_a_tf1_graph():
            return list(tf.function(loop, autograph=False).get_concrete_function()())
        return list(loop())


def _gradients(
    joiner: Joiner,
    inputs: list[tf.Tensor],
    shared: list[Any],
    gradient_of: Callable[[tf.Tensor], tf.Tensor],
) -> Any:
    """Joins a tile, and carries the gradient of its logits back to `inputs` and `shared`."""
    with tf_internals.tapes_record(True), tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs + shared)
        logits = joiner.call(*inputs)
    return tape.gradient(logits, inputs + shared, gradient_of(logits))


def _add(total: tf.Tensor, term: Any, rows: tf.Tensor | None = None) -> tf.Tensor:
    """Adds a gradient, which may be absent, to a sum or to some rows of it."""
    if term is None:
        return total
    term = tf.cast(tf.convert_to_tensor(term), total.dtype)
    return total + term if rows is None else tf.tensor_scatter_nd_add(total, rows[:, None], term)


def _divide_up(count: tf.Tensor, divisor: tf.Tensor) -> tf.Tensor:
    return (count + divisor - 1) // divisor
