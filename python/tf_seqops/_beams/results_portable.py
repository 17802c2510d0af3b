"""The end of a beam search. tf_ops/ops/beam_results/op.h describes it."""

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._beams.gather_tree import trace_beams
from tf_seqops._beams.slots import (
    MARKED,
    MISSING,
    PENALTY_ERROR,
    Rules,
    Slots,
    ranking_keys,
    scores_of,
)
from tf_seqops._stock import floats
from tf_seqops._stock.axes import along_batch, take


def beam_results(
    history: tf.Tensor,
    steps: tf.Tensor,
    vocabulary: tf.Tensor,
    slots: Slots,
    rules: Rules,
    width: int,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Takes what `results.beam_results` does."""
    marked = tf.equal(slots.status[:, 0], MARKED)
    if rules.prompt is not None:
        marked |= _bad_prompts(rules.prompt, rules.max_length)
    penalty = rules.length_penalty
    required = checks.require(floats.is_finite(penalty), lambda: [PENALTY_ERROR, penalty, "."])
    with tf.control_dependencies(required + _require_vocabulary(rules, vocabulary)):
        marked = tf.identity(marked)

    ids, parents = history[..., 0], history[..., 1]  # LiteRT cannot unstack int64.
    tokens = trace_beams(ids, parents, tf.fill(tf.shape(ids)[1:2], steps), -1, time_major=True)
    tokens = tf.transpose(tokens, [1, 2, 0])
    if rules.keep_finished:
        keys = ranking_keys(slots.log_probs, slots.lengths, rules, slots.status > MISSING)
        # The pool goes first, so that it wins a tie.
        order = tf.constant(np.roll(np.arange(2 * width, dtype=np.int32), width))
        chosen = tf.gather(order, tf.math.top_k(tf.gather(keys, order, axis=1), width)[1])
        tokens, slots = take(tokens, chosen), Slots(*(take(part, chosen) for part in slots))
    lengths = tf.cast(slots.lengths, tf.int32)
    padding = tf.pad(rules.end_tokens, [[0, 1]], constant_values=-1)[0]
    tokens = tf.where(tf.range(tf.shape(ids)[0]) < tf.expand_dims(lengths, 2), tokens, padding)
    scores = scores_of(slots.log_probs, lengths, rules)
    scores = floats.infinity_where(tf.equal(slots.status, MISSING), scores, -1)
    tokens, lengths, scores = (
        checks.mark(along_batch(marked, x), x) for x in (tokens, lengths, scores)
    )
    return tokens, lengths, scores


def _bad_prompts(prompt: tf.Tensor, max_length: tf.Tensor) -> tf.Tensor:
    after_padding = tf.cumsum(tf.cast(prompt < 0, tf.int32), 1, exclusive=True) > 0
    too_late = tf.cast(tf.range(tf.shape(prompt)[1]), tf.int64) >= max_length
    faults = (
        (prompt < -1, [", but must be a token, or -1 for padding."]),
        (after_padding & (prompt >= 0), [", but follows padding. Pad each row at its end."]),
        (too_late & (prompt >= 0), [", but max_length, which counts the prompt, is ", max_length]),
    )
    first, second, third = (
        checks.bad_rows("prompt", prompt, bad, *reason, axes=("row", "position"))
        for bad, reason in faults
    )
    return first | second | third


def _require_vocabulary(rules: Rules, size: tf.Tensor) -> list[tf.Operation]:
    """Requires that the rules name only tokens for which there are logits."""
    ends, reason = rules.end_tokens, (", but step_fn gives ", size, " logits a beam.")
    outside = tf.pad(tf.cast((ends < 0) | (ends >= size), tf.int32), [[0, 1]])
    first = tf.gather(tf.pad(ends, [[0, 1]]), tf.argmax(outside))
    with tf.control_dependencies(
        checks.require(tf.reduce_max(outside) < 1, lambda: ["end_token is ", first, *reason])
    ):
        required = checks.require(size > 0, lambda: ["step_fn gives no logits."])
    if rules.prompt is not None:
        largest = tf.reduce_max(tf.pad(tf.reshape(rules.prompt, [-1]), [[0, 1]]))
        required += checks.require(largest < size, lambda: ["prompt has ", largest, *reason])
    return required
