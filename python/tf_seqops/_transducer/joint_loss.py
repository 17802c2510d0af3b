"""The transducer's loss from the joiner and its two inputs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert, scalars
from tf_seqops._arguments.shapes import Argument
from tf_seqops._runtime import public
from tf_seqops._transducer.grid import to_rows
from tf_seqops._transducer.joiner import Joiner
from tf_seqops._transducer.lattice import solve
from tf_seqops._transducer.options import to_options
from tf_seqops._transducer.scores import were_refused
from tf_seqops._transducer.tiles import DEFAULT_MAX_BYTES, joined_scores
from tf_seqops._transducer.windows import cells_in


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
            inputs alone. It is traced, even in an eager call. Keras's dropout gets the same mask in
            both passes. `tf.nn.dropout` could not, and is refused. So is a layer that adds a loss,
            as one with an `activity_regularizer` does.
        label_length: `[B]` numbers of tokens. With `None`, the padding shows them.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        windows: `[B, T, S]` positions to keep in each frame, as `transducer_simple_loss` gives
            them. Paths through other cells do not count, so this is the pruned loss.
        max_bytes: About the most that a tile's logits and inputs take, with their gradients.
        options: Those of `transducer_loss`.

    Returns:
        `[B]` losses.
    """
    settings, max_bytes = to_options(**options), scalars.to_index("max_bytes", max_bytes)
    if max_bytes <= 0:
        raise ValueError(f"max_bytes is {max_bytes}, but must be above 0.")
    encoded, predicted = (
        convert.to_floats("encoded", encoded),
        convert.to_floats("predicted", predicted),
    )
    windows = None if windows is None else convert.to_ints("windows", windows)
    rows = to_rows(labels, label_length, logit_length, encoded, (predicted, 1), settings)
    rows, (encoded, predicted, windows) = rows.conform_to(
        Argument("encoded", encoded, ("batch", "time", "encoder's features")),
        Argument("predicted", predicted, ("batch", "positions", "predictor's features")),
        Argument("windows", windows, ("batch", "time", "window")),
    )
    joiner = Joiner(join_fn, encoded, predicted, settings)
    grid = rows.check(tf.shape(encoded)[1], tf.shape(predicted)[1], joiner.width, settings)
    wanted = grid.used() if windows is None else grid.used() & cells_in(windows, grid.positions())
    scores = joined_scores(joiner, encoded, predicted, grid.targets, wanted, settings, max_bytes)
    if settings.from_logits is None:
        grid = grid.spoilt_if(were_refused(scores))
    return solve(scores, grid, settings, joiner.dtype)[0]
