"""`transducer_loss` against float64, published numbers, and the faults that other libraries had."""

import json

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.runner import ROUNDING, raises, to_numpy, with_gradient
from tests.transducer import reference
from tests.transducer.support import VARIANTS, draw_logits, each_variant
from tf_seqops import transducer_loss
from tools.shapes import SHARED_DATA


def loss_with(factors=None, **options):
    def loss(logits, labels, sizes=None, frames=None):
        return transducer_loss(labels, logits, sizes, frames, **options)

    return with_gradient(loss, factors)


def eagerly(function, *arguments):
    return function(*map(tf.constant, arguments))


def check(run, logits, rows, dtype=tf.float32, **options):
    logits, factors = tf.cast(logits, dtype), np.linspace(1, -0.5, len(logits))
    loss, gradient = run(loss_with(factors, loss_dtype="float32", **options), logits, *rows)
    assert (loss.dtype, gradient.dtype) == (tf.float32, dtype)
    losses, gradients = reference.batch(to_numpy(logits), *rows, **options)
    assert_allclose(loss, losses, 1e-6, 1e-7)
    rounding = ROUNDING[dtype] * (dtype.size == 2)
    assert_allclose(to_numpy(gradient), gradients * factors[:, None, None, None], rounding, 1e-6)
    assert not to_numpy(gradient)[~rows.used(*logits.shape[1:3])].any()


@pytest.mark.parametrize("shape", [{}, {"topology": "modified"}, {"durations": [0, 1, 3]}])
def test_the_reference_sums_every_path_and_has_its_slope(shape):
    random = np.random.default_rng(0)
    logits = random.normal(size=[5, 4, 4 + len(shape.get("durations", ()))])
    loss, gradient = reference.transducer(logits, [1, 3, 3], **shape)
    assert_allclose(loss, reference.by_every_path(logits, [1, 3, 3], **shape), 1e-12)
    step = 1e-6 * random.normal(size=logits.shape)
    up, down = (reference.by_every_path(logits + s, [1, 3, 3], **shape) for s in (step, -step))
    assert_allclose(np.sum(gradient * step), (up - down) / 2, 1e-6)


@each_variant
def test_each_variant(run, options):
    logits, rows = draw_logits(4, 13, 6, 11, options)
    check(run, logits, rows, **options)


@each_variant
def test_each_float_type(path, dtype, options):
    check(eagerly, *draw_logits(3, 9, 4, 37, options), dtype, **options)


@pytest.mark.parametrize(
    "sizes",
    [(1, 0, 5), (1, 9, 5), (30, 1, 2), (3, 40, 5), (40, 17, 8), (2, 1100, 4), (5, 3, 1031)],
    ids=str,
)
@each_variant
def test_each_instruction_set(simd, options, sizes):
    """Among them are more labels than frames, and more than a GPU's block has threads."""
    options = options | {"blank_index": -1}
    check(eagerly, *draw_logits(3, *sizes, options), **options)


def published(*files):
    paths = [SHARED_DATA / "transducer" / f"{name}.json" for name in files]
    found = [case for x in paths if x.exists() for case in json.loads(x.read_text())["cases"]]
    return pytest.mark.parametrize("case", found, ids=lambda case: case["name"])


@published("warp_transducer", "nemo", "awni_simple")
def test_published_numbers(path, case):
    options = {name: case[name] for name in ("durations", "sigma") if name in case}
    arguments = (case[name] for name in ("logits", "labels", "label_length", "logit_length"))
    loss, gradient = eagerly(loss_with(blank_index=case["blank"], **options), *arguments)
    assert_allclose(loss, case["expected"]["loss"], 0, case["atol"])
    if "grad_logits" in case["expected"]:
        assert_allclose(gradient, case["expected"]["grad_logits"], 0, case["atol"])


