"""In a padded batch, each row gets the frames that the encoder gives it alone."""

import importlib
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.models.support import FEATURES, WIDTH, make_batch, make_model, randomize
from tests.support.backends import BACKEND, masked, to_numpy
from tests.support.runner import bad_value

pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")


def stack(*body):
    return keras.Sequential([*body, layers.Dense(WIDTH)])


def conformer():
    features = keras.Input([None, FEATURES])
    x = layers.Conv2D(2, 3, 2, "same", activation="tanh")(keras.ops.expand_dims(features, -1))
    x = layers.MaxPooling2D((1, 2))(layers.BatchNormalization()(x))
    x = layers.Dense(WIDTH)(layers.Reshape([-1, 2])(x))
    x = x + 0.5 * layers.MultiHeadAttention(1, 2)(x, x)
    x = x * layers.GlobalAveragePooling1D(keepdims=True)(x)
    return keras.Model(features, stack(layers.DepthwiseConv1D(3, padding="same"))(x))


ENCODERS = {
    "valid convolutions": lambda: stack(
        layers.Conv1D(4, 3, 2), layers.Conv1D(4, 2, dilation_rate=2)
    ),
    "same convolutions": lambda: stack(
        layers.Conv1D(4, 3, 2, "same"),
        layers.SeparableConv1D(4, 6, 3, "same"),
        layers.Conv1D(4, 3, padding="same"),
    ),
    "causal and recurrent": lambda: stack(
        layers.Conv1D(4, 3, 2, "causal"), layers.Bidirectional(layers.GRU(2, return_sequences=True))
    ),
    # With cuDNN on JAX, Keras 3.16 gives a row that has no mask in the wrong order.
    "backwards": lambda: stack(
        layers.LSTM(2, return_sequences=True, go_backwards=True, use_cudnn=False)
    ),
    "pooling": lambda: stack(
        layers.Dense(4),
        layers.MaxPooling1D(3, 2, "same"),
        layers.AveragePooling1D(2, padding="same"),
        layers.MaxPooling1D(2),
    ),
    "zero padding": lambda: stack(
        layers.Dense(4), layers.ZeroPadding1D((1, 2)), layers.Conv1D(4, 3, 2)
    ),
    "a small conformer": conformer,
}


def assert_rows_are_as_if_alone(model, features, lengths, frames, counts):
    for row, length in enumerate(lengths):
        alone = to_numpy(model.encoder(features[row : row + 1, :length]))[0]
        assert counts[row] == len(alone)
        assert_allclose(to_numpy(frames)[row, : len(alone)], alone, 1e-4, 1e-5)


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
@pytest.mark.exhaustive_for(mode=["graph", "xla"], name=list(ENCODERS)[:-1])
@pytest.mark.exhaustive_for(mode=["xla"])
def test_padding_changes_no_frame(name, mode):
    (features, lengths), _ = make_batch([13, 12, 9, 8])
    features[3, 8:] = np.nan
    model = make_model(ENCODERS[name]())
    model.build(features.shape)
    randomize(model)
    specs = [(tf.TensorSpec([None, None, FEATURES]), tf.TensorSpec([None], tf.int32))]
    encode = tf.function(model.encode, specs, jit_compile=mode == "xla", autograph=False)
    encode = model.encode if mode == "eager" else encode
    for extra in 0, 1:
        wider = np.pad(features, [(0, 0), (0, extra), (0, 0)])
        assert_rows_are_as_if_alone(model, features, lengths, *encode((wider, lengths)))


@pytest.mark.skipif(BACKEND != "torch", reason="Only PyTorch leaves placement to its caller.")
@pytest.mark.parametrize("name", ["same convolutions", "pooling", "zero padding"])
def test_no_tensor_is_left_on_the_default_device(name):
    """With a GPU that is the CPU. Here it is the device of tensors that have no values."""
    inputs = keras.tree.map_structure(keras.ops.convert_to_tensor, make_batch()[0])
    model = make_model(ENCODERS[name]())
    expected = model.encode(inputs)
    with importlib.import_module("torch").device("meta"):
        found = model.encode(inputs)
    keras.tree.map_structure(assert_array_equal, *to_numpy([found, expected]))


