"""Gives each framework one face, so that a test is written once, on NumPy arrays.

SEQOPS_TEST_DEVICE is "cpu", "cuda", or "emulated" for the GPU's kernels in the emulator.
"""

import contextlib
import ctypes
import functools
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from seqops import _native
from seqops._native import library

ROOT = Path(__file__).resolve().parent.parent.parent
DATA = ROOT.parent / "shared" / "data"
DEVICE = os.environ.get("SEQOPS_TEST_DEVICE", "cpu")
EMULATOR = ROOT / "bazel-bin" / "tf_ops" / "testing" / "emulator" / "libseqops_for_jax.so"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="There is no ../shared/data folder.")

if DEVICE == "emulated":
    library.functions = _native.functions = functools.cache(lambda: _native.Functions(EMULATOR))


@functools.cache
def import_torch():
    torch = pytest.importorskip("torch")
    import seqops.torch

    if DEVICE == "emulated":
        _emulate_cuda(torch, seqops.torch._kernels)
    return torch


def _emulate_cuda(torch, kernels):
    """Has each call act as if its tensors lay on a second GPU, whose stream is the emulator's."""
    emulator, run_on, gpu = _native.functions(), kernels.run_on_a_gpu, torch.device("cuda", 1)
    emulator.seqops_emulator_stream.restype = ctypes.c_void_p

    def run(_, *arguments):
        current = []

        @contextlib.contextmanager
        def select(device):
            current.append(device)
            yield
            current.pop()

        def stream_of(device):
            assert current == [device] == [gpu]
            return SimpleNamespace(cuda_stream=emulator.seqops_emulator_stream(False))

        try:
            with mock.patch.multiple(torch.cuda, device=select, current_stream=stream_of):
                run_on(gpu, *arguments)
        finally:
            assert emulator.seqops_emulator_finish()

    kernels.run_on_a_gpu, kernels.is_a_gpu = run, lambda _: True


@functools.cache
def import_jax():
    jax = pytest.importorskip("jax", "0.8")
    import seqops.jax

    if DEVICE == "emulated":
        seqops.jax._kernels.HANDLERS.clear()
        seqops.jax._kernels.HANDLERS["cpu"] = "gpu", "seqops_xla_emulated_gpu"
        seqops.jax._kernels.register()
    jax.config.update("jax_default_matmul_precision", "highest")  # A GPU's default has 10 bits.
    assert (jax.default_backend() == "cpu") == (DEVICE != "cuda")
    return jax


def run_pytest(*arguments, **variables):
    """Runs some of these tests in a process with no TensorFlow, and returns how many passed."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += ["--confcutdir=tests/frameworks", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout[-8000:] + done.stderr[:2000]).decode()
    return int(re.search(rb"(\d+) passed", done.stdout)[1])


def to_numpy(value):
    """Floats become float64."""
    if isinstance(value, tuple | list):
        values = map(to_numpy, value)
        return type(value)(*values) if hasattr(value, "_fields") else list(values)
    array = np.asarray(value.tolist() if hasattr(value, "detach") else value).reshape(value.shape)
    return array.astype(np.float64) if "float" in str(value.dtype) else array


def dtype_of(array):
    return getattr(array.dtype, "name", None) or str(array.dtype).removeprefix("torch.")


class Harness:
    """`ops` is the module under test, and `xp` has the framework's own functions."""

    def run(self, function, *arguments):
        """Calls a function on the framework's arrays, and returns NumPy's."""
        return to_numpy(self.compiled(function)(*map(self.array, arguments)))

    def with_gradients(self, function, sources, *others, weights=1.0):
        """Returns the first result, and the gradients of its weighted sum for the sources."""

        def both(weights, *arrays):
            given = arrays[: len(sources)]
            return self.pull_back(lambda *x: function(*x, *arrays[len(sources) :]), given, weights)

        return self.run(both, np.float32(weights), *sources, *others)

    def compiled(self, function):
        return function


class Torch(Harness):
    def __init__(self):
        self.xp, self.ops = import_torch(), sys.modules["seqops.torch"]
        self.tanh = self.xp.tanh

    def array(self, value, dtype=None):
        if not isinstance(value, np.ndarray | np.generic):
            return value
        tensor = self.xp.tensor(np.array(value), device="cuda" if DEVICE == "cuda" else "cpu")
        return tensor.to(getattr(self.xp, dtype)) if dtype else tensor

    def pull_back(self, function, sources, weights):
        sources = [x.detach().requires_grad_() for x in sources]
        result = function(*sources)
        grad = weights.to(result.dtype).expand_as(result)
        return result, *self.xp.autograd.grad(result, sources, grad, materialize_grads=True)

    def ctc_loss(self, labels, logits, sizes, frames, blank=0, **options):
        arguments = logits.transpose(0, 1), labels, frames, sizes, blank, "none"
        return self.ops.ctc_loss(*arguments, **options)

    def bad_value(self, pattern):
        return pytest.raises(ValueError, match=pattern)


