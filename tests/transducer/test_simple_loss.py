"""`transducer_simple_loss` and its windows, against k2's formulas in float64."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.runner import raises, to_numpy
from tests.transducer import reference
from tests.transducer.support import draw_rows, each_variant
from tests.transducer.test_loss import eagerly, published
from tf_seqops import portable, transducer_joint_loss, transducer_simple_loss


def step_with(**options):
    def step(encoder, predictor, labels, sizes=None, frames=None):
        with tf.GradientTape() as tape:
            tape.watch([encoder, predictor])
            loss, windows = transducer_simple_loss(
                labels, encoder, predictor, sizes, frames, **options
            )
        return loss, *tape.gradient(loss, [encoder, predictor]), windows

    return step


def draw_sides(options, time=14, size=9, spread=1.0):
    random, rows = np.random.default_rng(1), draw_rows(5, time, size, 7, options)
    width, used = 7 + len(options.get("durations", ())), rows.used(time, size + 1)
    sides = [spread * random.standard_normal([5, n, width], np.float32) for n in (time, size + 1)]
    sides[0][~used.any(2)] = sides[1][~used.any(1)] = np.nan
    return *sides, rows


@each_variant
def test_it_is_the_loss_of_the_sum(run, options):
    encoder, predictor, rows = draw_sides(options)
    loss, *gradients, _ = run(step_with(**options), encoder, predictor, *rows)
    summed = np.float64(encoder)[:, :, None] + predictor[:, None]
    losses, of_sum = reference.batch(summed, *rows, **options)
    assert_allclose(loss, losses, 1e-6)
    assert_allclose(gradients[0], of_sum.sum(2), 1e-6, 1e-6)
    assert_allclose(gradients[1], of_sum.sum(1), 1e-6, 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"predictor_scale": 0.25},
        {"predictor_scale": 1.0, "delay_penalty": 0.0625},
        {"topology": "modified"},
    ],
    ids=str,
)
def test_smoothing_and_windows(run, options):
    encoder, predictor, rows = draw_sides({})
    results = to_numpy(run(step_with(window_size=3, **options), encoder, predictor, *rows))
    for row, (label, size, time) in enumerate(zip(*rows, strict=True)):
        sides = np.float64(encoder[row, :time]), np.float64(predictor[row, : size + 1])
        *wanted, blanks, labels = reference.simple(*sides, label[:size], **options)
        ours = results[0][row], results[1][row, :time], results[2][row, : size + 1]
        for actual, expected in zip(ours, wanted, strict=True):
            assert_allclose(actual, expected, 1e-6, 1e-6)
        starts = reference.window_starts(blanks, labels, 3, options.get("topology"))
        assert_array_equal(results[3][row, :time], np.add.outer(starts, range(3)))


@published("awni_simple")
def test_published_numbers(path, case):
    names = "am", "lm", "labels", "label_length", "logit_length"
    results = eagerly(step_with(), *(case[name] for name in names))
    for ours, name in zip(results, ["loss", "grad_am", "grad_lm"], strict=False):
        assert_allclose(ours, case["expected"][name], 0, case["atol"])


@pytest.mark.parametrize("gap", [100, 1000, 100_000])
def test_it_does_not_saturate(run, gap):
    """Each side rules out what the other wants, so their sum has two equally likely classes."""
    encoder, predictor = np.float32([[[0, -gap]] * 2]), np.float32([[[-gap, 0]] * 2])
    loss, *gradients, _ = run(step_with(), encoder, predictor, [[1]])
    wanted = reference.simple(np.float64(encoder[0]), np.float64(predictor[0]), [1])
    assert_allclose(loss, [np.log(4)], 1e-6)
    for ours, theirs in zip(gradients, wanted[1:3], strict=True):
        assert_allclose(ours[0], theirs, 0, 1e-6)


def test_logits_that_are_not_finite(run):
    encoder, predictor = np.zeros([4, 3, 4], np.float32), np.zeros([4, 2, 4], np.float32)
    encoder[0, :, 2] = encoder[1, 1] = predictor[2, 0, 1] = -np.inf
    predictor[3, 1, 3] = np.nan
    loss, *gradients, _ = to_numpy(run(step_with(), encoder, predictor, [[1]] * 4))
    assert_allclose(loss, [np.log(3**4 / 3), np.inf, np.inf, np.nan], 1e-6)
    for gradient in gradients:
        assert_array_equal(np.isnan(gradient).any((1, 2)), [False, False, False, True])
        assert not gradient[1:3].any()


@pytest.mark.parametrize(("batch", "time"), [(0, 3), (2, 0)])
def test_no_cells(run, batch, time):
    sides = tf.ones([batch, time, 4]), tf.ones([batch, 1, 4])
    loss, _, _, windows = run(step_with(), *sides, tf.zeros([batch, 0], tf.int32))
    assert_array_equal(loss, [0] * batch)
    assert windows.shape == [batch, time, 5]


@each_variant
def test_the_windows_keep_most_of_the_weight(kernels, options):
    encoder, predictor, rows = draw_sides(options, 60, 20, spread=4)
    arguments = rows.labels, encoder, predictor
    exact, windows = transducer_simple_loss(*arguments, *rows[1:], window_size=8, **options)

    def pruned(windows):
        return transducer_joint_loss(*arguments, tf.add, *rows[1:], windows=windows, **options)

    assert np.all(pruned(windows) >= exact - 1e-4)
    assert np.median(pruned(windows) - exact) < 0.1
    # Two positions in a frame let one label through, and there are three frames for each.
    narrow = transducer_simple_loss(*arguments, *rows[1:], window_size=2, **options)[1]
    assert np.isfinite(pruned(narrow)).all()


def test_windows_too_small_for_a_row_leave_it_no_alignment(path):
    arguments = [[1] * 7, [1, 1] + [0] * 5], tf.zeros([2, 3, 4]), tf.zeros([2, 8, 4])
    windows = transducer_simple_loss(*arguments, None, None, window_size=3)[1]
    pruned = transducer_joint_loss(*arguments, tf.add, None, None, windows=windows)
    assert_array_equal(np.isinf(pruned), [True, False])


def fits_some_windows(time, size, window, **options):
    """Whether any path spans at most `window` positions in each frame."""
    reached, arcs = {(0, 0, 1)}, reference.arcs_of(**options)
    for t, u, span in itertools.product(range(time), range(size + 1), range(1, window + 1)):
        for is_label, frames, _ in arcs if (t, u, span) in reached else ():
            if t + frames < time or not is_label or "topology" in options:
                reached.add((t + frames, u + is_label, 1 if frames else span + 1))
    return (time, size, 1) in reached


SHAPES = [{}, {"topology": "modified"}] + [
    {"durations": x} for x in ([0, 2, 4], [0, 1, 2], [1, 3], [2, 3], [0, 3], [0, 7, 4, 5])
]


@pytest.mark.parametrize("options", SHAPES, ids=str)
def test_windows_hold_a_path_whenever_any_could(kernels, options):
    frames, sizes = np.reshape(np.meshgrid([*range(1, 12), 23, 26, 33], range(15)), [2, -1])
    random, width = np.random.default_rng(0), 3 + len(options.get("durations", ()))
    sides = [4 * random.standard_normal([len(frames), n, width], np.float32) for n in (33, 15)]
    arguments = np.ones([len(frames), 14], int), *sides
    for size in 1, 2, 5:
        _, windows = transducer_simple_loss(*arguments, sizes, frames, window_size=size, **options)
        loss = transducer_joint_loss(*arguments, tf.add, sizes, frames, windows=windows, **options)
        rows = zip(frames, sizes, strict=True)
        assert_array_equal(
            np.isfinite(loss), [fits_some_windows(*x, size, **options) for x in rows]
        )


@pytest.mark.parametrize("options", SHAPES, ids=str)
def test_the_twins_give_the_same(options):
    """A window of 2 has no near ties, which the two could settle in different ways."""
    encoder, predictor, rows = draw_sides(options, 40, 9, spread=0.5)
    step = step_with(window_size=2, predictor_scale=0.25, **options)
    ours = eagerly(step, encoder, predictor, *rows)
    with portable():
        theirs = eagerly(step, encoder, predictor, *rows)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_allclose(actual, expected, 1e-6, 1e-6)


@pytest.mark.parametrize("path", ["kernel"], indirect=True)
def test_windows_follow_long_durations_in_every_mode(run):
    """Seven labels need four stops. 13 frames have them, as 3 + 3 + 3 + 4, and 11 do not."""
    options = {"durations": [0, 3, 4]}
    arguments = [[1] * 7] * 2, tf.zeros([2, 13, 5]), tf.zeros([2, 8, 5])

    def windows_of(*arguments):
        *sides, frames = arguments
        return transducer_simple_loss(*sides, None, frames, window_size=2, **options)[1]

    windows = run(windows_of, *arguments, [13, 11])
    loss = transducer_joint_loss(*arguments, tf.add, None, [13, 11], windows=windows, **options)
    assert_array_equal(np.isfinite(loss), [True, False])


def test_no_row_depends_on_its_batch(path):
    encoder, predictor, rows = draw_sides({})
    step = step_with(window_size=3, predictor_scale=0.25)
    loss, _, _, windows = eagerly(step, encoder, predictor, *rows)
    for row, (label, size, time) in enumerate(zip(*rows, strict=True)):
        sides = encoder[None, row, :time], predictor[None, row, : size + 1]
        alone = eagerly(step, *sides, label[None, :size])
        assert_allclose(alone[0][0], loss[row], 1e-7)
        assert_array_equal(alone[3][0], windows[row, :time])


def test_bad_arguments():
    def loss(classes=3, **options):
        transducer_simple_loss(
            [[1]], tf.zeros([1, 2, 3]), tf.zeros([1, 2, classes]), None, None, **options
        )

    with raises(ValueError, "predictor_logits.*encoder_logits.*classes axis"):
        loss(4)
    with raises(ValueError, "window_size is 0"):
        loss(window_size=0)
    with raises(ValueError, "predictor_scale is 1.5, but must be from 0 to 1"):
        loss(predictor_scale=1.5)