def test_frames_may_be_stacked():
    (features, _), _ = make_batch()
    model = make_model(stack(layers.Reshape([-1, 2 * FEATURES])))
    frames, counts = model.encode((features, np.array([12, 7, 4])))
    features[1, 7] = 0
    assert_rows_are_as_if_alone(model, features, [12, 8, 4], frames, counts)


def test_each_way_to_show_the_padding():
    (features, lengths), _ = make_batch()
    mask = np.arange(12) < lengths[:, None]
    model = make_model(stack(layers.Masking(-1), layers.Conv1D(4, 3, 2, "same")))
    for inputs in (
        np.where(mask[..., None], features, -1),
        [features, lengths[:, None].astype("float32")],
        masked(features, mask),
        *[tf.RaggedTensor.from_tensor(features, lengths)] * (BACKEND == "tensorflow"),
    ):
        assert_rows_are_as_if_alone(model, features, lengths, *model.encode(inputs))


def test_frames_that_a_mask_drops_are_skipped():
    (features, _), _ = make_batch()
    features[0, [0, 1, 5]] = 0
    model = make_model(stack(layers.Masking()))
    frames, counts = to_numpy(model.encode(features))
    assert_array_equal(counts, [9, 12, 12])
    assert_allclose(frames[0, :9], np.delete(to_numpy(model.encoder(features))[0], [0, 1, 5], 0))


def test_batch_normalization_learns_nothing_from_padding():
    (features, lengths), _ = make_batch()
    normalization = layers.BatchNormalization(momentum=0)
    model = make_model(stack(layers.Conv1D(FEATURES, 1, use_bias=False), normalization))
    model((features, lengths), training=True)
    used = to_numpy(model.encoder.layers[0](features))[np.arange(12) < lengths[:, None]]
    assert_allclose(normalization.moving_mean, np.mean(used, 0), 1e-4)


@pytest.mark.parametrize("gives", ["lengths", "a mask", "neither"])
def test_an_encoder_may_count_its_own_frames(gives):
    inputs = keras.Input([None, FEATURES]), keras.Input([], dtype="int32")
    frames, counts = layers.Dense(WIDTH)(inputs[0][:, ::3]), (inputs[1] + 2) // 3
    outputs = {
        "lengths": (frames, counts),
        "a mask": tf_seqops.layers.MaskFromLengths()(frames, counts),
        "neither": frames * keras.ops.cast(counts, "float32")[:, None, None],
    }
    model = make_model(keras.Model(inputs, outputs[gives]))
    if gives == "neither":
        with pytest.raises(ValueError, match="gives no Keras mask, so padding would count"):
            model.encode(make_batch()[0])
    else:
        assert_array_equal(to_numpy(model.encode(make_batch()[0])[1]), [4, 3, 2])


class EveryOther(layers.Layer):
    """It passes on a mask that no longer fits."""

    def __init__(self):
        super().__init__()
        self.supports_masking = True

    def call(self, inputs):
        return inputs[:, ::2]


def test_a_layer_that_loses_the_mask_is_named():
    features = keras.Input([None, FEATURES])
    x = layers.Dense(WIDTH)(features)
    for branch, name in (
        (layers.Lambda(lambda x: keras.ops.flip(x, 1), name="flip")(x), "Lambda 'flip'"),
        (layers.GlobalMaxPooling1D(keepdims=True)(x), "GlobalMaxPooling1D"),
        (keras.ops.cumsum(x, 1), "Cumsum"),
    ):
        with pytest.raises(ValueError, match=f"encoder's {name}.* padding would count"):
            make_model(keras.Model(features, x + branch)).encode(make_batch()[0])
    with pytest.raises(ValueError, match=r"its mask .* EveryOther .* differ in their time axis"):
        make_model(stack(EveryOther())).encode(make_batch()[0])


def test_a_batch_must_say_whether_it_has_padding():
    (features, lengths), _ = make_batch()
    with pytest.warns(UserWarning, match="neither lengths nor a Keras mask"):
        assert_array_equal(to_numpy(make_model().encode(features)[1]), [6, 6, 6])
    with pytest.raises(ValueError, match="neither lengths nor a Keras mask"):
        make_model(require_mask=True).encode(features)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        make_model(require_mask=False).encode(features)
        make_model().encode(features[:1])
        make_model(stack(layers.Masking(), layers.Conv1D(4, 2))).encode(features)
    with bad_value("lengths: row 0 is 13"):
        to_numpy(make_model().encode((features, lengths + 1)))
