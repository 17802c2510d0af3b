"""Greedy search in stock ops, by the rules of tf_ops/ops/transducer/search/greedy.h."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._stock.axes import take
from tf_seqops._stock.floats import zero_unless
from tf_seqops._stock.record import Record
from tf_seqops._transducer.model import Carry, Memory
from tf_seqops._transducer.softmaxes import first_evidence
from tf_seqops._transducer.stock_model import LEAST_FORCED_BLANK, StockModel, without_gaps


class _Rows(NamedTuple):
    frames: tf.Tensor
    """[B]: where each row stands."""
    taken: tf.Tensor
    """[B]: how many tokens it has taken in that frame."""
    scores: tf.Tensor
    memory: Memory
    evidence: tf.Tensor
    """Whether the joiner has given probabilities or logits so far."""


def search(stock: StockModel, memory: Memory, carried: Carry) -> tuple[tf.Tensor, tf.Tensor, Carry]:
    """Returns `[B, N, 2]` tokens and frames, the scores so far, and the next carry."""
    model, zeros = stock.model, tf.zeros_like(stock.lengths)
    ahead, elapsed = carried.get("ahead", zeros), carried.get("elapsed", zeros)
    scores = tf.cast(carried.get("scores", zeros), model.dtype)

    def advance(number: tf.Tensor, rows: _Rows, record: Record) -> Any:
        following, tokens, frames = _round(stock, rows)
        for new, old in zip(tf.nest.flatten(following), tf.nest.flatten(rows), strict=True):
            new.set_shape(old.shape)
        return number + 1, following, record.write(number, tf.stack([tokens, elapsed + frames], 1))

    no_step = tf.stack([zeros - 1] * 2, 1)
    count, rows, record = tf.while_loop(
        lambda _, rows, __: tf.reduce_any(rows.frames < stock.lengths),
        advance,
        (
            1,
            _Rows(ahead, zeros, scores, memory, first_evidence(model.options, bool(carried))),
            stock.record(no_step).write(0, no_step),
        ),
    )
    steps = tf.transpose(record.write(count, no_step).stack(), [1, 0, 2])
    following = {"ahead": rows.frames - stock.lengths, "elapsed": elapsed + stock.lengths}
    scores = checks.mark(refuse_evidence(rows.evidence), rows.scores)
    carry = model.to_carry(rows.memory, scores=scores, **following)
    return without_gaps(steps, model.most_tokens_in_all()), scores, carry


def _round(stock: StockModel, rows: _Rows) -> tuple[_Rows, tf.Tensor, tf.Tensor]:
    """Returns the rows after it, and each one's token or -1, with its frame."""
    model, options, window = stock.model, stock.model.options, stock.model.greedy_window
    offsets = tf.range(window)
    frames = rows.frames[:, None] + offsets
    inside = frames < stock.lengths[:, None]
    cells = tf.range(model.batch * window)
    (logits, *of_durations), blank, evidence = stock.join(
        frames, tf.gather(rows.memory[0], cells // window), inside, rows.evidence
    )
    best = tf.reduce_max(logits, 1)
    log_sums = tf.math.log(tf.reduce_sum(tf.exp(logits - best[:, None]), 1))
    best, blanks, log_sums, places = (
        tf.reshape(x, [model.batch, window])
        for x in (best, tf.gather(logits, blank, axis=1), log_sums, cells)
    )

    is_full = (rows.taken >= model.most_tokens)[:, None] & tf.equal(offsets, 0)
    wants_token = inside & (blanks < best)
    is_token = tf.cast(wants_token & ~is_full, tf.int32)
    before = tf.cumsum(is_token, 1, exclusive=True)
    visited = inside & tf.equal(before, 0)
    found = tf.reduce_max(is_token, 1) > 0
    skipped = tf.reduce_sum(tf.cast(visited, tf.int32), 1) - tf.cast(found, tf.int32)
    forced = tf.maximum(blanks - best - log_sums, LEAST_FORCED_BLANK)
    log_probs = tf.where(wants_token & is_full, forced, -log_sums)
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
    memory = stock.follow(rows.memory, tokens)
    following = _Rows(rows.frames + moves, taken, scores, memory, evidence)
    return following, tokens, rows.frames + skipped
