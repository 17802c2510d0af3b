"""The Keras classes on whichever back end Keras is on. test_other_backends.py runs the others."""

import os
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import seqops
import tf_seqops
from tests.beams.reference import gather_tree
from tests.ctc import reference
from tests.models import support as transducers
from tests.support import models
from tests.support.backends import BACKEND, masked, not_tensorflow, to_numpy
from tests.support.frozen import keras_results
from tests.support.runner import bad_value
from tf_seqops import layers, losses, metrics

pytestmark = pytest.mark.usefixtures("kernels")
# PyTorch's compiler takes a minute for a small model.
each_jit = pytest.mark.parametrize(
    "jit", [False, pytest.param(True, marks=[pytest.mark.slow] * (BACKEND != "jax"))]
)
LETTERS = tf_seqops.Vocabulary(["", " ", "a", "b", "c"])


def make_batch():
    """The padding is zeros, which `Masking` finds, and from which a bias makes other tokens."""
    (features, lengths), labels = models.reader_batch()
    features[np.arange(9) >= lengths[:, None]] = 0
    return features, lengths, np.where(labels == 99, -1, labels)


def make_reader(mask_by, last=()):
    keras.utils.set_random_seed(0)
    inputs = keras.Input([None, 4]), keras.Input([], dtype="int32")
    head = keras.layers.Dense(5, bias_initializer=keras.initializers.Constant([0, 0, 0, 0.5, 0]))
    if mask_by == "Masking":
        logits = head(keras.layers.Masking()(inputs[0]))
    else:
        logits = getattr(layers, mask_by)()(head(inputs[0]), inputs[1])
    for layer in last:
        logits = layer(logits)
    return keras.Model(inputs[:1] if mask_by == "Masking" else inputs, logits), head


def expected_of(head, features, lengths, labels):
    """Returns the rows' losses, the gradient of their mean for the bias, and the rows' errors."""
    kernel, bias = to_numpy(head.get_weights())
    logits, sizes = features @ kernel + bias, np.sum(labels >= 0, 1)
    each, gradient = reference.ctc_batch(logits, labels, sizes, lengths)
    errors = [
        reference.edit_distance(reference.greedy(row[:time])[0], label[:size])
        for row, time, label, size in zip(logits, lengths, labels, sizes, strict=True)
    ]
    return each, gradient.sum((0, 1)) / len(labels), np.array(errors)


@each_jit
@pytest.mark.parametrize("mask_by", ["Masking", "MaskFromLengths", "BlankPadding"])
def test_a_training_step_and_its_metric_skip_the_masked_frames(mask_by, jit):
    (model, head), (features, lengths, labels) = make_reader(mask_by), make_batch()
    each, gradient, errors = expected_of(head, features, lengths, labels)
    assert errors.sum() != expected_of(head, features, [9] * 6, labels)[2].sum()
    loss, rate = losses.CTC(require_mask=True), metrics.LabelErrorRate(require_mask=True)
    model.compile(keras.optimizers.SGD(1.0), loss, metrics=[rate], jit_compile=jit)
    inputs, bias = (features, lengths)[: len(model.inputs)], head.get_weights()[1]
    expected = [each.mean(), errors.sum() / np.sum(labels >= 0)]
    assert_allclose(model.evaluate(inputs, labels, verbose=0), expected, 1e-5)
    logs = model.fit(inputs, labels, verbose=0).history
    assert model.jit_compile == jit
    assert_allclose(np.ravel([logs["loss"], logs["label_error_rate"]]), expected, 1e-5)
    assert_allclose(bias - head.get_weights()[1], gradient, 0, 1e-5)


def test_a_loss_of_keras_does_not_lose_the_metrics_mask_in_silence():
    features, lengths, labels = make_batch()

    def fit(*last):
        model, head = make_reader("Masking", last)
        errors = expected_of(head, features, lengths, labels)[2].sum()
        model.compile("sgd", lambda _, logits: logits[..., 1], metrics=[metrics.LabelErrorRate()])
        rate = model.fit(features, labels, verbose=0).history["label_error_rate"]
        assert_allclose(rate, errors / np.sum(labels >= 0), 1e-6)

    fit(layers.BlankPadding())
    if BACKEND != "jax":
        fit()
        return
    with pytest.raises(
        ValueError, match="gives LabelErrorRate the logits without their Keras mask"
    ):
        fit()


