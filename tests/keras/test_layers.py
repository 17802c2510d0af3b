import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.beams import reference as beams_reference
from tests.ctc import reference as ctc_reference
from tests.pooling import reference as pooling_reference
from tests.support.models import masked
from tests.support.runner import ROUNDING, bad_value, raises, to_numpy
from tf_seqops import layers, losses, metrics
from tf_seqops._keras.base import Configured


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (layers.MaskedMeanPooling, {"axis": -1, "keepdims": True, "require_mask": True}),
        (layers.MaskFromLengths, {"require_mask": True}),
        (layers.BlankPadding, {"blank_index": -1, "require_mask": True}),
        (layers.GatherTree, {"end_token": 2**40, "time_major": True}),
        (layers.CTCLoss, {"blank_index": -1, "padding_value": 99, "zero_infinity": True}),
        (layers.CTCDecode, {"blank_index": 3, "beam_width": 1}),
        (layers.CTCLoss, {"from_logits": False, "require_mask": True}),
        (layers.CTCDecode, {"from_logits": False, "require_mask": True}),
    ],
)
def test_configs_round_trip(kind, options):
    layer = kind(name="mine", dtype="mixed_float16", **options)
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert type(copy) is kind
    assert (copy.name, copy.compute_dtype) == ("mine", "float16")
    assert {name: getattr(copy, name) for name in options} == options


class TestMaskedMeanPooling:
    def test_after_an_embedding(self, path, policy):
        embedding = keras.layers.Embedding(9, 4, mask_zero=True)
        model = keras.Sequential(
            [keras.Input([None], dtype="int32"), embedding, layers.MaskedMeanPooling()]
        )
        tokens = np.array([[3, 4, 0], [0, 0, 5], [1, 0, 2], [0, 0, 0]])
        expected, _ = pooling_reference.masked_mean(
            to_numpy(embedding(tokens)), tokens[..., None] > 0, 1
        )
        pooled = model(tokens)
        assert pooled.dtype == model.outputs[0].dtype == policy.compute_dtype
        assert getattr(pooled, "_keras_mask", None) is None
        assert_allclose(to_numpy(pooled), expected, ROUNDING[pooled.dtype], 1e-7)

    def test_channels_first_equals_keras(self, path):
        inputs, mask = np.random.default_rng(0).random([2, 3, 4]), np.tri(2, 4, 1, bool)
        theirs = keras.layers.GlobalAveragePooling1D("channels_first", keepdims=True)
        ours = layers.MaskedMeanPooling(axis=-1, keepdims=True)
        actual, expected = ours(inputs, mask=mask), theirs(inputs, mask=mask)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert_allclose(actual, expected, 1e-6)

    def test_weights_are_not_rounded(self, path, policy):
        mean = layers.MaskedMeanPooling()(
            tf.constant([[1000.0, -1000]]), mask=tf.constant([[1.0002, 1]])
        )
        assert_allclose(to_numpy(mean), [0.09999], 5e-3)

    @pytest.mark.parametrize(("axis", "keepdims"), [(1, False), (-2, False), (2, True)])
    def test_a_mask_of_rank_3_passes_on(self, path, axis, keepdims):
        words = keras.Input([None, None], dtype="int32")
        embedded = keras.layers.Embedding(9, 4, mask_zero=True)(words)
        pooled = layers.MaskedMeanPooling(axis, keepdims)(embedded)
        assert len(pooled._keras_mask.shape) == len(pooled.shape) - 1
        tokens = np.array([[[1, 2, 0], [0, 0, 0]]])
        expected = np.any(tokens, axis % 4, keepdims=keepdims)
        assert_array_equal(keras.Model(words, pooled)(tokens)._keras_mask, expected)

    def test_ragged_inputs(self, path):
        inputs = tf.ragged.constant([[[1.0], [3.0]], []], ragged_rank=1)
        assert_array_equal(layers.MaskedMeanPooling()(inputs), [[2], [0]])

    def test_only_the_last_axes_are_known(self, path):
        series = np.ones([12, 25, 81], np.float32)
        data = keras.utils.timeseries_dataset_from_array(series, np.ones(12), 4, batch_size=4)
        pooling = layers.MaskedMeanPooling()
        model = keras.Sequential([keras.Input([None, 25, 81]), keras.layers.Dense(81), pooling])
        assert model.output_shape == (None, 25, 81)
        model.compile("adam", lambda y, out: keras.ops.mean((out - 1) ** 2, [1, 2]))
        first, second = model.fit(data, epochs=2, verbose=0).history["loss"]
        assert second < first

    def test_a_bad_axis_fails_when_the_model_is_built(self):
        with raises(ValueError, "axis is 3"):
            layers.MaskedMeanPooling(3)(keras.Input([None, 4]))


