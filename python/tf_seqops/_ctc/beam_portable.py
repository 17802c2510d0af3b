"""CTC prefix search, with the kernel's order among equal scores.

A frame's work does not grow with the prefixes. Each is known by a 64-bit hash of its tokens, and
the tokens themselves are traced back at the end. Two prefixes of one length are taken for the same
with a chance of 2^-64.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._ctc import lattice
from tf_seqops._ctc.checks import check_frames
from tf_seqops._ctc.frames import Frames
from tf_seqops._stock.axes import compact, swap_first_axes, take
from tf_seqops._stock.scan import scan, traced_when_eager

_INF = float("inf")
# The search compares every two prefixes of a row, and each such pair takes about 30 bytes.
_MOST_PAIRS = 2**27


class _Beam(NamedTuple):
    """`[B, W]` prefixes, best first. A slot without one has scores of `-inf`."""

    in_blank: tf.Tensor
    """The score of its paths that end in a blank."""
    in_token: tf.Tensor
    """The score of its paths that end in its last token."""
    last: tf.Tensor
    """Its last token, or the blank if it has none."""
    lengths: tf.Tensor
    hashes: tf.Tensor
    parent_hashes: tf.Tensor
    """The hash of the prefix without its last token."""


def ctc_beam_search_decode(
    frames: Frames, beam_width: int, top_paths: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the tokens, lengths and log-probabilities."""
    checked, _ = check_frames(frames)
    emissions, cost = lattice.emissions_of(checked, checked.bad)
    batch, time, classes = checked.logits.shape.as_list()
    if time is not None and classes is not None:
        strings = sum((classes - 1) ** length for length in range(min(time, 32) + 1))
        # The beam needs no more slots than there are labellings. `strings` counts those of up to 32
        # tokens. That is exact up to 32 frames, and with more than two classes it otherwise exceeds
        # any beam width.
        if classes > 2 or time <= 32:
            beam_width = max(top_paths, min(beam_width, strings))
    used = tf.transpose(checked.used)
    zero = _check_size(used, batch, beam_width)
    # No part of the search may start before that check, since even its first step can take minutes.
    with tf.control_dependencies([zero]):
        tokens, lengths, scores = _search(
            swap_first_axes(emissions), used, checked.blank + zero, beam_width, top_paths
        )
    log_probs = scores - cost[:, None]
    found = tf.math.is_finite(log_probs)
    tokens = tf.where(found[:, :, None], tokens, -1)
    lengths = tf.where(found, lengths, -tf.cast(tf.math.is_nan(log_probs), tf.int32))
    tokens.set_shape([batch, top_paths, time])
    for result in lengths, log_probs:
        result.set_shape([batch, top_paths])
    return tokens, lengths, lattice.to_log_probs(log_probs, frames)


def _check_size(used: tf.Tensor, batch: int | None, width: int) -> tf.Tensor:
    """Requires that a search over `[T, B]` frames fits in memory, and returns 0."""
    message = (
        f"beam_width is {width}, but in stock ops its square times the batch may be at most "
        f"{_MOST_PAIRS}. The CPU's kernel takes wider beams."
    )
    most_rows = _MOST_PAIRS // width**2
    checks.require((batch or 1) <= most_rows, lambda: [message])
    if batch is not None:
        return tf.zeros([], tf.int32)
    rows = tf.shape(used)[1]
    with tf.control_dependencies(checks.require(rows <= most_rows, lambda: [message])):
        # XLA drops the assertion, but cannot compile this reshape if there are too many rows.
        return tf.reduce_sum(tf.reshape(tf.zeros([rows], tf.int32)[:most_rows], [rows]))


