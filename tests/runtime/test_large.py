"""Tensors of more than 2^31 elements. What matters lies at their far end."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support.runner import run_python, to_numpy, with_gradient
from tests.transducer.reference import transducer

pytestmark = pytest.mark.large


def with_last(shape, last):
    """Zeros, but for the last entry of axis 0. Takes no more memory than the result."""
    return tf.pad(last[None], [[shape[0] - 1, 0]] + [[0, 0]] * (len(shape) - 1))


def gather_tree():
    last = tf.ones([2**16, 16], tf.int32)
    tree = with_last([2050, 2**16, 16], last)
    beams = tf_seqops.gather_tree(tree, tree, None, 7)
    assert_array_equal(beams[-1], last)
    assert_array_equal(beams[-2], 0 * last)


def transducer_loss():
    batch, shape = 2050, [4, 4, 2**16]
    last = tf.cast(np.random.default_rng(0).normal(size=shape), tf.float16)
    labels = [[5, 2**16 - 1, 7]] * batch
    loss, gradient = with_gradient(
        lambda x: tf_seqops.transducer_loss(labels, x, None, None, loss_dtype=tf.float32)
    )(with_last([batch, *shape], last))
    expected, expected_gradient = transducer(to_numpy(last), labels[0])
    assert_allclose(loss[-1], expected, 1e-6)
    assert_allclose(to_numpy(gradient[-1]), expected_gradient, 2**-11, 1e-6)


def ctc():
    batch, time, classes = 2050, 16, 2**16
    last = tf.cast(np.random.default_rng(0).normal(size=[time, classes]), tf.float16)
    logits = with_last([batch, time, classes], last)
    labels = [[5, classes - 1]] * batch
    loss, gradient = with_gradient(
        lambda x: tf_seqops.ctc_loss(labels, x, None, None, False, loss_dtype=tf.float32)
    )(logits)
    expected, expected_gradient = reference.ctc(to_numpy(last), labels[0])
    assert_allclose(loss[-1], expected, 1e-6)
    assert_allclose(to_numpy(gradient[-1]), expected_gradient, 2**-11, 1e-6)
    tokens = tf_seqops.ctc_greedy_decode(logits, None, logits_time_major=False).tokens
    assert_array_equal(tokens[-1], reference.greedy(to_numpy(last))[0])
    options = {"logits_time_major": False}
    alignment = tf_seqops.ctc_align(labels, logits, None, None, **options)
    assert_allclose(
        alignment.log_probs[-1], reference.best_path_score(to_numpy(last), labels[0]), 1e-6
    )
    searched = tf_seqops.ctc_beam_search_decode(logits, None, beam_width=2, **options)
    alone = tf_seqops.ctc_beam_search_decode(last[None], None, beam_width=2, **options)
    assert_array_equal(searched.tokens[-1:], alone.tokens)


def masked_mean():
    last = tf.cast(np.random.default_rng(0).integers(0, 8, [1024, 1024]), tf.float16)
    inputs = with_last([2050, 1024, 1024], last)
    mean, gradient = with_gradient(lambda x: tf_seqops.masked_mean(x, lengths=[4] * 2050))(inputs)
    assert_array_equal(mean[-1], np.mean(last[:4], 0))
    assert_array_equal(gradient[-1, :5, -1], [0.25] * 4 + [0])


@pytest.mark.parametrize("check", [gather_tree, transducer_loss, ctc, masked_mean])
def test_the_far_end_is_right(check):
    """Each has a process of its own, since TensorFlow would keep the memory from later tests.

    oneDNN is off, since its allocator would round each of `gather_tree`'s two tensors up to 16 GB.
    """
    code = f"""
        from tests.runtime import test_large
        from tests.support.runner import only_path

        with only_path("kernel"):
            test_large.{check.__name__}()
    """
    run_python(code=code, TF_ENABLE_ONEDNN_OPTS="0")
