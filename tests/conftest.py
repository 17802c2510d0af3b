import gc
import os
import re
from unittest import mock

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["AUTOGRAPH_STRICT_CONVERSION"] = "1"  # Its warnings become errors.
# Several processes share a GPU.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# The tests' own models would otherwise multiply with 10 bits of precision. This reaches CUDA's
# libraries in new processes too, but XLA needs the call below.
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"

import keras
import pytest
import tensorflow as tf
from tensorflow.python.framework import error_interpolation

import tf_seqops
from tests.support.backends import drop_tensorflows_own_cases
from tests.support.calls import CPU_ONLY
from tests.support.matrix import mark_costly_cases, mark_further_cases
from tests.support.runner import INSTRUCTION_SETS, MODES, ON_GPU, PATHS, Runner, only_path
from tf_seqops._runtime import library

tf.config.experimental.enable_tensor_float_32_execution(False)

# TensorFlow searches a graph's error message for tags such as {{node x}}, in quadratic time. With
# pytest's long stack in the message, each error costs a third of a second. The same tags are found
# in linear time if a match may begin only at the start or just after a tag.
error_interpolation._INTERPOLATION_PATTERN = re.compile(
    r"(?:\A|(?<=}}))" + error_interpolation._INTERPOLATION_REGEX, re.DOTALL
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    drop_tensorflows_own_cases(items)
    mark_costly_cases(items)
    mark_further_cases(items)


@pytest.fixture(autouse=True)
def _short_collections():
    """TensorFlow keeps millions of objects, which each full collection would visit again."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(params=PATHS)
def path(request):
    """Runs a test on the kernels and on the portable path, and fails it if the other one runs."""
    with only_path(request.param):
        yield request.param


@pytest.fixture
def kernels():
    with only_path("kernel"):
        yield


@pytest.fixture
def only_the_cpu():
    """Also hides any GPU from the package, which would give XLA stock ops for some kernels."""
    cpus = tf.config.get_visible_devices("CPU")

    def visible(kind=None):
        return cpus if kind in (None, "CPU") else []

    with mock.patch.object(tf.config, "get_visible_devices", visible), tf.device("CPU:0"):
        yield


@pytest.fixture
def repeatable_path(request, path):
    """`path`, for a test of bits. On a GPU, stock ops add in an order that varies."""
    if path == "portable":
        request.getfixturevalue("only_the_cpu")
    return path


@pytest.fixture(params=MODES)
def run(request, path):
    """Calls a function eagerly, as a graph of unknown sizes, and under XLA, on each path.

    It stays on the CPU if the test's parameter `name` is an example that has no GPU kernel.
    """
    name = request.node.callspec.params.get("name")
    cpu_only = isinstance(name, str) and name in CPU_ONLY
    if cpu_only:
        request.getfixturevalue("only_the_cpu")
    return Runner(path, request.param, ON_GPU and path == "kernel" and not cpu_only)


@pytest.fixture
def run_on_cpu(run, only_the_cpu):
    """Likewise for any other test of an op that has no GPU kernel."""
    return run._replace(on_gpu=False)


@pytest.fixture(params=INSTRUCTION_SETS)
def simd(request, kernels, only_the_cpu):
    before = tf_seqops.runtime_info()["simd"]
    limit = library.loaded.functions.seqops_limit_simd
    assert limit(request.param.encode())
    try:
        if tf_seqops.runtime_info()["simd"] != request.param:
            pytest.skip(f"This processor has no {request.param}.")
        yield
    finally:
        limit(before.encode())


@pytest.fixture(params=[tf.float32, tf.float16, tf.bfloat16], ids=lambda dtype: dtype.name)
def dtype(request):
    return request.param


@pytest.fixture(params=["float32", "mixed_float16", "mixed_bfloat16"])
def policy(request):
    keras.config.set_dtype_policy(request.param)
    yield keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