@traced_when_eager
def _search(
    emissions: tf.Tensor,
    used: tf.Tensor,
    blank: tf.Tensor,
    width: tf.Tensor | int,
    paths: tf.Tensor | int,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the tokens, lengths and scores of the best `paths` after `[T, B, C]` emissions."""
    time, batch = tf.unstack(tf.shape(used))
    impossible = tf.fill([batch, width], tf.constant(-_INF, emissions.dtype))
    start = _Beam(
        in_blank=tf.where(tf.equal(tf.range(width), 0), tf.zeros([], emissions.dtype), impossible),
        in_token=impossible,
        last=tf.fill([batch, width], blank),
        lengths=tf.zeros([batch, width], tf.int32),
        hashes=tf.zeros([batch, width], tf.int64),
        parent_hashes=tf.zeros([batch, width], tf.int64),
    )

    def step(*parts: tf.Tensor) -> list[tf.Tensor]:
        beam, moves = _advance(_Beam(*parts[:-1]), parts[-1], blank, width)
        return [*beam, moves]

    def step_back(slots: tf.Tensor, moves: tf.Tensor) -> list[tf.Tensor]:
        return [take(moves[:, :, 0], slots), take(moves[:, :, 1], slots)]

    parts, moves = scan(step, start, used, [emissions], tf.zeros([batch, width, 2], tf.int32))
    best = tf.tile(tf.range(paths)[None], [batch, 1])
    added = scan(step_back, [best], used, [moves], best, reverse=True)[1].stack()
    added = tf.transpose(tf.where(used[:, :, None], added, -1), [1, 2, 0])
    added = tf.reshape(added, [batch * paths, time])
    beam = _Beam(*(part[:, :paths] for part in parts))
    tokens = tf.reshape(compact(added, added >= 0), [batch, paths, time])
    return tokens, beam.lengths, _log_add(beam.in_blank, beam.in_token)


def _advance(
    beam: _Beam, emissions: tf.Tensor, blank: tf.Tensor, width: tf.Tensor | int
) -> tuple[_Beam, tf.Tensor]:
    """Takes a beam through one frame of `[B, C]` emissions.

    Returns:
        The next beam, and its `[B, W, 2]` moves: the slot that each prefix came from, and the token
        that it added or -1.
    """
    impossible = tf.constant(-_INF, emissions.dtype)
    total = _log_add(beam.in_blank, beam.in_token)
    live = total > impossible

    # A prefix's child is that prefix with one more token. Axis 1 is the parent and axis 2 the
    # child. A repeated token is a new one only if a blank came in between.
    is_child = (
        live[:, :, None]
        & live[:, None]
        & tf.equal(beam.hashes[:, :, None], beam.parent_hashes[:, None])
    )
    is_child &= tf.equal(beam.lengths[:, None], beam.lengths[:, :, None] + 1)
    same_last = tf.equal(beam.last[:, :, None], beam.last[:, None])
    outflow = tf.where(same_last, beam.in_blank[:, :, None], total[:, :, None])
    inflow = tf.reduce_max(tf.where(is_child, outflow, impossible), 1)
    last_emission = take(emissions, beam.last)
    in_blank = total + tf.gather(emissions, blank, axis=1)[:, None]
    in_token = _log_add(beam.in_token, inflow) + last_emission

    # If the child is already in the beam, its inflow has counted these paths.
    may_repeat = tf.not_equal(beam.last, blank) & ~tf.reduce_any(is_child & same_last, 2)
    repeats = tf.where(may_repeat, beam.in_blank + last_emission, impossible)
    batch, classes = tf.unstack(tf.shape(emissions))
    count = tf.minimum(width + 1, classes)  # No worse token can enter the beam.
    is_blank = tf.equal(tf.range(classes), blank)
    best, best_tokens = tf.math.top_k(tf.where(is_blank, impossible, emissions), count)
    is_last = tf.equal(best_tokens[:, :, None], beam.last[:, None])
    has_child = tf.matmul(
        tf.cast(is_last, tf.float32), tf.cast(is_child, tf.float32), transpose_b=True
    )
    extensions = tf.where(is_last | (has_child > 0), impossible, best[:, :, None] + total[:, None])

    stays = _log_add(in_blank, in_token)
    candidates = tf.concat([stays, repeats, tf.reshape(extensions, [batch, count * width])], 1)
    scores, chosen = tf.math.top_k(candidates, width)
    kind, slots = chosen // width, chosen % width
    grows = kind > 0
    last = tf.where(kind > 1, take(best_tokens, tf.maximum(kind - 2, 0)), take(beam.last, slots))

    hashes = take(beam.hashes, slots)
    following = _Beam(
        in_blank=tf.where(grows, impossible, take(in_blank, slots)),
        in_token=tf.where(grows, scores, take(in_token, slots)),
        last=last,
        lengths=take(beam.lengths, slots) + tf.cast(grows, tf.int32),
        hashes=tf.where(grows, _hash(hashes, last), hashes),
        parent_hashes=tf.where(grows, hashes, take(beam.parent_hashes, slots)),
    )
    return following, tf.stack([slots, tf.where(grows, last, -1)], 2)


def _hash(hashes: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Adds a token to each hash, and mixes the bits with the constants of SplitMix64."""
    mixed = hashes + tf.cast(tokens, tf.int64) + 1
    for factor in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        mixed *= np.int64(factor - 2**64)
        high_half = tf.bitwise.bitwise_and(tf.bitwise.right_shift(mixed, 32), np.int64(2**32 - 1))
        mixed = tf.bitwise.bitwise_xor(mixed, high_half)
    return mixed


def _log_add(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    high, low = tf.maximum(a, b), tf.minimum(a, b)
    return tf.where(low > -_INF, high + tf.math.log1p(tf.exp(low - high)), high)
