"""Under tf_keras, which is Keras 2. `make test-wheel` runs these in an environment that has it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support import models
from tests.support.runner import raises, to_numpy
from tf_seqops import compat, layers, losses, metrics

# Up to TensorFlow 2.15, `keras` itself is Keras 2. Only the functions work there.
keras2 = keras if keras.__version__.startswith("2.") else pytest.importorskip("tf_keras")

(FEATURES, LENGTHS), LABELS = models.reader_batch()
SIZES = (LABELS != 99).sum(1)
INPUTS = FEATURES, LENGTHS, LABELS


def losses_of(dense):
    return reference.ctc_batch(to_numpy(dense(FEATURES)), LABELS, SIZES, LENGTHS)[0]


def symbolic_inputs():
    return keras2.Input([None, 4]), keras2.Input([]), keras2.Input([None])


class Subclassed(keras2.Model):
    def __init__(self, by_hand=False):
        super().__init__()
        self.dense = keras2.layers.Dense(models.CLASSES, kernel_regularizer="l2")
        self.mask, self.ctc = layers.MaskFromLengths(), layers.CTCLoss(padding_value=99)
        self.pool, self.by_hand = layers.MaskedMeanPooling(), by_hand

    def call(self, inputs):
        features, lengths, labels = inputs
        logits = self.ctc(labels, self.mask(self.dense(features), lengths))
        if self.by_hand:
            self.add_loss(self.ctc.losses[0])
        return self.pool(logits)


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("eager", [False, True])
def test_the_loss_of_a_layer_counts_once(path, eager, by_hand):
    model = Subclassed(by_hand)
    model.compile(keras2.optimizers.SGD(0.1), run_eagerly=eager)
    pooled = model.predict_on_batch(INPUTS)
    logits = to_numpy(model.dense(FEATURES))
    assert_allclose(pooled, [x[:n].mean(0) for x, n in zip(logits, LENGTHS, strict=True)], 0, 1e-6)
    before = losses_of(model.dense).mean()
    penalty = 0.01 * np.sum(model.dense.kernel.numpy() ** 2)
    assert_allclose(model.train_on_batch(INPUTS), before + penalty, 1e-5)
    assert losses_of(model.dense).mean() < 0.98 * before


def test_reading_the_losses_of_both_counts_it_once():
    model = Subclassed()
    model(INPUTS)
    expected = losses_of(model.dense).mean() + model.dense.losses[0]
    assert_allclose(model.ctc.losses[0] + sum(model.losses), expected, 1e-5)
    model(INPUTS)
    with pytest.raises(RuntimeError, match="already held this loss"):
        assert_allclose(sum(model.losses) + model.ctc.losses[0], expected, 1e-5)


def test_a_row_with_no_frames_keeps_its_infinite_loss():
    model = keras2.Sequential([keras2.Input([None, 3]), keras2.layers.Masking()])
    model.compile(loss=losses.CTC())
    assert model.test_on_batch(np.array([[[1.0, 2, 3]], [[0, 0, 0]]]), np.ones([2, 1])) == np.inf


def test_every_layer_in_a_functional_model(path, tmp_path):
    inputs = features, lengths, labels = symbolic_inputs()
    dense = keras2.layers.Dense(models.CLASSES)
    logits = layers.MaskFromLengths()(dense(features), lengths)
    logits = layers.CTCLoss(padding_value=99, require_mask=True)(labels, logits)
    tree = tf.zeros_like(features, tf.int32)
    outputs = [
        layers.MaskedMeanPooling(require_mask=True)(logits),
        layers.CTCDecode(require_mask=True)(layers.BlankPadding(require_mask=True)(logits)),
        layers.GatherTree(7)(tree, tree, max_sequence_lengths=lengths),
    ]
    model = keras2.Model(inputs, outputs)
    model.compile("sgd")
    assert_allclose(model.test_on_batch(INPUTS), losses_of(dense).mean(), 1e-5)
    pooled, tokens, beams = model.predict_on_batch(INPUTS)
    for i, (row, length) in enumerate(zip(to_numpy(dense(FEATURES)), LENGTHS, strict=True)):
        assert_allclose(pooled[i], row[:length].mean(0), 0, 1e-6)
        assert tokens[i][tokens[i] >= 0].tolist() == reference.greedy(row[:length])[0]
        assert_array_equal(beams[i, :, 0], 7 * (np.arange(len(row)) >= length))
    model.export(str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    served = loaded.serve([tf.cast(x, tf.float32) for x in INPUTS])
    assert_array_equal(served[1], tokens)


@pytest.mark.parametrize(
    "weights", [None, np.array([1.0, 0, 2, 5, 1, 3])], ids=["plain", "weighted"]
)
@pytest.mark.parametrize("with_mask", [False, True])
def test_the_loss_class(path, weights, with_mask):
    features, lengths, _ = symbolic_inputs()
    dense = keras2.layers.Dense(models.CLASSES)
    logits = layers.MaskFromLengths()(dense(features), lengths) if with_mask else dense(features)
    model = keras2.Model([features, lengths], logits)
    model.compile("sgd", losses.CTC(padding_value=99), weighted_metrics=[])
    used = LENGTHS if with_mask else [FEATURES.shape[1]] * len(LENGTHS)
    each = reference.ctc_batch(to_numpy(dense(FEATURES)), LABELS, SIZES, used)[0]
    actual = model.train_on_batch(INPUTS[:2], LABELS, weights)
    assert_allclose(actual, np.mean(each * (1 if weights is None else weights)), 1e-5)


def test_a_function_may_use_the_loss_class(path):
    dense, ctc = keras2.layers.Dense(models.CLASSES), losses.CTC(padding_value=99)
    features, lengths, _ = symbolic_inputs()
    model = keras2.Model([features, lengths], layers.MaskFromLengths()(dense(features), lengths))
    model.compile("sgd", lambda y, x: ctc(y, x) ** 2)
    assert_allclose(model.test_on_batch(INPUTS[:2], LABELS), losses_of(dense).mean() ** 2, 1e-5)


@pytest.mark.parametrize("in_a_layer", [False, True])
def test_a_model_moves_by_changing_one_import(path, in_a_layer):
    def history(backend):
        keras2.utils.set_random_seed(0)
        features, _, labels = symbolic_inputs()
        lengths = keras2.Input([1], dtype="int64"), keras2.Input([1], dtype="int64")
        probabilities = keras2.layers.Dense(models.CLASSES + 1, activation="softmax")(features)
        arguments = [labels, probabilities, *lengths]
        if in_a_layer:
            cost = keras2.layers.Lambda(lambda x: backend.ctc_batch_cost(*x))(arguments)
        else:
            cost = backend.ctc_batch_cost(*arguments)
        model = keras2.Model([features, labels, *lengths], cost)
        model.compile("sgd", lambda _, cost: cost)
        data = [FEATURES, LABELS, LENGTHS[:, None], SIZES[:, None]]
        steps = [model.train_on_batch(data, SIZES) for _ in range(3)]
        read = keras2.Model(features, probabilities).predict_on_batch(FEATURES)
        return steps, backend.ctc_decode(read, LENGTHS)[0][0]

    ours, theirs = history(compat), history(keras2.backend)
    assert_allclose(ours[0], theirs[0], 1e-5)
    assert_array_equal(ours[1], theirs[1])


def test_the_functions_work_inside_a_layer(path):
    features, lengths, labels = symbolic_inputs()
    dense = keras2.layers.Dense(models.CLASSES)
    loss = keras2.layers.Lambda(
        lambda x: tf_seqops.ctc_loss(x[0], x[1], None, x[2], False, padding_value=99)
    )([labels, dense(features), lengths])
    model = keras2.Model([features, lengths, labels], loss)
    assert_allclose(model.predict_on_batch(INPUTS), losses_of(dense), 1e-5)


@pytest.mark.parametrize(
    "kind", [metrics.LabelErrorRate, metrics.NoAlignmentRate, lambda: metrics.WordErrorRate(2)]
)
def test_a_metric_works_alone_and_compile_names_keras_3(kind):
    assert kind()([[1, 1]], tf.zeros([1, 2, 3])) == 1
    model = keras2.Sequential([keras2.layers.Dense(3)])
    with raises(TypeError, "Keras 3 metric.*call the metric's `update_state`"):
        model.compile("sgd", losses.CTC(), metrics=[kind()])


def test_containers_that_refuse_a_layer_name_keras_3():
    for container in keras2.layers.TimeDistributed, lambda layer: keras2.Sequential([layer]):
        with raises((TypeError, ValueError), "Keras 3 layer.*functional or subclassed model"):
            container(layers.MaskedMeanPooling())
