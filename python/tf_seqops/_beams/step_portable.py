"""One step of a beam search. tf_ops/ops/beam_step/op.h has its rules."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._arguments.probabilities import refuse_probabilities
from tf_seqops._beams.slots import ENDED, LIVE, MARKED, MISSING, Rules, Slots, Step, ranking_keys
from tf_seqops._stock import floats
from tf_seqops._stock.axes import add_up, take


class _Candidates(NamedTuple):
    """`[B, N]` tensors. Of two that tie, the earlier one wins."""

    tokens: tf.Tensor
    parents: tf.Tensor
    status: tf.Tensor
    lengths: tf.Tensor
    log_probs: tf.Tensor

    def keys(self, rules: Rules) -> tf.Tensor:
        exists = self.status > MISSING
        return ranking_keys(self.log_probs, self.lengths, rules, exists)

    def best(self, count: tf.Tensor, rules: Rules) -> "_Candidates":
        chosen = tf.math.top_k(self.keys(rules), count).indices
        return _Candidates(*(take(part, chosen) for part in self))

    def only(self, keep: tf.Tensor) -> "_Candidates":
        return self._replace(status=self.status * tf.cast(keep, tf.int64))

    def then(self, others: "_Candidates") -> "_Candidates":
        return _Candidates(*(tf.concat(pair, 1) for pair in zip(self, others, strict=True)))


def beam_step(logits: tf.Tensor, slots: Slots, sequences: tf.Tensor | None, rules: Rules) -> Step:
    """Takes what `step.beam_step` does."""
    width, size = tf.shape(logits)[1], tf.shape(logits, tf.int64)[2]
    beams = Slots(*(part[:, :width] for part in slots))
    given = _prompt_tokens(rules.prompt, beams)
    free = tf.equal(beams.status, LIVE) & (given < 0)
    refused = refuse_probabilities(logits, free) if rules.refuse_probabilities else False
    logits, broken, dead = floats.clean_frames(tf.cast(logits, slots.log_probs.dtype), free)
    ends = rules.end_tokens
    marked = tf.reduce_any(tf.equal(beams.status, MARKED) | broken | (given >= size), 1) | refused
    marked |= ~floats.is_finite(tf.cast(rules.length_penalty, logits.dtype))
    marked |= tf.reduce_any(tf.pad(tf.cast((ends < 0) | (ends >= size), tf.int32), [[0, 1]]) > 0)

    candidates = _continuations(logits, beams, given, free & ~dead, free, sequences, rules)
    chosen = candidates.best(width, rules)
    if rules.keep_finished:
        chosen = _with_pool(candidates, chosen, slots, rules)

    idle = tf.pad(ends, [[0, 1]])[0]
    idle *= tf.cast((idle >= 0) & (idle < size), tf.int64)
    marked = tf.expand_dims(marked, 1)
    found = (chosen.status > MISSING) & ~marked
    ones = tf.cast(found, tf.int64)
    following = Slots(
        status=chosen.status * ones - tf.cast(marked, tf.int64),
        lengths=chosen.lengths * ones,
        log_probs=tf.where(found, chosen.log_probs, tf.zeros([], logits.dtype)),
    )
    tokens = tf.where(found & (chosen.tokens >= 0), chosen.tokens, idle)
    step = Step(tokens, chosen.parents * ones, following)
    for part in tf.nest.flatten(step):
        part.set_shape(slots.status.shape)
    return step


def _prompt_tokens(prompt: tf.Tensor | None, beams: Slots) -> tf.Tensor:
    """Returns the token that the prompt gives each live beam next, or -1."""
    nothing = tf.zeros_like(beams.lengths) - 1
    if prompt is None:
        return nothing
    padded = tf.concat([tf.cast(prompt, tf.int64), nothing[:, :1]], 1)
    places = tf.minimum(beams.lengths, tf.shape(prompt, tf.int64)[1])
    return tf.where(tf.equal(beams.status, LIVE), take(padded, places), nothing)


def _continuations(
    logits: tf.Tensor,
    beams: Slots,
    given: tf.Tensor,
    has_logits: tf.Tensor,
    free: tf.Tensor,
    sequences: tf.Tensor | None,
    rules: Rules,
) -> _Candidates:
    """Returns each beam's best ones, beam after beam. An ended beam's token is -1."""
    batch, width, size = tf.unstack(tf.shape(logits))
    zero, lowest = tf.zeros([], logits.dtype), -floats.largest(logits.dtype)
    # A beam's continuations all have the same length, and so rank as their logits do.
    count = tf.minimum(width + tf.size(rules.end_tokens) * int(rules.keep_finished), size)
    is_end = _token_mask(tf.expand_dims(rules.end_tokens, 0), size)[0]
    banned = tf.expand_dims(beams.lengths + 1 < rules.min_length, 2) & is_end
    if sequences is not None and rules.no_repeat_ngram_size:
        banned |= _repeats(sequences, beams.lengths, rules.no_repeat_ngram_size, size)
    # Halving is exact, and leaves the lowest float free to stand for a ban.
    halves = tf.where(banned, lowest, 0.5 * tf.nn.log_softmax(logits))
    halves, tokens = tf.math.top_k(halves, count)
    allowed = tf.expand_dims(has_logits, 2) & (halves > lowest)
    log_probs = tf.expand_dims(beams.log_probs, 2) + 2 * tf.where(allowed, halves, zero)

    # A beam that has ended, or is within its prompt, has one continuation, which costs nothing.
    free, status = tf.expand_dims(free, 2), tf.expand_dims(beams.status, 2)
    exists = (allowed | (~free & tf.equal(tf.range(count), 0))) & (log_probs >= lowest)
    ends = tf.cast(free & (tf.gather(tf.cast(is_end, tf.int32), tokens) > 0), tf.int64)
    everywhere = tf.zeros_like(ends)
    parts = (
        tf.where(free, tf.cast(tokens, tf.int64), tf.expand_dims(given, 2)),
        everywhere + tf.expand_dims(tf.cast(tf.range(width), tf.int64), 1),
        (status + (ENDED - LIVE) * ends) * tf.cast(exists, tf.int64),
        everywhere + tf.expand_dims(beams.lengths, 2) + tf.cast(tf.equal(status, LIVE), tf.int64),
        tf.where(exists, log_probs, zero),
    )
    return _Candidates(*(tf.reshape(part, [batch, width * count]) for part in parts))


def _token_mask(tokens: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns `[N, size]` booleans: which tokens of the vocabulary each of N lists has."""
    rows = tf.shape(tokens)[0]
    inside = (tokens >= 0) & (tokens < tf.cast(size, tokens.dtype))
    ones = tf.cast(inside, tf.int32)
    places = tf.cast(tokens, tf.int32) * ones + size * tf.expand_dims(tf.range(rows), 1)
    # LiteRT cannot scatter nothing, so there is always one more.
    ones, places = (tf.pad(tf.reshape(x, [-1]), [[0, 1]]) for x in (ones, places))
    return tf.reshape(add_up(ones, places, rows * size), [rows, size]) > 0


