"""A batch on four devices. test_jax.py runs this file in a process of its own."""

import contextlib
import re

import pytest

from tests.frameworks.test_jax import (
    assert_all_close,
    ctc,
    draw,
    each_function,
    jax,
    pruned,
    with_gradients,
)

AxisType, P = jax.sharding.AxisType, jax.sharding.PartitionSpec
pytestmark = pytest.mark.filterwarnings("error")


def placed(arguments, mesh, rows):
    specs = [P()] + [P(rows)] * (len(arguments) - 1)
    return jax.device_put(arguments, [jax.NamedSharding(mesh, spec) for spec in specs])


@each_function
@pytest.mark.parametrize("how", ["auto", "explicit", "shard_map", "half the devices"])
def test_each_device_keeps_its_rows(function, how):
    if how == "explicit" and function is pruned and jax.__version_info__ < (0, 10):
        pytest.skip("JAX 0.8 cannot map a loop over an explicit axis.")
    arguments = draw(batch=8)
    expected = jax.jit(with_gradients(function))(*arguments)
    kind = AxisType.Explicit if how == "explicit" else AxisType.Auto
    mesh = jax.make_mesh((2, 2), ("x", "y"), (kind, kind))
    rows = "y" if how == "half the devices" else ("x", "y")
    if how == "shard_map":
        specs = P(), *[P(rows)] * 4
        function = jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=P(rows))
    arguments = placed(arguments, mesh, rows)
    with jax.set_mesh(mesh) if how == "explicit" else contextlib.nullcontext():
        compiled = jax.jit(with_gradients(function)).lower(*arguments).compile()
        found = compiled(*arguments)
    assert_all_close(found, expected)
    assert found[1][1].sharding.is_equivalent_to(arguments[1].sharding, 3)
    text = compiled.as_text()
    assert "seqops_xla_cpu" in text
    assert not re.findall("all-gather|all-to-all|collective-permute", text)


@each_function
def test_an_eager_call_and_a_batch_that_cannot_be_shared_out(function):
    mesh = jax.make_mesh((4,), ("x",), (AxisType.Auto,))
    arguments = draw(batch=4)
    found = function(*placed(arguments, mesh, "x"))
    assert_all_close(found, jax.jit(function)(*arguments))
    assert found.sharding.shard_shape(found.shape) == (1,)
    odd = [arguments[0], *(x[:3] for x in arguments[1:])]
    assert_all_close(jax.jit(function)(*placed(odd, mesh, None)), found[:3])


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_labels_of_no_width(kind):
    head, x, labels, sizes, frames = draw(batch=4)
    arguments = [head, x, labels[:, :0], 0 * sizes, frames]
    expected = jax.jit(with_gradients(ctc))(*arguments)
    mesh = jax.make_mesh((4,), ("x",), (kind,))
    with jax.set_mesh(mesh):
        assert_all_close(jax.jit(with_gradients(ctc))(*placed(arguments, mesh, "x")), expected)