class TestMaskFromLengths:
    @pytest.mark.parametrize("lengths", [[0, 2049], [[0], [2049]], [0.0, 2049.0]])
    def test_the_mask(self, policy, lengths):
        inputs = tf.ones([2, 2050, 1])
        outputs = layers.MaskFromLengths()(inputs, tf.constant(lengths))
        assert_array_equal(outputs, inputs, strict=True)
        assert_array_equal(outputs._keras_mask, np.arange(2050) < [[0], [2049]])
        assert not hasattr(inputs, "_keras_mask")

    @pytest.mark.parametrize("shape", [[None], [None, 2, 2]])
    def test_the_symbolic_mask_is_the_real_one(self, shape):
        inputs, lengths = keras.Input(shape), keras.Input([1])
        outputs = layers.MaskFromLengths()(inputs, lengths)
        model = keras.Model([inputs, lengths], [outputs, outputs._keras_mask])
        values, mask = model([np.ones([2, 3, *shape[1:]]), np.array([[1], [3]])])
        assert_array_equal(mask, [[1, 0, 0], [1, 1, 1]])
        assert_array_equal(values._keras_mask, mask)

    def test_masked_steps_stay_masked(self):
        outputs = layers.MaskFromLengths()(
            masked(tf.ones([1, 3, 1]), [[0, 1, 1]]), tf.constant([2])
        )
        assert_array_equal(outputs._keras_mask, [[0, 1, 0]])

    @pytest.mark.parametrize(("length", "message"), [(4.0, "row 1 is 4"), (1.5, "1.5.*whole")])
    def test_bad_lengths(self, run, length, message):
        def pool(inputs, lengths):
            return layers.MaskedMeanPooling()(layers.MaskFromLengths()(inputs, lengths))

        if not run.can_raise:
            assert_array_equal(run(pool, tf.ones([2, 3]), [1, length]), [1, np.nan])
        else:  # XLA drops the check of floats, and the kernel refuses the spoilt length.
            with bad_value("lengths: row 1" if run.mode == "xla" else f"lengths: .*{message}"):
                run(pool, tf.ones([2, 3]), [1, length])


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("input_type", ["int32", "int64", "float32"])
def test_gather_tree(path, policy, time_major, input_type):
    random = np.random.default_rng(0)
    ids, parents = random.integers(2049, 2059, [2, 5, 4, 3]) - np.reshape([0, 2049], [2, 1, 1, 1])
    parents, lengths = parents % 3, np.array([5, 2, 0, 4])
    expected = beams_reference.gather_tree(ids, parents, lengths, 2051)
    if not time_major:
        ids, parents, expected = (np.swapaxes(x, 0, 1) for x in (ids, parents, expected))
    inputs = [keras.Input(shape, dtype=input_type) for shape in ([None, 3], [None, 3], [])]
    model = keras.Model(inputs, layers.GatherTree(2051, time_major)(*inputs))
    beams = model([ids, parents, lengths])
    assert beams.dtype == model.outputs[0].dtype
    assert_array_equal(beams, expected)


