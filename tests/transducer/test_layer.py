"""`layers.TransducerLoss` in Keras models."""

import copy

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.support.models import masked
from tests.support.runner import raises
from tests.transducer import reference
from tf_seqops import Vocabulary, layers, losses, metrics, transducer_joint_loss


def joiner(width, dropout=0.0, **of_head):
    sides = [keras.Input([4]), keras.Input([4])]
    hidden = keras.layers.Dropout(dropout)(keras.layers.Activation("tanh")(sides[0] + sides[1]))
    return keras.Model(sides, keras.layers.Dense(width, **of_head)(hidden))


def model_with(width=5, dropout=0.0, jit=False, **options):
    keras.utils.set_random_seed(0)
    features, lengths = keras.Input([None, 3]), keras.Input([], dtype="int32")
    labels = keras.Input([None], dtype="int32")
    encoded = layers.MaskFromLengths()(keras.layers.Dense(4)(features), lengths)
    predicted = keras.layers.Embedding(5, 4)(keras.ops.pad(labels, [[0, 0], [1, 0]]))
    loss = layers.TransducerLoss(joiner(width, dropout), require_mask=True, name="loss", **options)
    model = keras.Model([features, lengths, labels], loss(labels, encoded, predicted))
    model.compile(keras.optimizers.SGD(0.1), jit_compile=jit)
    return model


def batch():
    random = np.random.default_rng(0)
    labels = np.int32([[1, 2, 2], [4, 0, 0], [3, 1, 0], [0, 0, 0]])
    return [random.standard_normal([4, 6, 3], np.float32), np.int32([6, 3, 5, 2]), labels]


def history(model):
    return model.fit(batch(), epochs=4, shuffle=False, verbose=0).history["loss"]


@pytest.mark.exhaustive_for(policy=["float32", "mixed_bfloat16"], jit=[True])
@pytest.mark.parametrize(
    "jit", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["graph", "xla"]
)
def test_fit_trains_every_weight(kernels, policy, jit):
    model = model_with(dropout=0.1, jit=jit)
    before, start = [x.numpy() for x in model.trainable_weights], model.evaluate(batch(), verbose=0)
    model.fit(batch(), epochs=25, verbose=0)
    assert len(before) == 5
    assert all(np.any(x != y) for x, y in zip(before, model.trainable_weights, strict=True))
    assert model.evaluate(batch(), verbose=0) < 0.7 * start


def test_masked_frames_are_skipped_wherever_they_lie(run):
    random, join = np.random.default_rng(0), joiner(5)
    encoded, predicted = (random.standard_normal([2, n, 4], np.float32) for n in (6, 3))
    mask = np.array([[0, 1, 1, 0, 1, 1], [1, 0, 1, 1, 1, 1]], bool)
    encoded[~mask], labels, lengths = np.nan, [[1, 2], [3, 4]], [6, 4]
    layer = layers.TransducerLoss(join)

    def loss(encoded, predicted, mask):
        layer(
            tf.constant(labels), masked(encoded, mask), predicted, logit_length=tf.constant(lengths)
        )
        return layer.losses[0]

    kernel, bias = join.get_weights()
    rows = zip(encoded, predicted, mask, lengths, labels, strict=True)
    logits = [(np.tanh(e[:n][m[:n], None] + p) @ kernel + bias, y) for e, p, m, n, y in rows]
    wanted = np.mean([reference.transducer(np.float64(x), y)[0] for x, y in logits])
    assert_allclose(run(loss, encoded, predicted, mask), wanted, 1e-6)


def test_masks_that_would_go_unread_are_refused():
    sides = tf.ones([1, 2, 4]), tf.ones([1, 2, 4])
    with raises(ValueError, "encoded has no Keras mask"):
        layers.TransducerLoss(joiner(5), require_mask=True)(tf.constant([[1]]), *sides)
    with raises(ValueError, "Give logit_length"):
        transducer_joint_loss([[1]], masked(sides[0], [[1, 0]]), sides[1], tf.add, None, None)


def test_dropout_is_on_only_in_training(kernels):
    model = model_with(dropout=0.5)

    def loss(training):
        model(batch(), training=training)
        return float(model.losses[0])

    assert loss(False) == loss(False) != loss(True) != loss(True)


def test_it_is_saved_with_its_joiner_options_and_vocabulary(kernels, tmp_path):
    vocabulary = Vocabulary(["", *"abcd"])
    model = model_with(8, durations=np.arange(3), sigma=np.float32(0.5), vocabulary=vocabulary)
    history(model)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.get_layer("loss").vocabulary.to_text([[1, 4]]) == "ad"
    assert_allclose(history(loaded), history(model), 1e-6)
    loaded.export(tmp_path / "export", verbose=False)
    served = tf.saved_model.load(tmp_path / "export")
    assert_allclose(served.serve(batch()), loaded(batch()), 1e-6)


