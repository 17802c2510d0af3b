"""A mask arrives, or is missed aloud, or has been made needless."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support import models
from tests.support.calls import assert_same
from tests.support.models import masked
from tests.support.runner import bad_value, raises, to_numpy, with_gradient
from tf_seqops import layers, losses, metrics

READERS = {
    "CTC": lambda x, **k: losses.CTC(**k)([[1]], x),
    "LabelErrorRate": lambda x, **k: metrics.LabelErrorRate(**k)([[1]], x),
    "WordErrorRate": lambda x, **k: metrics.WordErrorRate(2, **k)([[1]], x),
    "CharacterErrorRate": lambda x, **k: metrics.CharacterErrorRate(
        vocabulary=tf_seqops.Vocabulary("_ab"), **k
    )([[1]], x),
    "NoAlignmentRate": lambda x, **k: metrics.NoAlignmentRate(**k)([[1]], x),
    "BlankPadding": lambda x, **k: layers.BlankPadding(**k)(x),
    "CTCDecode": lambda x, **k: layers.CTCDecode(**k)(x),
    "CTCLoss": lambda x, **k: layers.CTCLoss(**k)(tf.constant([[1]]), x),
    "MaskFromLengths": lambda x, **k: layers.MaskFromLengths(**k)(x, tf.constant([2])),
    "MaskedMeanPooling": lambda x, **k: layers.MaskedMeanPooling(**k)(x),
    "TransducerLoss": lambda x, **k: layers.TransducerLoss(keras.layers.Add(), **k)(
        tf.constant([[1]]), x, tf.zeros([1, 2, 3])
    ),
    "TextDecode": lambda x, **k: layers.TextDecode(tf_seqops.TextDecoder("_ab"), **k)(x),
}


class TestRequireMask:
    def test_every_class_but_gather_tree_reads_a_mask(self):
        assert {*READERS, "GatherTree"} == {*layers.__all__, *losses.__all__, *metrics.__all__}

    @pytest.mark.parametrize("name", READERS)
    def test_it_raises_only_without_a_mask(self, name):
        logits = tf.one_hot([[1, 0, 2]], 3)
        with raises(ValueError, f"no Keras mask, and {name} has require_mask set"):
            READERS[name](logits, require_mask=True)
        logits = masked(logits, [[1, 1, 0]])
        assert_array_equal(READERS[name](logits, require_mask=True), READERS[name](logits))

    def test_lengths_and_ragged_rows_need_no_mask(self):
        logits, one = tf.zeros([1, 2, 3]), tf.constant([1])
        loss = layers.CTCLoss(require_mask=True)
        loss(one[None], logits, logit_length=one)
        assert_allclose(loss.losses, [np.log(3)], 1e-6)
        assert layers.BlankPadding(require_mask=True)(logits, one)[0, 1, 1] < -1e8
        pooling = layers.MaskedMeanPooling(require_mask=True)
        assert_array_equal(pooling(tf.ragged.constant([[1.0, 3.0]])), [2])

    def test_a_layer_of_the_users_can_hold_one(self):
        class Head(keras.layers.Layer):
            def __init__(self):
                super().__init__()
                self.pool = layers.MaskedMeanPooling(require_mask=True)

            def call(self, inputs):
                return self.pool(inputs)

        # Keras finds the shape of its result by calling it on placeholders, without their mask.
        model = keras.Sequential([keras.Input([None, 1]), keras.layers.Masking(), Head()])
        assert_array_equal(model.predict(np.array([[[4], [0]]]), verbose=0), [[4]])


class TestBlankPadding:
    MASK = np.array([[1, 1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1, 0], [0] * 7, [1] * 7], bool)
    LABELS = np.array([[0, 0, 2], [1, -1, -1], [-1, -1, -1], [2, 1, 1]])

    def logits(self, dtype=tf.float32):
        values = np.random.default_rng(0).normal(size=[4, 7, 4])
        return tf.cast(np.where(self.MASK[..., None], values, np.nan), dtype)

    def test_the_values_alone_give_the_results_of_the_mask(self, run, dtype):
        def lose_the_mask(logits, mask):
            return tf.identity(layers.BlankPadding(-1)(logits, mask=mask))

        def loss(logits, mask):
            return losses.CTC(None, blank_index=-1)(self.LABELS, lose_the_mask(logits, mask))

        logits = self.logits(dtype)
        actual, gradient = to_numpy(run(with_gradient(loss), logits, self.MASK))
        padded = run(lose_the_mask, logits, self.MASK)
        assert padded.dtype == dtype
        tokens = layers.CTCDecode(-1)(padded).numpy()
        for row, (frames, kept) in enumerate(zip(to_numpy(logits), self.MASK, strict=True)):
            label = self.LABELS[row][self.LABELS[row] >= 0]
            expected, slopes = reference.ctc(frames[kept], label, 3)
            assert_allclose(actual[row], expected, 1e-6)
            assert_allclose(gradient[row, kept], slopes, 0, 4e-3 if dtype.size == 2 else 1e-6)
            assert_array_equal(gradient[row, ~kept], 0)
            read = reference.greedy(frames[kept], 3)[0] if kept.any() else []
            assert tokens[row][tokens[row] >= 0].tolist() == read

    def test_other_libraries_get_it_right_too(self, dtype):
        logits, lengths = tf.cast(self.logits(dtype)[:1], tf.float32), tf.constant([5])
        padded = layers.BlankPadding()(self.logits(dtype)[:1], lengths).numpy().astype("f")
        expected = reference.ctc(to_numpy(logits)[0, :5], [1, 1, 2])[0]
        assert_allclose(keras.losses.CTC()(np.array([[1, 1, 2]]), padded), expected, 1e-5)
        assert_allclose(tf.nn.ctc_loss([[1, 1, 2]], padded, [3], [7], False), [expected], 1e-5)

    def test_a_row_that_is_too_short_stays_so(self, path):
        padded = layers.BlankPadding()(tf.zeros([2, 5, 3]), tf.constant([2, 3])).numpy()
        assert_array_equal(np.isinf(losses.CTC(None)([[1, 1]] * 2, padded)), [True, False])
        assert metrics.NoAlignmentRate()([[1, 1]] * 2, padded) == 0.5

    def test_a_gap_stays_and_is_masked(self):
        logits = tf.one_hot([[2, 1, 2, 1, 2]], 3)
        padded = layers.BlankPadding()(masked(logits, [[0, 1, 0, 1, 1]]), tf.constant([4]))
        assert_array_equal(padded[0, 1:4], logits[0, 1:4])
        assert_array_equal(np.argmax(padded[0], 1), [0, 1, 2, 1, 0])
        assert_array_equal(padded._keras_mask, [[0, 1, 0, 1, 0]])

    def test_after_predict_and_a_function(self, policy):
        (features, lengths), _ = models.reader_batch()
        reader = models.reader()
        model = keras.Model(reader.input, layers.BlankPadding()(reader.output))
        expected = layers.CTCDecode(beam_width=3)(reader((features, lengths)))
        for forward in tf.function(model), lambda x: model.predict(x, verbose=0):
            logits = tf.convert_to_tensor(forward((features, lengths)))
            assert_array_equal(layers.CTCDecode(beam_width=3)(logits), expected)

    @pytest.mark.parametrize("shape", [[0, 3, 2], [2, 0, 2], [2, 3, 0]])
    def test_empty_dimensions(self, run, shape):
        padded = run(layers.BlankPadding().call, tf.zeros(shape), tf.zeros(shape[:1], tf.int32))
        assert padded.shape == shape

    def test_a_bad_length(self, run):
        arguments = layers.BlankPadding().call, tf.zeros([2, 3, 2]), [1, 4]
        if not run.can_raise:
            assert_array_equal(np.isnan(run(*arguments)).all((1, 2)), [False, True])
        else:
            with bad_value("row 1 is 4"):
                run(*arguments)


def step(model, *batch):
    """Returns the loss and the weights after one step."""
    return model.train_on_batch(*batch), model.get_weights()


@pytest.mark.parametrize(
    "eager", [pytest.param(False, marks=pytest.mark.slow), True], ids=["graph", "eager"]
)
class TestWrappers:
    @pytest.mark.parametrize("mode", ["full", "list_of_layers"])
    def test_rematerialisation(self, kernels, eager, mode):
        def run(scope):
            keras.utils.set_random_seed(0)
            inputs = models.every_layer_inputs()
            logits = keras.layers.Dense(models.CLASSES)(inputs["features"])
            with scope:
                logits = layers.MaskFromLengths(name="mask")(logits, inputs["lengths"])
                logits = layers.BlankPadding(name="pad", require_mask=True)(logits)
                logits = layers.CTCLoss(0, 99, name="loss")(inputs["labels"], logits)
                outputs = {
                    "logits": logits,
                    "pooled": layers.MaskedMeanPooling(name="pool")(logits),
                    "tokens": layers.CTCDecode(name="decode")(logits),
                    "beams": layers.GatherTree(2, name="trace")(inputs["tree"], inputs["tree"]),
                }
            model = keras.Model(inputs, outputs)
            loss = {"logits": losses.CTC(padding_value=99, require_mask=True), "pooled": "mse"}
            model.compile("sgd", loss, run_eagerly=eager)
            batch = models.every_layer_batch()
            targets = {"logits": batch["labels"], "pooled": np.ones([6, models.CLASSES])}
            return step(model, batch, targets), model(batch)

        names = ["mask", "pad", "loss", "pool", "decode", "trace"]
        assert_same(run(keras.RematScope(mode, layer_names=names)), run(contextlib.nullcontext()))

    def test_nested_and_cloned_models(self, kernels, eager):
        inner, batch = models.reader(run_eagerly=eager), models.reader_batch()
        inputs = keras.Input([None, 4]), keras.Input([], dtype="int32")
        nested = keras.Model(inputs, keras.models.clone_model(inner)(inputs))
        results, weights = [], inner.get_weights()
        for model in inner, nested, keras.models.clone_model(nested):
            model.compile_from_config(inner.get_compile_config())
            model.run_eagerly = eager
            model.set_weights(weights)
            results.append(step(model, *batch))
        assert_same(results[1:], results[:1] * 2)

    def test_a_nested_model_adds_its_loss_and_pools(self, kernels, eager):
        inner, batch = models.every_layer(run_eagerly=eager), models.every_layer_batch()
        inputs = models.every_layer_inputs()
        nested = keras.Model(inputs, keras.models.clone_model(inner)(inputs))
        nested.compile(keras.optimizers.SGD(0.05), run_eagerly=eager)
        nested.set_weights(inner.get_weights())
        assert_same((step(nested, batch), nested(batch)), (step(inner, batch), inner(batch)))

    def test_loss_scaling(self, kernels, eager):
        plain, scaled = models.reader(run_eagerly=eager), models.reader()
        optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.05))
        scaled.compile(optimizer, plain.loss, run_eagerly=eager)
        batch = models.reader_batch()
        assert_same(step(scaled, *batch)[1], step(plain, *batch)[1])


@pytest.mark.parametrize("sentences", [2, pytest.param(None, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", [layers.MaskedMeanPooling, layers.BlankPadding, layers.CTCDecode])
def test_time_distributed(path, kind, sentences):
    # Where the steps are unknown, Keras 3.16 maps over as many of them as the batch has rows.
    values = np.random.default_rng(0).normal(size=[2, 2, 5, 4]).astype(np.float32)
    mask = np.random.default_rng(1).random([2, 2, 5]) < 0.6
    specs = [tf.TensorSpec([None, sentences, *x.shape[2:]], x.dtype) for x in (values, mask)]

    def results_of(layer):
        call = lambda x, m: layer(masked(x, m))  # noqa: E731
        return call if kind is layers.CTCDecode else with_gradient(call)

    def merged(tensors):
        return tf.nest.map_structure(lambda x: tf.reshape(x, [4, *x.shape[2:]]), tensors)

    wrapped = keras.layers.TimeDistributed(kind(require_mask=True))
    actual = tf.function(results_of(wrapped), specs, autograph=False)(values, mask)
    assert_same(merged(actual), results_of(kind())(*merged([values, mask])))


class TestInsideSomethingRematerialised:
    def test_a_graph_finds_the_mask(self, kernels):
        def loss(logits, wrap):
            add_mask = wrap(lambda x: layers.MaskFromLengths()(x, tf.constant([2])))
            return losses.CTC(require_mask=True)([[1]], add_mask(logits))

        both = tf.function(with_gradient(loss), autograph=False)
        logits = tf.zeros([1, 4, 3])
        assert_same(both(logits, keras.remat), both(logits, lambda function: function))

    def test_what_cannot_get_out_is_refused(self):
        logits = tf.zeros([1, 4, 3])
        with pytest.raises(RuntimeError, match=r"rematerialised.*its mask would reach nothing"):
            keras.remat(lambda x: layers.MaskFromLengths()(x, tf.constant([2])))(logits)
        with pytest.raises(RuntimeError, match=r"rematerialised.*its loss would have no gradient"):
            keras.remat(lambda x: layers.CTCLoss()(tf.constant([[1]]), x))(logits)


def test_a_function_reads_a_mask_or_refuses_it(path):
    logits = masked(9 * tf.one_hot([[1, 2, 1]], 3), [[1, 1, 0]])
    for decode in tf_seqops.ctc_greedy_decode, tf_seqops.ctc_beam_search_decode:
        assert decode(logits, None, logits_time_major=False).lengths == 2
    for function in tf_seqops.ctc_loss, tf_seqops.ctc_align:
        with pytest.raises(ValueError, match=r"has a Keras mask.* Give logit_length"):
            function([[1]], logits, None, None, logits_time_major=False)


def test_a_function_as_the_loss_is_refused_even_where_its_shape_would_pass(kernels):
    model = keras.models.clone_model(models.reader())
    model.compile(loss=lambda y, x: tf_seqops.ctc_loss(y, x, None, None, False, padding_value=99))
    with pytest.raises(ValueError, match=r"use tf_seqops\.losses\.CTC"):
        model.test_on_batch(*models.reader_batch(batch=9, time=9))


def test_a_positional_mask_passes_on():
    mask = np.array([[[1, 0], [0, 0]]], bool)
    pooled = layers.MaskedMeanPooling(2)(tf.ones([1, 2, 2, 3]), tf.constant(mask))
    assert_array_equal(pooled._keras_mask, [[True, False]])
    inputs = keras.Input([2, 2, 3]), keras.Input([2, 2], dtype="bool")
    model = keras.Model(inputs, layers.MaskedMeanPooling()(layers.MaskedMeanPooling(2)(*inputs)))
    assert_array_equal(model((np.ones([1, 2, 2, 3]), mask)), np.ones([1, 3]))


def test_a_loss_of_the_users_own_is_a_subclass(kernels):
    """Keras would multiply a function's `[B]` losses by the `[B, T]` mask, without a word."""

    class Squared(losses.CTC):
        def call(self, y_true, y_pred):
            return super().call(y_true, y_pred) ** 2

    (features, lengths), labels = models.reader_batch(batch=9, time=9)
    model = keras.models.clone_model(models.reader())
    model.compile(loss=Squared(padding_value=99))
    logits = model.predict((features, lengths), verbose=0)
    each = tf_seqops.ctc_loss(labels, logits, None, lengths, False, padding_value=99)
    scores = model.test_on_batch((features, lengths), labels, return_dict=True)
    assert_allclose(scores["loss"], np.mean(each**2), 1e-6)