class TestCTCLoss:
    def test_the_mask_and_the_length_both_apply(self, path):
        layer = layers.CTCLoss()
        logits = masked(tf.zeros([2, 4, 3]), [[0, 1, 1, 1], [1, 0, 1, 1]])
        outputs = layer(
            tf.constant([[1, 2], [1, 0]]), logits, tf.constant([1, 1]), tf.constant([3, 4])
        )
        assert_allclose(layer.losses, [(1.098612 + 1.504077) / 2], 1e-6)
        assert_array_equal(outputs, logits)
        assert_array_equal(outputs._keras_mask, logits._keras_mask)

    def test_the_mask_of_the_labels_does_not_pass_on(self, path):
        outputs = layers.CTCLoss()(masked([[1, 0]], [[1, 0]]), tf.zeros([1, 2, 3]))
        assert getattr(outputs, "_keras_mask", None) is None

    def test_float_labels_and_lengths_are_not_rounded(self, path, policy):
        logits = tf.cast(np.random.default_rng(0).normal(size=[1, 3, 2050]), policy.compute_dtype)
        layer = layers.CTCLoss()
        layer(
            tf.constant([[257.0, 2049, np.nan]]), logits, tf.constant([[2.0]]), tf.constant([[3.0]])
        )
        assert layer.losses[0].dtype == tf.float32
        assert_allclose(
            layer.losses, [ctc_reference.ctc(to_numpy(logits)[0], [257, 2049])[0]], 1e-6
        )

    def test_ragged_labels_and_zero_infinity(self, path):
        layer = layers.CTCLoss(zero_infinity=True)
        layer(tf.ragged.constant([[1], [1, 1]]), tf.zeros([2, 2, 3]))
        assert_allclose(layer.losses, [1.098612 / 2], 1e-6)

    def test_sample_weight_counts_in_a_stored_model(self, path, tmp_path):
        inputs = [keras.Input(x) for x in ([None], [None, 3], [])]
        outputs = layers.CTCLoss()(*inputs[:2], sample_weight=inputs[2])
        keras.Model(inputs, outputs).save(tmp_path / "model.keras")
        model = keras.saving.load_model(tmp_path / "model.keras")
        # The rows have three alignments, one and none.
        model([np.array([[1, 0], [1, 2], [1, 1]]), np.zeros([3, 2, 3]), np.array([2, 0.5, 0])])
        assert_allclose(model.losses, [(2 * np.log(3) + 0.5 * np.log(9)) / 3], 1e-6)
        with raises(ValueError, "sample_weight.*labels.*batch"):
            layers.CTCLoss()(tf.constant([[1]]), tf.zeros([1, 2, 3]), sample_weight=tf.ones(2))

    def test_an_empty_batch(self, path):
        layer = layers.CTCLoss()
        layer(tf.zeros([0, 2], tf.int32), tf.zeros([0, 5, 3]))
        assert_array_equal(layer.losses, [0])


class TestCTCDecode:
    def test_masked_frames_are_skipped_wherever_they_lie(self, run):
        logits = tf.one_hot([[0, 2, 0, 1], [0, 2, 0, 1], [1, 0, 2, 0]], 3)
        mask = [[1, 0, 1, 1], [1, 1, 1, 0], [0, 1, 1, 1]]
        tokens = run(lambda x, m: layers.CTCDecode(blank_index=2)(masked(x, m)), logits, mask)
        assert_array_equal(tokens, [[0, 1, -1, -1], [0, 0, -1, -1], [0, 0, -1, -1]])

    def test_in_a_sequential_model(self, path, policy):
        model = keras.Sequential(
            [keras.Input([None, 3]), keras.layers.Masking(), layers.CTCDecode()]
        )
        assert (model.output_shape, model.outputs[0].dtype) == ((None, None), "int32")
        assert_array_equal(
            model.predict(tf.one_hot([[1, -1, 1, 2]], 3), verbose=0), [[1, 2, -1, -1]]
        )

    def test_a_bad_beam_width(self):
        with raises(ValueError, "beam_width"):
            layers.CTCDecode(beam_width=0)


class TestSubclassesOfTheFirstRelease:
    def test_keras_saves_the_arguments_of_one_without_a_config(self):
        class Strided(layers.MaskFromLengths):
            def __init__(self, stride=1, **kwargs):
                super().__init__(**kwargs)
                self.stride = stride

        assert Strided.from_config(Strided(stride=4).get_config()).stride == 4

    def test_call_applies_only_the_mask_that_it_is_given(self):
        assert layers.MaskedMeanPooling().call(masked([[1.0, 3, 8]], [[1, 1, 0]]), None) == 4


@pytest.mark.parametrize(
    "kind",
    [getattr(x, name) for x in (layers, losses, metrics) for name in x.__all__],
    ids=lambda kind: kind.__name__,
)
def test_each_argument_of_a_constructor_is_in_the_config(kind):
    vocabulary = tf_seqops.Vocabulary(["", "a"])
    parameters = set(inspect.signature(kind.__init__).parameters) - {"self", "kwargs"}
    given = {"end_token": 1, "vocabulary": vocabulary, "joiner": keras.layers.Add()}
    given["decoder"] = tf_seqops.TextDecoder(vocabulary)
    made = kind(**{name: value for name, value in given.items() if name in parameters})
    # MaskFromLengths has Keras's own method, which stores only the arguments that were given.
    assert parameters <= {*made.get_config(), *Configured.get_config(made)}