def test_the_vocabulary_gives_the_blank_and_the_classes(kernels):
    vocabulary = Vocabulary([*"abcd", "<blank>"])
    layer = layers.TransducerLoss(joiner(6), vocabulary=vocabulary)
    assert layer.blank_index == 4
    with raises(ValueError, "vocabulary"):
        layer(tf.constant([[1]]), tf.ones([1, 2, 4]), tf.ones([1, 2, 4]))
    with raises(TypeError, "joiner must be a Keras layer"):
        layers.TransducerLoss(tf.add)


def test_sample_weight_is_an_input_of_the_model(kernels):
    join, weights = joiner(5), np.float32([2, 0.5, 0, 1])
    random, labels = np.random.default_rng(0), batch()[2]
    encoded, predicted = (random.standard_normal([4, n, 4], np.float32) for n in (6, 4))
    each = transducer_joint_loss(labels, encoded, predicted, lambda *x: join(x), None, None)
    encoded[2] = np.nan
    inputs = [keras.Input(x) for x in ([None], [None, 4], [None, 4], [])]
    model = keras.Model(inputs, layers.TransducerLoss(join)(*inputs[:3], sample_weight=inputs[3]))
    model.compile("sgd")
    loss = model.train_on_batch([labels, encoded, predicted, weights])
    assert_allclose(loss, np.mean(each * weights), 1e-6)
    assert all(np.isfinite(x).all() for x in model.get_weights())


@pytest.mark.parametrize("eager", [False, True])
def test_a_metric_does_not_take_its_output_for_logits(kernels, eager):
    model, labels = model_with(), np.minimum(batch()[2], 3)
    model.compile("sgd", metrics=[metrics.LabelErrorRate()], run_eagerly=eager)
    with raises(ValueError, "LabelErrorRate reads CTC logits.*output of TransducerLoss"):
        model.evaluate(batch(), labels, verbose=0)
    model.compile("sgd", losses.CTC(), metrics=[metrics.LabelErrorRate()], run_eagerly=eager)
    assert np.isfinite(model.evaluate(batch(), labels, verbose=0)).all()


def test_the_metrics_refuse_only_its_own_output(kernels):
    encoded, labels = tf.ones([1, 2, 4]), tf.constant([[1]])
    output = layers.TransducerLoss(joiner(5))(labels, encoded, encoded)
    assert metrics.NoAlignmentRate()(labels, encoded) == 0
    for frames in output, layers.BlankPadding()(output, tf.constant([1])):
        with raises(ValueError, "NoAlignmentRate reads CTC logits"):
            metrics.NoAlignmentRate()(labels, frames)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"activation": "softmax"}, "probabilities, as a softmax gives them"),
        ({"activity_regularizer": "l2"}, "has an activity_regularizer"),
    ],
)
def test_a_fit_with_an_unfit_joiner_says_why(kernels, head, message):
    inputs = [keras.Input(x) for x in ([None], [None, 4], [None, 4])]
    model = keras.Model(inputs, layers.TransducerLoss(joiner(5, **head))(*inputs))
    model.compile("sgd")
    with raises(ValueError, message):
        model.train_on_batch([np.ones([1, 1]), np.ones([1, 2, 4]), np.ones([1, 2, 4])])


def test_from_logits_is_stored_and_a_config_without_it_does_not_look(kernels):
    plain, soft = joiner(5), joiner(5, activation="softmax")

    def loss(config):
        layer = layers.TransducerLoss.from_config(copy.deepcopy(config))
        layer.joiner.set_weights(plain.get_weights())
        layer(tf.constant([[1]]), tf.ones([1, 2, 4]), tf.ones([1, 2, 4]))
        return layer.from_logits, float(layer.losses[0])

    setting, wanted = loss(layers.TransducerLoss(plain).get_config())
    assert setting is None
    config = layers.TransducerLoss(soft, from_logits=False).get_config()
    assert loss(config) == (False, pytest.approx(wanted, 1e-6))
    assert loss({name: x for name, x in config.items() if name != "from_logits"}) == loss(
        config | {"from_logits": True}
    )


def check_replicas(strategy):
    """test_joint_loss.py calls it in a process that has two devices."""
    with strategy.scope():
        mirrored, noisy = model_with(), model_with(dropout=0.1)
    assert_allclose(history(mirrored), history(plain := model_with()), 1e-5)
    for ours, theirs in zip(mirrored.get_weights(), plain.get_weights(), strict=True):
        assert_allclose(ours, theirs, 1e-4, 1e-6)
    losses = history(noisy)
    assert losses[-1] < 0.9 * losses[0]
