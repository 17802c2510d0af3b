"""Beam search in stock ops, by the rules of tf_ops/ops/transducer/search/beam.h."""

from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_INDEX
from tf_seqops._arguments import checks
from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._beams.gather_tree import trace_beams
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock.axes import merge_first_axes, size_of, take
from tf_seqops._stock.floats import infinity_where, is_nan
from tf_seqops._stock.record import Record
from tf_seqops._transducer.candidates import NEVER, Beam, Candidates, extend
from tf_seqops._transducer.model import Carry, Memory, Model
from tf_seqops._transducer.softmaxes import first_evidence
from tf_seqops._transducer.stock_model import StockModel, without_gaps

# Swaps the last two axes of the steps. A carry has each slot's tokens, and then their frames.
_BY_COLUMN = 0, 1, 3, 2


def search(
    stock: StockModel, slots: int, memory: Memory, carried: Carry
) -> tuple[tf.Tensor, tf.Tensor, Carry]:
    """Returns the best `[B, N, 2]` tokens and frames, their score, and the next carry."""
    model = stock.model
    beam, elapsed, past = _begin(stock, slots, memory, carried)
    own = tf.broadcast_to(tf.range(slots), tf.shape(beam.scores))
    no_step = tf.stack([tf.zeros_like(own) - 1] * 2 + [own], 2)

    def advance(number: tf.Tensor, beam: Beam, record: Record) -> Any:
        following, chosen = _round(stock, slots, beam)
        for new, old in zip(tf.nest.flatten(following), tf.nest.flatten(beam), strict=True):
            new.set_shape(old.shape)
        frames = tf.broadcast_to(beam.now[:, None], tf.shape(chosen.tokens))
        step = tf.stack([chosen.tokens, frames, chosen.parents], 2)
        return number + 1, following, record.write(number, step)

    count, beam, record = tf.while_loop(
        lambda _, beam, __: tf.reduce_any(beam.now < stock.lengths),
        advance,
        (tf.constant(1, tf.int32), beam, stock.record(no_step).write(0, no_step)),
    )
    nan = beam.nan | refuse_evidence(beam.evidence)
    rounds = record.write(count, no_step).stack() + elapsed[:, None, None] * [0, 1, 0]
    steps = _trace_back(model, rounds, count, past)
    steps = checks.mark((beam.scores < NEVER / 2)[..., None, None], steps)
    totals = _add_up_equals(beam.scores, _are_equal(beam.keys))
    best = tf.argmax(totals, 1, tf.int32)
    scores = take(totals, best)
    scores = infinity_where(scores < NEVER / 2, tf.cast(scores, model.dtype), -1)
    following = {
        "ahead": tf.maximum(beam.frames - stock.lengths[:, None], 0),
        "elapsed": elapsed + stock.lengths,
        "scores": checks.mark(nan[:, None], beam.scores),
        "keys": beam.keys,
        "steps": tf.transpose(steps, _BY_COLUMN),
    }
    memory = [_by_slot(x, model.batch, slots) for x in beam.memory]
    return take(steps, best), checks.mark(nan, scores), model.to_carry(memory, **following)


def _by_slot(tensor: tf.Tensor, batch: Any, slots: int) -> tf.Tensor:
    return tf.reshape(
        tensor, [batch, slots, *(size_of(tensor, i) for i in range(1, tensor.shape.rank))]
    )


def _begin(
    stock: StockModel, slots: int, memory: Memory, carried: Carry
) -> tuple[Beam, tf.Tensor, tf.Tensor]:
    """Returns the beam, the frames of earlier calls, and their `[B, S, N, 2]` steps."""
    model, no_frames = stock.model, tf.zeros_like(stock.lengths)
    shape, dtype = [model.batch, slots], widest_type(model.dtype)
    if carried:
        width = size_of(carried["scores"], 1)
        fits = width == slots if isinstance(width, int) else tf.equal(width, slots)
        reason = "carry is from a search with beam_width ", width, "."
        with tf.control_dependencies(checks.require(fits, lambda: reason)):
            ahead, scores, keys = (
                tf.reshape(carried[x], shape) for x in ("ahead", "scores", "keys")
            )
        scores, past = tf.cast(scores, dtype), tf.transpose(carried["steps"], _BY_COLUMN)
    else:
        ahead, keys = tf.zeros(shape, tf.int32), tf.zeros(shape, tf.int64)
        scores = tf.zeros(shape, dtype) + tf.constant([0] + [NEVER] * (slots - 1), dtype)
        past = tf.zeros([model.batch, slots, 0, 2], tf.int32)
    nan = is_nan(scores[:, 0])
    scores = tf.where(nan[:, None], tf.constant(NEVER, dtype), scores)
    evidence = first_evidence(model.options, bool(carried))
    beam = Beam(scores, ahead, keys, memory, _earliest(scores, ahead), no_frames, nan, evidence)
    return beam, carried.get("elapsed", no_frames), past


