"""The XLA handlers without TensorFlow: JAX calls a build of them that has only its own headers."""

import subprocess

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.runner import LIBRARY_FOR_JAX, needs_bazels_outputs, run_python
from tools.gpu_check.kernels import Kernels

pytestmark = needs_bazels_outputs

FLOATS = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
LENGTHS = np.array([2, 3], np.int32)


@pytest.fixture(params=["cpu", "emulated_gpu"])
def handler(request):
    # The JAX of Python 3.10 has no `jax.enable_x64`.
    jax.config.update("jax_enable_x64", True)
    with jax.default_device(jax.devices("cpu")[0]):
        yield Kernels(LIBRARY_FOR_JAX, request.param, "cpu")
    jax.config.update("jax_enable_x64", False)


def call_mean(kernels, results=None, operands=None, **attributes):
    """Makes a valid call of masked mean, but for what is given."""
    planned, inputs, valid = kernels.plan("MaskedMean", inputs=FLOATS, lengths=LENGTHS)
    results = [result for result in (planned | (results or {})).values() if result is not None]
    if operands:
        valid["operands"], inputs = " ".join(operands), list(operands.values())
    if "names" in attributes:
        attributes["operands"] = attributes.pop("names")
    return np.asarray(jax.ffi.ffi_call(kernels.target, results)(*inputs, **valid | attributes)[0])


def like(shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def test_the_library_needs_no_tensorflow():
    needs = subprocess.run(["ldd", LIBRARY_FOR_JAX], capture_output=True, text=True, check=True)
    assert "libc.so" in needs.stdout
    assert "tensorflow" not in needs.stdout


def test_a_valid_call(handler):
    assert_array_equal(call_mean(handler), [[1, 2], [8, 9]])


def test_operands_are_found_by_name(handler):
    assert_array_equal(
        call_mean(handler, operands={"lengths": LENGTHS, "inputs": FLOATS}), [[1, 2], [8, 9]]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"op": "SeqOps>Mean"}, "has no .PU kernel for SeqOps>Mean"),
        ({"attrs": {"axes": np.int64(1)}}, "an attribute that it does not have"),
        ({"attrs": {"axis": True}}, "axis must be int"),
        (
            {"attrs": {"axis": np.int64(2)}, "results": {}},
            r"mean must be float32 \[2, 3\], but is float32 \[2, 2\]",
        ),
        ({"names": "inputs"}, "has 2 operands, and must have a name for each"),
        ({"names": "inputs lengths mask"}, "has 2 operands, and must have a name for each"),
        ({"names": "inputs inputs"}, "inputs is given twice"),
        ({"operands": {"inputs": FLOATS, "sizes": LENGTHS}}, "has no input sizes"),
        ({"operands": {"lengths": LENGTHS}}, "needs the input inputs"),
        (
            {"operands": {"inputs": FLOATS.astype(np.float64)}},
            "inputs must be float16, bfloat16 or float32, but is float64",
        ),
        ({"operands": {"inputs": FLOATS.astype(np.uint32)}}, "inputs is U32, which no op"),
        ({"operands": {"inputs": FLOATS, "lengths": LENGTHS[:1]}}, "differ in their batch axis"),
        (
            {"operands": {"inputs": FLOATS, "dynamic_sizes": LENGTHS}},
            r"dynamic_sizes must be int32 \[2, 3\]",
        ),
        (
            {"results": {"mean": like([2, 1])}},
            r"mean must be float32 \[2, 2\], but is float32 \[2, 1\]",
        ),
        ({"results": {"mean": like([2, 2], np.float16)}}, "but is float16"),
        ({"results": {"workspace": None}}, "must have 2 results"),
        ({"results": {"workspace": like([999])}}, "workspace of SeqOps>MaskedMean must be uint8"),
        (
            {"results": {"workspace": like([8], np.uint8)}},
            r"needs a workspace of \d+ bytes, but has 8",
        ),
    ],
)
def test_a_call_that_does_not_fit_the_op_is_refused(handler, change, message):
    with pytest.raises(Exception, match=f"INVALID_ARGUMENT.*{message}"):
        call_mean(handler, **change)


def test_dynamic_sizes_must_lie_within_the_arrays(handler):
    def mean(steps):
        sizes = np.array([[2, steps, 2]] * 2, np.int32)
        return call_mean(handler, operands={"inputs": FLOATS, "dynamic_sizes": sizes})

    assert_array_equal(mean(1), FLOATS[:, 0])
    with pytest.raises(Exception, match="gives the steps axis 4 of its 3 entries"):
        mean(4)


@pytest.mark.parametrize("handler", ["cpu"], indirect=True)
def test_attributes_of_each_kind(handler):
    values = np.array([0, 8], np.float32)
    assert_array_equal(handler.call("Example", values=values)["result"], values * np.float32(0.1))
    changed = handler.call("Example", values=values, factor=0.25, offset=2**33, negate=True)
    assert_array_equal(changed["result"], -(values / 4 + np.float32(2**33)))
    with pytest.raises(ValueError, match="factor must be float, but is int"):
        handler.call("Example", values=values, factor=2)


def test_the_gpus_handler_refuses_to_run_without_a_stream():
    with pytest.raises(Exception, match="stream"):
        call_mean(Kernels(LIBRARY_FOR_JAX, "gpu", "cpu"))


@pytest.mark.slow
def test_a_refused_registration_is_reported():
    """Another library takes the handler's name first."""
    run_python(
        LIBRARY_FOR_JAX.parent.parent / "librival_handler.so",
        code="""
        import ctypes, sys, pytest, tensorflow as tf
        rival = ctypes.CDLL(sys.argv[1])
        rival.seqops_take_handler_name.restype = ctypes.c_bool
        assert rival.seqops_take_handler_name()
        with pytest.warns(RuntimeWarning, match="XLA refused the handler.*Host.*seqops.*stock ops"):
            import tf_seqops
        x = tf.constant([[1.0, 3.0]])
        assert tf.function(lambda x: tf_seqops.masked_mean(x), jit_compile=True)(x) == 2
        stored = tf.function(lambda x: tf_seqops.masked_mean(x)).get_concrete_function(x)
        assert "SeqOps>" in str(stored.graph.as_graph_def())
        assert stored(x) == 2
        with pytest.raises(tf.errors.OpError, match="XLA refused the handler"):
            tf.function(lambda x: stored(x), jit_compile=True)(x)
        """,
        CUDA_VISIBLE_DEVICES="",
    )
