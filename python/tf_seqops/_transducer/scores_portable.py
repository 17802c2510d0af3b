"""The scores of cells and their gradient, in stock ops. The cells may have several axes."""

from collections.abc import Callable

import tensorflow as tf

from seqops._native.limits import IMPOSSIBLE_SCORE
from tf_seqops._arguments import checks
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock import floats
from tf_seqops._transducer.grid import split_heads
from tf_seqops._transducer.options import Options

NO_SECOND_DERIVATIVE = (
    "The transducer's losses have no second derivative, which forward-mode differentiation needs "
    "too."
)


def score_cells(logits: tf.Tensor, targets: tf.Tensor, options: Options) -> tf.Tensor:
    dtype, axes = widest_type(logits.dtype), targets.shape.rank

    @tf.custom_gradient
    def scores_of(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[..., tf.Tensor]]:
        tokens, *durations = (
            _log_softmax(tf.cast(head, dtype)) for head in split_heads(logits, options)
        )
        columns = token_columns(tokens, targets, options)
        # The last position of a row has no target, and so reads this extra class.
        impossible = tf.constant(IMPOSSIBLE_SCORE, dtype)
        tokens = tf.pad(tokens, [[0, 0]] * axes + [[0, 1]], constant_values=impossible)
        scores = tf.concat([tf.gather(tokens, columns, batch_dims=axes), *durations], -1)
        return scores, lambda grad: gradient_of_cells(logits, targets, grad, options)

    return scores_of(logits)


def gradient_of_cells(
    logits: tf.Tensor, targets: tf.Tensor, grad_scores: tf.Tensor, options: Options
) -> tf.Tensor:
    dtype = floats.sum_type(logits)
    grad_scores = tf.cast(tf.convert_to_tensor(grad_scores), dtype)
    tokens, *durations = split_heads(tf.cast(logits, dtype), options)
    classes = tf.shape(tokens)[-1]
    chosen = tf.unstack(token_columns(tokens, targets, options), 2, -1)
    blank, label = (
        tf.one_hot(column, classes, dtype=dtype) * grad_scores[..., i : i + 1]
        for i, column in enumerate(chosen)
    )
    heads = zip([tokens, *durations], [blank + label, grad_scores[..., 2:]], strict=False)
    parts = [grad - tf.nn.softmax(x) * tf.reduce_sum(grad, -1, keepdims=True) for x, grad in heads]
    # The logits of a cell that does not count may be NaN.
    zero = tf.zeros([], dtype)
    counts = tf.reduce_any(tf.not_equal(grad_scores, zero), -1, keepdims=True)
    return tf.cast(tf.where(counts, tf.concat(parts, -1), zero), logits.dtype)


def without_derivative(result: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """No tape saw `result` come from `source`, so a second derivative must fail and not skip it."""
    result = tf.identity_n([result, source])[0]
    return tf.raw_ops.PreventGradient(input=result, message=NO_SECOND_DERIVATIVE)


def token_columns(tokens: tf.Tensor, targets: tf.Tensor, options: Options) -> tf.Tensor:
    """Returns `[..., 2]`: the classes of the blank and of the target, or C for no target."""
    classes = tf.shape(tokens)[-1]
    blank = tf.constant(options.blank_index, tf.int64) % tf.cast(tf.maximum(classes, 1), tf.int64)
    blanks = tf.zeros_like(targets) + tf.cast(blank, tf.int32)
    return tf.stack([blanks, tf.where(targets < 0, classes, targets)], -1)


def _log_softmax(logits: tf.Tensor) -> tf.Tensor:
    """It is finite, or NaN in a cell with NaN or `+inf`."""
    clean, nan, dead = floats.clean_frames(logits, tf.constant(True))
    impossible = tf.constant(IMPOSSIBLE_SCORE, logits.dtype)
    log_probs = tf.where(
        dead[..., None], impossible, tf.maximum(tf.nn.log_softmax(clean), impossible)
    )
    return checks.mark(nan[..., None], log_probs)
