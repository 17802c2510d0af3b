"""Placement on a real GPU. There, the tests that take the `run` fixture use it too."""

import pytest
import tensorflow as tf

from tests.support import calls
from tests.support.runner import ON_GPU

pytestmark = pytest.mark.skipif(not ON_GPU, reason="Needs a GPU and `make test CUDA=1`.")
_SOFT = tf.compat.v1.ConfigProto(allow_soft_placement=True)  # As tf.function has it.


@pytest.mark.parametrize("name", calls.WITH_GRADIENTS)
def test_our_ops_are_placed_on_the_gpu(kernels, name):
    function, arguments = calls.WITH_GRADIENTS[name], calls.arguments_of(name)
    with tf.device("CPU:0"):
        expected = function(*arguments)
    # A session reports where each node really ran.
    with tf.Graph().as_default(), tf.compat.v1.Session(config=_SOFT) as session:
        results = function(
            *(tf.compat.v1.placeholder(x.dtype, x.shape, f"x{i}") for i, x in enumerate(arguments))
        )
        metadata = tf.compat.v1.RunMetadata()
        options = tf.compat.v1.RunOptions(output_partition_graphs=True)
        feeds = {f"x{i}:0": x.numpy() for i, x in enumerate(arguments)}
        actual = session.run(results, feeds, options, metadata)
    device = "CPU:0" if name in calls.CPU_ONLY else "GPU:0"
    nodes = [node for graph in metadata.partition_graphs for node in graph.node]
    assert {node.device[-5:] for node in nodes if node.op.startswith("SeqOps>")} == {device}
    calls.assert_same(actual, expected)


@pytest.mark.parametrize("name", calls.WITH_GRADIENTS)
def test_xla_calls_the_gpu_kernels(kernels, name):
    function = tf.function(lambda *a: calls.WITH_GRADIENTS[name](*a), jit_compile=True)
    with tf.device("GPU:0"):
        text = function.experimental_get_compiler_ir(*calls.arguments_of(name))("optimized_hlo")
    assert ('custom_call_target="seqops_gpu"' in text) == (name not in calls.CPU_ONLY)
