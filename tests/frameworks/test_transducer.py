"""The transducer's losses under each framework, beside the float64 references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.frameworks.support import draw_joint, dtype_of, to_numpy
from tests.transducer import reference
from tests.transducer.support import VARIANTS, draw_logits, draw_rows, each_variant

WEIGHTS = np.array([1, -2, 0.5])


def as_probabilities(logits, options):
    heads = np.split(logits, [logits.shape[-1] - len(options.get("durations", ()))], -1)
    with np.errstate(invalid="ignore"):
        return np.concatenate([np.exp(reference.log_softmax(x)) for x in heads if x.size], -1)


@each_variant
def test_the_loss_and_its_gradient(framework, options):
    logits, rows = draw_logits(3, 9, 4, 6, options)

    def loss(x, labels, *lengths):
        return framework.ops.transducer_loss(labels, x, *lengths, **options)

    found = framework.with_gradients(loss, [logits], *rows, weights=WEIGHTS)
    expected = reference.batch(logits, *rows, **options)
    assert_allclose(found[0], expected[0], 1e-6)
    assert_allclose(found[1], expected[1] * WEIGHTS[:, None, None, None], 0, 2e-6)


def test_probabilities(framework):
    options = VARIANTS["durations"]
    logits, rows = draw_logits(3, 9, 4, 6, options)
    probabilities = as_probabilities(logits, options)

    def loss(x, labels, *lengths, **others):
        return framework.ops.transducer_loss(labels, x, *lengths, **options, **others)

    with framework.bad_value("probabilities"):
        framework.run(loss, probabilities, *rows)
    found = framework.with_gradients(lambda *x: loss(*x, from_logits=False), [probabilities], *rows)
    expected = reference.batch(logits, *rows, **options)
    assert_allclose(found[0], expected[0], 1e-6)
    assert_allclose(found[1] * np.nan_to_num(probabilities), expected[1], 0, 2e-6)


def test_the_loss_is_float32_unless_another_type_is_asked_for(not_tensorflow):
    logits = not_tensorflow.array(np.zeros([1, 2, 2, 3]), "bfloat16")
    for asked, expected in (None, "float32"), ("float16", "float16"):
        loss = not_tensorflow.ops.transducer_loss([[1]], logits, None, None, loss_dtype=asked)
        assert dtype_of(loss) == expected
        assert_allclose(to_numpy(loss), [np.log(27 / 2)], 1e-3)
    with pytest.raises(TypeError, match="loss_dtype must be a float type"):
        not_tensorflow.ops.transducer_loss([[1]], logits, None, None, loss_dtype="int32")


def joint_reference(encoded, predicted, head, rows, weights, **options):
    """Returns the losses, and the gradients of the three arrays."""
    hidden = np.tanh(np.nan_to_num(np.float64(encoded[:, :, None] + predicted[:, None])))
    losses, grad = reference.batch(hidden @ head, *rows, **options)
    grad *= np.reshape(weights, [-1, 1, 1, 1])
    inner = grad @ np.float64(head).T * (1 - hidden**2)
    return losses, inner.sum(2), inner.sum(1), np.einsum("btuh,btuc->hc", hidden, grad)


def joint_loss(framework, **options):
    def loss(encoded, predicted, head, labels, sizes, frames, windows=None):
        def join(x, y):
            return framework.tanh(x + y) @ head

        arguments = labels, encoded, predicted, join, sizes, frames
        return framework.ops.transducer_joint_loss(*arguments, windows=windows, **options)

    return loss


def assert_all_close(found, expected):
    assert_allclose(found[0], expected[0], 2e-6)
    for gradient, wanted in zip(found[1:], expected[1:], strict=True):
        assert_allclose(gradient, wanted, 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("variant", "max_bytes"),
    [("regular", 2**28), ("regular", 2000), ("durations", 1), ("sooner", 4000)],
)
def test_the_joint_loss_in_one_tile_or_many(framework, variant, max_bytes):
    options = VARIANTS[variant]
    rows = draw_rows(3, 9, 4, 6, options)
    arrays = draw_joint(rows, 9, 5, 6 + len(options.get("durations", ())))
    loss = joint_loss(framework, max_bytes=max_bytes, **options)
    found = framework.with_gradients(loss, arrays, *rows, weights=WEIGHTS)
    assert_all_close(found, joint_reference(*arrays, rows, WEIGHTS, **options))


def test_a_row_of_nan_with_a_weight_of_0_spoils_no_weight(framework):
    rows, weights = draw_rows(3, 9, 4, 6, {}), np.array([0, 1, 1])
    arrays = draw_joint(rows, 9, 5, 6)
    expected = joint_reference(*arrays, rows, weights)
    arrays[0][0, 1] = expected[0][0] = np.nan
    loss = joint_loss(framework, max_bytes=2000)
    assert_all_close(framework.with_gradients(loss, arrays, *rows, weights=weights), expected)


def test_a_joiner_of_probabilities(framework):
    rows = draw_rows(3, 9, 4, 6, {})
    arrays = draw_joint(rows, 9, 5, 6)

    def loss(encoded, predicted, head, labels, *lengths, **options):
        def join(x, y):
            odds = framework.xp.exp(framework.tanh(x + y) @ head)
            return odds / (odds @ (0 * head[:1] + 1)[0][:, None])

        arguments = labels, encoded, predicted, join, *lengths
        return framework.ops.transducer_joint_loss(*arguments, **options)

    with framework.bad_value("probabilities"):
        framework.run(loss, *arrays, *rows)
    found = framework.with_gradients(lambda *x: loss(*x, from_logits=False), arrays, *rows)
    assert_all_close(found, joint_reference(*arrays, rows, 1))


def test_a_joint_loss_of_no_rows(framework):
    arrays = [np.zeros(shape, np.float32) for shape in ([0, 3, 5], [0, 2, 5], [5, 4])]
    rows = np.zeros([0, 1], np.int32), None, None
    found = framework.with_gradients(joint_loss(framework), arrays, *rows)
    assert [x.shape for x in found] == [(0,), *(x.shape for x in arrays)]
    assert not found[3].any()


@pytest.mark.parametrize(("topology", "scale"), [("regular", 0.25), ("modified", 0.0)])
def test_the_simple_loss_and_then_the_pruned_one(framework, topology, scale):
    rows = draw_rows(3, 12, 5, 5, {})
    sides = [3 * x for x in draw_joint(rows, 12, 6, 5)[:2]]

    def simple(encoder, predictor, labels, *lengths):
        options = {"window_size": 3, "predictor_scale": scale, "topology": topology}
        return framework.ops.transducer_simple_loss(labels, encoder, predictor, *lengths, **options)

    loss, *grads = framework.with_gradients(lambda *x: simple(*x)[0], sides, *rows)
    windows = framework.run(simple, *sides, *rows)[1]
    for row, (label, size, time) in enumerate(zip(*rows, strict=True)):
        used = np.float64(sides[0][row, :time]), np.float64(sides[1][row, : size + 1])
        expected = reference.simple(*used, label[:size], scale, topology=topology)
        assert_allclose(loss[row], expected[0], 1e-6)
        for gradient, wanted in zip(grads, expected[1:3], strict=True):
            assert_allclose(gradient[row, : len(wanted)], wanted, 0, 2e-6)
            assert not gradient[row, len(wanted) :].any()
        starts = reference.window_starts(*expected[3:], 3, topology)
        assert_array_equal(windows[row, :time, 0], starts)

    arrays, keep = draw_joint(rows, 12, 6, 5, seed=1), (windows[..., None] == np.arange(6)).any(2)
    pruned = joint_loss(framework, topology=topology, max_bytes=2000)
    found = framework.with_gradients(pruned, arrays, *rows, windows)
    assert_all_close(found, joint_reference(*arrays, rows, 1, keep=keep, topology=topology))


def test_the_simple_loss_of_probabilities_and_of_mixed_types(framework):
    rows = draw_rows(3, 12, 5, 5, {})
    logits = [np.float32(np.float16(x)) for x in draw_joint(rows, 12, 6, 5)[:2]]

    def simple(encoder, predictor, labels, *lengths, **options):
        arguments = labels, encoder, predictor, *lengths
        return framework.ops.transducer_simple_loss(*arguments, **options)[0]

    expected, _ = reference.batch(logits[0][:, :, None] + logits[1][:, None], *rows)
    assert_allclose(framework.run(simple, np.float16(logits[0]), logits[1], *rows), expected, 1e-6)
    sides = [as_probabilities(x, {}) for x in logits]
    with framework.bad_value("probabilities"):
        framework.run(simple, *sides, *rows)
    loss = framework.run(lambda *x: simple(*x, from_logits=False), *sides, *rows)
    assert_allclose(loss, expected, 1e-6)


def test_bad_arguments_are_named(framework):
    rows = draw_rows(3, 9, 4, 6, {})
    arrays = draw_joint(rows, 9, 5, 6)
    with pytest.raises(TypeError, match="There is no option blank"):
        framework.run(joint_loss(framework, blank=0), *arrays, *rows)
    with pytest.raises(ValueError, match="max_bytes is 0"):
        framework.run(joint_loss(framework, max_bytes=0), *arrays, *rows)
    with pytest.raises(ValueError, match="the result of join_fn"):
        framework.run(joint_loss(framework), *arrays[:2], arrays[2][None], *rows)
    rows.labels[0, 2] = 6
    with framework.bad_value("row 0, position 2 is 6"):
        framework.run(joint_loss(framework), *arrays, *rows)
