"""The ops under JAX's transforms, and beside optax."""

import functools
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from seqops import _native
from tests.frameworks.support import DEVICE, Jax, draw_ctc, import_jax, run_pytest

jax = import_jax()
jnp, harness = jax.numpy, Jax()
ops = harness.ops
pytestmark = pytest.mark.filterwarnings("error")  # JAX only warns where it narrows a type.


def draw(batch=4, seed=0):
    logits, labels, sizes, frames = draw_ctc(batch, size=3, seed=seed)
    head = np.random.default_rng(0).standard_normal([6, 6], np.float32)
    return [jnp.asarray(x) for x in (head, np.nan_to_num(logits), labels % 6, sizes, frames)]


def ctc(head, x, labels, sizes, frames):
    logits, rows = x @ head, (sizes, frames)
    decoded = ops.ctc_greedy_decode(logits.swapaxes(0, 1), frames)
    starts = ops.ctc_align(labels, logits, *rows, logits_time_major=False).starts
    beams = decoded.tokens.T[:, :, None]
    beams = ops.gather_tree(beams, 0 * beams, frames, 1)
    loss = harness.ctc_loss(labels, jax.nn.softmax(logits / 9), *rows, from_logits=False)
    return (
        loss
        + harness.ctc_loss(labels, logits, *rows)
        + decoded.log_probs
        + starts.sum(1)
        + beams.sum((0, 2))
    )


def pooling(head, x, labels, sizes, frames):
    return (ops.masked_mean(x @ head, lengths=frames) * ops.masked_mean(x, x[..., 0] ** 2)).sum(1)


def whole(head, x, labels, sizes, frames):
    logits = jnp.tanh(x[:, :, None] + x[:, None, :4]) @ head
    return ops.transducer_loss(labels, logits, sizes, frames)


def joint(head, x, labels, sizes, frames, **options):
    arguments = labels, x, x[:, :4], lambda a, b: jnp.tanh(a + b) @ head, sizes, frames
    return ops.transducer_joint_loss(*arguments, max_bytes=3000, **options)


def pruned(head, x, labels, sizes, frames):
    arguments = labels, x @ head, x[:, :4], sizes, frames
    simple, windows = ops.transducer_simple_loss(*arguments, window_size=2)
    return simple + joint(head, x, labels, sizes, frames, windows=windows)


each_function = pytest.mark.parametrize("function", [ctc, pooling, whole, pruned])


def with_gradients(function):
    return jax.value_and_grad(lambda *arguments: function(*arguments).sum(), (0, 1))


def assert_all_close(found, expected):
    for values, wanted in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert_allclose(values, wanted, 0, 2e-6 * max(abs(np.asarray(wanted)).max(), 1), False)


@each_function
@pytest.mark.parametrize("transform", ["vmap of jit", "vmap of grad", "scan", "checkpoint"])
def test_a_transform_changes_no_value(function, transform):
    batches = [draw(seed=seed) for seed in range(2)]
    head, *stacks = batches[0][0], *(jnp.stack(x) for x in list(zip(*batches, strict=True))[1:])
    once = jax.jit(with_gradients(function))
    values, (of_head, of_x) = jax.tree.map(lambda *x: np.stack(x), *(once(*x) for x in batches))
    axes = None, 0, 0, 0, 0

    def scanned(head, *stacks, step=function):
        return jax.lax.scan(lambda _, rows: (None, step(head, *rows)), None, stacks)[1]

    if transform == "vmap of grad":
        assert_all_close(jax.jit(jax.vmap(once, axes))(head, *stacks), (values, (of_head, of_x)))
        return
    transformed = {
        "vmap of jit": jax.vmap(jax.jit(function), axes),
        "scan": scanned,
        "checkpoint": functools.partial(scanned, step=jax.checkpoint(function)),
    }[transform]
    found = jax.jit(with_gradients(transformed))(head, *stacks)
    assert_all_close(found, (values.sum(), (of_head.sum(0), of_x)))


def test_vmap_makes_one_call_and_may_nest_or_map_any_argument():
    _, x, labels, sizes, frames = draw()
    scales = jnp.arange(6.0).reshape(2, 3) - 9

    def loss(scale):
        return harness.ctc_loss(labels, scale * x, sizes, frames)

    nested = jax.jit(jax.vmap(jax.vmap(loss)))
    assert_array_equal(nested(scales), [[loss(scale) for scale in row] for row in scales])
    text = nested.lower(scales).as_text()
    assert (text.count("@seqops_xla"), text.count("while")) == (1, 0)
    trace = functools.partial(ops.gather_tree, labels[..., None], 0 * labels[..., None], None)
    assert_array_equal(jax.vmap(trace)(jnp.arange(3)), [trace(end) for end in range(3)])


@each_function
def test_x64_changes_no_value(function):
    arguments = draw()
    expected = jax.jit(with_gradients(function))(*arguments)
    with jax.enable_x64(True):
        wide = *arguments[:2], *(x.astype("int64") for x in arguments[2:])
        assert_all_close(jax.jit(with_gradients(function))(*wide), expected)


