"""The loss of a joiner that only adds, which finds the windows for the pruned loss."""

from typing import Any

import tensorflow as tf

from seqops._ops.options import to_window_size
from seqops._ops.transducer import choose_windows, score_sums
from tf_seqops._arguments import convert, scalars
from tf_seqops._arguments.shapes import Argument
from tf_seqops._runtime import CALLER, Op, public, shared_gradient
from tf_seqops._stock.axes import size_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._transducer import simple_loss_portable, softmaxes, windows_portable
from tf_seqops._transducer.grid import Grid, Rows, refuse_mask, to_rows
from tf_seqops._transducer.lattice import OVER_ROWS, solve
from tf_seqops._transducer.options import Options, to_amount, to_options
from tf_seqops._transducer.rows import find_grid
from tf_seqops._transducer.scores import refuse_second_derivative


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
    settings = to_options(**options)
    size = to_window_size(scalars.to_index("window_size", window_size))
    scale = to_amount("predictor_scale", predictor_scale, 1)
    encoder = convert.to_floats("encoder_logits", encoder_logits)
    predictor = convert.to_floats("predictor_logits", predictor_logits)
    refuse_mask(encoder, logit_length)
    rows = to_rows(labels, label_length, logit_length, (predictor, 1), settings)
    sides = [encoder, predictor]
    for side in sides:
        softmaxes.refuse_softmax_op(side, settings)
    dtype = encoder.dtype if encoder.dtype == predictor.dtype else sum_type(*sides)
    by_kernel = _SIDES.has_kernel(dtype)
    if settings.from_logits is False or not by_kernel:
        grid, sides = _checked(rows, sides, settings, by_kernel)
    if sides[0].dtype != sides[1].dtype:
        sides = [tf.cast(x, sum_type(*sides)) for x in sides]
    if not by_kernel:
        scores, grid = simple_loss_portable.score_sums(sides, grid, scale, settings)
        loss, occupancy = solve(scores, grid, settings._replace(from_logits=True), dtype)
        return loss, windows_portable.choose_windows(occupancy, grid, size, settings)
    scores, found = score_sums(CALLER, sides, rows.for_ops(settings), scale, settings)
    loss, occupancy = solve(scores, Grid(*found, size_of(scores, 1)), settings, dtype)
    return loss, choose_windows(CALLER, occupancy, found, size, settings.for_lattice())


def _checked(
    rows: Rows, sides: list[tf.Tensor], options: Options, by_kernel: bool
) -> tuple[Grid, list[tf.Tensor]]:
    """Returns the grid, and the two sides as logits."""
    rows, sides = rows.conform_to(
        Argument("encoder_logits", sides[0], ("batch", "time", "classes")),
        Argument("predictor_logits", sides[1], ("batch", "positions", "classes")),
    )
    grid, _ = find_grid(rows, sides, size_of(sides[0], 2), options, by_kernel)
    if options.from_logits is not False:
        return grid, sides
    return grid, [
        softmaxes.to_log_probs(sides[0], grid.used_frames(), ("row", "frame"), options),
        softmaxes.to_log_probs(sides[1], grid.used_positions(), ("row", "position"), options),
    ]


_SIDES = Op("TransducerSimpleSides", one_pass=True)
Op("TransducerSimpleScores", shared_gradient("TransducerSimpleScores"))
Op("TransducerSimpleGrad", refuse_second_derivative)
Op("TransducerWindows", batching=OVER_ROWS)
