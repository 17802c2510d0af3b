"""What is special to `jit_compile=True`. The tests of each op run under XLA too."""

import re
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.support import calls
from tests.support.calls import assert_same
from tests.support.runner import ON_GPU, bad_value, run_python, with_gradient
from tf_seqops._runtime import library
from tf_seqops._stock.axes import along_batch
from tf_seqops._transducer.joint_loss import masked_joint_loss
from tf_seqops._transducer.options import to_options

CUSTOM_CALL = 'custom_call_target="seqops'
# When a GPU is visible, XLA never gets the kernels that only the CPU has.
each_op = pytest.mark.parametrize(
    "name", [name for name in calls.WITH_GRADIENTS if not (ON_GPU and name in calls.CPU_ONLY)]
)


def compiled(function):
    return tf.function(lambda *a: function(*a), jit_compile=True, autograph=False)


def hlo(function, *arguments):
    return compiled(function).experimental_get_compiler_ir(*arguments)("optimized_hlo")


def skip_if_xla_gets_this_wrong(stock_ops, *arguments):
    """On a GPU, XLA has faults of its own with sizes that depend on data."""
    if not ON_GPU:
        return
    expected = stock_ops(*arguments)
    try:
        result = compiled(stock_ops)(*arguments)
    except tf.errors.OpError:
        pytest.skip("XLA cannot compile this size that depends on data, even in stock ops.")
    if not np.array_equal(result, expected):
        pytest.skip("XLA is wrong for this size that depends on data, even in stock ops.")


@each_op
def test_each_op_and_gradient_is_one_custom_call(kernels, name):
    text = hlo(calls.WITH_GRADIENTS[name], *calls.arguments_of(name))
    assert text.count(CUSTOM_CALL) == len(calls.OPS_OF[name])


def ragged_loss(floats, values, splits):
    labels = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    return tf_seqops.ctc_loss(labels, floats, None, None, False)


@each_op
def test_new_values_do_not_recompile(path, name):
    """XLA compiles again exactly when it has baked an argument's value into the program."""
    function = compiled(calls.WITH_GRADIENTS[name])
    first, second = (
        function.experimental_get_compiler_ir(*calls.arguments_of(name, seed=seed))("hlo")
        for seed in (0, 1)
    )
    # TensorFlow numbers the constants that it moves into a loop in an order that varies.
    assert re.sub(r"_\d+", "", first) == re.sub(r"_\d+", "", second)
    assert all(
        f"parameter({i})" in first.split("ENTRY")[1] for i in range(len(calls.has_time(name)))
    )


def test_new_ragged_labels_do_not_recompile(path):
    function, floats = compiled(ragged_loss), calls.arguments(batch=2)[0]
    first, second = (
        function.experimental_get_compiler_ir(floats, tf.constant(values), tf.constant(splits))(
            "hlo"
        )
        for values, splits in [([1, 2, 3], [0, 3, 3]), ([3, 3, 1], [0, 1, 3])]
    )
    assert first == second


@pytest.mark.slow
@each_op
@pytest.mark.exhaustive_for(path=["portable"], keep=[[0] * 5])
@pytest.mark.parametrize("keep", [[1, 0, 1, 1, 0], [0] * 5], ids=["some", "none"])
def test_rows_chosen_at_run_time(request, path, name, keep):
    if path == "portable":  # For a GPU, XLA cannot compile these stock ops with such sizes.
        request.getfixturevalue("only_the_cpu")
        if name in ("transducer_joint", "transducer_simple", "transducer_align"):
            pytest.skip("In stock ops, XLA cannot compile a list of cells for such a batch.")

    def chosen(keep, *arguments):
        return calls.WITH_GRADIENTS[name](*(tf.boolean_mask(x, keep) for x in arguments))

    keep = tf.cast(keep, tf.bool)
    # What is dropped would be an error.
    given = calls.arguments_of(name)
    spoilt = [x if x.dtype.is_floating else tf.where(along_batch(keep, x), x, -9) for x in given]
    arguments = keep, *spoilt
    assert_same(compiled(chosen)(*arguments), chosen(*arguments))


WITH_LENGTHS = [name for name in calls.WITH_LENGTHS if not (ON_GPU and name in calls.CPU_ONLY)]


@pytest.mark.parametrize("name", WITH_LENGTHS)
@pytest.mark.parametrize("lengths", [None, [5, 4, 3, 5, 5]])
def test_steps_chosen_at_run_time(kernels, name, lengths):
    def chosen(keep, *arguments):
        pairs = zip(arguments, calls.has_time(name), strict=False)
        kept = (tf.boolean_mask(x, keep, axis=1) if has_time else x for x, has_time in pairs)
        return calls.WITH_GRADIENTS[name](*kept, lengths)

    arguments = tf.cast([1, 0, 1, 1, 0, 1, 0, 1], tf.bool), *calls.arguments_of(name)[:-1]
    skip_if_xla_gets_this_wrong(
        lambda keep, x: tf.boolean_mask(x, keep, axis=1) * 2, *arguments[:2]
    )
    assert_same(compiled(chosen)(*arguments), chosen(*arguments))


def test_labels_chosen_at_run_time(kernels):
    both = with_gradient(
        lambda x, y: tf_seqops.ctc_loss(tf.boolean_mask(y, y < 4)[None], x, None, None, False)
    )
    arguments = calls.arguments(batch=1)[0], tf.constant([1, 7, 2, 9])
    skip_if_xla_gets_this_wrong(lambda y: tf.boolean_mask(y, y < 4)[None] + 1, arguments[1])
    assert_same(compiled(both)(*arguments), both(*arguments))


