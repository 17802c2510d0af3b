"""Beside a GPU, one thread at a time runs the stock ops of an eager call."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import tensorflow as tf

import tf_seqops
from tf_seqops._runtime import library, turns

_PATIENCE = 60


def beside_a_gpu(has_one=True):
    return mock.patch.object(turns, "has_only_a_cpu", return_value=not has_one)


def search(visit):
    """Calls `visit` among the stock ops of each step."""

    def step(tokens, state):
        visit()
        return tf_seqops.masked_mean(tf.zeros([len(tokens), 1, 4])), state

    return tf_seqops.beam_search(step, (), [1], 0, beam_width=2, max_length=3)


def in_two_threads(function, *arguments):
    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(function, *arguments) for _ in range(2)]:
            future.result(_PATIENCE)


def test_two_threads_are_never_among_stock_ops_at_once(kernels):
    inside = threading.Lock()

    def visit():
        assert inside.acquire(blocking=False)
        time.sleep(0.05)
        inside.release()

    with beside_a_gpu():
        in_two_threads(search, visit)


def test_without_a_gpu_they_are(kernels):
    both = threading.Barrier(2, timeout=_PATIENCE)
    with beside_a_gpu(False):
        in_two_threads(search, both.wait)


def test_kernels_run_at_the_same_time(kernels):
    both, kernel = threading.Barrier(2, timeout=_PATIENCE), library.ops.seq_ops_masked_mean

    def meet(**arguments):
        both.wait()
        return kernel(**arguments)

    with beside_a_gpu(), mock.patch.object(library.ops, "seq_ops_masked_mean", meet):
        in_two_threads(tf_seqops.masked_mean, tf.zeros([1, 2, 3]))
    assert not both.broken


def test_an_error_ends_the_turn(kernels):
    with beside_a_gpu():
        with pytest.raises(ZeroDivisionError):
            search(lambda: 1 / 0)
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf_seqops.masked_mean(tf.zeros([1, 2, 3]), lengths=[3])
    assert not turns._turn.locked()
