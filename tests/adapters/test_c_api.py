"""A thin layer for NumPy, made of nothing but the C interface."""

import ctypes
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.ctc import reference
from tf_seqops._runtime import library
from tf_seqops._runtime.c_api import Call, Spec

Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
Schedule = ctypes.CFUNCTYPE(None, ctypes.c_void_p, Work, ctypes.c_void_p)
Allocate = ctypes.CFUNCTYPE(
    ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64)
)


class Resources(ctypes.Structure):
    _fields_ = (
        ("outputs", ctypes.POINTER(ctypes.c_void_p)),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_int64),
        ("schedule", Schedule),
        ("context", ctypes.c_void_p),
        ("allocate", Allocate),
    )


def run(op, threads=None, missing_bytes=0, stream=None, **arguments):
    """`threads` is a list, which gets each thread that is lent. A `stream` is the emulator's."""

    def schedule(_, work, argument):
        threads.append(threading.Thread(target=work, args=[argument]))
        threads[-1].start()

    functions = library.loaded.functions
    call = Call(f"SeqOps>{op}", arguments, "gpu" if stream else "cpu", threads=3)
    plan = functions.plan(call)
    outputs = {
        x["name"]: np.empty([n or 0 for n in x["shape"]], x["dtype"]) for x in plan["outputs"]
    }

    def allocate(_, index, shape):
        name, unsized = list(outputs.items())[index]
        outputs[name] = np.empty(shape[: unsized.ndim], unsized.dtype)
        return outputs[name].ctypes.data

    workspace = np.empty(plan["workspace_bytes"] - missing_bytes, np.uint8)
    addresses = (ctypes.c_void_p * len(outputs))(*(x.ctypes.data for x in outputs.values()))
    lent = Schedule() if threads is None else Schedule(schedule)
    resources = Resources(
        addresses, workspace.ctypes.data, workspace.size, lent, stream, Allocate(allocate)
    )
    try:
        functions.call("run", ctypes.byref(call), ctypes.byref(resources))
    finally:
        assert not stream or functions.seqops_emulator_finish()
    for thread in threads or ():
        thread.join()
    return outputs


LOGITS = np.random.default_rng(0).standard_normal([8, 300, 90], np.float32)
LABELS = np.tile([[5, 7, 99]], [8, 1])
LOSS = {"logits": LOGITS, "labels": LABELS, "logits_time_major": False, "padding_value": 99}


def test_an_op_runs_alone_or_on_lent_threads():
    expected = reference.ctc_batch(LOGITS.astype(np.float64), LABELS, [2] * 8, [300] * 8)[0]
    lent = []
    for threads in None, lent:
        assert_allclose(run("CtcLoss", threads, **LOSS)["loss"], expected, 1e-6)
    assert len(lent) >= 2


def test_a_plan_takes_unknown_sizes():
    call = Call("SeqOps>MaskedMean", {"inputs": Spec("float16", [None, 3, 5]), "keepdims": True})
    assert library.loaded.functions.plan(call) == {
        "outputs": [{"name": "mean", "dtype": "float16", "shape": [None, 1, 5]}],
        "workspace_bytes": None,
    }


@pytest.mark.parametrize(
    ("op", "change", "message"),
    [
        ("Loss", {}, "There is no op SeqOps>Loss"),
        ("CtcLoss", {"labels": LABELS[1:]}, "differ in their batch axis"),
        ("CtcLoss", {"padding_value": -1}, "labels: row 0, position 2 is 99"),
        ("CtcLoss", {"blank_index": 0.0}, "blank_index must be int, but is float"),
        ("CtcLoss", {"blank_index": np.zeros(2, np.int64)}, "must be one int64"),
        ("CtcLoss", {"labels": LABELS.astype(np.uint8)}, "labels is uint8, which no op"),
        ("CtcLoss", {"labels": Spec("int64", None)}, "needs all sizes to be known"),
        ("CtcLoss", {"missing_bytes": 1}, "needs a workspace of"),
    ],
)
def test_every_failure_has_its_cause(op, change, message):
    with pytest.raises(ValueError, match=message):
        run(op, **LOSS | change)