def _earliest(scores: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
    # Far enough from the limit for a duration to be added.
    return tf.reduce_min(tf.where(scores > NEVER / 2, frames, LARGEST_INDEX // 2), 1)


def _round(stock: StockModel, slots: int, beam: Beam) -> tuple[Beam, Candidates]:
    model = stock.model
    goes = (beam.scores > NEVER / 2) & tf.equal(beam.frames, beam.now[:, None])
    goes &= (beam.now < stock.lengths)[:, None]
    heads, blank, evidence = stock.join(beam.frames, beam.memory[0], goes, beam.evidence)
    heads = [_by_slot(tf.nn.log_softmax(x), model.batch, slots) for x in heads]
    candidates, nan = extend(model, slots, beam, goes, heads, blank)

    # With durations, two hypotheses of the same tokens can wait in different frames.
    same = _are_equal(candidates.keys) & _are_equal(candidates.frames)
    scores, kept = tf.math.top_k(_add_up_equals(candidates.scores, same), slots)
    is_real = (scores > NEVER / 2) & ~nan[:, None]
    chosen = Candidates(*(take(x, kept) for x in candidates))
    scores = tf.where(is_real, scores, tf.constant(NEVER, scores.dtype))
    chosen = chosen._replace(scores=scores, tokens=tf.where(is_real, chosen.tokens, -1))

    sources = tf.reshape(chosen.parents + slots * tf.range(model.batch)[:, None], [-1])
    memory = stock.follow(
        [tf.gather(x, sources) for x in beam.memory], tf.reshape(chosen.tokens, [-1])
    )
    now = _earliest(scores, chosen.frames)
    taken = tf.where(tf.equal(now, beam.now), beam.taken + 1, 0)
    return Beam(*chosen[:3], memory, now, taken, beam.nan | nan, evidence), chosen


def _are_equal(values: tf.Tensor) -> tf.Tensor:
    """Compares every two of a row's values."""
    return tf.equal(values[:, :, None], values[:, None])


def _add_up_equals(scores: tf.Tensor, same: tf.Tensor) -> tf.Tensor:
    """Gives the best of each group its summed probability, and the others NEVER."""
    never, order = tf.constant(NEVER, scores.dtype), tf.range(tf.shape(scores)[1])
    lead = tf.where(same, scores[:, None] - scores[:, :, None], never)
    is_beaten = tf.reduce_any((lead > 0) | (tf.equal(lead, 0) & (order < order[:, None])), 2)
    total = tf.reduce_sum(tf.exp(tf.minimum(lead, 0)), 2)
    return tf.where(is_beaten, never, scores + tf.math.log(total))


def _trace_back(model: Model, rounds: tf.Tensor, count: tf.Tensor, past: tf.Tensor) -> tf.Tensor:
    """Returns each slot's `[B, S, N, 2]` steps, from `[rounds, B, S, 3]` and those before them."""
    parents, slots = rounds[..., 2], size_of(past, 1)
    own = tf.broadcast_to(tf.range(slots), tf.shape(parents))
    # A round that never ran gets -1, and so reads a slot that took no token.
    paths = trace_beams(own, parents, tf.fill([model.batch], count), -1, time_major=True)
    steps = tf.gather(rounds[..., :2], tf.maximum(paths, 0), batch_dims=2)
    steps = tf.concat([take(past, paths[0]), tf.transpose(steps, [1, 2, 0, 3])], 2)
    most = tf.shape(past)[2] + model.most_tokens_in_all()
    return _by_slot(without_gaps(merge_first_axes(steps), most), model.batch, slots)