class Masked(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.masking, self.head = keras.layers.Masking(), keras.layers.Dense(5)

    def call(self, features):
        return self.head(self.masking(features))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.body = Masked()

    def call(self, features):
        return self.body(features)


@pytest.mark.skipif(BACKEND != "jax", reason="Only JAX computes metrics apart from the loss.")
def test_a_subclassed_model_and_a_loop_of_ones_own_lose_no_mask_either():
    import jax

    model, (features, lengths, labels) = Subclassed(), make_batch()
    model.compile("sgd", lambda _, logits: logits[..., 1], metrics=[metrics.LabelErrorRate()])
    with pytest.raises(ValueError, match="without their Keras mask"):
        model.train_on_batch(features, labels)
    model = Subclassed()
    model(features)

    def loss(weights):
        logits, _ = model.stateless_call(weights, [], features)
        paddings = np.arange(9) >= lengths[:, None]
        return seqops.jax.ctc_loss(logits, paddings, labels, labels < 0).sum(), logits

    metric = metrics.LabelErrorRate(require_mask=True)

    @jax.jit
    def step(weights):
        logits = jax.grad(loss, has_aux=True)(weights)[1]
        return metric.stateless_update_state([np.zeros(2, "float32")] * 2, labels, logits)[0][0]

    expected = expected_of(model.body.head, features, lengths, labels)[2].sum()
    assert step(model.get_weights()) == expected


def test_rematerialisation_loses_no_mask_in_silence():
    (model, head), (features, lengths, labels) = make_reader("MaskFromLengths"), make_batch()

    def loss():
        logits = keras.remat(lambda *x: model(x))(*map(keras.ops.array, (features, lengths)))
        return to_numpy(losses.CTC()(labels, logits))

    if BACKEND == "torch":
        assert_allclose(loss(), expected_of(head, features, lengths, labels)[0].mean(), 1e-5)
    else:
        with pytest.raises(RuntimeError, match="its mask would reach nothing outside"):
            loss()


def test_mixed_precision(policy):
    (model, head), (features, lengths, labels) = make_reader("MaskFromLengths"), make_batch()
    each, gradient, _ = expected_of(head, features, lengths, labels)
    optimizer = keras.optimizers.SGD(1.0)
    if policy.compute_dtype == "float16":  # The usual scale would skip the first step.
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=256.0)
    model.compile(optimizer, losses.CTC(), metrics=[metrics.WordErrorRate(vocabulary=LETTERS)])
    bias, logits = head.get_weights()[1], model((features, lengths))
    assert keras.backend.standardize_dtype(logits.dtype) == policy.compute_dtype
    assert_allclose(model.train_on_batch((features, lengths), labels)[0], each.mean(), 0.01)
    assert_allclose(bias - head.get_weights()[1], gradient, 0, 0.03)


def test_weights_reductions_and_float_labels():
    (model, head), (features, lengths, labels) = make_reader("MaskFromLengths"), make_batch()
    logits, weights = model((features, lengths)), np.array([0, 2, 1, 1, 0.5, 1])
    each, _, errors = expected_of(head, features, lengths, labels)
    labels[0] = 1  # No alignment is left for it.
    logits = masked(to_numpy(logits), np.arange(9) < np.r_[2, lengths[1:]][:, None])
    assert_allclose(to_numpy(losses.CTC(None)(labels, logits)), [np.inf, *each[1:]], 1e-5)
    loss = losses.CTC()(np.float32(labels), logits, weights[:, None])
    assert_allclose(to_numpy(loss), np.mean(each * weights), 1e-5)
    rate = metrics.LabelErrorRate()(labels, logits, weights)
    assert_allclose(to_numpy(rate), errors @ weights / (np.sum(labels >= 0, 1) @ weights), 1e-6)
    assert_allclose(to_numpy(metrics.NoAlignmentRate()(labels, logits)), 1 / 6, 1e-6)
    layer = layers.CTCLoss()
    layer(labels, logits, sample_weight=weights)
    assert_allclose(to_numpy(layer.losses), [np.mean(each * weights)], 1e-5)


def test_the_error_rates_and_their_exact_totals():
    logits, labels = np.eye(5)[None, [2, 1, 3, 0, 4]], np.array([[2, 1, 3, 3, 1, 4]])
    assert to_numpy(metrics.WordErrorRate(1)(labels, logits)) == pytest.approx(2 / 3)
    assert to_numpy(metrics.WordErrorRate(vocabulary=LETTERS)(labels, logits)) == pytest.approx(
        2 / 3
    )
    assert to_numpy(metrics.CharacterErrorRate(LETTERS)(labels, logits)) == pytest.approx(2 / 6)
    metric = metrics.LabelErrorRate()
    metric(labels, logits, [2.0**27])
    for _ in range(3):
        metric(labels, logits)
    totals = [to_numpy(x.value).sum() for x in metric.variables]
    assert totals == [2 * (2**27 + 3), 6 * (2**27 + 3)]
    assert np.isnan(to_numpy(metric(labels, logits * np.nan)))
    metric.reset_state()
    assert to_numpy(metric.result()) == 0


