"""The transducer's loss from the joiner and its two inputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seqops._ops.options import to_max_bytes
from seqops._ops.tiles import DEFAULT_MAX_BYTES
from tf_seqops._arguments import convert, scalars
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._runtime import public, tf_internals
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._transducer import passes, tiles_portable
from tf_seqops._transducer.grid import Grid, Rows, refuse_mask, to_rows
from tf_seqops._transducer.joiner import Joiner, Outline, last_outline
from tf_seqops._transducer.lattice import solve
from tf_seqops._transducer.options import Options, to_options
from tf_seqops._transducer.rows import find_grid
from tf_seqops._transducer.tiles import KernelTiles, Tiles


@public
def transducer_joint_loss(
    labels: Any,
    encoded: Any,
    predicted: Any,
    join_fn: Callable[[tf.Tensor, tf.Tensor], Any],
    label_length: Any,
    logit_length: Any,
    *,
    windows: Any = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    **options: Any,
) -> tf.Tensor:
    """Returns `transducer_loss` of the joined logits, without ever holding them all.

    It joins only the cells in use, a tile at a time, and again for the gradient. That reaches both
    inputs, and the variables and tensors that `join_fn` uses.

    >>> head = keras.layers.Dense(3, kernel_initializer="zeros")
    >>> def join(encoded, predicted):
    ...     return head(tf.tanh(encoded + predicted))
    >>> encoded, predicted = tf.ones([1, 2, 8]), tf.ones([1, 2, 8])
    >>> loss = tf_seqops.transducer_joint_loss([[1]], encoded, predicted, join, [1], [2])
    >>> print(f"{tf.exp(-loss[0]) * 3**3:.4f}")
    2.0000

    Args:
        labels: Dense `[B, U]`, ragged or sparse.
        encoded: `[B, T, E]`, the encoder's frames.
        predicted: `[B, U + 1, P]`, the predictor's output at the start and after each label.
        join_fn: Takes `[N, E]` and `[N, P]`, and returns `[N, C]` logits, each row from its own
            inputs alone. It must be fit to trace, even for an eager call. Keras's dropout gets the
            same mask in both passes. `tf.nn.dropout` could not, and is refused. So is a layer that
            adds a loss, as one with an `activity_regularizer` does.
        label_length: `[B]` numbers of tokens. With `None`, the padding shows them.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        windows: `[B, T, S]` positions to keep in each frame, as `transducer_simple_loss` gives
            them. Paths through other cells do not count, so this is the pruned loss.
        max_bytes: About the most that a tile's logits and inputs take, with their gradients.
        options: Those of `transducer_loss`.

    Returns:
        `[B]` losses.
    """
    refuse_mask(encoded, logit_length)
    arguments = labels, encoded, predicted, join_fn, label_length, logit_length
    return masked_joint_loss(*arguments, None, windows, max_bytes, to_options(**options))


@public
def masked_joint_loss(
    labels: Any,
    encoded: Any,
    predicted: Any,
    join_fn: Callable[[tf.Tensor, tf.Tensor], Any],
    label_length: Any,
    logit_length: Any,
    frame_mask: tf.Tensor | None,
    windows: Any,
    max_bytes: int,
    options: Options,
) -> tf.Tensor:
    """Does `transducer_joint_loss` on the frames that the `[B, T]` mask keeps."""
    arguments = labels, encoded, predicted, join_fn, label_length, logit_length
    call = to_call(*arguments, frame_mask, windows, max_bytes, options)
    sides = call.sides
    joiner = None
    if tf.executing_eagerly():
        outline = last_outline(join_fn, sides)
        outline = outline or (joiner := Joiner(join_fn, sides, options)).outline
        if (loss := call.without_a_trace(outline)) is not None:
            return loss
    joiner = joiner or Joiner(join_fn, sides, options)
    grid, tiles = call.lay_out(joiner.outline)
    scores = passes.joined_scores(joiner, tiles, call.max_bytes)
    return solve(scores, grid, options, joiner.outline.dtype)[0]


class Call(NamedTuple):
    """The arguments of a function that joins cells, converted."""

    join_fn: Callable[..., Any]
    sides: list[tf.Tensor]
    rows: Rows
    frame_mask: tf.Tensor | None
    windows: tf.Tensor | None
    max_bytes: int
    options: Options

    def lay_out(self, outline: Outline) -> tuple[Grid, Tiles]:
        """Checks the rows, and chooses between the kernels and their twins."""
        by_kernel = all(KernelTiles.can_take(x.dtype) for x in (*self.sides, outline))
        mask = self._mask_for_kernels() if by_kernel else self.frame_mask
        grid, sides = find_grid(self.rows, self.sides, outline.width, self.options, by_kernel, mask)
        if by_kernel:
            return grid, KernelTiles(sides, grid, self.windows, self.options)
        wanted, dtype = grid.used(), widest_type(outline.dtype)
        if self.windows is not None:
            _, windows = conform(
                Argument("encoded", sides[0], ("batch", "time", "features")),
                Argument("windows", self.windows, ("batch", "time", "window")),
            )
            wanted &= tiles_portable.cells_in(windows, grid.positions())
        return grid, tiles_portable.tiles_of(sides, grid.targets, wanted, self.options, dtype)

    def _mask_for_kernels(self) -> tf.Tensor | None:
        """The kernels number the cells by the padded time, so all must see the same padding.

        XLA pads a time that depends on data to a bound, which may be lower for the windows than for
        the frames. A mask of the windows' size then cuts the frames to that bound.
        """
        if self.windows is None or self.frame_mask is not None:
            return self.frame_mask
        is_known = all(x.shape[1:2].is_fully_defined() for x in (self.sides[0], self.windows))
        if is_known or not tf_internals.tracing_for_xla():
            return None
        return tf.ones(tf.shape(self.windows)[:2], tf.bool)

    def without_a_trace(self, outline: Outline) -> tf.Tensor | None:
        """Returns the loss of an eager call whose cells fit in one tile, or else `None`.

        It also gives up if the joiner no longer has this outline.
        """
        (batch, time, _), (_, positions, _) = (x.shape.as_list() for x in self.sides)
        most = passes.tile_size(outline, self.sides, self.max_bytes)
        if batch * time * positions > most:
            return None
        try:
            grid, tiles = self.lay_out(outline)
        except (ValueError, tf.errors.InvalidArgumentError):
            return None  # The labels may suit the joiner as it is now.
        scores = passes.scores_of_one_tile(self.join_fn, outline, tiles)
        return None if scores is None else solve(scores, grid, self.options, outline.dtype)[0]


def to_call(
    labels: Any,
    encoded: Any,
    predicted: Any,
    join_fn: Callable[[tf.Tensor, tf.Tensor], Any],
    label_length: Any,
    logit_length: Any,
    frame_mask: tf.Tensor | None,
    windows: Any,
    max_bytes: int,
    options: Options,
) -> Call:
    max_bytes = to_max_bytes(scalars.to_index("max_bytes", max_bytes))
    encoded = convert.to_floats("encoded", encoded)
    predicted = convert.to_floats("predicted", predicted)
    sides = conform(
        Argument("encoded", encoded, ("batch", "time", "encoder's features")),
        Argument("predicted", predicted, ("batch", "positions", "predictor's features")),
    )
    rows = to_rows(labels, label_length, logit_length, (sides[1], 1), options)
    windows = None if windows is None else convert.to_ints("windows", windows)
    return Call(join_fn, sides, rows, frame_mask, windows, max_bytes, options)