def trained(logits, rows, lead):
    """Raises one path through the first row by `lead`."""
    (time, positions), label = logits.shape[1:3], rows.labels[0]
    due = np.arange(1, positions) * time // positions
    emits = np.pad(np.arange(time)[:, None] >= due, [(0, 0), (0, 1)])
    best = np.where(emits, np.r_[label, 0], 0)
    logits[0, np.arange(time)[:, None], np.arange(positions), best] += lead
    return logits


@pytest.mark.parametrize(("spread", "lead"), [(1, 0), (4, 0), (2, 25), (2, -25)])
@pytest.mark.parametrize(
    "sizes", [(450, 150, 6), pytest.param((4000, 1000, 4), marks=pytest.mark.slow)], ids=str
)
def test_long_rows_stay_exact(kernels, sizes, spread, lead):
    """The shorter is the longest that is summed in float32."""
    logits, rows = draw_logits(1, *sizes, {}, spread)
    check(eagerly, trained(logits, rows, lead), rows)


def test_a_loss_near_0_is_not_negative(path):
    logits, rows = draw_logits(1, 50, 10, 5, {}, 1)
    for lead in 15, 40, 1e4:
        confident = trained(logits.copy(), rows, lead)
        check(eagerly, confident, rows)
        assert eagerly(loss_with(), confident, *rows)[0] >= 0


def test_float64(path):
    options = VARIANTS["durations"]
    logits, rows = draw_logits(3, 7, 3, 5, options)
    if path == "portable":
        results = eagerly(loss_with(**options), np.float64(logits), *rows)
        for ours, theirs in zip(results, reference.batch(logits, *rows, **options), strict=True):
            assert_allclose(ours, theirs, 1e-12, 1e-13)
    assert transducer_loss([[1]], tf.zeros([1, 2, 2, 3], tf.float16), None, None).dtype == "float16"


def test_every_form_of_labels(run):
    logits = np.random.default_rng(0).standard_normal([2, 4, 6, 5], np.float32)
    expected = reference.batch(logits, [[1, 4, 4], [2]], [3, 1], [4, 4])
    ragged = tf.ragged.constant([[1, 4, 4], [2]], tf.int64)
    padded = [[0, 1, 4, 4, -1, 9, 9, 9], [2, 9, 0, 0, 0, 0, 0, 0]]
    for labels in ragged, ragged.to_sparse(), padded:
        results = run(loss_with(padding_value=9), logits, labels)
        for ours, theirs in zip(results, expected, strict=True):
            assert_allclose(ours, theirs, 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("shape", "size", "expected"),
    [
        ([0, 3, 2, 4], 1, []),
        ([2, 0, 1, 4], 0, [0, 0]),
        ([1, 0, 2, 4], 1, [np.inf]),
        ([2, 3, 1, 4], 0, [3 * np.log(4)] * 2),
        ([1, 2, 1, 0], 0, [np.inf]),
    ],
    ids=str,
)
def test_empty_axes(run, shape, size, expected):
    loss, gradient = run(loss_with(), tf.zeros(shape), tf.ones([shape[0], size], tf.int32))
    assert_allclose(loss, expected, 1e-6)
    assert gradient.shape == shape


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_rows_with_no_alignment_or_no_softmax(run, zero_infinity):
    logits, labels = np.zeros([6, 3, 5, 4], np.float32), np.ones([6, 4], np.int32)
    sizes = [4, 2, 2, 2, 2, 2]  # The first row has more labels than frames.
    logits[1, :, :, 1] = logits[2, 0, 0] = logits[5, 1, 1, 2] = -np.inf
    logits[3, 2, 0, 3], logits[4, 0, 0, 0] = np.nan, np.inf
    both = loss_with([1, 1, 1, 1, 0, 1], topology="modified", zero_infinity=zero_infinity)
    loss, gradient = to_numpy(run(both, logits, labels, sizes))
    last = reference.transducer(logits[5, :, :3], [1, 1], topology="modified")
    assert_allclose(loss, [0 if zero_infinity else np.inf] * 3 + [np.nan] * 2 + [last[0]], 1e-6)
    assert not gradient[[0, 1, 2, 4]].any()
    assert np.isnan(gradient[3, :, :3]).all()
    assert not gradient[3, :, 3:].any()
    assert_allclose(gradient[5, :, :3], last[1], 0, 1e-6)