@each_jit
def test_every_layer(jit):
    model, batch = models.every_layer(jit_compile=jit), models.every_layer_batch()
    kernel, bias = to_numpy(model.get_weights())
    logits, found = batch["features"] @ kernel + bias, model.predict(batch, verbose=0)
    for row, time in enumerate(batch["lengths"]):
        used = logits[row, :time]
        assert_allclose(found["pooled"][row], used.mean(0), 0, 1e-5)
        best = reference.greedy(used)[0], reference.prefix_search(used, 4)[0][1]
        for tokens, expected in zip((found["tokens"], found["searched"]), best, strict=True):
            assert_array_equal(tokens[row], expected + [-1] * (9 - len(expected)))
    tree = batch["tree"].swapaxes(0, 1)
    assert_array_equal(found["beams"].swapaxes(0, 1), gather_tree(tree, tree, batch["lengths"], 2))
    sizes = np.sum(batch["labels"] != 99, 1)
    expected = reference.ctc_batch(logits, batch["labels"], sizes, batch["lengths"])[0].mean()
    first, second = model.fit(batch, epochs=2, verbose=0).history["loss"]
    assert_allclose(first, expected, 1e-5)
    assert second < first


class Block(keras.layers.Layer):
    """Keras infers its shapes by calling it, on symbolic sizes or on tensors without values."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.dense, self.embedding = keras.layers.Dense(6), keras.layers.Embedding(5, 6)
        self.transducer = layers.TransducerLoss(transducers.make_joiner(5, dropout), max_bytes=3000)
        self.others = layers.MaskFromLengths(), layers.CTCLoss(), layers.MaskedMeanPooling()

    def call(self, features, lengths, labels):
        frames = self.others[0](self.dense(features), lengths)
        predicted = self.embedding(keras.ops.pad(keras.ops.maximum(labels, 0), [(0, 0), (1, 0)]))
        frames = self.others[1](labels, self.transducer(labels, frames, predicted))
        return self.others[2](frames), layers.CTCDecode()(frames)


def make_block_model(dropout=0.0):
    keras.utils.set_random_seed(0)
    inputs = (
        keras.Input([None, 4]),
        keras.Input([], dtype="int32"),
        keras.Input([None], dtype="int32"),
    )
    model = keras.Model(inputs, Block(dropout)(*inputs))
    model.compile(keras.optimizers.SGD(1.0))
    return model


def test_our_layers_inside_another():
    assert [x.shape for x in make_block_model().outputs] == [(None, 6), (None, None)]


def test_a_joiners_dropout_has_one_mask_in_both_passes_and_another_in_the_next_step():
    model, batch = make_block_model(dropout=0.5), make_batch()
    model.optimizer.build(model.trainable_variables)
    first = [x.numpy() for x in model.variables]
    bias = model.layers[-1].transducer.joiner.layers[-1].bias

    def step(change, restart=True):
        for variable, value in zip(model.variables, first, strict=True):
            if restart or variable.trainable:
                variable.assign(value + np.float32(change) if variable is bias else value)
        model.reset_metrics()
        return model.train_on_batch(batch)

    direction, before = np.array([1, 0, 0, -1, 0]), bias.numpy()
    loss = step(0)
    slope = (before - bias.numpy()) @ direction
    assert_allclose(slope, (step(0.01 * direction) - step(-0.01 * direction)) / 0.02, 2e-3)
    assert step(0) == loss != step(0, restart=False)


def test_mistakes_are_named():
    (model, _), (features, lengths, labels) = make_reader("MaskFromLengths"), make_batch()
    model.compile("sgd", losses.CTC(), metrics=[metrics.LabelErrorRate(blank_index=-1)])
    with pytest.raises((ValueError, RuntimeError), match="Give both the same"):
        model.train_on_batch((features, lengths), labels)
    logits = keras.ops.convert_to_tensor(features)
    with pytest.raises(ValueError, match="y_pred has no Keras mask"):
        losses.CTC(require_mask=True)(labels % 3, logits)
    with bad_value("row 0, position 0 is 7"):
        to_numpy(losses.CTC()(labels * 0 + 7, logits))
    with bad_value("lengths: row 0 is 10"):
        to_numpy(layers.MaskedMeanPooling()(layers.MaskFromLengths()(logits, lengths * 0 + 10)))
    with pytest.raises(ValueError, match=r"sample_weight.* differ in their batch axis"):
        losses.CTC()(labels * 0, logits, np.ones(2))
    for layer, message in (
        (keras.layers.BatchNormalization(), "as batch normalisation does"),
        (keras.layers.ActivityRegularization(0.1), "has an activity_regularizer"),
    ):
        sides = [keras.Input([4]), keras.Input([4])]
        transducer = layers.TransducerLoss(keras.Model(sides, layer(sides[0] + sides[1])))
        with pytest.raises(ValueError, match=message):
            transducer(labels * 0, logits, logits[:, :4], training=True)


def test_both_decoders_read_a_models_logits_and_their_mask():
    (model, _), (features, lengths, _) = make_reader("MaskFromLengths"), make_batch()
    logits, decoder = model((features, lengths)), seqops.TextDecoder(LETTERS)
    expected = [x.text for x in decoder(to_numpy(logits), lengths)]
    assert expected != [x.text for x in decoder(to_numpy(logits))]
    assert [x.text for x in decoder(logits)] == expected
    assert [x.decode() for x in tf_seqops.TextDecoder(decoder)(logits).text.numpy()] == expected


@not_tensorflow
def test_the_frameworks_own_functions_never_ignore_a_mask():
    ops = getattr(seqops, BACKEND)
    (model, _), (features, lengths, labels) = make_reader("Masking"), make_batch()

    def read(features):
        logits = model(features)
        with pytest.raises(ValueError, match="logits has a Keras mask"):
            ops.ctc_align(labels, logits, None, None, logits_time_major=False)
        return ops.ctc_greedy_decode(logits, None, logits_time_major=False).tokens

    tokens = (ops.jax.jit(read) if BACKEND == "jax" else read)(features)
    plain = to_numpy(model(features)).swapaxes(0, 1)
    assert_array_equal(*to_numpy([tokens, ops.ctc_greedy_decode(plain, lengths).tokens]))


@not_tensorflow
def test_what_only_tensorflow_has_is_refused_by_name():
    ragged, logits = tf.ragged.constant([[1], [1, 2]]), np.zeros([2, 3, 5], np.float32)
    model = keras.Sequential([keras.layers.Dense(5)])
    model.compile("sgd", losses.CTC(blank_index=-1))
    model.train_on_batch(logits, ragged.to_tensor(-1).numpy())
    # On PyTorch, Keras itself fails on such a dataset.
    data = (
        [tf.data.Dataset.from_tensors((logits, ragged))] if BACKEND == "jax" else [logits, ragged]
    )
    for call in (
        lambda: model.evaluate(*data, verbose=0),
        lambda: losses.CTC()(ragged, logits),
        lambda: metrics.LabelErrorRate()(ragged, logits),
        lambda: layers.CTCLoss()(ragged, logits),
        lambda: layers.MaskedMeanPooling()(tf.cast(ragged, tf.float32)),
    ):
        with pytest.raises(TypeError, match=r"is ragged or sparse, which only .* to_tensor"):
            call()
    decoder = tf_seqops.TextDecoder(transducers.VOCABULARY)
    with pytest.raises(
        RuntimeError, match=f"strings, but Keras is on {BACKEND}.* seqops.TextDecoder"
    ):
        layers.TextDecode(decoder)
    with pytest.raises(RuntimeError, match=f"but Keras is on {BACKEND}. Use model.predict"):
        decoder.for_transducer(transducers.make_model())
    with pytest.raises(RuntimeError, match="CTC in float64 needs TensorFlow"):
        losses.CTC(dtype="float64")([[1], [1]], logits)


@not_tensorflow
def test_files_for_tensorflow(tmp_path):
    """test_other_backends.py reads them there."""
    from tests.support.frozen import write_keras, write_transducer

    folder = Path(os.environ.get("SEQOPS_TEST_FILES", tmp_path))
    write_keras(folder)
    write_transducer(folder / "transducer")
    inputs = dict(np.load(folder / "keras_inputs.npz"))
    loaded = keras_results(keras.saving.load_model(folder / "model.keras"), inputs)
    for name, values in np.load(folder / "keras_outputs.npz").items():
        assert_array_equal(loaded[name], values)
