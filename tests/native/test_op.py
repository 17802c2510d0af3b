"""Ops on NumPy arrays, through the library that has no TensorFlow."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from seqops import _native
from seqops._native import BFloat16, Op, Spec
from tests.ctc import reference

LOGITS = np.random.default_rng(0).standard_normal([8, 300, 90], np.float32)
LABELS = np.tile([[5, 7, 99]], [8, 1])
LOSS = Op("CtcLoss").bind(labels=LABELS, logits_time_major=False, padding_value=99)


def expected_loss(logits):
    return reference.ctc_batch(logits.astype(np.float64), LABELS, [2] * 8, [300] * 8)[0]


def test_a_bound_op_serves_many_threads_at_once():
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda k: LOSS(logits=k % 2 * LOGITS).loss, range(40)))
    for k in 0, 1:
        assert_allclose(results[k], expected_loss(k * LOGITS), 1e-6)
        assert_array_equal(results[k::2], [results[k]] * 20)


def test_a_call_replaces_a_constant_only_for_itself():
    mean = Op("MaskedMean").bind(inputs=np.float32([[1, 3, 8]])).bind(lengths=np.int32([2]))
    assert mean(lengths=np.int64([3]), keepdims=np.True_).mean.tolist() == [[4]]
    assert mean(lengths=None, mask=None, axis=None).mean.tolist() == [2]


def test_an_array_may_lie_in_memory_in_any_way():
    unaligned = np.frombuffer(b"\0" + LOGITS.tobytes(), np.float32, offset=1).reshape(LOGITS.shape)
    for logits in np.asfortranarray(LOGITS), LOGITS.astype(">f4"), unaligned:
        assert_array_equal(LOSS(logits=logits).loss, LOSS(logits=LOGITS).loss)


def test_bfloat16_goes_in_and_out_as_its_bits():
    narrow = LOGITS.astype(ml_dtypes.bfloat16)
    for logits in narrow, BFloat16(narrow.view(np.int16)):
        assert_allclose(LOSS(logits=logits).loss, expected_loss(narrow), 1e-6)
    one_and_three = BFloat16(np.uint16([[0x3F80, 0x4040]]))
    assert Op("MaskedMean")(inputs=one_and_three).mean.bits.tolist() == [0x4000]
    with pytest.raises(TypeError, match="bits of logits must be uint16 or int16"):
        LOSS(logits=BFloat16(LOGITS))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": LABELS[1:]}, "differ in their batch axis"),
        ({"padding_value": -1}, "labels: row 0, position 2 is 99"),
        ({"blank_index": 0.0}, "blank_index must be int, but is float"),
        ({"blank_index": 2**63}, "does not fit int64"),
        ({"blank_index": np.zeros(2, np.int64)}, "must be one int64"),
        ({"labels": LABELS.astype(np.uint8)}, "labels is uint8, which no op"),
        ({"labels": Spec("int64", None)}, "needs all sizes to be known"),
        ({"labels": Spec("int64", [8, 3])}, "labels has no data"),
        ({"label": LABELS}, "has no input label"),
        ({"logits": None}, "needs the input logits"),
    ],
)
def test_every_failure_has_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        LOSS(**{"logits": LOGITS} | change)


def test_an_unknown_op_or_device_is_named():
    with pytest.raises(ValueError, match="There is no op SeqOps>Loss"):
        Op("Loss")()
    with pytest.raises(ValueError, match="has no kernel for tpu"):
        LOSS.plan({"logits": LOGITS}, "tpu")


def test_what_cannot_fit_is_refused_before_it_is_allocated():
    with pytest.raises(MemoryError, match=r"needs \d+ MiB of memory, but this process may have"):
        Op("MaskedMean")(inputs=np.zeros([2**20, 0, 2**25], np.float32))


def test_the_description_has_types_and_defaults():
    mean = _native.functions().facts["ops"]["SeqOps>MaskedMean"]
    floats = ["float16", "bfloat16", "float32"]
    assert mean["inputs"][0] == dict(name="inputs", types=floats, variable="T", optional=False)  # noqa: C408
    assert mean["outputs"] == [{"name": "mean", "types": floats, "variable": "T"}]
    assert {"name": "keepdims", "type": "bool", "default": False} in mean["attrs"]


def test_a_plan_takes_unknown_sizes():
    plan = Op("MaskedMean").plan({"inputs": Spec("float16", [None, 3, 5]), "keepdims": True})
    assert plan.outputs == [Spec("float16", (None, 1, 5))]
    with pytest.raises(ValueError, match="A run needs a device"):
        plan.run([0] * 3, [0], 0)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        *(
            ("CtcLoss", {"logits": [t, 2, c], "labels": [2, n]})
            for t, c, n in [(3, 9, 6), (9, 3, 6), (9, 8, 4)]
        ),
        ("TransducerLoss", {"logits": [2, 5, 4, 11], "labels": [2, 3], "durations": [3]}),
        ("CtcAlign", {"logits": [7, 2, 5], "labels": [2, 3]}),
        ("MaskedMean", {"inputs": [2, 3, 4, 5]}),
    ],
)
def test_formulas_give_the_sizes_that_numbers_give(op, shapes):
    """NumPy's integers stand for symbols, which the library does not see."""

    def arguments(kind):
        return {"save_for_gradient": "Loss" in op or None} | {
            name: Spec("float32" if len(shape) > 2 else "int32", list(map(kind, shape)))
            for name, shape in shapes.items()
        }

    outputs = _native.symbolic_outputs(Op(op), arguments(np.int64))
    assert list(outputs) == Op(op).plan(arguments(int)).outputs
    assert type(outputs[0].shape[0]) is np.int64
