import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support.runner import Runner, bad_value, to_numpy


def align(labels, logits, label_length=None, logit_length=None, **options):
    return tf_seqops.ctc_align(
        labels, logits, label_length, logit_length, logits_time_major=False, **options
    )


def assert_best(alignment, row, logits, label, blank=0, rtol=1e-6):
    """The path spells the label, no other is likelier, and the spans are the path's."""
    path, log_prob, starts, ends = (part[row] for part in to_numpy(tuple(alignment)))
    time, best = len(logits), reference.best_path_score(logits, label, blank)
    assert_allclose(log_prob, best, rtol)
    spans, t = [], 0
    if best > -np.inf:
        assert reference.spell(path[:time], blank) == list(label)
        assert_allclose(reference.log_softmax(logits)[range(time), path[:time]].sum(), best, 1e-12)
        for c, run in itertools.groupby(path[:time]):
            start, t = t, t + len(list(run))
            spans += [(start, t)] * int(c != blank)
    assert_array_equal(path[t:], -1)
    assert list(zip(starts, ends, strict=True)) == spans + [(-1, -1)] * (len(starts) - len(spans))


def check_random_rows(run, dtype):
    random = np.random.default_rng(0)
    sizes, times = [70, 0, 0, 9, 30, 40], [200, 0, 7, 8, 31, 133]
    labels = random.choice([0, 5, 19, 35], [6, 70])
    labels[4] = np.arange(70) % 36  # Hardly a frame to spare.
    logits = 5 * random.normal(size=[6, 200, 37])
    logits[5, ::3, 5] = -np.inf
    logits[np.arange(200) >= np.array(times)[:, None]] = np.nan
    logits = tf.cast(logits, dtype)
    alignment = run(lambda *a: align(*a, blank_index=-1), labels, logits, sizes, times)
    wide = tf.float64 if dtype == tf.float64 else tf.float32
    assert [part.dtype for part in alignment] == [tf.int32, wide, tf.int32, tf.int32]
    for row, frames in enumerate(to_numpy(logits)):
        label, rtol = labels[row, : sizes[row]], 1e-12 if wide == tf.float64 else 1e-6
        assert_best(alignment, row, frames[: times[row]], label, 36, rtol)


def test_random_rows(run, dtype):
    check_random_rows(run, dtype)


def test_every_instruction_set(simd, dtype):
    check_random_rows(Runner("kernel", "eager"), dtype)


def test_float64():
    check_random_rows(Runner("portable", "eager"), tf.float64)


def test_the_best_of_all_paths(path):
    logits = np.random.default_rng(0).standard_normal([6, 3], "f")
    log_probs, best = reference.log_softmax(logits), {}
    for states in sorted(
        itertools.product(range(3), repeat=6), key=lambda p: log_probs[range(6), p].sum()
    ):
        best[tuple(reference.spell(states))] = states
    labels = tf.ragged.constant(list(best), tf.int32)
    assert_array_equal(align(labels, np.stack([logits] * len(best))).path, list(best.values()))


def test_of_equal_paths_the_earliest_wins_time_major(run):
    alignment = run(lambda x: tf_seqops.ctc_align([[1, 1, 2]], x, None, None), tf.zeros([70, 1, 3]))
    assert_array_equal(alignment.path, [[1, 0, 1, 2] + [0] * 66])


@pytest.mark.parametrize(
    "labels",
    [
        tf.constant([[2, 1], [1, -1]], tf.int64),
        tf.constant([[2, 1], [0, 1]]),
        tf.ragged.constant([[2, 1], [1]]),
        tf.ragged.constant([[2, 1], [1]]).to_sparse(),
    ],
    ids=["padded", "padded in front", "ragged", "sparse"],
)
def test_spans_count_labels_without_their_padding(run, labels):
    alignment = run(align, labels, tf.one_hot([[2, 0, 1, 1], [0, 1, 1, 0]], 3))
    assert_array_equal(alignment.starts, [[0, 2], [1, -1]])
    assert_array_equal(alignment.ends, [[1, 4], [3, -1]])


def test_rows_with_no_path(run):
    labels = [[1, 2, 0], [1, 1, 0], [1, 2, 1], [2, 0, 0], [1, 0, 0], [1, 0, 0], [1, 2, 1]]
    logits = np.zeros([7, 2, 3], np.float32)
    logits[3, :, 2], logits[4, 0], logits[5, 1, 2], logits[6, 1, 0] = (
        -np.inf,
        -np.inf,
        np.inf,
        np.nan,
    )
    path, log_probs, starts, ends = run(align, labels, logits)
    assert_allclose(log_probs, [-np.log(9)] + [-np.inf] * 4 + [np.nan] * 2, 1e-6)
    assert_array_equal(path[0], [1, 2])
    for part in path, starts, ends:
        assert_array_equal(part[1:], -1)


@pytest.mark.parametrize("shape", [[0, 4, 3, 2], [2, 0, 3, 2], [2, 4, 0, 2], [2, 4, 3, 0]])
def test_empty_dimensions(run, shape):
    batch, time, classes, width = shape
    alignment = run(align, tf.fill([batch, width], -1), tf.zeros(shape[:3]))
    assert_array_equal(alignment.path, np.full([batch, time], 0 if classes else -1), strict=False)
    assert_allclose(alignment.log_probs, [-time * np.log(3) if classes else -np.inf] * batch, 1e-6)
    assert_array_equal(alignment.ends, np.full([batch, width], -1, np.int32), strict=True)


@pytest.mark.parametrize(
    ("label", "time", "message"),
    [(3, 2, "labels: row 1, position 0 is 3"), (1, 3, "logit_length: row 1 is 3")],
)
def test_bad_values(run, label, time, message):
    arguments = [[1], [label]], tf.zeros([2, 2, 3]), [1, 1], [2, time]
    if run.can_raise:
        with bad_value(message):
            run(align, *arguments)
    else:
        alignment = run(align, *arguments)
        assert_array_equal(alignment.path, [[1, 0], [-1, -1]])
        assert_array_equal(np.isnan(alignment.log_probs), [False, True])


def test_a_path_that_exists_has_a_finite_score(run):
    alignment = run(align, [[1, 2]], tf.constant([[[0, tf.float32.min, tf.float32.min]] * 2]))
    assert_array_equal(alignment.path, [[1, 2]])
    assert_array_equal(alignment.log_probs, [tf.float32.min])


def test_swapped_axes(run):
    with run.bad_shape("labels.*logits_time_major"):
        run(align, [[1]] * 2, tf.zeros([5, 2, 3]))


def test_static_shapes(path):
    specs = tf.TensorSpec([4, 5], tf.int32), tf.TensorSpec([None, 9, None])
    outputs = tf.function(align).get_concrete_function(*specs).outputs
    assert [output.shape for output in outputs] == [[4, 9], [4], [4, 5], [4, 5]]
