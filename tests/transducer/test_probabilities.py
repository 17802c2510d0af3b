"""A transducer that ends in a softmax is refused, unless it says so with `from_logits=False`."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.keras.test_probabilities import ERROR
from tests.support.runner import bad_value, raises, to_numpy, with_gradient
from tests.transducer import reference

CLASSES, DURATIONS = 4, [0, 1, 2]
LABELS, LENGTHS = np.int32([[1, 2], [3, -1]]), np.int32([6, 4])
WITH_DURATIONS = np.random.default_rng(0).standard_normal([2, 6, 7], np.float32)
LOGITS = WITH_DURATIONS[..., :CLASSES]


def softmax(logits):
    """No softmax op shows in a graph, so only the values can tell."""
    return tf.exp(tf.nn.log_softmax(logits))


def by_head(of_classes, of_durations):
    return lambda x: tf.concat([of_classes(x[..., :CLASSES]), of_durations(x[..., CLASSES:])], -1)


SOFTMAXES = {
    "apart": by_head(softmax, softmax),
    "together": softmax,
    "of the classes": by_head(softmax, tf.identity),
    "of the durations": by_head(tf.identity, softmax),
}


# In these models, every cell of frame t has the values `x[:, t]`.
def join(frames, predicted):
    return frames


def predict(tokens, state):
    return tf.zeros([tf.size(tokens), 1]), state


def whole(x, lengths=LENGTHS, **options):
    logits = tf.tile(x[:, :, None], [1, 1, 3, 1])
    return tf_seqops.transducer_loss(LABELS, logits, None, lengths, **options)


def joint(x, lengths=LENGTHS, join=join, **options):
    predicted = tf.zeros([2, 3, 1])
    return tf_seqops.transducer_joint_loss(LABELS, x, predicted, join, None, lengths, **options)


def simple(x, lengths=LENGTHS, **options):
    even = tf.ones([2, 3, tf.shape(x)[2]], x.dtype)
    return tf_seqops.transducer_simple_loss(LABELS, x, even, None, lengths, **options)[0]


def greedy(x, lengths=LENGTHS, join=join, **options):
    options |= {"max_tokens_per_frame": 2}
    return tf_seqops.transducer_decode(x, lengths, predict, join, (), **options).scores


def beam(x, lengths=LENGTHS, **options):
    return greedy(x, lengths, beam_width=2, **options)


def text(x, lengths=LENGTHS, from_logits=None, **options):
    decoder = tf_seqops.TextDecoder(["", " ", "a", "b"], from_logits=from_logits)
    return decoder.transduce(
        x, lengths, predict, join, (), max_tokens_per_frame=2, **options
    ).scores


LOSSES, SEARCHES = [whole, joint, simple], [greedy, beam]
each_function = pytest.mark.parametrize("score", LOSSES + SEARCHES)


@each_function
def test_probabilities_are_refused_in_every_mode(run, score):
    probabilities = softmax(LOGITS)
    if run.can_raise:
        with raises(tf.errors.InvalidArgumentError, ERROR):
            run(score, probabilities)
    elif score in LOSSES:
        loss, gradient = run(with_gradient(score), probabilities)
        assert np.isnan(loss).all()
        assert_array_equal(gradient, 0)
    else:
        assert np.isnan(run(score, probabilities)).all()


@pytest.mark.parametrize("score", LOSSES)
def test_a_loss_reads_them_if_told_to(run, score):
    def loss(logits):
        probabilities = SOFTMAXES["together"](logits)
        # The first row is whole, and the second's padding is no probability.
        padded = tf.where(tf.sequence_mask(LENGTHS)[..., None], probabilities, -1.0)
        return score(padded, durations=DURATIONS, from_logits=False)

    cells = np.tile(WITH_DURATIONS[:, :, None], [1, 1, 3, 1])
    wanted, of_cells = reference.batch(cells, LABELS, [2, 1], LENGTHS, durations=DURATIONS)
    losses, gradient = run(with_gradient(loss), WITH_DURATIONS)
    assert_allclose(losses, wanted, 1e-6)
    assert_allclose(gradient, of_cells.sum(2), 0, 2e-6)


@pytest.mark.parametrize("score", SEARCHES)
def test_a_search_reads_them_if_told_to(run, score):
    def read(probabilities):
        return score(probabilities, durations=DURATIONS, from_logits=False)

    wanted = score(WITH_DURATIONS, durations=DURATIONS)
    assert_allclose(run(read, SOFTMAXES["apart"](WITH_DURATIONS)), wanted, 1e-5)


@each_function
def test_from_logits_takes_any_values_or_only_probabilities(path, score):
    probabilities = softmax(LOGITS)
    assert_allclose(score(probabilities, from_logits=True), score(probabilities - 1), 1e-5)
    with bad_value("class 1 is -1.38.*leave out from_logits=False"):
        score(tf.constant(LOGITS), from_logits=False)


def test_a_text_decoder_follows_its_own_setting(kernels):
    probabilities = softmax(LOGITS)
    with bad_value(ERROR):
        text(probabilities)
    assert_allclose(text(probabilities, from_logits=False), text(LOGITS), 1e-5)
    assert_allclose(text(probabilities, from_logits=True), text(probabilities - 1), 1e-5)


@each_function
def test_a_softmax_of_any_head_is_found(path, score):
    for function in SOFTMAXES.values():
        with bad_value(ERROR):
            score(function(WITH_DURATIONS), durations=DURATIONS)


@each_function
def test_zeros_and_nan_do_not_hide_them(path, score):
    for spoilt, filler in (np.s_[:, 4:], 0), (np.s_[:, :4], 0), (np.s_[0], np.nan):
        probabilities = softmax(LOGITS).numpy()
        probabilities[spoilt] = filler
        with bad_value(ERROR):
            score(tf.constant(probabilities), None)


@each_function
def test_only_distributions_in_every_used_cell_count(path, score):
    values = softmax(LOGITS).numpy()
    values[1, 4:] = -1
    with bad_value(ERROR):
        score(tf.constant(values))
    for logits in values, 0 * LOGITS, np.eye(4, dtype="float32")[LOGITS.argmax(2)]:
        assert np.isfinite(score(tf.constant(logits), None)).all()


def test_the_last_tile_is_not_judged_by_its_one_cell(path):
    """Eight cells fill a tile, so the ninth is alone."""
    encoded = np.float32([[[-1, 2]] * 8 + [[0.5, 0.5]]] * 8 + [[[0.5, 0.5]] * 9])
    labels, frames = np.zeros([9, 0], int), [8] * 8 + [1]
    loss = tf_seqops.transducer_joint_loss(
        labels, encoded, tf.zeros([9, 1, 1]), join, None, frames, max_bytes=1
    )
    assert_allclose(loss[8], np.log(2), 1e-6)


def test_the_predictor_of_the_simple_loss_is_looked_at_too(path):
    with bad_value(ERROR):
        tf_seqops.transducer_simple_loss(LABELS, LOGITS, softmax(LOGITS[:, :3]), None, None)


@pytest.mark.parametrize("width", [1, 2])
def test_a_later_chunk_is_not_judged_by_its_durations_alone(path, width):
    def chunk(values, carry=None):
        options = {"durations": DURATIONS, "beam_width": width, "max_tokens_per_frame": 1}
        return tf_seqops.transducer_decode(values, None, predict, join, (), carry=carry, **options)

    carry = chunk(WITH_DURATIONS).carry
    assert np.isfinite(chunk(SOFTMAXES["of the durations"](WITH_DURATIONS), carry).scores).all()
    with bad_value(ERROR):
        chunk(SOFTMAXES["apart"](WITH_DURATIONS), carry)


@pytest.mark.parametrize("function", [tf.nn.softmax, by_head(tf.nn.softmax, tf.nn.softmax)])
def test_a_softmax_op_is_refused_while_tracing(function):
    def joined(frames, _):
        return function(frames)

    def of_cells(x, **options):
        return tf_seqops.transducer_loss([[], []], function(x[:, :, None]), None, None, **options)

    for score in [
        of_cells,
        lambda x, **options: simple(function(x), **options),
        *(lambda x, f=f, **options: f(x, join=joined, **options) for f in (joint, greedy, beam)),
    ]:
        with pytest.raises(ValueError, match=ERROR):
            tf.function(score, autograph=False)(tf.constant(WITH_DURATIONS), durations=DURATIONS)


@pytest.mark.parametrize("score", LOSSES)
def test_zero_rules_a_class_out(path, dtype, score):
    probabilities = tf.cast(np.tile([0.5, 0.25, 0.25, 0], [2, 6, 1]), dtype)
    loss, gradient = with_gradient(lambda x: score(x, from_logits=False))(probabilities)
    assert loss.dtype == gradient.dtype == dtype
    assert_allclose(to_numpy(loss), [np.log(2**6 * 4**2 / 21), np.inf], 2**-8)
    assert np.isfinite(to_numpy(gradient)).all()
    assert_array_equal(to_numpy(gradient)[1], 0)