@pytest.mark.parametrize(
    ("label", "size", "frames", "message"),
    [
        ([1, 4, 1], 2, 3, "labels: row 1, position 1 is 4, but logits has only 4 classes"),
        ([1, 0, 1], 2, 3, "labels: row 1, position 1 is 0, which is the blank"),
        ([1, 1, 1], 3, 3, "labels: row 1 is 3 long, but there are only 3 positions"),
        ([1, 1, 1], 4, 3, "label_length: row 1 is 4"),
        ([1, 1, 1], 2, 4, "logit_length: row 1 is 4"),
        ([1, 1, 1], 2, -1, "logit_length: row 1 is -1"),
    ],
)
def test_a_bad_value_names_its_row(run, label, size, frames, message):
    """The durations' logits are no classes."""
    arguments = tf.zeros([2, 3, 3, 6]), [[1, 2, 3], label], [2, size], [3, frames]
    if run.can_raise:
        with raises(tf.errors.InvalidArgumentError, message):
            run(loss_with(durations=[0, 1]), *arguments)
        return
    loss, gradient = to_numpy(run(loss_with(durations=[0, 1]), *arguments))
    assert_array_equal(np.isnan(loss), [False, True])
    assert_array_equal(gradient.any((1, 2, 3)), [True, False])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"topology": "constrained"}, ValueError, "topology must be"),
        ({"durations": [0]}, ValueError, "one must be above 0"),
        ({"durations": [1, 1]}, ValueError, "must differ"),
        ({"durations": [1, 256]}, ValueError, "from 0 to 255"),
        ({"durations": 4}, TypeError, "list of integers"),
        ({"durations": [0, 1], "topology": "modified"}, ValueError, "leave 0 out"),
        ({"durations": [0, 1, 2, 3]}, ValueError, "has 4 values for each cell, but needs"),
        ({"durations": [0, 1], "blank_index": 2}, ValueError, "blank_index is 2.* 2 classes"),
        ({"fast_emit": -0.1}, ValueError, "fast_emit is -0.1"),
        ({"sigma": np.nan}, ValueError, "sigma is nan"),
        ({"delay_penalty": "1"}, TypeError, "delay_penalty must be a number"),
        ({"loss_dtype": tf.int32}, TypeError, "loss_dtype"),
    ],
)
def test_bad_options(path, options, error, message):
    with raises(error, message):
        transducer_loss([[1]], tf.zeros([1, 2, 2, 4]), None, None, **options)


def test_bad_shapes(run):
    with run.bad_shape("labels.*logits.*batch axis"):
        run(loss_with(), tf.zeros([2, 3, 2, 4]), [[1]] * 3)
    with raises(ValueError, "logits must have shape batch, time, positions, classes"):
        run(loss_with(), tf.zeros([1, 3, 4]), [[1]])


def test_a_second_derivative_is_refused(path):
    logits = tf.zeros([1, 2, 2, 3])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        gradient = loss_with()(logits, [[1]])[1]
    with pytest.raises((NotImplementedError, LookupError), match="no second derivative"):
        tape.gradient(gradient, logits)


def test_a_row_does_not_depend_on_its_batch_or_padding(kernels):
    logits, rows = draw_logits(9, 70, 30, 40, {})
    loss, gradient = eagerly(loss_with(), logits, *rows)
    used = np.s_[4:5, : rows.frames[4], : rows.sizes[4] + 1]
    alone = eagerly(loss_with(), logits[used], rows.labels[4:5, : rows.sizes[4]])
    assert_array_equal(alone[0], loss[4:5])
    assert_array_equal(alone[1], gradient[used])
