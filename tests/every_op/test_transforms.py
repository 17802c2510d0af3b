"""TensorFlow's function transforms give the values of a plain eager call."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.autograph.impl import api as autograph

import tf_seqops
from tests.support import calls
from tests.support.calls import assert_same
from tests.support.runner import slow_if_portable, with_gradient

each_op = pytest.mark.parametrize("name", calls.WITH_GRADIENTS)
each_differentiable = pytest.mark.parametrize("name", calls.DIFFERENTIABLE)
each_with_a_jacobian = pytest.mark.parametrize(
    "name", [x for x in calls.DIFFERENTIABLE if x not in calls.LOOPS]
)


def skip_a_loop_over_tiles(path, name):
    if (path, name) == ("portable", "transducer_simple"):
        pytest.skip("This twin has the joint loss's loop, which cannot be vectorised.")


def stack(results):
    return tf.nest.map_structure(lambda *parts: tf.stack(parts), *results)


@pytest.mark.whole_matrix
@pytest.mark.parametrize("run", ["graph", "xla"], indirect=True)
@each_op
def test_graphs_and_xla(run, name):
    function, arguments = calls.WITH_GRADIENTS[name], calls.arguments_of(name)
    assert_same(run(lambda *a: function(*a), *arguments), function(*arguments))


@slow_if_portable
@pytest.mark.parametrize("name", [x for x in calls.WITH_GRADIENTS if x not in calls.LOOPS])
def test_vectorized_map(run, name):
    skip_a_loop_over_tiles(run.path, name)
    function = calls.WITH_GRADIENTS[name]
    *varied, last = stack([calls.arguments_of(name, seed=seed) for seed in range(3)])
    # TensorFlow cannot vectorise its op that refuses a second derivative of the lattice.
    may_loop = run.path != "kernel" or name == "transducer_simple"

    def mapped(last, *varied):
        # The kernels never fall back to a loop. The last argument does not vary, and the rest do.
        return tf.vectorized_map(lambda a: function(*a, last), varied, may_loop)

    expected = stack([function(*a, last[0]) for a in zip(*varied, strict=True)])
    assert_same(run(mapped, last[0], *varied), expected)


def test_vectorized_map_over_end_tokens(path):
    _, ints, _ = calls.arguments()
    beams = tf.vectorized_map(lambda end: tf_seqops.gather_tree(ints, ints, None, end), tf.range(3))
    assert_same(beams, stack([tf_seqops.gather_tree(ints, ints, None, end) for end in range(3)]))


@slow_if_portable
@each_with_a_jacobian
def test_the_gradient_of_a_vectorized_map(path, name):
    skip_a_loop_over_tiles(path, name)
    function = calls.DIFFERENTIABLE[name]
    arguments = [calls.arguments_of(name, seed=seed) for seed in range(2)]
    mapped = with_gradient(lambda *a: tf.vectorized_map(lambda b: function(*b), a))
    assert_same(mapped(*stack(arguments)), stack([with_gradient(function)(*a) for a in arguments]))


@each_with_a_jacobian
def test_jacobian(run, name):
    skip_a_loop_over_tiles(run.path, name)
    function, arguments = calls.DIFFERENTIABLE[name], calls.arguments_of(name, batch=3)

    def jacobian(floats, *others):
        with tf.GradientTape() as tape:
            tape.watch(floats)
            result = function(floats, *others)
        return tape.jacobian(result, floats)

    shape = function(*arguments).shape
    units = np.eye(shape.num_elements()).reshape([-1, *shape])
    expected = stack([with_gradient(function, unit)(*arguments)[1] for unit in units])
    assert_same(run(jacobian, *arguments), tf.reshape(expected, shape + arguments[0].shape))


@each_op
def test_autograph_leaves_the_package_alone(path, name):
    converted, convert = [], autograph._convert_actual

    def spy(function, context):
        converted.append(function.__module__)
        return convert(function, context)

    # The example is a user's code here, though it lies in the package.
    with mock.patch.object(autograph, "_convert_actual", spy):
        tf.function(lambda *a: calls.FORWARD[name](*a)).get_concrete_function(
            *calls.arguments_of(name)
        )
    example = calls.FORWARD[name].__module__
    assert set(converted) <= {example, "tf_seqops._stock.axes", "tf_seqops._stock.floats", __name__}
    assert example in converted


@slow_if_portable
@each_op
def test_dataset_map(path, name):
    function, batches = (
        calls.WITH_GRADIENTS[name],
        [calls.arguments_of(name, seed=seed) for seed in range(4)],
    )
    dataset = tf.data.Dataset.from_tensor_slices(stack(batches)).unbatch().batch(5)
    assert_same(list(dataset.map(function, num_parallel_calls=2)), [function(*b) for b in batches])


@each_differentiable
def test_recompute_grad(run, name):
    function, (floats, *others) = calls.DIFFERENTIABLE[name], calls.arguments_of(name)
    recomputed = with_gradient(lambda x: tf.recompute_grad(lambda x: function(x, *others))(x))
    assert_same(run(recomputed, floats), with_gradient(function)(floats, *others))


@each_differentiable
def test_a_tape_outside_the_function(run, name):
    function, arguments = calls.DIFFERENTIABLE[name], calls.arguments_of(name)
    outside = with_gradient(lambda *a: run(function, *a))
    assert_same(outside(*arguments), with_gradient(function)(*arguments))


@each_differentiable
def test_symbolic_gradients(path, name):
    function, arguments = calls.DIFFERENTIABLE[name], calls.arguments_of(name)
    symbolic = tf.function(lambda x, *others: tf.gradients(function(x, *others), x))
    assert_same(symbolic(*arguments), with_gradient(function)(*arguments)[1])


def test_evaluation_saves_nothing_for_a_gradient(kernels):
    def ctc_ops(function):
        graph = tf.function(function).get_concrete_function(*calls.arguments_of("ctc_loss")).graph
        return [op for op in graph.get_operations() if op.type == "SeqOps>CtcLoss"]

    (evaluation,) = ctc_ops(calls.FORWARD["ctc_loss"])
    assert [output.shape.num_elements() for output in evaluation.outputs] == [5, 0, 0, 0]
    (training,) = ctc_ops(calls.WITH_GRADIENTS["ctc_loss"])
    assert training.get_attr("save_for_gradient")
