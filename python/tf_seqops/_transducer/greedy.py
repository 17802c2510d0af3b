"""Greedy search. In each round, a row skips its next blanks and takes the token after them.

So the predictor, which costs the most, runs about once for each token and not for each frame.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._stock.axes import take
from tf_seqops._stock.floats import zero_unless
from tf_seqops._transducer.model import LEAST_FORCED_BLANK, Memory, Model
from tf_seqops._transducer.rounds import Rounds, list_set, without_gaps
from tf_seqops._transducer.softmaxes import first_evidence

# How many frames a round joins at once. Most models have a token in every third to fifth frame.
_WINDOW = 4


class _Rows(NamedTuple):
    frames: tf.Tensor
    """[B]: where each row stands."""
    taken: tf.Tensor
    """[B]: how many tokens it has taken in that frame."""
    scores: tf.Tensor
    memory: Memory
    evidence: tf.Tensor
    """Whether the joiner has given probabilities or logits so far."""


def search(model: Model, carry: Any) -> tuple[tf.Tensor, tf.Tensor, dict[str, tf.Tensor]]:
    """Returns `[B, N, 2]` tokens and frames, the scores so far, and the next carry."""
    zeros = tf.zeros_like(model.lengths)
    if carry is None:
        memory, ahead, elapsed, scores = model.start(), zeros, zeros, tf.cast(zeros, model.dtype)
    else:
        memory, (ahead, elapsed, scores) = model.from_carry(carry, "ahead", "elapsed", "scores")

    def advance(number: tf.Tensor, rows: _Rows, rounds: Rounds) -> Any:
        following, tokens, frames = _round(model, rows)
        for new, old in zip(tf.nest.flatten(following), tf.nest.flatten(rows), strict=True):
            new.set_shape(old.shape)
        return number + 1, following, rounds.add(number, tf.stack([tokens, elapsed + frames], 1))

    _, rows, rounds = tf.while_loop(
        lambda _, rows, __: tf.reduce_any(rows.frames < model.lengths),
        advance,
        (
            1,
            _Rows(ahead, zeros, scores, memory, first_evidence(model.options, carry is not None)),
            Rounds.begin(tf.stack([zeros - 1] * 2, 1), model.most_rounds()),
        ),
    )
    most = tf.minimum(model.most_rounds(), model.time * model.most_tokens)
    steps = without_gaps(tf.transpose(rounds.stack(), [1, 0, 2]), most)
    following = {"ahead": rows.frames - model.lengths, "elapsed": elapsed + model.lengths}
    scores = checks.mark(refuse_evidence(rows.evidence), rows.scores)
    return steps, scores, model.to_carry(rows.memory, scores=scores, **following)


def _round(model: Model, rows: _Rows) -> tuple[_Rows, tf.Tensor, tf.Tensor]:
    """Returns the rows after it, and each one's token or -1, with its frame."""
    options = model.options
    window = 1 if options.durations else _WINDOW  # With durations, the model skips for itself.
    offsets = tf.range(window)
    frames = rows.frames[:, None] + offsets
    inside = frames < model.lengths[:, None]
    listed, places = list_set(inside)
    owners = listed // window
    (logits, *of_durations), blank, evidence = model.join(
        owners,
        tf.gather(tf.reshape(frames, [-1]), listed),
        tf.gather(rows.memory[0], owners),
        rows.evidence,
    )
    best = tf.reduce_max(logits, 1)
    log_sums = tf.math.log(tf.reduce_sum(tf.exp(logits - best[:, None]), 1))
    best, blanks, log_sums = (
        tf.gather(x, places) for x in (best, tf.gather(logits, blank, axis=1), log_sums)
    )

    is_full = (rows.taken >= model.most_tokens)[:, None] & tf.equal(offsets, 0)
    wants_token = inside & (blanks < best)
    is_token = tf.cast(wants_token & ~is_full, tf.int32)
    before = tf.cumsum(is_token, 1, exclusive=True)
    visited = inside & tf.equal(before, 0)
    found = tf.reduce_max(is_token, 1) > 0
    skipped = tf.reduce_sum(tf.cast(visited, tf.int32), 1) - tf.cast(found, tf.int32)
    forced = tf.maximum(blanks - best, LEAST_FORCED_BLANK)
    log_probs = tf.where(wants_token & is_full, forced, tf.zeros([], best.dtype)) - log_sums
    scores = rows.scores + tf.reduce_sum(zero_unless(visited, log_probs), 1)

    chosen = take(places, tf.minimum(skipped, window - 1))
    tokens = tf.where(found, tf.argmax(tf.gather(logits, chosen), 1, tf.int32), -1)
    moves = skipped + tf.cast(found, tf.int32) * int(options.topology == "modified")
    if options.durations:
        steps = tf.gather(tf.nn.log_softmax(of_durations[0]), chosen)
        index = tf.argmax(steps, 1, tf.int32)
        is_free = inside[:, 0] & ~(wants_token & is_full)[:, 0]
        moves = tf.maximum(moves, tf.gather(options.durations, index) * tf.cast(is_free, tf.int32))
        scores += zero_unless(is_free, tf.reduce_max(steps, 1))
        stays = tf.equal(moves, 0)
    else:
        stays = tf.equal(moves, skipped)

    taken = tf.where(stays & found, tf.where(skipped > 0, 0, rows.taken) + 1, 0)
    memory = model.follow(rows.memory, tokens)
    following = _Rows(rows.frames + moves, taken, scores, memory, evidence)
    return following, tokens, rows.frames + skipped
