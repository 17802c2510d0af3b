"""`ctc_align` with a `wildcard_index`, and `ctc_confidences`."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.ctc.test_align import align
from tests.support.runner import bad_value, raises, to_numpy

WILD = 9


def best_of_all_paths(logits, label):
    """Returns the best score, and the spans of the labels that are no wildcards."""
    log_probs = reference.log_softmax(logits)
    free = np.maximum(log_probs[:, 0], log_probs.max(1) - np.log(2))
    real = [j for j, c in enumerate(label) if c != WILD]
    best = -np.inf, None
    for cuts in itertools.combinations_with_replacement(range(len(logits) + 1), 2 * len(real)):
        spans = list(zip(cuts[::2], cuts[1::2], strict=True))
        gaps = list(zip([0, *cuts[1::2]], [*cuts[::2], len(logits)], strict=True))
        around = list(zip([-1, *real], [*real, len(label)], strict=True))
        merged = any(
            a == b and label[i] == label[j]
            for (a, b), (i, j) in zip(gaps[1:-1], around[1:-1], strict=True)
        )
        if merged or any(a == b for a, b in spans):
            continue
        score = sum(log_probs[a:b, label[j]].sum() for j, (a, b) in zip(real, spans, strict=True))
        for (a, b), (i, j) in zip(gaps, around, strict=True):
            score += (free if j - i > 1 else log_probs[:, 0])[a:b].sum()
        best = max(best, (score, spans), key=lambda entry: entry[0])
    return best


@pytest.mark.whole_matrix
def test_the_best_of_all_paths(run):
    labels = [x for n in range(4) for x in itertools.product([1, 2, WILD], repeat=n)]
    logits = 2 * np.random.default_rng(0).standard_normal([len(labels), 6, 4], "f")
    dense = tf.ragged.constant(labels, tf.int32).to_tensor(-1)
    results = run(lambda *a: align(*a, wildcard_index=WILD), dense, logits)
    for label, frames, path, score, starts, ends in zip(
        labels, logits, *to_numpy(tuple(results)), strict=True
    ):
        expected, spans = best_of_all_paths(frames.astype(np.float64), label)
        assert_allclose(score, expected, 1e-6)
        given = list(zip(label, starts, ends, strict=False))
        assert [(a, b) for c, a, b in given if c != WILD] == spans
        drawn = np.zeros(6, int)
        for j, (c, start, end) in enumerate(given):
            drawn[start:end] = c
            if c == WILD:
                assert start == (ends[j - 1] if j else 0)
                assert end == (starts[j + 1] if j + 1 < len(label) else 6)
        assert_array_equal(path, drawn)
        assert_array_equal(ends[len(label) :], -1)


def test_long_rows_on_every_instruction_set(simd, dtype):
    random = np.random.default_rng(0)
    logits = tf.cast(3 * random.standard_normal([3, 150, 5]), dtype)
    labels, lengths = random.choice([1, 2, 3, 4, WILD], [3, 50]), [150, 99, 60]
    actual = align(labels, logits, None, lengths, wildcard_index=WILD)
    log_probs = reference.log_softmax(to_numpy(logits))
    free = np.maximum(log_probs[..., 0], log_probs.max(2) - np.log(2))
    for row, length in enumerate(lengths):
        real = [c for c in labels[row] if c != WILD]
        is_wild = np.diff([-1, *np.flatnonzero(labels[row] != WILD), 50]) > 1
        blanks, tokens = np.r_[0, np.full(len(real), -np.inf)], np.full(len(real), -np.inf)
        for t in range(length):
            before = np.r_[-np.inf, tokens]
            skips = np.where(np.diff([0, *real]) != 0, before[:-1], -np.inf)
            tokens = np.max([tokens, blanks[:-1], skips], 0) + log_probs[row, t, real]
            blanks = np.maximum(blanks, before) + np.where(
                is_wild, free[row, t], log_probs[row, t, 0]
            )
        assert_allclose(actual.log_probs[row], max(blanks[-1], tokens[-1]), 1e-6)


@pytest.mark.parametrize("index", [3, -2])
def test_it_takes_no_frames_from_its_neighbours(path, index):
    logits = 9 * tf.one_hot([[1, 1, 2, 0, 2, 1, 1, 0], [1, 2, 0, 0, 0, 0, 0, 0]], 3)
    labels = [[-1, 1, index, 1], [1, index, 2, 7]]
    result = align(labels, logits, None, [8, 2], wildcard_index=index, padding_value=7)
    assert_array_equal(result.starts, [[0, 2, 5, -1], [0, 1, 1, -1]])
    assert_array_equal(result.ends, [[2, 5, 7, -1], [1, 1, 2, -1]])
    assert_array_equal(result.path[0], [1, 1, index, index, index, 1, 1, 0])


def test_rows_with_no_path(path):
    logits = np.zeros([2, 1, 3], np.float32)
    logits[1, 0, 0] = np.nan
    result = align(tf.ragged.constant([[1, WILD, 2], [WILD]]), logits, wildcard_index=WILD)
    assert_array_equal(result.log_probs, [-np.inf, np.nan])
    for part in result.path, result.starts, result.ends:
        assert_array_equal(part, -1)


def test_bad_wildcards(path):
    logits = tf.zeros([1, 4, 3])
    for options, message in (
        ({"wildcard_index": 2}, "must lie outside the 3 classes"),
        ({"wildcard_index": -1}, "not be -1"),
        ({"wildcard_index": 5, "padding_value": 5}, "are both 5"),
    ):
        with raises(ValueError, message):
            align([[1]], logits, **options)
    with bad_value("row 0, position 2 is 8, but logits has only 3 classes"):
        align([[WILD, 1, 8]], logits, wildcard_index=WILD)


@pytest.mark.parametrize("time_major", [False, True])
def test_confidences(run, dtype, time_major):
    logits = 3 * np.random.default_rng(0).standard_normal([4, 12, 5])
    logits[1, 7:], logits[3, 2] = np.nan, np.nan
    labels = [[1, 1, 4, 2], [3, WILD, 2, -1], [-1] * 4, [1, 2, -1, -1]]
    logits = tf.cast(logits, dtype)

    def both(x):
        alignment = align(labels, x, None, [12, 7, 12, 12], wildcard_index=WILD)
        x = tf.transpose(x, [1, 0, 2]) if time_major else x
        return alignment, tf_seqops.ctc_confidences(alignment, x, logits_time_major=time_major)

    (_, _, starts, ends), actual = run(both, logits)
    expected = np.zeros([4, 4], np.float32)
    for row, j in (0, 0), (0, 1), (0, 2), (0, 3), (1, 0), (1, 2):
        frames = to_numpy(logits)[row, starts[row, j] : ends[row, j]]
        expected[row, j] = np.exp(reference.log_softmax(frames))[:, labels[row][j]].max()
    assert_allclose(actual, expected, 1e-5, strict=True)


@pytest.mark.parametrize("shape", [[0, 4, 3, 2], [2, 0, 3, 2], [2, 4, 0, 2], [2, 4, 3, 0]])
def test_empty_dimensions(run, shape):
    def both(labels, logits):
        alignment = align(labels, logits, wildcard_index=WILD)
        return alignment.path, tf_seqops.ctc_confidences(alignment, logits, logits_time_major=False)

    batch, time, classes, width = shape
    path, confidences = run(both, tf.fill([batch, width], WILD), tf.zeros(shape[:3]))
    assert_array_equal(path, np.full([batch, time], (WILD if width else 0) if classes else -1))
    assert_array_equal(confidences, np.zeros([batch, width], np.float32), strict=True)


def test_confidences_name_swapped_axes():
    logits = tf.zeros([2, 5, 3])
    with raises(ValueError, "path .* logits_time_major"):
        tf_seqops.ctc_confidences(align([[1]] * 2, logits), logits)
