"""The logarithm that `from_logits=False` takes."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.support.runner import ROUNDING, bad_value, to_numpy, with_gradient
from tf_seqops._arguments.probabilities import to_log_probs

# An ordinary frame, one with a class ruled out, one with all ruled out, and an unused one.
FRAMES = [[[0.25, 0.75], [0, 1], [0, 0], [np.nan, -1]]]
USED = [[True, True, True, False]]


@pytest.mark.whole_matrix
def test_values_and_gradient(run, dtype):
    both = with_gradient(to_log_probs, np.full([1, 4, 2], 3.0))
    logits, gradient = to_numpy(run(both, tf.constant(FRAMES, dtype), USED))
    assert_allclose(logits[0], [np.log([0.25, 0.75]), [-1e9, 0], [-np.inf] * 2, [0, 0]], 2e-7)
    assert_allclose(gradient[0], [[12, 4], [0, 3], [0, 0], [0, 0]], 2 * ROUNDING[dtype])


def test_the_second_derivative(path):
    def slope(values):
        return with_gradient(to_log_probs)(values, tf.constant(USED))[1]

    _, curvature = with_gradient(slope)(tf.constant(FRAMES))
    assert_allclose(curvature[0], [[-16, -16 / 9], [0, -1], [0, 0], [0, 0]], 1e-6)


@pytest.mark.parametrize(
    "axes",
    [
        ("cell", "duration"),
        ("row", "frame", "class"),
        ("row", "position", "class"),
        ("row", "frame", "position", "class"),
    ],
)
def test_a_negative_value_is_named_by_its_axes(path, axes):
    values = np.ones([2] * len(axes), np.float32)
    values.flat[-1] = -0.5
    with bad_value(f"probabilities: {' 1, '.join(axes)} 1 is -0.5, but may not be negative"):
        to_log_probs(tf.constant(values), tf.constant(True), axes)