def test_integers_are_never_narrowed_in_silence():
    ids, parents = np.full([1, 1, 1], 2**40), np.zeros([1, 1, 1], int)
    with pytest.raises(ValueError, match="step_ids has a value that does not fit int32"):
        ops.gather_tree(ids, parents, None, 0)
    with jax.enable_x64(True):
        assert ops.gather_tree(ids, parents, None, 0).item() == 2**40
    with pytest.raises(TypeError, match="step_ids must be signed integers"):
        jax.jit(ops.gather_tree)(parents + 0.5, parents, None, 0)


def test_labels_of_uint32():
    _, x, labels, *lengths = draw()
    unsigned = labels.astype("uint32")
    assert_array_equal(*(harness.ctc_loss(y, x, *lengths) for y in (labels, unsigned)))
    with harness.bad_value("row 0, position 0 is 2147483647"):
        harness.ctc_loss(
            unsigned.at[0, 0].set(np.uint32(2**32 - 1)), x, *lengths
        ).block_until_ready()


@pytest.mark.parametrize("mode", [jax.disable_jit, jax.checking_leaks])
def test_the_joint_loss_while_debugging(mode):
    expected = jax.jit(with_gradients(whole))(*draw())
    with mode():
        assert_all_close(jax.jit(with_gradients(joint))(*draw()), expected)


def test_an_export_for_one_shape():
    allowed = [
        jax.export.DisabledSafetyCheck.custom_call(x)
        for x in ("seqops_xla_cpu", "seqops_xla_gpu", "seqops_xla_emulated_gpu")
    ]
    exported = jax.export.export(jax.jit(whole), disabled_checks=allowed)(*draw())
    assert_all_close(exported.call(*draw(seed=1)), whole(*draw(seed=1)))


def test_second_derivatives():
    head, x, *rows = draw()

    def second(function):
        first = jax.grad(lambda x: (function(x) ** 2).sum())
        return jax.jit(jax.grad(lambda x: (first(x) ** 2).sum()))(x)

    def plain(x):
        return (x * jnp.exp(x[..., :1])).sum(1) / jnp.exp(x[..., :1]).sum(1)

    found = second(lambda x: ops.masked_mean(x, jnp.exp(x[..., 0])))
    assert_allclose(found, second(plain), 1e-3, 1e-3)
    for function in ctc, whole, joint, pruned:
        with pytest.raises(NotImplementedError, match="no second derivative"):
            second(lambda x, function=function: function(head, x, *rows))


def test_a_joiners_noise_is_the_same_in_both_passes():
    head, x, labels, sizes, frames = draw()

    @jax.jit
    def loss(scale, key):
        def join(a, b):
            return (jnp.tanh(a + b) * jax.random.bernoulli(key, shape=a.shape)) @ head * scale

        # Rows with a weight of 0 would drop out of the second pass's tiles.
        arguments = labels, x, x[:, :4], join, sizes, frames
        return ops.transducer_joint_loss(*arguments, max_bytes=3000)[2:].sum()

    key = jax.random.key(0)
    assert_allclose(jax.grad(loss)(1.0, key), (loss(1.01, key) - loss(0.99, key)) / 0.02, 2e-3)


def test_beside_optax():
    optax = pytest.importorskip("optax")
    own, wanted = (
        [(x.name, x.default) for x in inspect.signature(f).parameters.values()]
        for f in (ops.ctc_loss, optax.ctc_loss)
    )
    assert own[: len(wanted)] == wanted
    _, x, labels, sizes, _ = draw()
    paddings = jnp.zeros([4, 12]).at[0, ::3].set(1).at[2, :4].set(1)
    rows = paddings, labels % 5, 1.0 * (jnp.arange(3) >= sizes[:, None])
    found, expected = (
        jax.jit(jax.value_and_grad(lambda x, f=f: f(x, *rows, blank_id=5).sum()))(x)
        for f in (ops.ctc_loss, optax.ctc_loss)
    )
    assert_allclose(found[0], expected[0], 1e-6)
    assert_allclose(found[1], expected[1], 0, 2e-5)


def test_paddings_that_do_not_fit_are_refused():
    logits, labels, none = jnp.zeros([1, 4, 3]), jnp.array([[1, 2]]), jnp.zeros([1, 4])
    with harness.bad_value("position 0 is -1, which is negative and so is padding"):
        ops.ctc_loss(logits, none, labels, jnp.array([[1, 0]])).block_until_ready()
    with pytest.raises(ValueError, match=r"label_paddings has the shape \(1, 1\)"):
        ops.ctc_loss(logits, none, labels, jnp.zeros([1, 1]))


def test_a_build_with_cuda_lowers_for_it():
    if DEVICE == "emulated" or not _native.functions().facts["gpu_ops"]:
        pytest.skip("This build has no CUDA.")
    traced = jax.jit(with_gradients(lambda *x: ctc(*x) + pruned(*x))).trace(*draw())
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert ("@seqops_xla_gpu" in text, "@seqops_xla_cpu" in text) == (True, False)


@pytest.mark.slow
def test_sharding():
    """The number of devices is fixed when JAX starts."""
    variables = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu", "SEQOPS_TEST_DEVICE": "cpu"}
    assert run_pytest("tests/frameworks/sharding.py", **variables) >= 19
