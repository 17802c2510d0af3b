"""How a GPU raises for a bad value. test_emulated_gpu.py runs this file in the emulator."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_seqops
from seqops import _native
from tests.support.runner import EMULATED, MODES, ON_GPU, Runner, bad_value
from tf_seqops._runtime import library

pytestmark = [
    pytest.mark.skipif(not (ON_GPU or EMULATED), reason="Needs a GPU or the emulator."),
    pytest.mark.usefixtures("kernels"),
]
only_emulated = pytest.mark.skipif(not EMULATED, reason="Only the emulator tells of its stream.")
each_mode = pytest.mark.parametrize("mode", MODES)


def calls_that_wait(function):
    count = library.loaded.functions.seqops_emulator_calls_that_waited
    before = count()
    function()
    return count() - before


@each_mode
def test_an_error_belongs_to_its_call_among_threads(mode):
    def loss(labels):
        return tf_seqops.ctc_loss(labels, tf.zeros([2, 1, 3]), None, None)

    if mode != "eager":
        loss = tf.function(loss, jit_compile=mode == "xla")

    def call(label):
        if label % 2:
            assert_allclose(loss(tf.constant([[1]], tf.int64)), [np.log(3)], 1e-6)
        else:
            with bad_value(f"labels: row 0, position 0 is {label}, but logits has only 3"):
                loss(tf.constant([[label]], tf.int64))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(3, 67)))


@pytest.mark.parametrize("jit", [False, True])
def test_a_bad_label_stops_fit_and_the_next_fit_works(jit):
    model = keras.Sequential([keras.Input([3, 2]), keras.layers.Dense(5)])
    model.compile("sgd", tf_seqops.losses.CTC(), jit_compile=jit)
    with bad_value("position 0 is 99, but logits has only 5 classes"):
        model.fit(np.ones([2, 3, 2]), np.array([[1], [99]]), verbose=0)
    history = model.fit(np.ones([2, 3, 2]), np.array([[1], [2]]), verbose=0).history
    assert np.isfinite(history["loss"]).all()


def search(table, steps):
    """Gives logits at each step but the last, which has the table's values."""

    def step(tokens, count):
        return tf.gather(tf.where(count + 1 < steps, table - 1, table), tokens), count + 1

    return tf_seqops.beam_search(step, tf.constant(0), [0], None, beam_width=2, max_length=steps)


@each_mode
def test_a_search_raises_for_probabilities_at_a_later_step(mode):
    with bad_value("These logits are probabilities"):
        Runner("kernel", mode)(lambda x: search(x, 3).tokens, tf.fill([4, 4], 0.25))


@only_emulated
@each_mode
def test_a_search_waits_only_after_its_loop(mode):
    """Its last op has the one check."""
    run = Runner("kernel", mode)
    assert calls_that_wait(lambda: run(lambda x: search(x, 9), -tf.ones([4, 4]))) == 1


@only_emulated
def test_a_call_waits_only_if_it_has_something_to_check():
    values = tf.ones([1, 2, 3])
    assert calls_that_wait(lambda: tf_seqops.masked_mean(values, [[True, False]])) == 0
    assert calls_that_wait(lambda: tf_seqops.masked_mean(values, lengths=[1])) == 1


@only_emulated
def test_the_c_interface_raises_unless_its_stream_is_being_captured():
    get_stream = library.loaded.functions.seqops_emulator_stream
    get_stream.restype = ctypes.c_void_p
    op = _native.Op("CtcLoss", library.loaded.functions)

    def loss(label, stream):
        arguments = {"logits": np.zeros([2, 2, 3], np.float32), "labels": np.array([[1], [label]])}
        plan = op.plan(arguments, "gpu")
        outputs = [np.empty(output.shape, output.dtype) for output in plan.outputs]
        workspace = np.empty(plan.workspace_bytes, np.uint8)
        try:
            plan.run(
                [arguments[x].ctypes.data if x in arguments else 0 for x in op.schema.inputs],
                [output.ctypes.data for output in outputs],
                workspace.ctypes.data,
                stream,
            )
        finally:
            assert library.loaded.functions.seqops_emulator_finish()
        return outputs[0]

    assert_allclose(loss(7, get_stream(True)), [np.log(3), np.nan], 1e-6)
    for stream in get_stream(False), 0:  # The second is the default stream.
        with pytest.raises(ValueError, match="labels: row 1, position 0 is 7"):
            loss(7, stream)
        assert_allclose(loss(2, stream), [np.log(3)] * 2, 1e-6)
