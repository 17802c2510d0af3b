"""A predictor's single step equals its whole pass, or the predictor is refused."""

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

from tests.models.support import CLASSES, WIDTH, make_joiner, make_model, randomize
from tests.support.backends import to_numpy

TOKENS = np.array([[0, 3, 1, 1, 4, 2], [0, 2, 0, 4, 3, 1]], "int32")


def after_embedding(*others, **options):
    return keras.Sequential([layers.Embedding(CLASSES, WIDTH, **options), *others])


def functional(body):
    tokens = keras.Input([None], dtype="int32")
    return keras.Model(tokens, body(layers.Embedding(CLASSES, WIDTH)(tokens)))


def branches(x):
    shared = layers.GRU(WIDTH, return_sequences=True)
    inner = keras.Input([None, WIDTH])
    block = keras.Model(inner, inner + layers.Conv1D(WIDTH, 2, padding="causal")(inner))
    both = layers.Concatenate()([shared(shared(x)), block(keras.ops.tanh(x) * 2)])
    return keras.Sequential([layers.Dense(WIDTH), layers.LayerNormalization()])(both)


class RunningSum(layers.Layer):
    def call(self, inputs):
        return keras.ops.cumsum(inputs, 1)

    def initial_state(self, batch):
        return {"total": keras.ops.zeros((batch, WIDTH))}

    def step(self, inputs, state):
        total = state["total"] + inputs
        return total, {"total": total}


class OwnPredictor(keras.Model):
    def __init__(self):
        super().__init__()
        self.embedding, self.sum = layers.Embedding(CLASSES, WIDTH), RunningSum()
        self.initial_state = self.sum.initial_state

    def call(self, tokens):
        return self.sum(self.embedding(tokens))

    def step(self, tokens, state):
        return self.sum.step(self.embedding(tokens), state)


class Reversed(layers.LSTM):
    def call(self, sequences, initial_state=None):
        return super().call(keras.ops.flip(sequences, 1))


ACCEPTED = {
    "an embedding": lambda: layers.Embedding(CLASSES, WIDTH),
    "recurrent layers": lambda: after_embedding(
        layers.LSTM(4, return_sequences=True, dropout=0.5),
        layers.GRU(5, return_sequences=True, reset_after=False),
        layers.SimpleRNN(WIDTH, return_sequences=True),
    ),
    "stacked cells": lambda: after_embedding(
        layers.RNN([layers.LSTMCell(4), layers.GRUCell(WIDTH)], return_sequences=True)
    ),
    "causal convolutions": lambda: after_embedding(
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="tanh"),
        layers.Conv1D(4, 1),
        layers.Conv1D(WIDTH, 2, padding="causal"),
    ),
    "a convolution after zeros": lambda: after_embedding(
        layers.ZeroPadding1D((2, 0)), layers.DepthwiseConv1D(3)
    ),
    "layers for each position": lambda: after_embedding(
        layers.Dropout(0.5),
        layers.BatchNormalization(),
        layers.TimeDistributed(layers.Lambda(lambda x: keras.ops.flip(x, 1))),
        layers.Softmax(),
    ),
    "branches and nested models": lambda: functional(branches),
    "a layer with its own step": lambda: after_embedding(RunningSum(), layers.Dense(WIDTH)),
    "a model with its own step": OwnPredictor,
}


def stepped(model, tokens):
    state, outputs = model.initial_state(len(tokens)), []
    for column in tokens.T:
        output, following = model.predict_fn(keras.ops.array(column), state)
        assert [(x.shape, x.dtype) for x in following] == [(x.shape, x.dtype) for x in state]
        outputs.append(output)
        state = following
    return to_numpy(keras.ops.stack(outputs, 1))


@pytest.mark.parametrize("name", ACCEPTED)
def test_single_steps_equal_the_whole_pass(name):
    model = make_model(predictor=ACCEPTED[name]())
    randomize(model)
    whole = to_numpy(model.predictor(TOKENS))
    assert_allclose(stepped(model, TOKENS), whole, 1e-5, 1e-5)
    assert_allclose(
        to_numpy(model._predictor.whole(keras.ops.array(TOKENS), None, False)), whole, 1e-5, 1e-5
    )


@pytest.mark.parametrize("policy", ["mixed_bfloat16"], indirect=True)
def test_mixed_precision_rounds_no_token_and_keeps_the_types_of_the_state(policy):
    embedding = layers.Embedding(300, WIDTH)
    model = make_model(predictor=keras.Sequential([embedding]), joiner=make_joiner(300))
    tokens = np.array([[257, 299]], "int32")  # bfloat16 holds neither.
    assert_array_equal(stepped(model, tokens), to_numpy(embedding(tokens)))
    assert_array_equal(
        to_numpy(model._predictor.whole(tokens, None, False)), to_numpy(embedding(tokens))
    )
    model = make_model(predictor=functional(branches))
    results = stepped(model, TOKENS), to_numpy(model.predictor(TOKENS))
    assert_allclose(*(np.float32(x) for x in results), atol=0.1)


REFUSED = {
    "Bidirectional": lambda: layers.Bidirectional(layers.GRU(3, return_sequences=True)),
    "LSTM backwards": lambda: layers.LSTM(WIDTH, return_sequences=True, go_backwards=True),
    "GRU without sequences": lambda: layers.GRU(WIDTH),
    "Reversed": lambda: Reversed(WIDTH, return_sequences=True),
    "Conv1D that looks ahead": lambda: layers.Conv1D(WIDTH, 3, padding="same"),
    "Conv1D that shortens": lambda: layers.Conv1D(WIDTH, 2),
    "Conv1D with strides": lambda: layers.Conv1D(WIDTH, 2, 2, "causal"),
    "ZeroPadding1D": lambda: layers.ZeroPadding1D((1, 0)),
    "ZeroPadding1D that is too wide": lambda: keras.Sequential(
        [layers.ZeroPadding1D((2, 0)), layers.Conv1D(WIDTH, 2)]
    ),
    "Softmax over time": lambda: layers.Softmax(axis=-2),
    "GroupNormalization": lambda: layers.GroupNormalization(2),
    "Lambda": lambda: layers.Lambda(lambda x: keras.ops.flip(x, 1)),
    "Cumsum": lambda: lambda x: keras.ops.cumsum(x, 1),
    "Add of a table": lambda: lambda x: x + np.ones([6, WIDTH], "float32"),
    "MultiHeadAttention": lambda: lambda x: layers.MultiHeadAttention(1, 2)(x, x),
}


@pytest.mark.parametrize("name", REFUSED)
def test_any_other_layer_is_refused_by_name(name):
    with pytest.raises(ValueError, match=f"predictor's {name.split()[0]} .* one token at a time"):
        make_model(predictor=functional(REFUSED[name]()))


def test_an_embedding_must_show_every_class():
    with pytest.raises(ValueError, match="mask_zero=True, which would hide class 0"):
        make_model(predictor=after_embedding(mask_zero=True))
    with pytest.raises(ValueError, match="has 4 rows, but the joiner has 5 classes"):
        make_model(predictor=layers.Embedding(CLASSES - 1, WIDTH))