class Jax(Harness):
    def __init__(self, jit=False):
        self.jax, self.ops = import_jax(), sys.modules["seqops.jax"]
        self.xp, self.tanh = self.jax.numpy, self.jax.numpy.tanh
        assert not self.jax.config.jax_enable_x64
        if jit:
            self.compiled = self._jitted

    def _jitted(self, function):
        def call(*arguments):
            constants = [None if isinstance(x, self.jax.Array) else x for x in arguments]
            arrays = [x if isinstance(x, self.jax.Array) else None for x in arguments]
            return self.jax.jit(
                lambda xs: function(
                    *(y if x is None else x for x, y in zip(xs, constants, strict=True))
                )
            )(arrays)

        return call

    def array(self, value, dtype=None):
        is_array = isinstance(value, np.ndarray | np.generic)
        return self.xp.asarray(value, dtype) if is_array else value

    def pull_back(self, function, sources, weights):
        result, pull_back = self.jax.vjp(function, *sources)
        return result, *pull_back(self.xp.broadcast_to(weights.astype(result.dtype), result.shape))

    def ctc_loss(self, labels, logits, sizes, frames, blank=0, **options):
        def paddings(lengths, values):
            return 1.0 * (self.xp.arange(values.shape[1]) >= lengths[:, None])

        arguments = logits, paddings(frames, logits), labels, paddings(sizes, labels), blank
        return self.ops.ctc_loss(*arguments, **options)

    def bad_value(self, pattern):
        return pytest.raises((self.jax.errors.JaxRuntimeError, ValueError), match=pattern)


class TensorFlow(Harness):
    def __init__(self):
        self.xp, self.ops = pytest.importorskip("tensorflow"), pytest.importorskip("tf_seqops")
        self.tanh = self.xp.tanh

    def array(self, value, dtype=None):
        if not isinstance(value, np.ndarray | np.generic):
            return value
        return self.xp.cast(value, dtype or value.dtype)

    def pull_back(self, function, sources, weights):
        with self.xp.GradientTape() as tape:
            tape.watch(sources)
            result = function(*sources)
        grad = self.xp.broadcast_to(self.xp.cast(weights, result.dtype), result.shape)
        return result, *tape.gradient(result, sources, grad, unconnected_gradients="zero")

    def ctc_loss(self, labels, logits, sizes, frames, blank=0, **options):
        arguments = labels, logits, sizes, frames, False, None, blank
        return self.ops.ctc_loss(*arguments, loss_dtype="float32", **options)

    def bad_value(self, pattern):
        return pytest.raises(self.xp.errors.InvalidArgumentError, match=pattern)


HARNESSES = {"torch": Torch, "jax": Jax, "jit": lambda: Jax(jit=True), "tensorflow": TensorFlow}


def draw_ctc(batch=4, time=12, size=4, classes=6, blank=0, seed=0):
    """Returns batch-major logits with NaN as their padding, labels, and the two lengths."""
    random = np.random.default_rng(seed)
    frames = np.r_[time, random.integers(2 * size, time + 1, batch - 1)]
    sizes = np.r_[size, 0, random.integers(1, size + 1, batch)][:batch]
    logits = 3 * random.standard_normal([batch, time, classes], np.float32)
    logits[np.arange(time) >= frames[:, None]] = np.nan
    labels = (blank + random.integers(1, classes, [batch, size])) % classes
    return logits, np.where(np.arange(size) < sizes[:, None], labels, 10**6), sizes, frames


def draw_joint(rows, time, positions, width, features=5, seed=0):
    """Returns frames and predictions with NaN as their padding, and a joiner's matrix."""
    random, batch = np.random.default_rng(seed), len(rows.sizes)
    encoded, predicted, head = (
        random.standard_normal(shape, np.float32)
        for shape in ([batch, time, features], [batch, positions, features], [features, width])
    )
    encoded[np.arange(time) >= rows.frames[:, None]] = np.nan
    predicted[np.arange(positions) > rows.sizes[:, None]] = np.nan
    return encoded, predicted, head
