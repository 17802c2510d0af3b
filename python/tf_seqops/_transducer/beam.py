"""Beam search, a frame at a time.

A row has S slots for hypotheses. In each round, those that stand in the row's earliest frame take
the blank or a token, and the others wait. Hypotheses with the same tokens in the same frame are
added up. Rows do not wait for each other.
"""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.limits import LARGEST_INDEX
from tf_seqops._arguments.probabilities import refuse_evidence
from tf_seqops._beams.gather_tree import trace_beams
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock.axes import merge_first_axes, size_of, take
from tf_seqops._stock.floats import infinity_where, is_nan
from tf_seqops._transducer.candidates import Beam, Candidates, extend
from tf_seqops._transducer.guides import IS_EMPTY, NEVER, WAITS, Guide
from tf_seqops._transducer.model import Model
from tf_seqops._transducer.ranking import add_up_equals, select
from tf_seqops._transducer.rounds import Rounds, list_set, without_gaps
from tf_seqops._transducer.softmaxes import first_evidence

_CARRIED = "ahead", "elapsed", "scores", "keys", "steps"


def search(model: Model, guide: Guide, carry: Any) -> tuple[tf.Tensor, tf.Tensor, dict[str, Any]]:
    """Returns the best hypothesis's steps, its score, and the next carry.

    The `[B, N, 4]` steps are a token, its frame, the frame after it, and the bits of its float32
    probability. They go back to the first call.
    """
    beam, elapsed, past = _begin(model, sum(guide.widths), carry)
    slots = tf.broadcast_to(tf.range(sum(guide.widths)), tf.shape(beam.scores))
    start = tf.stack([beam.new_tokens] * 4 + [slots], 2)

    def advance(number: tf.Tensor, beam: Beam, rounds: Rounds) -> Any:
        following, chosen = _round(model, guide, beam)
        began = tf.broadcast_to(beam.now[:, None], tf.shape(chosen.frames))
        ended = tf.minimum(tf.maximum(chosen.frames, began + 1), model.lengths[:, None])
        probability = tf.bitcast(tf.exp(tf.cast(chosen.log_probs, tf.float32)), tf.int32)
        times = began + elapsed[:, None], ended + elapsed[:, None]
        for new, shape in zip(*map(tf.nest.flatten, (following, shapes)), strict=True):
            new.set_shape(shape)
        entry = tf.stack([chosen.tokens, *times, probability, chosen.parents], 2)
        return number + 1, following, rounds.add(number, entry)

    shapes = tf.nest.map_structure(lambda x: x.shape, beam)
    shapes = shapes._replace(notes=beam.notes.shape[:2].concatenate([None]))
    rounds = Rounds.begin(start, model.most_rounds())
    count, beam, rounds = tf.while_loop(
        lambda _, beam, __: tf.reduce_any(beam.now < model.lengths),
        advance,
        (tf.constant(1, tf.int32), beam, rounds),
        (tf.TensorShape([]), shapes, tf.nest.map_structure(_invariant, rounds)),
    )
    beam = beam._replace(nan=beam.nan | refuse_evidence(beam.evidence))
    steps = _trace_back(model, rounds.stack(), count, past)
    best, scores = _best(model, guide, beam)
    following = {
        "ahead": tf.maximum(beam.frames - model.lengths[:, None], 0),
        "elapsed": elapsed + model.lengths,
        "scores": checks.mark(beam.nan[:, None], beam.scores),
        "keys": beam.keys,
        "steps": steps,
    }
    memory = [_by_slot(x, model.batch, sum(guide.widths)) for x in beam.memory]
    return take(steps, best), scores, model.to_carry(memory, **following)


def _invariant(entries: Any) -> tf.TensorShape:
    return tf.TensorShape(None) if isinstance(entries, tf.TensorArray) else entries.shape


def _by_slot(tensor: tf.Tensor, batch: Any, slots: int) -> tf.Tensor:
    return tf.reshape(
        tensor, [batch, slots, *(size_of(tensor, i) for i in range(1, tensor.shape.rank))]
    )


