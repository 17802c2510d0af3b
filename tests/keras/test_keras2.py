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
    def __init__(self, last):
        super().__init__()
        self.dense, self.mask, self.last = (
            keras2.layers.Dense(models.CLASSES),
            layers.MaskFromLengths(),
            last,
        )

    def call(self, inputs):
        features, lengths, labels = inputs
        return self.last(labels, self.mask(self.dense(features), lengths))


REFUSAL = "needs Keras 3, but tf_keras .* use tf_seqops.{}"


def test_a_layer_in_a_subclassed_model(path):
    pool = layers.MaskedMeanPooling()
    model = Subclassed(lambda _, logits: pool(logits))
    pooled, logits = model.predict_on_batch(INPUTS), to_numpy(model.dense(FEATURES))
    assert_allclose(pooled, [x[:n].mean(0) for x, n in zip(logits, LENGTHS, strict=True)], 0, 1e-6)


@pytest.mark.parametrize("eager", [False, True])
def test_the_losses_are_refused(eager):
    with_layer = Subclassed(layers.CTCLoss(padding_value=99))
    with_layer.compile("sgd", run_eagerly=eager)
    with_class = Subclassed(lambda _, logits: logits)
    with_class.compile("sgd", losses.CTC(padding_value=99), run_eagerly=eager)
    for model in with_layer, with_class:
        with raises(TypeError, REFUSAL.format("ctc_loss")):
            model.train_on_batch(INPUTS, LABELS)
    features, _, labels = symbolic_inputs()
    with raises(TypeError, REFUSAL.format("ctc_loss")):
        layers.CTCLoss()(labels, features)


def test_keras_3_works_beside_it():
    assert np.isfinite(models.reader().train_on_batch(*models.reader_batch())).all()


def test_every_layer_is_refused_in_a_functional_model():
    features, lengths, _ = symbolic_inputs()
    decoder = tf_seqops.TextDecoder(["", *" ab"])
    for layer, arguments in (
        (layers.MaskFromLengths(), [lengths]),
        (layers.MaskedMeanPooling(), []),
        (layers.BlankPadding(), []),
        (layers.CTCDecode(), []),
        (layers.GatherTree(7), [features]),
        (layers.TextDecode(decoder), []),
    ):
        with raises(TypeError, "needs Keras 3, but tf_keras .* use .* in a Lambda layer"):
            layer(features, *arguments)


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
    with raises(TypeError, REFUSAL.format("edit_distance")):
        model.compile("sgd", losses.CTC(), metrics=[kind()])
