"""Only the portable path has the loss's second derivatives."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support.derivatives import check_second_derivatives
from tests.support.runner import MODES, Runner, raises, with_gradient


def test_against_central_differences(run):
    def gradient(x, labels, lengths):
        loss, grad = reference.ctc_batch(x, labels, [2] * len(x), lengths)
        return 2 * loss[:, None, None] * grad

    if run.path == "portable":
        check_second_derivatives(run, "ctc_loss", gradient)
    else:
        with raises(NotImplementedError, r"portable\(\)"):
            check_second_derivatives(run, "ctc_loss", gradient)


@pytest.mark.exhaustive_for(mode=["graph", "xla"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("path", ["portable"], indirect=True)
def test_the_whole_hessian_of_one_frame(path, mode):
    def hessian(logits):
        gradient = with_gradient(lambda x: tf_seqops.ctc_loss([[1]], x, [1], [1]))
        rows = [
            with_gradient(lambda x: gradient(x)[1], unit)(logits)[1]
            for unit in np.eye(3)[:, None, None]
        ]
        return tf.stack(rows)[:, 0, 0]

    assert_allclose(Runner(path, mode)(hessian, tf.zeros([1, 1, 3])), np.eye(3) / 3 - 1 / 9, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("call", [lambda f: f, tf.function], ids=["eager", "graph"])
@pytest.mark.parametrize("path", ["portable"], indirect=True)
def test_the_jacobian_of_the_gradient(path, call):
    def hessian(logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            _, gradient = with_gradient(lambda x: tf_seqops.ctc_loss([[1]], x, [1], [1]))(logits)
        return tape.jacobian(gradient, logits)

    result = call(hessian)(tf.constant([[[0, 0, 0]], [[np.nan] * 3]], tf.float64))[:, 0, :, :, 0]
    assert_allclose(result[0, :, 0], np.eye(3) / 3 - 1 / 9, 1e-12)
    assert_array_equal(result[:, :, 1], 0)
