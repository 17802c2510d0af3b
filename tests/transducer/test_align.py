"""`transducer_align` against a walk down every path."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.runner import raises
from tests.transducer import reference
from tests.transducer.support import draw_rows, each_variant
from tf_seqops import transducer_align


def join(encoded, predicted):
    return 3 * tf.tanh(encoded + predicted)


@each_variant
def test_it_equals_exhaustive_search(run, options):
    random, width = np.random.default_rng(0), 5 + len(options.get("durations", ()))
    labels, sizes, frames = draw_rows(7, 6, 3, 5, options)
    frames[-2:], sizes[-2:], labels[-2:] = [2, 0], 3, labels[0]
    encoded, predicted = (random.standard_normal([7, n, width], np.float32) for n in (6, 4))
    found, log_probs = run(
        lambda y, e, p, *lengths: transducer_align(
            y, e, p, join, *lengths, max_bytes=4000, **options
        ),
        *(labels, encoded, predicted, sizes, frames),
    )
    logits = 3 * np.tanh(np.float64(encoded)[:, :, None] + predicted[:, None])
    for row, (size, time) in enumerate(zip(sizes, frames, strict=True)):
        best, scores = reference.best_of_every_path(
            logits[row, :time], labels[row, :size], **options
        )
        assert_array_equal(found[row], best + [-1] * (3 - size))
        assert_allclose(log_probs[row], scores + [0] * (3 - size), 1e-5, 1e-6)


@pytest.mark.parametrize(("topology", "frames"), [("regular", [3, 3]), ("modified", [2, 3])])
def test_the_latest_of_equal_paths_wins(path, topology, frames):
    sides = tf.zeros([1, 4, 3]), tf.zeros([1, 3, 3])
    found, _ = transducer_align([[1, 2]], *sides, tf.add, None, None, topology=topology)
    assert_array_equal(found, [frames])


def test_nan_spoils_only_its_own_row(path):
    encoded = np.tile(9 * np.eye(3, dtype=np.float32)[[0, 1, 0]], [2, 1, 1])
    encoded[1, 2, 0] = np.nan
    frames, log_probs = transducer_align(
        [[1, -1]] * 2, encoded, tf.zeros([2, 3, 3]), tf.add, None, None
    )
    assert_array_equal(frames, [[1, -1], [-1, -1]])
    assert_allclose(log_probs, [[0, 0], [np.nan, 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("label", "join_fn", "message"),
    [
        (7, tf.add, "labels: row 0, position 0 is 7"),
        (1, lambda e, p: tf.sigmoid(0 * e) / 1.5, "softmax"),
    ],
)
def test_bad_input_is_named(path, label, join_fn, message):
    with raises(tf.errors.InvalidArgumentError, message):
        transducer_align([[label]], tf.ones([1, 9, 3]), tf.ones([1, 2, 3]), join_fn, None, None)
