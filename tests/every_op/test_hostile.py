"""Seeded, arbitrary calls of the raw ops, as a damaged or hostile saved graph could make them.

An abort would end the test run. `tf_ops/testing/hostile_test.cc` looks for stray accesses.
"""

import importlib
import math

import numpy as np
import pytest
import tensorflow as tf

pytest.importorskip("hypothesis")

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tests.support.calls import TEXT_OPS
from tests.support.runner import ROOT
from tf_seqops._runtime import library
from tf_seqops._runtime.op import OPS

RAW_CALLS = {
    name: raw_call
    for file in sorted(ROOT.glob("tests/*/raw_calls.py"))
    if file.parent.name != "support"
    for name, raw_call in importlib.import_module(
        f"tests.{file.parent.name}.raw_calls"
    ).RAW_CALLS.items()
}
each_call = pytest.mark.parametrize("name", RAW_CALLS)
REFUSED = tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def inputs_of(name):
    return [x for x in RAW_CALLS[name].inputs.values() if x]


def call(name, arrays, attributes, jit):
    op, inputs, _ = RAW_CALLS[name]

    def function(*tensors):
        given = iter(tensors)
        arguments = {
            key: [] if x is None else [next(given)] if x.optional else next(given)
            for key, x in inputs.items()
        }
        return getattr(library.ops, OPS[op].wrapper_name)(**arguments, **attributes)

    if jit:  # With unknown ranks, so that the shape function lets all through.
        specs = [tf.TensorSpec(None, array.dtype) for array in arrays]
        function = tf.function(function, specs, autograph=False, jit_compile=True)
    with tf.device("CPU:0"):
        return tf.nest.flatten(function(*map(tf.convert_to_tensor, arrays)))


def draw_shapes(data, inputs, sizes):
    axes = sorted({axis for x in inputs for axis in x.axes})
    known = {axis: int(axis) if axis.isdigit() else data.draw(sizes, axis) for axis in axes}
    return [[known[axis] for axis in x.axes] for x in inputs]


def test_every_op_has_a_raw_call():
    assert {raw.op for raw in RAW_CALLS.values()} == set(OPS) - set(TEXT_OPS)


@pytest.mark.parametrize(
    "jit", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["eager", "xla"]
)
@each_call
@seeded(25)
@given(data=st.data())
def test_one_fault_is_an_error(name, jit, data):
    inputs, bad_attributes = inputs_of(name), RAW_CALLS[name].bad_attributes
    shapes = draw_shapes(data, inputs, st.integers(2, 6))
    arrays = [np.full(shape, x.value, x.dtype) for shape, x in zip(shapes, inputs, strict=True)]
    # Without the fault the call must succeed, or refusing everything would pass.
    call(name, arrays, {}, jit=False)

    i = data.draw(st.sampled_from(range(len(inputs))), "input")
    chosen, shape, attributes = inputs[i], shapes[i], {}
    all_axes = "".join(x.axes for x in inputs)
    bound = [j for j, axis in enumerate(chosen.axes) if axis.isdigit() or all_axes.count(axis) > 1]
    faults = ["value"] * bool(chosen.bad_values) + ["size"] * bool(bound)
    faults += ["attribute"] * bool(bad_attributes) + ["rank"] * (not chosen.any_rank)
    fault = data.draw(st.sampled_from(faults), "fault")
    if fault == "value":
        place = chosen.read_at or (data.draw(st.integers(0, 1)), 0)[: len(shape)]
        arrays[i][place] = data.draw(st.sampled_from(chosen.bad_values))
    elif fault == "attribute":
        attribute = data.draw(st.sampled_from(list(bad_attributes)))
        attributes[attribute] = data.draw(st.sampled_from(bad_attributes[attribute]))
    else:
        if fault == "size":
            axis = data.draw(st.sampled_from(bound))
            shape[axis] = data.draw(st.sampled_from([n for n in (0, 1, 7) if n != shape[axis]]))
        else:
            shape = data.draw(
                st.sampled_from([[*shape, 2], [*shape, 1, 1]] + [shape[1:]] * bool(shape))
            )
        arrays[i] = np.full(shape, chosen.value, chosen.dtype)
        # XLA drops a call whose results are all empty, and with it the check of its values.
        assume(not (jit and chosen.shapes_result and 0 in shape))
    # A bad attribute may already fail in the shape function.
    with pytest.raises(
        (tf.errors.InvalidArgumentError, *[ValueError] * (jit and bool(attributes)))
    ):
        call(name, arrays, attributes, jit)


def draw_arrays(data, inputs, sizes, spoilt):
    arrays = []
    for shape, x in zip(draw_shapes(data, inputs, sizes), inputs, strict=True):
        # An empty tensor can claim enormous sizes for free. From 2^60, XLA crashes on any op.
        assume(math.prod(size or 1 for size in shape) < (2**60 if 0 in shape else 1000))
        if 0 in shape:
            arrays.append(tf.reshape(np.zeros(0, x.dtype), tf.constant(shape, tf.int64)))
            continue
        odd = [np.nan, np.inf, -np.inf, 3e38] if x.dtype == np.float32 and not x.bad_values else []
        values = st.sampled_from([x.value] * 4 + odd + [0, 1, *x.bad_values, *odd] * spoilt)
        arrays.append(np.resize(np.array(data.draw(st.lists(values, min_size=1)), x.dtype), shape))
    return arrays


def outcome_in_tensorflow_and_xla(name, arrays):
    """Returns "refused" or the results that have elements, on which the two must agree."""
    outcomes = []
    for jit in (False, True):
        try:
            results = call(name, arrays, {}, jit)
        except REFUSED:
            outcomes.append("refused")
        else:
            outcomes.append([(r.shape, r.numpy().tobytes()) for r in results if 0 not in r.shape])
    # XLA drops a call whose results are all empty, and with it the check of its values.
    assert outcomes[0] == outcomes[1] or outcomes == ["refused", []]
    return outcomes[0]


@pytest.mark.slow
@each_call
@seeded(25)
@given(data=st.data())
def test_tensorflow_and_xla_agree_on_any_call(name, data):
    sizes = st.sampled_from([0, 0, 1, 2, 3, 9, 2**40, 2**46, 2**56])
    outcome_in_tensorflow_and_xla(name, draw_arrays(data, inputs_of(name), sizes, spoilt=True))


@each_call
@seeded(3)
@given(data=st.data())
def test_tensorflow_and_xla_compute_the_same_for_a_valid_call(name, data):
    """The tests above would also pass if XLA, or both, refused every call."""
    arrays = draw_arrays(data, inputs_of(name), st.integers(2, 6), spoilt=False)
    assert outcome_in_tensorflow_and_xla(name, arrays) not in ("refused", [])
