"""Runs one library's beam search over the same small recurrent model, for `Remote`."""

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.remote import serve
from tools.shapes import BEAM_STEP

BATCH, WIDTH, _ = BEAM_STEP
STEPS, UNITS, END = 32, 64, 0

Search = Callable[[tf.Tensor], tf.Tensor]
"""Takes `[B]` start tokens, and gives the `[B, STEPS]` tokens of each row's best beam."""


class Model:
    """It never ends a beam, since the libraries differ in how they rank one that has ended."""

    def __init__(self, vocabulary: int) -> None:
        def weights(*shape: int, scale: float) -> tf.Variable:
            return tf.Variable(scale * random.standard_normal(shape, np.float32))

        random = np.random.default_rng(0)
        self.embedding = weights(vocabulary, UNITS, scale=1)
        self._recurrent = weights(UNITS, UNITS, scale=0.1)
        self._output = weights(UNITS, vocabulary, scale=0.5)
        self._bias = tf.Variable(-100 * tf.one_hot(END, vocabulary))

    def advance(self, embedded: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        return tf.tanh(embedded + state @ self._recurrent)

    def logits(self, state: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(state @ self._output, self._bias)

    def step(self, tokens: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        state = self.advance(tf.gather(self.embedding, tokens), state)
        return self.logits(state), state


def _ours(model: Model) -> Search:
    import tf_seqops

    assert tf_seqops.runtime_info()["native"], "The kernels are not built."
    search = functools.partial(tf_seqops.beam_search, beam_width=WIDTH, max_length=STEPS)
    return lambda start: search(model.step, tf.zeros([BATCH, UNITS]), start, END).tokens[:, 0]


def _keras_hub(model: Model) -> Search:
    import keras_hub

    def step(prompt: tf.Tensor, state: tf.Tensor, index: tf.Tensor) -> tuple[Any, ...]:
        logits, state = model.step(prompt[:, index - 1], state)
        return logits, None, state

    def search(start: tf.Tensor) -> tf.Tensor:
        # The sampler would take padding that equals the end token for an end.
        prompt = tf.pad(start[:, None], [[0, 0], [0, STEPS]], constant_values=END + 1)
        return sampler(step, prompt, tf.zeros([BATCH, UNITS]), index=1, stop_token_ids=[END])[:, 1:]

    sampler = keras_hub.samplers.BeamSampler(WIDTH)
    return search


def _addons(model: Model) -> Search:
    import tensorflow_addons as tfa

    class Cell(tf.keras.layers.AbstractRNNCell):
        state_size = output_size = UNITS

        def call(self, embedded: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            state = model.advance(embedded, state)
            return state, state

    class Output(tf.keras.layers.Layer):
        def call(self, states: tf.Tensor) -> tf.Tensor:
            logits = model.logits(tf.reshape(states, [-1, UNITS]))
            return tf.reshape(logits, [-1, WIDTH, logits.shape[1]])

        def compute_output_shape(self, shape: tf.TensorShape) -> tf.TensorShape:
            return shape[:-1].concatenate(model.embedding.shape[:1])

    def search(start: tf.Tensor) -> tf.Tensor:
        state = tf.zeros([BATCH * WIDTH, UNITS])
        found = decoder(model.embedding, start_tokens=start, end_token=END, initial_state=state)
        return found[0].predicted_ids[:, :, 0]

    decoder = tfa.seq2seq.BeamSearchDecoder(
        Cell(), WIDTH, output_layer=Output(), maximum_iterations=STEPS
    )
    return search


def main(library: str, mode: str, vocabulary: str) -> None:
    make = {"ours": _ours, "keras_hub": _keras_hub, "addons": _addons}[library]
    search = tf.function(make(Model(int(vocabulary))), jit_compile=mode == "xla")
    call = functools.partial(search, tf.range(1, BATCH + 1))
    serve(lambda: call().numpy(), json.dumps(call().numpy().tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