@pytest.mark.parametrize("other", ["windows", "frame_mask"])
@pytest.mark.parametrize("spare", [0, 1])
def test_a_joiners_frames_may_have_a_higher_bound_than_their_windows_or_mask(kernels, other, spare):
    random = np.random.default_rng(0)
    encoded, predicted = (tf.constant(random.random([2, n, 3], np.float32)) for n in (7, 3))
    given = {
        "windows": tf.tile([[[0, 1, 2]]], [2, 4 + spare, 1]),
        "frame_mask": tf.ones([2, 4 + spare], tf.bool),
    }

    def chosen(time, encoded):
        def cut(x):
            return x if x.shape[1] == 4 else tf.boolean_mask(x, tf.range(x.shape[1]) < time, axis=1)

        def loss(frames):
            arguments = [[1, 2], [2, 1]], frames, predicted, tf.multiply, None, None
            settings = dict.fromkeys(given) | {other: cut(given[other])}
            return masked_joint_loss(*arguments, **settings, max_bytes=2**20, options=to_options())

        return with_gradient(loss)(cut(encoded))

    arguments = tf.constant(4), encoded
    skip_if_xla_gets_this_wrong(
        lambda n, x: tf.boolean_mask(x, tf.range(7) < n, axis=1) * 2, *arguments
    )
    assert_same(compiled(chosen)(*arguments), chosen(*arguments))


def test_positions_chosen_at_run_time_give_an_alignment_its_width(kernels):
    def chosen(keep, predicted):
        sides = tf.one_hot([[0, 2, 0, 1]], 3) * 9, tf.boolean_mask(predicted, keep, axis=1)
        return tf_seqops.transducer_align([[2, 1]], *sides, tf.add, None, None)

    arguments = tf.constant([True, True, False, True]), tf.zeros([1, 4, 3])
    skip_if_xla_gets_this_wrong(lambda keep, x: tf.boolean_mask(x, keep, axis=1) * 2, *arguments)
    assert_same(compiled(chosen)(*arguments), chosen(*arguments))


def test_sizes_chosen_at_run_time_are_checked(kernels):
    floats, keep = tf.ones([3, 3, 3]), tf.constant([True, False, True])

    def mean(floats, keep, lengths, axis):
        return tf_seqops.masked_mean(tf.boolean_mask(floats, keep, axis=axis), lengths=lengths)

    assert_same(compiled(mean)(floats, keep, tf.constant([1, 3]), 0), tf.ones([2, 3]))
    with bad_value("differ in their batch axis: 2 and 3"):
        compiled(mean)(floats, keep, tf.constant([1, 1, 1]), 0)
    with bad_value("lengths: row 2 is 3, but must be from 0 to 2"):
        compiled(mean)(floats, keep, tf.constant([1, 1, 3]), 1)
    with bad_value("classes axis of logits must not depend on data"):
        decode = compiled(
            lambda x, k: tf_seqops.ctc_greedy_decode(tf.boolean_mask(x, k, axis=2), None)
        )
        decode(floats, keep)


@pytest.mark.parametrize("name", WITH_LENGTHS)
def test_a_batch_large_enough_for_threads_gives_the_same_bits(kernels, name):
    arguments = calls.arguments_of(name, batch=64, time=600)
    function = calls.WITH_GRADIENTS[name]
    tf.nest.map_structure(
        np.testing.assert_array_equal, compiled(function)(*arguments), function(*arguments)
    )


@pytest.mark.slow
@each_op
def test_with_an_accelerator_that_has_no_kernels_xla_gets_stock_ops(name):
    devices = [tf.config.PhysicalDevice("/physical_device:TPU:0", "TPU")]
    function, arguments = calls.WITH_GRADIENTS[name], calls.arguments_of(name)
    with mock.patch.object(tf.config, "get_visible_devices", return_value=devices):
        assert CUSTOM_CALL not in hlo(function, *arguments)
        graph = tf.function(lambda: function(*arguments)).get_concrete_function().graph
    assert any(op.type.startswith("SeqOps>") for op in graph.get_operations())


@pytest.mark.slow
@pytest.mark.parametrize("name", calls.WITH_GRADIENTS)
def test_beside_a_gpu_xla_gets_stock_ops_where_there_is_no_gpu_kernel(name):
    devices = [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
    with (
        mock.patch.object(tf.config, "get_visible_devices", return_value=devices),
        mock.patch.object(library, "has_cuda", True),
    ):
        text = hlo(calls.WITH_GRADIENTS[name], *calls.arguments_of(name))
    assert (calls.OPS_OF[name][0] in text) == (name not in calls.CPU_ONLY)


@pytest.mark.slow
def test_importing_after_xla_has_run():
    run_python(
        code="""
        import tensorflow as tf
        tf.function(lambda x: x + 1, jit_compile=True)(tf.ones([2]))
        import tf_seqops
        mean = tf.function(lambda x: tf_seqops.masked_mean(x), jit_compile=True)
        assert 'target="seqops' in mean.experimental_get_compiler_ir(tf.ones([1, 2]))("hlo")
        assert mean(tf.constant([[1.0, 3.0]])) == 2
        """
    )
