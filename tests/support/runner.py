"""Runs one test body on either path and in every mode of execution."""

import ast
import contextlib
import gc
import inspect
import os
import re
import shutil
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.support.backends import BAD_VALUE
from tf_seqops._runtime import library, tf_internals
from tf_seqops._runtime.turns import has_only_a_cpu

ROOT = Path(__file__).resolve().parents[2]
EMULATOR = ROOT / "bazel-bin" / "tf_ops" / "testing" / "emulator"
LIBRARY_FOR_JAX = EMULATOR / "libseqops_for_jax.so"

INSTRUCTION_SETS = ["baseline", "sse4", "avx2", "avx512"]
PATHS = ["kernel", "portable"]
MODES = ["eager", "graph", "xla"]
# Marks every portable case of a test as slow. conftest.py alone would leave the eager ones quick.
slow_if_portable = pytest.mark.parametrize(
    "path", ["kernel", pytest.param("portable", marks=pytest.mark.slow)], indirect=True
)
# Keras 2, as under TensorFlow 2.15, has no variable of its own.
VARIABLES = [tf.Variable, *([keras.Variable] if hasattr(keras, "Variable") else [])]

ON_GPU = tf_seqops.runtime_info()["cuda"] and bool(tf.config.list_physical_devices("GPU"))
# Set by test_emulated_gpu.py, under which the CPU runs the GPU's adapters and kernels.
EMULATED = bool(os.environ.get("SEQOPS_TEST_EMULATED"))
# A machine with a GPU may have only the wheel. Anywhere else, a missing build is a failure.
needs_bazels_outputs = pytest.mark.skipif(
    ON_GPU and not EMULATOR.is_dir(), reason="Bazel has not built the emulator here."
)

# Half of the gap between 1 and the next value.
ROUNDING = {tf.float16: 2**-11, tf.bfloat16: 2**-8, tf.float32: 2**-24, tf.float64: 2**-53}


def _twin_in(module):
    """It is the first function there that is not private."""
    tree = ast.parse(inspect.getsource(module))
    return next(x.name for x in tree.body if isinstance(x, ast.FunctionDef) and x.name[0] != "_")


TWINS = [
    (module, _twin_in(module))
    for name, module in sorted(sys.modules.items())
    if name.startswith("tf_seqops.") and name.endswith("_portable")
]


def _wrong_path(name, path, *args, **kwargs):
    if path == "kernel" and library.is_stable and tf_internals.tracing_for_xla():
        pytest.skip("The stable library has no kernels under XLA.")
    if name == "ctc_beam_search_decode" and tf_internals.tracing_for_xla() and not has_only_a_cpu():
        pytest.skip("Beside a GPU, CTC beam search has no kernel under XLA.")
    raise AssertionError(f"{name} ran in place of the {path} path.")


@contextlib.contextmanager
def only_path(path):
    """Selects a path, and turns the other into a failure."""
    assert path == "portable" or tf_seqops.runtime_info()["native"], "The kernels are not built."
    with contextlib.ExitStack() as stack:
        if path == "portable":
            stack.enter_context(tf_seqops.portable())
            other = [(library.ops, name) for name in dir(library.ops) if name.startswith("seq_")]
        else:
            other = TWINS
        for owner, name in other:
            stack.enter_context(mock.patch.object(owner, name, partial(_wrong_path, name, path)))
        yield


def to_numpy(structure):
    """Floats become float64."""

    def convert(tensor):
        tensor = tf.convert_to_tensor(tensor)
        return tensor.numpy().astype(np.float64) if tensor.dtype.is_floating else tensor.numpy()

    return tf.nest.map_structure(convert, structure)


def _loose_spec(value):
    if isinstance(value, tf.RaggedTensor | tf.SparseTensor):
        return tf.type_spec_from_value(value)
    return tf.TensorSpec([None] * value.shape.rank, value.dtype)


class Runner(NamedTuple):
    path: str
    mode: str
    on_gpu: bool = False

    @property
    def can_raise(self):
        """Whether a bad value raises. Otherwise it marks its row."""
        return (self.path, self.mode) != ("portable", "xla")

    def __call__(self, function, *arguments):
        arguments = [
            value if tf.is_tensor(value) else tf.convert_to_tensor(value) for value in arguments
        ]
        if self.mode != "eager":
            function = tf.function(
                function,
                input_signature=[_loose_spec(value) for value in arguments],
                jit_compile=self.mode == "xla",
                autograph=False,
            )
        if not self.on_gpu:
            return function(*arguments)
        with tf.device("GPU:0"):
            results = function(*arguments)
        for result in tf.nest.flatten(results):
            # TensorFlow keeps int32 results on the host, wherever they were computed.
            if result is not None and result.dtype != tf.int32:
                assert result.backing_device.endswith("GPU:0")
        return results

    @contextlib.contextmanager
    def bad_shape(self, pattern):
        """Expects the error for a bad shape. Only an eager call knows the sizes before it runs."""
        error = ValueError if self.mode == "eager" else tf.errors.InvalidArgumentError
        with raises(error, "" if (self.path, self.mode) == ("portable", "xla") else pattern):
            yield


@contextlib.contextmanager
def raises(error, pattern):
    """Like `pytest.raises`, but blind to the brackets around each part of a graph's assertion."""
    with pytest.raises(error) as caught:
        yield
    message = getattr(caught.value, "message", str(caught.value))
    plain = re.sub(r" +", " ", re.sub(r"[\[\]]", "", message)).replace(" ,", ",")
    assert re.search(pattern, plain, re.DOTALL), plain


def bad_value(pattern):
    """Expects the error for a bad value."""
    return raises(BAD_VALUE, pattern)


def with_gradient(function, grad_result=None):
    """Makes `function` also return its gradient for its first argument."""

    def both(first, *others):
        with tf.GradientTape() as tape:
            tape.watch(first)
            result = function(first, *others)
        factors = None if grad_result is None else tf.cast(grad_result, result.dtype)
        return result, tape.gradient(result, first, factors)

    return both


def copy_package(folder):
    """Returns the copy's library. With `folder` in PYTHONPATH, a new process uses the copy."""
    package = Path(tf_seqops.__file__).parent
    shutil.copytree(package, folder / "tf_seqops")
    return folder / "tf_seqops" / Path(tf_seqops.library_path()).relative_to(package)


def run_python(*arguments, code=None, status=0, **environment):
    """Runs Python in the repository's root, and returns the process once it ends with `status`."""
    prelude = f"import gc; gc.set_threshold{gc.get_threshold()}\n"
    command = [*(["-c", prelude + textwrap.dedent(code)] if code else []), *map(str, arguments)]
    process = subprocess.run(
        [sys.executable, *command],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process
