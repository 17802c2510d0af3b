"""Every public function and class gives its eager values and gradient in the other modes."""

import contextlib
import inspect
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_seqops
from tests.support import calls, models
from tests.support.calls import assert_same
from tests.support.everything import everything, with_gradient
from tests.support.runner import bad_value, run_python, to_numpy
from tf_seqops import compat, layers, losses, metrics

NAMES = list(everything())
each_call = pytest.mark.parametrize("name", NAMES)


def call_of(name):
    return with_gradient(name, everything()[name])


def test_no_public_name_is_left_out():
    names = {name for module in (compat, layers, losses, metrics) for name in module.__all__}
    names |= {name for name in tf_seqops.__all__ if inspect.isfunction(getattr(tf_seqops, name))}
    # tests/text/test_serving.py has the modes in which text can be decoded.
    of_text = {"TextDecode", "error_rate", "subtitles"}
    assert names - set(NAMES) == {"library_path", "portable", "runtime_info"} | of_text


@contextlib.contextmanager
def floatx(name):
    keras.config.set_floatx(name)
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")


@each_call
def test_float64(name):
    arguments = calls.arguments_of(name)
    expected = call_of(name)(*arguments)
    with floatx("float64"):
        actual = call_of(name)(*calls.cast_floats(arguments, tf.float64))
    assert [x.dtype for x in actual] == [
        tf.float64 if x.dtype.is_floating else x.dtype for x in expected
    ]
    for ours, theirs in zip(to_numpy(actual), to_numpy(expected), strict=True):
        assert_allclose(ours, theirs, 1e-5, 1e-5)


@pytest.mark.slow
def test_a_float64_model_fits():
    model = models.reader()
    weights = model.get_weights()
    expected = model.fit(*models.reader_batch(), verbose=0).history
    with floatx("float64"):
        model = models.reader()
        model.set_weights(weights)
        actual = model.fit(*models.reader_batch(), verbose=0).history
    assert model.weights[0].dtype == "float64"
    assert_same(actual, expected)


@contextlib.contextmanager
def check_numerics():
    tf.debugging.enable_check_numerics()
    try:
        yield
    finally:
        tf.debugging.disable_check_numerics()


@each_call
@pytest.mark.parametrize("mode", ["eager", pytest.param("graph", marks=pytest.mark.slow)])
def test_check_numerics_is_quiet_on_healthy_data(path, mode, name):
    arguments = calls.arguments_of(name)
    expected, call = call_of(name)(*arguments), call_of(name)
    if mode == "graph":
        call = tf.function(call, autograph=False)
    # These twins score what is impossible with -inf, and the check's own error says so.
    has_infinities = path == "portable" and name in (
        "ctc_align",
        "ctc_align_wildcards",
        "ctc_beam_search_decode",
        "ctc_decode",
    )
    with check_numerics():
        if has_infinities and mode == "graph":
            with pytest.raises(tf.errors.InvalidArgumentError, match="Detected Infinity or NaN"):
                call(*arguments)
        else:
            assert_same(call(*arguments), expected)


def test_check_numerics_fires_on_an_infinite_loss(path):
    with check_numerics(), pytest.raises(tf.errors.InvalidArgumentError, match="Infinity or NaN"):
        tf_seqops.ctc_loss([[1, 1]], tf.zeros([2, 1, 3]), None, None)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["numpy_promotion", "tf1"])
def test_modes_that_last_for_the_whole_process(path, mode, tmp_path):
    arguments = {name: calls.arguments_of(name) for name in NAMES}
    (tmp_path / "arguments").write_bytes(pickle.dumps(tf.nest.map_structure(np.asarray, arguments)))
    # These modes change only how graphs are made. TF1 opens dozens of sessions, which is slow
    # on a GPU that other tests share.
    run_python("-m", "tests.support.modes", mode, path, tmp_path, CUDA_VISIBLE_DEVICES="")
    results = pickle.loads((tmp_path / "results").read_bytes())
    assert {name for name, _ in results} == set(NAMES)
    expected = {name: call_of(name)(*arguments[name]) for name in NAMES}
    for name, actual in results:
        for ours, theirs in zip(actual, expected[name], strict=True):
            assert_allclose(ours, theirs, 1e-5, 1e-6, err_msg=name, strict=True)


@each_call
@pytest.mark.parametrize("mode", ["eager", pytest.param("graph", marks=pytest.mark.slow)])
def test_integers_may_be_whole_floats(kernels, mode, name):
    arguments = calls.arguments_of(name)
    call = tf.function(call_of(name), autograph=False) if mode == "graph" else call_of(name)
    actual = call(*(tf.cast(x, tf.float32) for x in arguments))
    for ours, theirs in zip(actual, call_of(name)(*arguments), strict=True):
        assert_allclose(ours, theirs, 1e-5, 1e-6)


def test_python_floats_are_not_rounded(path):
    assert tf_seqops.edit_distance([[2.0**24 + 1]], [[2**24 + 1]]) == 0
    assert tf_seqops.ctc_greedy_decode(tf.zeros([9, 4, 2]), np.ones(4) * 9).lengths.shape == [4]


def test_floats_that_are_not_whole(run):
    def trace(ids, lengths):
        return tf_seqops.gather_tree(ids, tf.zeros_like(ids), lengths, 9)

    for ids, lengths, message in (
        ([[[1.0], [2.5]]], [1.0, 1], "step_ids: row 0, position 1 is 2.5"),
        ([[[1.0], [2.0]]], [1.0, 0.5], "max_sequence_lengths: row 1 is 0.5"),
    ):
        if run.mode == "xla":
            assert run(trace, ids, lengths).numpy().tolist() == [[[1], [-1]]]
        else:
            with bad_value(f"{message}, which is not a whole number"):
                run(trace, ids, lengths)
