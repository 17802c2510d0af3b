"""A beam's hypotheses, and the steps that they can take in a round."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._stock.axes import take
from tf_seqops._stock.floats import is_nan
from tf_seqops._transducer.guides import NEVER, Advice, Guide
from tf_seqops._transducer.model import LEAST_FORCED_BLANK, Memory, Model
from tf_seqops._transducer.ranking import select


class Beam(NamedTuple):
    scores: tf.Tensor
    """[B, S]: the log-probability of the paths. An empty slot has NEVER."""
    frames: tf.Tensor
    keys: tf.Tensor
    """A hash of the tokens."""
    new_tokens: tf.Tensor
    notes: tf.Tensor
    memory: Memory
    """[B * S, ...]"""
    now: tf.Tensor
    """[B]: the earliest frame of a row's hypotheses."""
    taken: tf.Tensor
    """[B]: how many tokens those have taken in it."""
    nan: tf.Tensor
    """[B]"""
    evidence: tf.Tensor
    """Whether the joiner has given probabilities or logits so far."""


class Candidates(NamedTuple):
    """[B, count] of each."""

    scores: tf.Tensor
    frames: tf.Tensor
    keys: tf.Tensor
    parents: tf.Tensor
    tokens: tf.Tensor
    """-1 if it took the blank, or waited."""
    log_probs: tf.Tensor
    """Of that token."""


def extend(
    model: Model,
    guide: Guide,
    beam: Beam,
    places: tf.Tensor,
    advice: Advice,
    heads: list[tf.Tensor],
    blank: tf.Tensor,
) -> tuple[Candidates, tf.Tensor | None, tf.Tensor]:
    """Returns the best 2 S steps of a row's slots, their terms, and which rows have met NaN.

    That leaves S of them even if each has a twin.
    """
    dtype, goes = beam.scores.dtype, (places >= 0)[..., None]
    never, zero = tf.constant(NEVER, dtype), tf.zeros([], dtype)
    # Column 0 is the blank's, and there a slot that waits stays as it is.
    tokens = tf.pad(
        tf.where(tf.equal(advice.tokens, blank), -1, advice.tokens),
        [[0, 0], [0, 0], [1, 0]],
        constant_values=-1,
    )
    columns = tf.shape(tokens)[2]
    is_first = tf.equal(tf.range(columns), 0)
    place = tf.maximum(places, 0)
    starts = tf.cast(place, tf.int64)[..., None] * tf.shape(heads[0], tf.int64)[1]
    classes = tf.cast(tf.where(tokens >= 0, tokens, blank), tf.int64)
    log_probs = tf.cast(tf.gather(tf.reshape(heads[0], [-1]), starts + classes), dtype)
    nan = is_nan(log_probs[..., :1])
    is_full = (beam.taken >= model.most_tokens)[:, None, None]
    of_blank = tf.where(is_full, tf.maximum(log_probs, LEAST_FORCED_BLANK), log_probs)
    of_tokens = tf.where(goes & (tokens >= 0) & ~is_full, log_probs, never)
    scores = beam.scores[..., None] + tf.where(is_first, tf.where(goes, of_blank, zero), of_tokens)

    arcs = model.options.arcs()
    options = len(arcs) // 2
    if model.options.durations:
        of_durations = tf.cast(tf.gather(heads[1], place), dtype)
        nan |= is_nan(of_durations[..., :1])
        of_waiting = tf.constant([0] + [NEVER] * (options - 1), dtype)
        is_void = goes[..., None] & is_first[:, None] & [not frames for frames, _ in arcs[::2]]
        scores = scores[..., None] + tf.where(goes, of_durations, of_waiting)[:, :, None]
        scores = tf.where(is_void, never, scores)
    nan = tf.reduce_any(nan & goes, [1, 2])
    count = sum(guide.widths) * columns
    scores = tf.reshape(tf.where(scores > never, scores, never), [model.batch, count * options])
    terms = (
        None
        if advice.terms is None
        else tf.reshape(advice.terms, [model.batch, count, len(guide.widths)])
    )
    if terms is not None and options > 1:
        terms = tf.gather(terms, tf.range(count * options) // options, axis=1)

    best, is_real = select(scores, terms, [2 * width for width in guide.widths])
    choices = best // options
    parents = choices // columns
    tokens, log_probs = (
        take(tf.reshape(x, [model.batch, count]), choices) for x in (tokens, log_probs)
    )
    moves = tf.gather(
        [frames for frames, _ in arcs], 2 * (best % options) + tf.cast(tokens >= 0, tf.int32)
    )
    keys = take(beam.keys, parents)
    candidates = Candidates(
        tf.where(is_real, take(scores, best), never),
        take(beam.frames, parents) + tf.where(take(places, parents) >= 0, moves, 0),
        tf.where(tokens >= 0, _hash(keys, tokens), keys),
        parents,
        tokens,
        log_probs,
    )
    return candidates, None if terms is None else take(terms, best), nan


def _hash(keys: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """The product wraps around, and the shift brings its high bits back into play."""
    mixed = tf.bitwise.bitwise_xor(keys, tf.bitwise.right_shift(keys, 29))
    return (mixed + tf.cast(tokens + 1, tf.int64)) * tf.constant(np.int64(0x2545F4914F6CDD1D))
