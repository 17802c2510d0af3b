"""Scores cells without holding all their logits, by joining one tile of cells at a time.

Only a cell's few scores are kept. The backward pass joins each tile again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from seqops._ops.tiles import DEFAULT_MAX_BYTES, LEAST_CELLS, Cells, divide_up, floats_in_a_tile
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.turns import has_only_a_cpu
from tf_seqops._stock.axes import size_of
from tf_seqops._transducer.joiner import Joiner, Outline, join
from tf_seqops._transducer.scores_portable import without_derivative
from tf_seqops._transducer.tiles import Tiles, zeros_to_sum

# Run eagerly, each tile copies all the sums. For more tiles than this, tracing takes less time.
_MOST_EAGER_TILES = 16


def joined_scores(joiner: Joiner, tiles: Tiles, max_bytes: int = DEFAULT_MAX_BYTES) -> tf.Tensor:
    """Returns the `[B, T, V, K]` scores."""
    size, cells = tile_size(joiner.outline, tiles.sides, max_bytes), tiles.list_cells()

    def forward(slots: tf.Tensor, scores: tf.Tensor) -> list[tf.Tensor]:
        tile = tiles.gather(cells, slots)
        return [tiles.score(scores, tile, joiner.call(tile.frames, tile.predictions))]

    def backward(again: Cells, shared: list[Any], slots: tf.Tensor, *sums: tf.Tensor) -> Any:
        tile = tiles.gather(again, slots)
        inputs = [tile.frames, tile.predictions]
        terms = _gradients(joiner, inputs, shared, partial(tiles.gradient_of_logits, tile))
        return [*tiles.add(list(sums[:2]), tile, terms[:2]), *map(_add, sums[2:], terms[2:])]

    @tf.custom_gradient
    def scores_of(*sources: tf.Tensor) -> Any:
        def gradient(grad_scores: Any, variables: Any = None) -> Any:
            grad_scores = tf.convert_to_tensor(grad_scores)
            shared = [*joiner.tensors, *(variables or ())]
            # Most cells have no gradient. But noise repeats only if the tiles are the same.
            again = cells if joiner.is_random else tiles.list_cells(grad_scores)
            step = partial(backward, tiles.with_gradient(again, grad_scores), shared)
            zeros = [*tiles.first_sums(), *map(zeros_to_sum, shared)]
            second_pass = partial(_for_each_tile, again, size, step, zeros)
            sums = seeds.rewound(partial(weights.rewound, second_pass))
            sums[:2] = tiles.last_sums(sums[:2])
            grads = _as_gradients(sums, [*tiles.sides, *shared], grad_scores)
            return (grads[: len(sources)], grads[len(sources) :]) if variables else grads

        # This tells `custom_gradient` of the variables, even if there is no tile.
        reads = [variable.read_value() for variable in joiner.variables]
        (seeds, weights), first = joiner.snapshots(), tiles.first_scores()
        with tf.control_dependencies(reads + seeds.values + weights.values):
            return tiles.last_scores(_for_each_tile(cells, size, forward, [first])[0]), gradient

    return scores_of(*tiles.sides, *joiner.tensors)


def scores_of_one_tile(
    join_fn: Callable[..., Any], outline: Outline, tiles: Tiles
) -> tf.Tensor | None:
    """Joins all cells at once and eagerly, so the caller's tapes record the joiner themselves.

    Returns `None` if there are no cells, if the joiner does not have this outline, or if a value is
    not finite. From such a value, a tape would carry NaN to the joiner's weights even in a row that
    has a weight of 0.
    """
    cells = tiles.list_cells()
    if not (total := int(cells.total)):
        return None
    slots = tf.constant(np.arange(total, dtype=np.int64))
    tile = tiles.gather(cells, slots)

    @tf.custom_gradient
    def inputs_of(*sides: tf.Tensor) -> Any:
        def gradient(*terms: Any) -> list[tf.Tensor]:
            sums = tiles.add(tiles.first_sums(), tile, [*map(tf.convert_to_tensor, terms)])
            return _as_gradients(tiles.last_sums(sums), sides, tf.convert_to_tensor(terms[0]))

        return [tile.frames, tile.predictions], gradient

    @tf.custom_gradient
    def scores_of(logits: tf.Tensor) -> Any:
        def gradient(grad_scores: Any) -> tf.Tensor:
            grad_scores = tf.convert_to_tensor(grad_scores)
            again = tiles.gather(tiles.with_gradient(cells, grad_scores), slots)
            return without_derivative(tiles.gradient_of_logits(again, logits), grad_scores)

        with tf_internals.tapes_record(False):  # Or forward mode would follow these ops.
            return tiles.last_scores(tiles.score(tiles.first_scores(), tile, logits)), gradient

    frames, predictions = inputs_of(*tiles.sides)
    logits, found = join(join_fn, frames, predictions, tiles.options)
    are_finite = all(tf.reduce_all(tf.math.is_finite(x)) for x in (frames, predictions, logits))
    return scores_of(logits) if found == outline and are_finite else None


def tile_size(outline: Outline, sides: list[tf.Tensor], max_bytes: int) -> Any:
    """Returns the most cells in a tile, as an int if that is known while tracing."""
    floats = outline.width + size_of(sides[0], 2) + size_of(sides[1], 2)
    budget = floats_in_a_tile(max_bytes, outline.dtype.size, has_only_a_cpu())
    if isinstance(floats, int):
        return max(budget // max(floats, 1), LEAST_CELLS)
    return tf.maximum(budget // tf.cast(tf.maximum(floats, 1), tf.int64), LEAST_CELLS)


def _for_each_tile(
    cells: Cells, most: Any, step: Callable[..., Any], state: list[tf.Tensor]
) -> list[tf.Tensor]:
    """Replaces `state` with `step(slots, *state)`, for tiles of at `most` that many cells."""
    # All tiles have one size. Under XLA, that may not depend on data.
    is_xla = tf_internals.tracing_for_xla()
    to_share = tf.maximum(tf.size(cells.listed, tf.int64) if is_xla else cells.total, 1)
    size = divide_up(to_share, divide_up(to_share, most))
    # TensorFlow keeps a loop's int32 values on the host, and its others on the device. So neither
    # has to wait for the other in a round.
    rounds = tf.cast(divide_up(cells.total, size), tf.int32)

    def advance(done: tf.Tensor, slots: tf.Tensor, state: list[tf.Tensor]) -> tuple[Any, ...]:
        following = step(slots, *state)
        for new, old in zip(following, state, strict=True):
            new.set_shape(old.shape)
        return done + 1, slots + size, following

    def loop() -> Any:
        first = tf.constant(0), tf.range(size), state
        return tf.while_loop(lambda done, *_: done < rounds, advance, first, parallel_iterations=1)[
            2
        ]

    is_long = tf.executing_eagerly() and rounds > _MOST_EAGER_TILES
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
) -> list[Any]:
    """Joins a tile, and carries the gradient of its logits back to `inputs` and `shared`."""
    with tf_internals.tapes_record(True), tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs + shared)
        logits = joiner.call(*inputs)
    grads = tape.gradient(logits, inputs + shared, gradient_of(logits))
    return [None if x is None else tf.convert_to_tensor(x) for x in grads]


def _add(total: tf.Tensor, term: tf.Tensor | None) -> tf.Tensor:
    return total if term is None else total + tf.cast(term, total.dtype)


def _as_gradients(sums: list[tf.Tensor], sources: Any, incoming: tf.Tensor) -> list[tf.Tensor]:
    pairs = zip(sums, sources, strict=True)
    return [without_derivative(tf.cast(s, x.dtype), incoming) for s, x in pairs]