def _repeats(sequences: tf.Tensor, lengths: tf.Tensor, ngram: int, size: tf.Tensor) -> tf.Tensor:
    """Returns `[B, W, size]` booleans: the tokens that would complete an n-gram again."""
    sequences = tf.pad(sequences, [[0, 0], [0, 0], [0, 1]])  # So that it is never empty.
    batch, width, steps = tf.unstack(tf.shape(sequences))
    sequences = tf.reshape(sequences, [batch * width, steps])
    lengths = tf.minimum(tf.reshape(tf.cast(lengths, tf.int32), [-1, 1]), steps - 1)
    places, back = tf.range(steps), tf.range(tf.minimum(ngram, steps))
    # Each place's n-gram is compared with the coming one, in all but its last token.
    earlier = tf.gather(sequences, tf.maximum(tf.expand_dims(places, 1) - back, 0), axis=1)
    coming = tf.expand_dims(take(sequences, tf.maximum(lengths - back, 0)), 1)
    repeats = tf.reduce_all(tf.equal(earlier, coming) | tf.equal(back, 0), 2)
    repeats &= (places >= ngram - 1) & (places < lengths)
    tokens = tf.where(repeats, sequences, tf.constant(-1, sequences.dtype))
    return tf.reshape(_token_mask(tokens, size), [batch, width, size])


def _with_pool(
    candidates: _Candidates, best: _Candidates, slots: Slots, rules: Rules
) -> _Candidates:
    """Moves those of the `best` that end to the pool, and fills their slots with other beams."""
    width = tf.shape(best.status)[1]
    status, lengths, log_probs = (part[:, width:] for part in slots)
    zeros = tf.zeros_like(status)
    parents = zeros + tf.cast(width + tf.range(width), tf.int64)
    pool = _Candidates(zeros - 1, parents, status, lengths, log_probs).then(best)
    pool = pool.only(tf.equal(pool.status, ENDED)).best(width, rules)
    live = candidates.only(tf.equal(candidates.status, LIVE)).best(width, rules)
    # A log-probability never rises. So a beam's best score comes at its next step or at its last,
    # depending on the sign of the penalty.
    soonest, last = tf.minimum(live.lengths + 1, rules.max_length), zeros + rules.max_length
    hope = tf.maximum(*(live._replace(lengths=n).keys(rules) for n in (soonest, last)))
    return live.only(hope > pool.keys(rules)[:, -1:]).then(pool)


def log_probs_gradient(
    logits: tf.Tensor, slots: Slots, prompt: tf.Tensor | None, step: Step, grad: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the gradients for the logits and for the `log_probs` that a step was given."""
    batch, width, size = (tf.shape(logits, tf.int64)[i] for i in range(3))
    count = tf.shape(grad, tf.int64)[1]
    grad = tf.where(step.slots.status > MISSING, grad, 0.0)
    rows = tf.expand_dims(tf.range(batch), 1)
    for_log_probs = tf.math.unsorted_segment_sum(grad, rows * count + step.parents, batch * count)
    for_log_probs = tf.reshape(for_log_probs, tf.shape(grad))

    free = tf.equal(slots.status, LIVE) & (_prompt_tokens(prompt, slots) < 0)
    places = (rows * width + step.parents) * size + step.tokens
    places = tf.where(take(free, step.parents), places, tf.constant(-1, tf.int64))
    chosen = tf.math.unsorted_segment_sum(grad, places, batch * width * size)
    cleaned, _, _ = floats.clean_frames(tf.cast(logits, tf.float32), free[:, :width])
    totals = tf.expand_dims(tf.where(free, for_log_probs, 0.0)[:, :width], 2)
    for_logits = tf.reshape(chosen, tf.shape(logits)) - totals * tf.nn.softmax(cleaned)
    return tf.cast(for_logits, logits.dtype), for_log_probs
