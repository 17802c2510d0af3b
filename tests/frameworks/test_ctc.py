"""CTC under each framework, beside the float64 references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.ctc import reference
from tests.frameworks.support import draw_ctc, dtype_of, to_numpy


def loss_and_gradient(framework, logits, labels, sizes, frames, weights=1.0, **options):
    def loss(x, *rows):
        return framework.ctc_loss(rows[0], x, *rows[1:], **options)

    return framework.with_gradients(loss, [logits], labels, sizes, frames, weights=weights)


@pytest.mark.parametrize(("classes", "blank"), [(6, 0), (70, -1)])
def test_the_loss_and_its_gradient(framework, classes, blank):
    logits, labels, sizes, frames = case = draw_ctc(classes=classes, blank=blank)
    weights = np.array([1, -2, 0.5, 0])
    loss, gradient = loss_and_gradient(framework, *case, weights, blank=blank)
    expected = reference.ctc_batch(np.float64(logits), labels, sizes, frames, blank % classes)
    assert_allclose(loss, expected[0], 1e-6)
    assert_allclose(gradient, expected[1] * weights[:, None, None], 0, 2e-6)


@pytest.mark.parametrize(("dtype", "error"), [("float16", 2**-11), ("bfloat16", 2**-8)])
def test_half_precision_is_read_as_it_is_and_the_loss_is_float32(framework, dtype, error):
    logits, *rows = draw_ctc()
    narrow = framework.array(logits, dtype)
    loss, gradient = loss_and_gradient(framework, narrow, *rows)
    expected = reference.ctc_batch(to_numpy(narrow), *rows)
    assert_allclose(loss, expected[0], 1e-6)
    assert_allclose(gradient, expected[1], error, 1e-6)
    labels, sizes, frames = map(framework.array, rows)
    assert dtype_of(framework.ctc_loss(labels, narrow, sizes, frames)) == "float32"


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_a_row_with_no_alignment_has_no_gradient(framework, zero_infinity):
    rows = np.array([[1, 1], [1, 2]]), np.array([2, 2]), np.array([2, 2])
    logits = np.zeros([2, 2, 3], np.float32)
    loss, gradient = loss_and_gradient(framework, logits, *rows, zero_infinity=zero_infinity)
    assert_allclose(loss, [0 if zero_infinity else np.inf, np.log(9)], 1e-6)
    assert not gradient[0].any()
    assert gradient[1].all()


def test_nan_stays_in_its_row_and_a_weight_of_0_drops_it(framework):
    logits, *rows = draw_ctc()
    logits[:2, 0, 0] = np.nan
    loss, gradient = loss_and_gradient(framework, logits, *rows, np.array([1, 0, 1, 1]))
    assert_array_equal(np.isnan(loss), [True, True, False, False])
    assert_array_equal(np.isnan(gradient).any((1, 2)), [True, False, False, False])


@pytest.mark.parametrize(
    ("label", "message"),
    [(6, "is 6, but logits has only 6 classes"), (0, "is 0, which is the blank"), (-1, "negative")],
)
def test_a_bad_label_is_an_error(framework, label, message):
    logits, labels, *lengths = draw_ctc()
    labels[0, 3] = label
    with framework.bad_value(f"row 0, position 3 .*{message}"):
        loss_and_gradient(framework, logits, labels, *lengths)


def test_probabilities_are_refused_unless_they_are_declared(framework):
    logits, *rows = draw_ctc()
    logits[0, 0, 1] = -np.inf
    with np.errstate(invalid="ignore"):
        probabilities = np.exp(reference.log_softmax(logits))
    with framework.bad_value("probabilities"):
        loss_and_gradient(framework, probabilities, *rows)
    loss, gradient = loss_and_gradient(framework, probabilities, *rows, from_logits=False)
    expected = reference.ctc_batch(np.float64(logits), *rows)
    assert_allclose(loss, expected[0], 2e-6)
    assert_allclose(gradient * np.nan_to_num(probabilities), expected[1], 0, 2e-6)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("shape", [(0, 5, 3), (2, 0, 3)])
def test_empty_logits(framework, shape):
    none = np.zeros(shape[0], np.int32)
    rows = np.zeros([shape[0], 0], np.int32), none, none
    loss, gradient = loss_and_gradient(framework, np.zeros(shape, np.float32), *rows)
    assert_array_equal(loss, none)
    assert gradient.shape == shape


@pytest.mark.parametrize("time_major", [False, True])
def test_greedy_decoding_and_the_gradient_of_its_score(framework, time_major):
    logits, _, _, frames = draw_ctc()
    given = np.ascontiguousarray(logits.swapaxes(0, int(time_major)))

    def decode(x, lengths):
        return framework.ops.ctc_greedy_decode(
            x, lengths, logits_time_major=time_major, blank_index=-1
        )

    tokens, lengths, log_probs = framework.run(decode, given, frames)
    _, gradient = framework.with_gradients(lambda *x: decode(*x).log_probs, [given], frames)
    for row, time in enumerate(frames):
        used = np.float64(logits[row, :time])
        spelt, score = reference.greedy(used, 5)
        assert_array_equal(tokens[row], spelt + [-1] * (12 - lengths[row]))
        assert_allclose(log_probs[row], score, 1e-6)
        expected = np.eye(6)[used.argmax(1)] - np.exp(reference.log_softmax(used))
        found = gradient.swapaxes(0, int(time_major))[row]
        assert_allclose(found, np.pad(expected, [(0, 12 - time), (0, 0)]), 0, 1e-6)


def test_alignment(framework):
    logits, labels, sizes, frames = draw_ctc()
    found = framework.run(framework.ops.ctc_align, labels, logits.swapaxes(0, 1), sizes, frames)
    for row, (size, time) in enumerate(zip(sizes, frames, strict=True)):
        label = list(labels[row, :size])
        assert reference.spell(found.path[row, :time]) == label
        best = reference.best_path_score(np.float64(logits[row, :time]), np.array(label, int))
        assert_allclose(found.log_probs[row], best, 1e-6)
        assert_array_equal(found.path[row, found.starts[row, :size]], label)


def test_a_wildcard_and_padding_without_lengths(framework):
    def align(labels, logits):
        options = {"wildcard_index": 9, "padding_value": 7, "logits_time_major": False}
        return framework.ops.ctc_align(labels, logits, None, None, **options)

    logits = 9 * np.eye(4, dtype=np.float32)[None, [1, 3, 3, 2, 0]]
    found = framework.run(align, np.array([[1, 9, 2, 7]]), logits)
    assert_array_equal(found.path, [[1, 9, 9, 2, 0]])


def test_labels_and_lengths_may_be_any_integers_or_whole_floats(framework):
    logits, labels, sizes, frames = draw_ctc()
    expected, _ = reference.ctc_batch(np.float64(logits), labels, sizes, frames)
    floats = np.float32(np.where(labels > 6, np.nan, labels))
    for given in floats, np.uint8(labels):
        loss = framework.run(framework.ctc_loss, given, logits, np.int16(sizes), np.int8(frames))
        assert_allclose(loss, expected, 1e-6)
    floats[0, 1] = 1.5
    with pytest.raises(Exception, match="row 0, position 1 is"):
        framework.run(framework.ctc_loss, floats, logits, sizes, frames)


def test_a_bad_type_or_shape_is_named(not_tensorflow):
    ops, logits = not_tensorflow.ops, not_tensorflow.array(np.zeros([2, 1, 3], np.float32))
    with pytest.raises(TypeError, match=r"logits must be float32, float16 or bfloat16, but is"):
        ops.ctc_greedy_decode(not_tensorflow.array(np.zeros([2, 1, 3], np.int32)), None)
    with pytest.raises(ValueError, match="batch"):
        ops.ctc_greedy_decode(logits, [2, 2])
    with pytest.raises(TypeError, match="labels does not convert to a dense"):
        ops.ctc_align([[1], [1, 2]], logits, None, None)
    with pytest.raises(TypeError, match="logit_length must be signed integers or whole floats"):
        ops.ctc_greedy_decode(logits, [True])
