"""A small transducer for the searches' benchmark, and TensorFlowASR's search of it for `Remote`.

It has the predictor and joiner of TensorFlowASR's small Conformer. Its weights are set so that it
acts like a trained model: it emits a token about every fourth frame, and is in some doubt.
"""

import json
import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from benchmarks.remote import serve

BATCH, TIME, WIDTH, CLASSES = 32, 200, 320, 1000


class Weights(NamedTuple):
    embedding: np.ndarray
    lstm: list[np.ndarray]
    projection: list[np.ndarray]
    head: list[np.ndarray]


def weights() -> Weights:
    """Each class has a code of ±1. The predictor subtracts that of the last token from a frame."""
    random, eye = np.random.default_rng(0), np.eye(WIDTH)
    codes = random.choice([-1.0, 1.0], [CLASSES, WIDTH])

    def noise(*shape: int) -> np.ndarray:
        return random.normal(0, 0.01, shape)

    # Keras's gates are those for the input, forgetting, the value and the output.
    kernel = noise(WIDTH, 4 * WIDTH) + np.kron([[0, 0, 1, 0]], eye)
    lstm = [kernel, noise(WIDTH, 4 * WIDTH), np.repeat([4.0, -4, 0, 4], WIDTH)]
    projection = [noise(WIDTH, WIDTH) - 0.8 * eye, np.zeros(WIDTH)]
    made = Weights(
        codes * (np.arange(CLASSES) > 0)[:, None],
        lstm,
        projection,
        [codes.T / 6, np.zeros(CLASSES)],
    )
    return tf.nest.map_structure(np.float32, made)  # type: ignore[no-any-return]


def frames(time: int = TIME) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the projected frames, and lengths from T/2 to T."""
    random, codes = np.random.default_rng(1), 6 * weights().head[0].T
    tokens, rivals = random.integers(1, CLASSES, [2, BATCH, time])
    has_token = random.random([BATCH, time, 1]) < 0.25
    doubts = random.uniform(0.2, 0.45, [BATCH, time, 1])
    encoded = 0.35 * codes[0] + has_token * (0.5 * codes[tokens] + doubts * codes[rivals] * 0.7)
    lengths = np.r_[time, random.integers(time // 2, time + 1, BATCH - 1)]
    return tf.constant(encoded, tf.float32), tf.constant(lengths, tf.int32)


def _tensorflow_asr(width: int) -> Any:
    from tensorflow_asr import schemas
    from tensorflow_asr.models.transducer import base_transducer as base

    predictor = base.TransducerPrediction(
        0, CLASSES, embed_dim=WIDTH, rnn_units=WIDTH, layer_norm=False
    )
    joiner = base.TransducerJoint(CLASSES, WIDTH, prejoint_encoder_linear=False)
    # Its searches are methods of a whole model, of which this has all but the encoder.
    model = SimpleNamespace(name="model", blank=0, predict_net=predictor, joint_net=joiner)
    model.feature_extraction = lambda inputs, training: inputs
    model.encoder = SimpleNamespace(call_next=lambda *inputs: inputs)
    model.call_next = lambda *inputs, **options: base.Transducer.call_next(
        model, *inputs, **options
    )
    start, state = tf.zeros([BATCH, 1], tf.int32), predictor.get_initial_state(BATCH)
    predictor.label_encoder.build([[None, None], [None]])
    model.call_next(tf.zeros([BATCH, 1, WIDTH]), start, state)
    layers = predictor.label_encoder, predictor.rnns[0], joiner.ffn_pred, joiner.ffn_out
    for layer, values in zip(layers, weights(), strict=True):
        layer.set_weights(tf.nest.flatten(values))

    @tf.function(autograph=False)
    def search(encoded: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        inputs = schemas.PredictInput(encoded, lengths, start, previous_decoder_states=state)
        if width == 1:
            return base.Transducer.recognize_batch(model, inputs).tokens
        return base.Transducer.recognize_beam(model, inputs, width, score_norm=False).tokens

    arguments = frames()
    return lambda: search(*arguments)


def as_lists(tokens: tf.Tensor) -> list[list[int]]:
    return [row[row > 0].tolist() for row in tokens.numpy()]


if __name__ == "__main__":
    call = _tensorflow_asr(int(sys.argv[1]))
    serve(call, json.dumps(as_lists(call())))
