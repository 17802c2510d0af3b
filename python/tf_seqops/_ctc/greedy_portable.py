"""Greedy CTC decoding."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._ctc.checks import check_frames
from tf_seqops._ctc.frames import Frames
from tf_seqops._stock import floats
from tf_seqops._stock.axes import compact, size_of, swap_first_axes


class _BestPath(NamedTuple):
    classes: tf.Tensor
    """[B, T]: the best class of each frame."""
    is_best: tf.Tensor
    """[B, T, C]"""
    odds: tf.Tensor
    """[B, T, C]: each other class's probability over the best's. The best has 0, since its own
    ratio of 1 would swamp the rest in a sum."""
    used: tf.Tensor
    """[B, T]: the used frames of the rows that have a path."""
    nan: tf.Tensor
    """[B]"""
    dead: tf.Tensor
    """[B]"""
    blank: tf.Tensor


def ctc_greedy_decode(frames: Frames) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the tokens, lengths and log-probabilities."""
    best = _best_path(frames, tf.int32)
    zero = tf.zeros([], best.odds.dtype)
    costs = tf.where(best.used, floats.log1p(tf.reduce_sum(best.odds, 2)), zero)
    log_probs = zero - tf.reduce_sum(floats.long_sum(costs, 1), 1)
    log_probs = checks.mark(best.nan, floats.infinity_where(best.dead, log_probs, -1))
    log_probs.set_shape(best.used.shape[:1])

    path = compact(best.classes, best.used)
    previous = tf.pad(path, [[0, 0], [1, 0]], constant_values=-1)[:, :-1]
    keep = (path >= 0) & tf.not_equal(path, best.blank) & tf.not_equal(path, previous)
    lengths = checks.mark(best.nan, tf.reduce_sum(tf.cast(keep, tf.int32), 1))
    tokens = compact(path, keep)
    tokens.set_shape(best.used.shape)
    return tokens, lengths, log_probs


def log_probs_gradient(frames: Frames, grad_log_probs: tf.Tensor) -> tf.Tensor:
    """Returns the gradient for the logits: in each frame, the best class less the softmax."""
    best = _best_path(frames, tf.int64)  # int32 would leave a GPU.
    rest = tf.reduce_sum(best.odds, 2, keepdims=True)
    gradient = tf.where(best.is_best, rest, -best.odds) / (1 + rest)
    gradient *= tf.where(best.used, grad_log_probs[:, None], tf.zeros([], rest.dtype))[:, :, None]
    # Logits with no classes were given one.
    gradient = gradient[:, :, : size_of(frames.logits, 2)]
    gradient = swap_first_axes(gradient) if frames.logits_time_major else gradient
    return tf.cast(gradient, frames.logits.dtype)


def _best_path(frames: Frames, class_type: tf.DType) -> _BestPath:
    checked, _ = check_frames(frames)
    logits, nan, dead = floats.clean_frames(
        tf.cast(checked.logits, floats.sum_type(frames.logits)), checked.used
    )
    nan, dead = tf.reduce_any(nan, 1) | checked.bad, tf.reduce_any(dead, 1)
    used = checked.used & tf.expand_dims(~nan & ~dead, 1)

    # `tf.argmax` promises nothing about ties.
    count = tf.shape(logits, class_type)[2]
    classes = tf.range(count)
    is_max = tf.equal(logits, tf.reduce_max(logits, 2, keepdims=True))
    best = tf.reduce_min(tf.where(is_max, classes, count), 2)
    is_best = tf.equal(classes, tf.expand_dims(best, 2))

    zero = tf.zeros([], logits.dtype)
    top = tf.reduce_sum(floats.zero_unless(is_best, logits), 2, keepdims=True)
    odds = tf.where(is_best, zero, tf.exp(logits - top))
    return _BestPath(best, is_best, odds, used, nan, dead, checked.blank)
