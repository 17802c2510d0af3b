"""A model that ends in a softmax is refused, unless it says so with `from_logits=False`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support import models
from tests.support.models import masked
from tests.support.runner import bad_value, raises, slow_if_portable, to_numpy, with_gradient
from tf_seqops import compat, layers, losses, metrics

LOGITS = tf.constant(np.random.default_rng(0).normal(size=[2, 5, 4]), tf.float32)
LABELS, LENGTHS = tf.constant([[1, 2], [3, -1]]), tf.constant([5, 3])
BATCH_MAJOR = {"logits_time_major": False}

ERROR = "probabilities, as a softmax gives them.*from_logits=False"


def time_major(logits):
    return tf.transpose(logits, [1, 0, 2])


def added_loss(logits, **options):
    layer = layers.CTCLoss(**options)
    layer(LABELS, logits)
    return layer.losses[0]


def confidences(logits, **options):
    alignment = tf_seqops.ctc_align(LABELS, LOGITS, None, LENGTHS, **BATCH_MAJOR)
    return tf_seqops.ctc_confidences(alignment, logits, **BATCH_MAJOR, **options)


def searched(logits, **options):
    def step(tokens, state):
        return tf.gather(logits[0], tokens), state

    return tf_seqops.beam_search(step, (), [1], 0, beam_width=2, max_length=4, **options).scores


# Each gives floats, which are NaN where a bad value cannot raise.
SCORERS = {
    "ctc_loss": lambda x, **o: tf_seqops.ctc_loss(LABELS, time_major(x), None, LENGTHS, **o),
    "ctc_greedy_decode": lambda x, **o: tf_seqops.ctc_greedy_decode(time_major(x), None, **o)[2],
    "ctc_beam_search_decode": lambda x, **o: tf_seqops.ctc_beam_search_decode(
        x, LENGTHS, **BATCH_MAJOR, **o
    )[2],
    "ctc_align": lambda x, **o: tf_seqops.ctc_align(LABELS, time_major(x), None, None, **o)[1],
    "wildcards": lambda x, **o: tf_seqops.ctc_align(
        LABELS, time_major(x), None, None, wildcard_index=9, **o
    )[1],
    "beam_search": searched,
    "CTC": lambda x, **o: losses.CTC(**o)(LABELS, layers.MaskFromLengths()(x, LENGTHS)),
    "CTCLoss": added_loss,
    "ctc_confidences": confidences,
    "BlankPadding": lambda x, **o: losses.CTC(from_logits=o.get("from_logits", True))(
        LABELS, tf.identity(layers.BlankPadding(**o)(x, LENGTHS))
    ),
}


class TestTheError:
    @slow_if_portable
    @pytest.mark.parametrize("name", SCORERS)
    def test_probabilities_are_refused_in_every_mode(self, run, name):
        probabilities = tf.nn.softmax(LOGITS)
        if run.can_raise:
            with raises(tf.errors.InvalidArgumentError, ERROR):
                run(SCORERS[name], probabilities)
        else:
            assert np.isnan(run(SCORERS[name], probabilities)).all()

    @pytest.mark.parametrize("name", SCORERS)
    def test_from_logits_says_what_they_are(self, path, name):
        score, probabilities = SCORERS[name], tf.nn.softmax(LOGITS)
        assert_allclose(score(probabilities, from_logits=False), score(LOGITS), 1e-5)
        # A softmax takes no notice of a shift, after which they are no distribution.
        assert_allclose(score(probabilities, from_logits=True), score(probabilities - 1), 1e-5)

    @pytest.mark.parametrize("name", ["CTC", "CTCLoss", "BlankPadding", "ctc_beam_search_decode"])
    def test_a_softmax_op_is_refused_while_tracing(self, name):
        function = tf.function(lambda x: SCORERS[name](tf.nn.softmax(x)), autograph=False)
        with pytest.raises(ValueError, match=ERROR):
            function.get_concrete_function(LOGITS)

    def test_only_distributions_in_every_used_frame_count(self, path, dtype):
        mask = np.array([[0, 1, 1, 1, 0], [1, 1, 1, 0, 0]], bool)

        def loss(used, padding=np.nan):
            values = tf.cast(tf.where(mask[..., None], used, padding), dtype)
            return losses.CTC()(LABELS, masked(values, mask))

        probabilities = tf.nn.softmax(LOGITS).numpy()
        for same in probabilities, tf.cast(tf.cast(probabilities, tf.bfloat16), tf.float32):
            with bad_value(ERROR):
                loss(same)
        assert np.isfinite(loss(LOGITS, 0.25))
        assert np.isfinite(loss(tf.one_hot(tf.argmax(LOGITS, 2), 4)))
        for last_frame in [0.5, 0.4, 0, 0], [0.5, 0.6, 0, 0], [0.6, 0.5, -0.1, 0]:
            probabilities[1, 2] = last_frame
            assert np.isfinite(loss(probabilities))

    @pytest.mark.parametrize("name", ["ctc_greedy_decode", "CTCLoss", "BlankPadding"])
    def test_zeros_and_nan_do_not_hide_them(self, path, name):
        for spoilt, filler in (np.s_[:, 2:], 0), (np.s_[0], np.nan), (np.s_[0, 0, 1], np.nan):
            probabilities = tf.nn.softmax(LOGITS).numpy()
            probabilities[spoilt] = filler
            with bad_value(ERROR):
                SCORERS[name](tf.constant(probabilities))
        assert np.isfinite(SCORERS[name](0 * LOGITS)).all()

    def test_what_does_not_normalise_takes_them(self):
        probabilities = tf.nn.softmax(LOGITS)
        assert_array_equal(layers.CTCDecode()(probabilities), layers.CTCDecode()(LOGITS))
        rates = [metrics.LabelErrorRate()(LABELS, x) for x in (probabilities, LOGITS)]
        assert rates[0] == rates[1]
        with bad_value(ERROR):
            layers.CTCDecode(beam_width=2)(probabilities)

    @pytest.mark.parametrize("eager", [False, True])
    def test_a_fit_stops_before_it_changes_a_weight(self, policy, eager):
        dense = keras.layers.Dense(models.CLASSES, activation="softmax")
        model = keras.Sequential([keras.Input([None, 4]), dense])
        model.compile("sgd", losses.CTC(padding_value=99), run_eagerly=eager)
        (features, _), labels = models.reader_batch()
        with raises((ValueError, tf.errors.InvalidArgumentError), ERROR):
            model.fit(features, labels, verbose=0)
        assert not np.any(dense.bias)

    def test_an_export_refuses_them(self, path, tmp_path):
        module = tf.Module()
        module.score = tf.function(SCORERS["ctc_greedy_decode"], [tf.TensorSpec([None, None, 4])])
        tf.saved_model.save(module, tmp_path)
        with bad_value(ERROR):
            tf.saved_model.load(tmp_path).score(tf.nn.softmax(LOGITS))

    @pytest.mark.parametrize(
        "kind", [losses.CTC, layers.CTCLoss, layers.CTCDecode, layers.BlankPadding]
    )
    def test_a_stored_class_keeps_its_setting(self, kind):
        for setting in None, False, True:
            assert kind.from_config(kind(from_logits=setting).get_config()).from_logits is setting
        earlier = {name: x for name, x in kind().get_config().items() if name != "from_logits"}
        assert kind.from_config(earlier).from_logits is True


def loss_of_class(probabilities, labels):
    return losses.CTC(from_logits=False, blank_index=-1)(labels, probabilities)


def loss_of_layer(probabilities, labels):
    layer = layers.CTCLoss(-1, from_logits=False)
    layer(labels, probabilities)
    return layer.losses[0]


def loss_of_compat(probabilities, labels):
    lengths = [tf.shape(probabilities)[1:2]], [tf.shape(labels)[1:]]
    return tf.cast(compat.ctc_batch_cost(labels, probabilities, *lengths)[0, 0], tf.float32)


class TestFromLogits:
    @pytest.mark.parametrize("loss", [loss_of_class, loss_of_layer])
    def test_it_undoes_the_softmax(self, run, loss):
        both = with_gradient(lambda x, labels: loss(tf.nn.softmax(x), labels))
        value, gradient = run(both, LOGITS[:1], [[1, 2]])
        expected = reference.ctc(to_numpy(LOGITS)[0], [1, 2], 3)
        assert_allclose(value, expected[0], 1e-6)
        assert_allclose(gradient[0], expected[1], 0, 1e-6)

    @pytest.mark.parametrize("loss", [loss_of_class, loss_of_layer, loss_of_compat])
    def test_underflow_leaves_the_gradient_finite(self, path, dtype, loss):
        both = with_gradient(lambda x, labels: loss(tf.nn.softmax(x), tf.constant(labels)))
        logits = tf.constant([[[20 if dtype == tf.float16 else 110, 0, 0], [0, 1, 0]]], dtype)
        value, gradient = to_numpy(both(logits, [[0, 1]]))
        tolerance = 1e-2 if dtype.size == 2 else 1e-4
        assert_allclose(value, 0.5514, 0, tolerance)
        assert_allclose(gradient[0], reference.ctc(to_numpy(logits)[0], [0, 1], 2)[1], 0, tolerance)
        # These labels need a class whose probability is 0, or barely more.
        for top in 10, 12, 14, 16, 20, 80, 87, 90, 110:
            logits = tf.constant([[[top, 0, 0], [0, 1, 0]]], dtype)
            assert np.isfinite(to_numpy(both(logits, [[1, 0]])[1])).all()

    def test_zero_rules_a_class_out_and_padding_is_ignored(self, run):
        probabilities = np.array([[[0.5, 0, 0.5], [np.nan, -1, np.inf]]] * 3, np.float32)
        probabilities[2, 0] = 0
        loss = losses.CTC(None, from_logits=False)
        both = with_gradient(lambda x, y: loss(y, masked(x, [[1, 0]] * 3)))
        values, gradient = run(both, probabilities, [[2], [1], [2]])
        assert_allclose(values, [np.log(2), np.inf, np.inf], 1e-6)
        assert np.isfinite(gradient).all()
        assert_array_equal(gradient[:, 1], 0)

    def test_logits_are_refused(self, path):
        with bad_value("row 0, frame 0, class 1 is -0.13.*leave out from_logits=False"):
            losses.CTC(from_logits=False)(LABELS, LOGITS)

    def test_decoding(self, path):
        probabilities = tf.nn.softmax(3 * LOGITS)
        for width in 1, 8:
            actual = layers.CTCDecode(beam_width=width, from_logits=False)(probabilities)
            assert_array_equal(actual, layers.CTCDecode(beam_width=width)(3 * LOGITS))
