"""What a beam search knows between two steps, and the rules by which it takes one."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._stock import floats

# What a slot holds, as in tf_ops/ops/beam_step/op.h. All slots of a bad row are marked.
MARKED, MISSING, ENDED, LIVE = -1, 0, 1, 2

PENALTY_ERROR = "length_penalty must be finite, but is "


class Slots(NamedTuple):
    """`[B, S]` tensors: W beams, and with `keep_finished` a pool of W more. Each is best first."""

    status: tf.Tensor
    lengths: tf.Tensor
    log_probs: tf.Tensor
    """The summed log-probabilities, or 0 without a beam."""


class Step(NamedTuple):
    tokens: tf.Tensor
    """`[B, S]`: each slot's new token. One that has none gets the first end token, or 0."""
    parents: tf.Tensor
    """`[B, S]`: the slot that each came from."""
    slots: Slots


class Rules(NamedTuple):
    """The settings of a search. Their integer tensors are int64."""

    end_tokens: tf.Tensor
    prompt: tf.Tensor | None
    min_length: tf.Tensor
    max_length: tf.Tensor
    length_penalty: tf.Tensor
    keep_finished: bool
    no_repeat_ngram_size: int
    penalize_generated: bool = False
    """Whether the length penalty has the formula of Transformers."""
    refuse_probabilities: bool = False
    defer_refusal: bool = False
    """Whether a GPU leaves that error to the search's last op, so that no step waits for it."""


def scores_of(log_probs: tf.Tensor, lengths: tf.Tensor, rules: Rules) -> tf.Tensor:
    """Returns what `[B, N]` beams are ranked by."""
    dtype = log_probs.dtype
    exponent = tf.cast(rules.length_penalty, dtype)
    exponent = tf.where(floats.is_finite(exponent), exponent, tf.zeros([], dtype))
    base = penalty_base(tf.cast(lengths, dtype), rules.prompt, rules.penalize_generated)
    return log_probs / base**exponent


def penalty_base(
    counts: tf.Tensor, prompt: tf.Tensor | None, penalize_generated: bool
) -> tf.Tensor:
    """Returns what the length penalty is the exponent of, for `[B, N]` lengths as floats."""
    if not penalize_generated:
        return (5 + counts) / 6
    if prompt is not None:
        counts -= tf.reduce_sum(tf.cast(prompt >= 0, counts.dtype), 1, keepdims=True)
    return tf.maximum(counts, 1)


def ranking_keys(
    log_probs: tf.Tensor, lengths: tf.Tensor, rules: Rules, exists: tf.Tensor
) -> tf.Tensor:
    """Returns scores for `top_k`. The lowest float stands for no beam, and all others exceed it."""
    lowest = -floats.largest(log_probs.dtype)
    scores = tf.maximum(scores_of(log_probs, lengths, rules), 0.999999 * lowest)
    return tf.where(exists, scores, lowest)