def _begin(model: Model, slots: int, carry: Any) -> tuple[Beam, tf.Tensor, tf.Tensor]:
    """Returns the beam, the frames of earlier calls, and their `[B, S, N, 4]` steps."""
    shape = [model.batch, slots]
    zeros, dtype = tf.zeros(shape, tf.int32), widest_type(model.dtype)
    if carry is None:
        memory = [tf.gather(x, tf.range(model.batch * slots) // slots) for x in model.start()]
        scores = tf.cast(zeros, dtype) + tf.constant([0] + [NEVER] * (slots - 1), dtype)
        ahead, elapsed, keys = zeros, tf.zeros_like(model.lengths), tf.cast(zeros, tf.int64)
        past = tf.zeros([model.batch, slots, 0, 4], tf.int32)
    else:
        memory, (ahead, elapsed, scores, keys, past) = model.from_carry(carry, *_CARRIED)
        width = size_of(scores, 1)
        fits = width == slots if isinstance(width, int) else tf.equal(width, slots)
        reason = "carry is from a search with beam_width ", width, "."
        with tf.control_dependencies(checks.require(fits, lambda: reason)):
            ahead, scores, keys = (tf.reshape(x, shape) for x in (ahead, scores, keys))
        memory = list(map(merge_first_axes, memory))
    nan = is_nan(scores[:, 0])
    scores = tf.where(nan[:, None], tf.constant(NEVER, dtype), scores)
    notes = tf.zeros([model.batch, slots, 0], tf.int32)
    now, taken = _earliest(scores, ahead), tf.zeros_like(model.lengths)
    evidence = first_evidence(model.options, carry is not None)
    beam = Beam(scores, ahead, keys, zeros - 1, notes, memory, now, taken, nan, evidence)
    return beam, elapsed, past


def _earliest(scores: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
    # Far enough from the limit for a duration to be added.
    return tf.reduce_min(tf.where(scores > NEVER / 2, frames, LARGEST_INDEX // 2), 1)


def _round(model: Model, guide: Guide, beam: Beam) -> tuple[Beam, Candidates]:
    slots, alive = sum(guide.widths), beam.scores > NEVER / 2
    goes = alive & tf.equal(beam.frames, beam.now[:, None]) & (beam.now < model.lengths)[:, None]
    listed, places = list_set(goes)
    places = tf.where(goes, places, tf.where(alive, WAITS, IS_EMPTY))
    rows = listed // slots
    heads, blank, evidence = model.join(
        rows, tf.gather(beam.now, rows), tf.gather(beam.memory[0], listed), beam.evidence
    )
    log_probs, *of_durations = map(tf.nn.log_softmax, heads)
    advice = guide.advise(beam.notes, beam.new_tokens, log_probs, places)
    candidates, terms, nan = extend(
        model, guide, beam, places, advice, [log_probs, *of_durations], blank
    )

    # With durations, two hypotheses of the same tokens can wait in different frames.
    same = tf.equal(candidates.keys[:, :, None], candidates.keys[:, None])
    same &= tf.equal(candidates.frames[:, :, None], candidates.frames[:, None])
    scores = add_up_equals(candidates.scores, same)
    kept, is_real = select(scores, terms, guide.widths, guide.threshold)
    chosen = Candidates(*(take(x, kept) for x in candidates._replace(scores=scores)))
    is_real &= ~nan[:, None]
    chosen = chosen._replace(
        scores=tf.where(is_real, chosen.scores, tf.constant(NEVER, scores.dtype)),
        tokens=tf.where(is_real, chosen.tokens, -1),
    )

    sources = tf.reshape(chosen.parents + slots * tf.range(model.batch)[:, None], [-1])
    memory = model.follow(
        [tf.gather(x, sources) for x in beam.memory], tf.reshape(chosen.tokens, [-1])
    )
    now = _earliest(chosen.scores, chosen.frames)
    taken = tf.where(tf.equal(now, beam.now), beam.taken + 1, 0)
    notes = advice.notes if advice.terms is None else take(advice.notes, chosen.parents)
    following = Beam(
        *chosen[:3], chosen.tokens, notes, memory, now, taken, beam.nan | nan, evidence
    )
    return following, chosen


def _trace_back(model: Model, rounds: tf.Tensor, count: tf.Tensor, past: tf.Tensor) -> tf.Tensor:
    """Returns each slot's `[B, S, N, 4]` steps, from `[rounds, B, S, 5]` and those before them."""
    parents, slots = rounds[..., 4], size_of(past, 1)
    own = tf.broadcast_to(tf.range(slots), tf.shape(parents))
    # A round that never ran gets -1, and so reads a slot that took no token.
    paths = trace_beams(own, parents, tf.fill([model.batch], count), -1, time_major=True)
    steps = tf.gather(rounds[..., :4], tf.maximum(paths, 0), batch_dims=2)
    steps = tf.concat([take(past, paths[0]), tf.transpose(steps, [1, 2, 0, 3])], 2)
    most = tf.shape(past)[2] + tf.minimum(model.most_rounds(), model.time * model.most_tokens)
    return _by_slot(without_gaps(merge_first_axes(steps), most), model.batch, slots)


def _best(model: Model, guide: Guide, beam: Beam) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the slot of each row's best result, and that result's score."""
    scores, keys = beam.scores, beam.keys
    ending = guide.end(beam.notes, beam.new_tokens, tf.where(scores > NEVER / 2, WAITS, IS_EMPTY))
    if ending is not None:
        keys, scores = ending[0], tf.maximum(scores + ending[1], NEVER)
    scores = add_up_equals(scores, tf.equal(keys[:, :, None], keys[:, None]))
    best = tf.argmax(scores, 1, tf.int32)
    scores = take(scores, best)
    scores = infinity_where(scores < NEVER / 2, tf.cast(scores, model.dtype), -1)
    return best, checks.mark(beam.nan, scores)
