"""Forced alignment, by Viterbi's algorithm."""

import tensorflow as tf

from seqops._native.limits import WILDCARD_COST
from tf_seqops._arguments.labels import Labels
from tf_seqops._ctc import lattice
from tf_seqops._ctc.checks import check_labels
from tf_seqops._ctc.frames import Frames
from tf_seqops._ctc.wildcards import Results, restore, separate
from tf_seqops._stock.axes import known_size, swap_first_axes, take
from tf_seqops._stock.scan import scan, traced_when_eager

_INF = float("inf")


def ctc_align(frames: Frames, labels: Labels, wildcard_index: int | None) -> Results:
    """Returns the path, its log-probability, and the labels' starts and ends."""
    if wildcard_index is None:
        return _search(frames, labels, None)
    separated = separate(frames._replace(refuse_probabilities=False), labels, wildcard_index)
    results = _search(frames, separated.labels, separated.wildcards)
    return restore(results, separated, wildcard_index)


def _search(frames: Frames, labels: Labels, wildcards: tf.Tensor | None) -> Results:
    checked, checked_labels = check_labels(frames, labels)
    states, last = lattice.lattice_states(checked, checked_labels)
    emissions, cost = lattice.emissions_of(checked, checked_labels.bad)
    columns = states
    if wildcards is not None:
        emissions, columns = _with_wildcards(emissions, states, checked.blank, wildcards)
    used = tf.transpose(checked.used)
    path, score = _viterbi(
        swap_first_axes(emissions), used, columns, lattice.may_skip(states), last
    )
    log_probs = score - cost
    found = checked.used & tf.math.is_finite(log_probs)[:, None]
    path = tf.transpose(path)

    # A label's end is its latest frame, and its start is its latest frame when time is counted
    # backwards. So both are a maximum over the frames in that label's state.
    batch, time = tf.unstack(tf.shape(path))
    width = tf.shape(checked_labels.labels)[1]
    segments = tf.minimum(path // 2, width) + (width + 1) * tf.range(batch)[:, None]
    in_label = found & tf.equal(path % 2, 1)

    def latest(values: tf.Tensor) -> tf.Tensor:
        """The greatest of the positive `values` in each label's frames, or 0."""
        values = tf.where(in_label, values, 0)
        greatest = tf.math.unsorted_segment_max(values, segments, batch * (width + 1))
        result = tf.maximum(tf.reshape(greatest, [batch, width + 1])[:, :-1], 0)
        result.set_shape([known_size(checked.logits, 0), known_size(checked_labels.labels, 1)])
        return result

    ends, frames_left = latest(tf.range(time) + 1), latest(time - tf.range(time))
    path = tf.where(found, take(states, path), -1)
    path.set_shape(checked.used.shape)
    log_probs.set_shape(checked.used.shape[:1])
    return (
        path,
        lattice.to_log_probs(log_probs, frames),
        tf.where(ends > 0, time - frames_left, -1),
        tf.where(ends > 0, ends, -1),
    )


def _with_wildcards(
    emissions: tf.Tensor, states: tf.Tensor, blank: tf.Tensor, wildcards: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Adds a class for the wildcard, and gives it to the states of the blanks that are one."""
    cost = tf.constant(WILDCARD_COST, emissions.dtype)
    added = tf.maximum(tf.gather(emissions, blank[None], axis=2), -cost)
    positions = tf.range(tf.shape(states)[1])
    is_wildcard = tf.gather(tf.pad(wildcards, [[0, 0], [0, 1]]), positions // 2, axis=1)
    columns = tf.where(is_wildcard & tf.equal(positions % 2, 0), tf.shape(emissions)[2], states)
    return tf.concat([emissions, added], 2), columns


@traced_when_eager
def _viterbi(
    emissions: tf.Tensor, used: tf.Tensor, states: tf.Tensor, may_skip: tf.Tensor, last: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `[T, B]` states of the best path through `[T, B, C]` emissions, and its score."""
    certain, impossible = tf.zeros([], emissions.dtype), tf.constant(-_INF, emissions.dtype)
    batch, size = tf.unstack(tf.shape(states))

    def forward(scores: tf.Tensor, emissions: tf.Tensor) -> list[tf.Tensor]:
        shifted = tf.pad(scores, [[0, 0], [2, 0]], constant_values=impossible)
        move, skip = shifted[:, 1:-1], tf.where(may_skip, shifted[:, :-2], impossible)
        return [tf.maximum(tf.maximum(scores, move), skip) + take(emissions, states), scores]

    def backward(state: tf.Tensor, scores: tf.Tensor) -> list[tf.Tensor]:
        """Finds the best state that leads to `state`. A tie goes to the one furthest along."""
        best = state
        for distance, allowed in (1, state > 0), (2, (state > 1) & take(may_skip, state)):
            other = tf.where(allowed, state - distance, state)
            best = tf.where(take(scores, other) > take(scores, best), other, best)
        return [best, state]

    start = tf.where(tf.equal(tf.range(size), tf.zeros([batch, 1], tf.int32)), certain, impossible)
    (final,), history = scan(forward, [start], used, [emissions], record_like=start)
    # The states in which a path may end are exactly those that lead to the last blank.
    end, _ = backward(last, final)
    _, path = scan(backward, [end], used, [history], record_like=end, reverse=True)
    return path.stack(), take(final, end)
