"""The values of the CTC loss and its gradient."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.ctc import reference
from tests.support.runner import ROUNDING, Runner, slow_if_portable, to_numpy, with_gradient
from tf_seqops import ctc_loss

eager = Runner("kernel", "eager")
INF, NAN = np.inf, np.nan


def loss_and_gradient(run, logits, labels, label_length, logit_length, factors=None, **options):
    """Takes batch-major logits."""

    def loss(logits, labels, label_length, logit_length):
        return ctc_loss(labels, logits, label_length, logit_length, False, **options)

    if not tf.is_tensor(logits):
        logits = tf.constant(logits, tf.float32)
    return to_numpy(run(with_gradient(loss, factors), logits, labels, label_length, logit_length))


def one_row(run, logits, label, **options):
    labels = np.array([label], np.int32)
    loss, gradient = loss_and_gradient(
        run, np.array([logits]), labels, [len(label)], [len(logits)], **options
    )
    return loss[0], gradient[0]


def random_batch(dtype, batch=6, time=45, classes=21, width=12, blank=0):
    """The padding is NaN and nonsense."""
    random = np.random.default_rng(time)
    logit_length = random.integers(time // 2, time + 1, batch)
    label_length = random.integers(0, width + 1, batch)
    logits = random.normal(0, 3, [batch, time, classes])
    logits[np.arange(time) >= logit_length[:, None]] = NAN
    labels = (blank + random.integers(1, classes, [batch, width])) % classes
    labels[np.arange(width) >= label_length[:, None]] = 2**40
    return tf.cast(logits, dtype), labels, label_length, logit_length


def check_against_reference(run, dtype, blank=0, **sizes):
    logits, *rest = random_batch(dtype, blank=blank, **sizes)
    factors = np.linspace(-1.3, 1.7, len(logits), dtype=np.float32)
    wide = tf.float64 if dtype == tf.float64 else tf.float32
    loss, gradient = loss_and_gradient(
        run, logits, *rest, factors, blank_index=blank, loss_dtype=wide
    )
    expected, expected_gradient = reference.ctc_batch(
        to_numpy(logits), *rest, blank % logits.shape[2]
    )
    slack = 1e-11 if dtype == tf.float64 else 1e-6
    assert_allclose(loss, expected, rtol=slack)
    # One rounding, after the incoming gradient is multiplied in.
    assert_allclose(gradient, expected_gradient * factors[:, None, None], ROUNDING[dtype], slack)
    assert_array_equal(gradient[np.isnan(to_numpy(logits))], 0)


def test_the_reference_equals_the_definition():
    logits = np.random.default_rng(0).normal(0, 2, [5, 3])
    for label in ([], [0], [2, 2], [0, 2, 0], [2, 2, 2]):
        loss, gradient = reference.ctc(logits, label, 1)
        assert loss == pytest.approx(reference.ctc_by_enumeration(logits, label, 1), 1e-12)
        for index in np.ndindex(logits.shape):
            step = np.zeros_like(logits)
            step[index] = 1e-5
            up, down = (reference.ctc_by_enumeration(logits + s, label, 1) for s in (step, -step))
            assert gradient[index] == pytest.approx((up - down) / 2e-5, abs=1e-8)


def test_random_rows(run, dtype):
    check_against_reference(run, dtype, blank=-1 if dtype == tf.float32 else 4)


def test_every_instruction_set(simd, dtype):
    check_against_reference(eager, dtype)
    check_against_reference(eager, dtype, batch=2, time=300, classes=211, width=70)


@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
def test_float64(mode):
    check_against_reference(Runner("portable", mode), tf.float64)


def long_row(kind):
    random = np.random.default_rng(1)
    time, classes = 4000, 32
    label = random.integers(1, classes, 3800 if kind == "tight" else 1000)
    logits = random.uniform(-30, 30, [time, classes])
    if kind == "mild":
        logits /= 20
    elif kind == "constant":  # Every frame rounds the same way, so errors add up.
        logits[:] = logits[0] / 10
    elif kind in ("confident", "undecided", "wrong"):
        path = np.stack([label, label, 0 * label, 0 * label], 1).reshape(-1)
        logits = random.uniform(-10, -4, [time, classes])
        logits[range(time), np.roll(path, 40) if kind == "wrong" else path] = 17
        if kind == "undecided":  # Many paths, and yet a loss near 0.
            logits[range(1, time, 4), 0] = random.uniform(15, 19, 1000)
    return logits.astype(np.float32), label


LONG_ROWS = ["extreme", "mild", "constant", "tight", "confident", "undecided", "wrong"]


@pytest.fixture(scope="module", params=LONG_ROWS)
def long_case(request):
    logits, label = long_row(request.param)
    return logits, label, *reference.ctc(logits.astype(np.float64), label)


def check_long_row(logits, label, expected, expected_gradient):
    loss, gradient = one_row(eager, logits, label)
    # These bounds are a tenth of what the README promises.
    assert loss == pytest.approx(expected, rel=1e-6, abs=1e-7)
    assert_allclose(gradient, expected_gradient, rtol=0, atol=1e-6)


def test_every_instruction_set_at_4000_frames(simd, long_case):
    check_long_row(*long_case)


@slow_if_portable
@pytest.mark.exhaustive_for(path=["portable"], long_case=["mild", "tight", "confident", "wrong"])
def test_accuracy_at_4000_frames_on_the_default_device(path, long_case):
    check_long_row(*long_case)


def zeros(time, classes=3):
    return np.zeros([time, classes])


@pytest.mark.parametrize(
    ("logits", "label", "expected"),
    [
        (zeros(3), [1, 1], 3.295837),
        (zeros(2) + 5, [1], 1.098612),
        (zeros(2), [], 2.197225),
        (zeros(0), [], 0),
        (zeros(0), [1], INF),
        (zeros(1280), [1, 2] * 320, 188.063618),
        (zeros(4000), [1, 2] * 600, 809.984719),
        (zeros(200, 10), [1] * 50, 324.075598),
        ([[0, -200, 0]], [1], 200.693147),
        ([[3e38, 3e38, -3e38]], [1], 0.693147),
        ([[0, -1e6, 0]], [1], 1000000.693),
    ],
)
def test_known_losses(path, logits, label, expected):
    assert one_row(eager, logits, label)[0] == pytest.approx(expected, rel=1e-6)


def test_known_gradients(path):
    assert_allclose(one_row(eager, zeros(2), [])[1], [[-2 / 3, 1 / 3, 1 / 3]] * 2, atol=1e-7)
    assert_allclose(one_row(eager, [[0, -200, 0]], [1])[1], [[0.5, -1, 0.5]], atol=1e-7)


@pytest.mark.parametrize("margin", [17, 40, 200])
def test_a_confident_loss_is_not_negative(path, margin):
    loss, _ = one_row(eager, [[0, margin]] * 2, [1])
    assert 0 <= loss < 1e-6
    assert not np.signbit(loss)


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_rows_with_no_alignment(run, zero_infinity):
    logits = np.zeros([5, 2, 3])
    logits[3, :, 1] = logits[4, 1] = -INF
    labels = [[1, 0, 0], [1, 2, 1], [1, 1, 0], [1, 0, 0], [1, 0, 0]]
    loss, gradient = loss_and_gradient(
        run, logits, labels, [1, 3, 2, 1, 1], [2] * 5, zero_infinity=zero_infinity
    )
    assert_allclose(loss, [np.log(3)] + [0 if zero_infinity else INF] * 4, 1e-6)
    assert_allclose(gradient[0], reference.ctc(zeros(2), [1])[1], atol=1e-7)
    assert_array_equal(gradient[1:], 0)


def test_minus_infinity_rules_a_class_out(run):
    logits = np.random.default_rng(0).normal(size=[20, 5]).astype(np.float32)
    logits[:, 4] = logits[::3, 0] = logits[1::3, 2] = -INF
    loss, gradient = one_row(run, logits, [1, 2, 2, 3])
    expected, expected_gradient = reference.ctc(logits.astype(np.float64), [1, 2, 2, 3])
    assert loss == pytest.approx(expected, 1e-6)
    assert_allclose(gradient, expected_gradient, atol=1e-6)
    assert_array_equal(gradient[logits == -INF], 0)


def check_poisoned_rows(run, dtype):
    """In every class, whether or not the label has it, and also where there is no alignment."""
    classes = 37
    logits = np.zeros([2 * classes + 1, 4, classes])
    for c, (i, poison) in itertools.product(range(classes), enumerate([NAN, INF])):
        logits[1 + 2 * c + i, c % 3, c] = poison
    label_length = np.where(np.arange(len(logits)) % 5 == 4, 4, 1)
    loss, gradient = loss_and_gradient(
        run,
        tf.cast(logits, dtype),
        [[1, 2, 1, 2]] * len(logits),
        label_length,
        [3] * len(logits),
        zero_infinity=True,
    )
    assert np.isnan(loss[1:]).all()
    assert np.isnan(gradient[1:, :3]).all()
    assert_array_equal(gradient[:, 3], 0)
    expected, expected_gradient = reference.ctc(zeros(3, classes), [1])
    assert_allclose(loss[0], expected, ROUNDING[dtype] + 1e-6)
    assert_allclose(gradient[0, :3], expected_gradient, ROUNDING[dtype], 1e-6)


def test_nan_and_infinity_stay_in_their_rows(run):
    check_poisoned_rows(run, tf.float32)


def test_every_instruction_set_sees_nan_and_infinity(simd, dtype):
    check_poisoned_rows(eager, dtype)


def test_the_incoming_gradient_never_reaches_padding_and_0_silences_a_row(path):
    logits = np.zeros([2, 3, 3])
    logits[0, 0, 0] = NAN
    _, gradient = loss_and_gradient(eager, logits, [[1], [1]], [1, 1], [3, 2], [0, INF])
    assert_array_equal(gradient[0], 0)
    assert not np.isfinite(gradient[1, :2]).any()
    assert_array_equal(gradient[1, 2], 0)


def test_the_loss_is_the_float32_loss_rounded(path, dtype):
    logits, labels, *lengths = random_batch(dtype)
    loss = ctc_loss(labels, logits, *lengths, False)
    assert loss.dtype == dtype
    wide = ctc_loss(labels, tf.cast(logits, tf.float32), *lengths, False)
    assert_array_equal(to_numpy(loss), to_numpy(tf.cast(wide, dtype)))


def test_float16_overflows_after_zero_infinity(path):
    arguments = [[1, 1]], tf.constant([[[0, -4e4]]] * 3, tf.float16), None, None
    assert ctc_loss(*arguments, zero_infinity=True)[0] == INF
    assert ctc_loss(*arguments, zero_infinity=True, loss_dtype=tf.float32)[0] == 80000


def test_layouts_agree_to_the_bit(repeatable_path, run):
    # On a GPU the order of a frame's sum depends on its address modulo 16 bytes. With 20 classes,
    # all frames agree on that.
    logits, *rest = random_batch(tf.float32, classes=20)
    loss, gradient = loss_and_gradient(run, logits, *rest)
    time_major = with_gradient(lambda x, labels, *lengths: ctc_loss(labels, x, *lengths))
    other, other_gradient = run(time_major, tf.transpose(logits, [1, 0, 2]), *rest)
    assert_array_equal(other, loss)
    assert_array_equal(tf.transpose(other_gradient, [1, 0, 2]), gradient)


def test_padding_and_other_rows_change_no_bit(simd):
    logits, labels, sizes, times = random_batch(tf.float32, time=400, width=90)
    loss, gradient = loss_and_gradient(eager, logits, labels, sizes, times)
    for row, (size, time) in enumerate(zip(sizes, times, strict=True)):
        alone, alone_gradient = one_row(eager, logits[row, :time].numpy(), labels[row, :size])
        assert alone == loss[row]
        assert_array_equal(alone_gradient, gradient[row, :time])


def test_it_replaces_tensorflows_loss(path):
    logits, labels, label_length, logit_length = random_batch(tf.float32)
    logits = np.nan_to_num(np.swapaxes(logits, 0, 1))
    arguments = (labels % 2**40).astype(np.int32), logits, label_length, logit_length
    assert_allclose(ctc_loss(*arguments), tf.nn.ctc_loss(*arguments), 1e-5)


@pytest.mark.parametrize(
    ("shape", "width", "expected"),
    [
        ([0, 5, 3], 2, []),
        ([0, 0, 0], 0, []),
        ([2, 0, 3], 2, [0, 0]),
        ([1, 2, 1], 0, [0]),
        ([1, 2, 0], 0, [INF]),
    ],
)
def test_empty_dimensions(run, shape, width, expected):
    batch, time, _ = shape
    loss, gradient = loss_and_gradient(
        run,
        np.zeros(shape),
        np.ones([batch, width], np.int32),
        np.zeros(batch, np.int32),
        np.full(batch, time),
    )
    assert_array_equal(loss, expected)
    assert_array_equal(gradient, np.zeros(shape), strict=True)
