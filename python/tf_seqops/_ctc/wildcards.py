"""Takes the wildcards out of labels for the portable alignment, and puts them into its results.

The search treats a wildcard as a special blank, so that it can also stand for no frames at all.
"""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.labels import Labels
from tf_seqops._ctc.checks import check_labels
from tf_seqops._ctc.frames import Frames
from tf_seqops._stock.axes import count_up_to, length_mask, take

Results = tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]
"""The fields of an `Alignment`."""


class Separated(NamedTuple):
    labels: Labels
    """Those that are no wildcards."""
    wildcards: tf.Tensor
    """[B, L]: whether a wildcard comes before label j, or for j at the length, after the last."""
    is_wildcard: tf.Tensor
    """[B, L], in the positions of the labels as they were given, without their padding."""
    is_given: tf.Tensor
    frame_counts: tf.Tensor
    blank: tf.Tensor
    bad: tf.Tensor


def separate(frames: Frames, labels: Labels, wildcard_index: int) -> Separated:
    """Checks the arguments, and separates the wildcards from the labels."""
    checked, given = check_labels(frames, labels, wildcard_index)
    outside = (wildcard_index < 0) | (wildcard_index >= checked.classes)
    reason = f"wildcard_index is {wildcard_index}, but must lie outside the "
    checks.require(outside, lambda: [reason, checked.classes, " classes."])

    width = tf.shape(given.labels)[1]
    is_given = length_mask(given.lengths, width)
    is_wildcard = is_given & tf.equal(given.labels, wildcard_index)
    real_so_far = tf.cumsum(tf.cast(is_given & ~is_wildcard, tf.int32), 1)
    counts = tf.reduce_sum(tf.cast(is_given & ~is_wildcard, tf.int32), 1)
    # Real label j lies where the count first passes j. Past the last, this gives the given length.
    places = count_up_to(tf.where(is_given, real_so_far, -1), width)
    before = tf.pad(places, [[0, 0], [1, 0]], constant_values=-1)[:, :-1]
    real = take(given.labels, tf.minimum(places, width - 1))
    real = tf.where(length_mask(counts, width), real, -1)
    real.set_shape(given.labels.shape)
    frame_counts = tf.reduce_sum(tf.cast(checked.used, tf.int32), 1)
    bad = given.bad | tf.logical_not(outside)
    wildcards = places - before > 1
    return Separated(
        Labels(real, counts), wildcards, is_wildcard, is_given, frame_counts, checked.blank, bad
    )


def restore(results: Results, labels: Separated, wildcard_index: int) -> Results:
    """Gives each wildcard the frames between its neighbours."""
    path, log_probs, starts, ends = results
    log_probs = checks.mark(labels.bad, log_probs)
    found = tf.math.is_finite(log_probs)[:, None]
    next_label = count_up_to(ends, tf.shape(path)[1])
    in_wildcard = take(tf.pad(labels.wildcards, [[0, 0], [0, 1]]), next_label)
    new_path = tf.where(in_wildcard & tf.equal(path, labels.blank), wildcard_index, path)

    # The real label at each position, or for a wildcard the next one.
    is_wildcard = labels.is_wildcard
    real = tf.cumsum(tf.cast(labels.is_given & ~is_wildcard, tf.int32), 1, exclusive=True)
    start = take(tf.where(starts >= 0, starts, labels.frame_counts[:, None]), real)
    end_before = take(tf.pad(ends, [[0, 0], [1, 0]]), real)
    # Of several wildcards in a row, the first takes all the frames.
    is_first = is_wildcard & ~tf.pad(is_wildcard, [[0, 0], [1, 0]])[:, :-1]
    new_starts = tf.where(found & labels.is_given, tf.where(is_first, end_before, start), -1)
    new_ends = tf.where(found & labels.is_given, tf.where(is_wildcard, start, take(ends, real)), -1)
    new_path = tf.where(found, new_path, -1)
    for new, old in (new_path, path), (new_starts, starts), (new_ends, ends):
        new.set_shape(old.shape)
    return new_path, log_probs, new_starts, new_ends
