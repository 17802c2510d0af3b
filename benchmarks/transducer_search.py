"""The transducer's searches beside TensorFlowASR's."""

import functools
import json
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

import tf_seqops
from benchmarks import transducer_model as small
from benchmarks.environments import python_with_tensorflow_asr
from benchmarks.remote import Remote
from benchmarks.report import Figures, span
from tools.timing import Timed, race


def _ours(width: int, time: int = small.TIME) -> Callable[[], tf.Tensor]:
    layers = embed, cell, project, head = (
        keras.layers.Embedding(small.CLASSES, small.WIDTH),
        keras.layers.LSTMCell(small.WIDTH),
        keras.layers.Dense(small.WIDTH),
        keras.layers.Dense(small.CLASSES),
    )
    for layer, values in zip(layers, small.weights(), strict=True):
        layer.build([None, small.WIDTH])
        layer.set_weights(tf.nest.flatten(values))

    def predict(tokens: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        output, state = cell(embed(tokens), state)
        return project(output), state

    def join(encoded: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        return head(tf.tanh(encoded + predicted))

    @tf.function(autograph=False)
    def search(encoded: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        state = cell.get_initial_state(small.BATCH)
        return tf_seqops.transducer_decode(
            encoded, lengths, predict, join, state, beam_width=width
        ).tokens

    return functools.partial(search, *small.frames(time))


def searches() -> Figures:
    gains, growth = {}, []
    for name, width in [("greedy", 1), ("beam", 4)]:
        ours, python = _ours(width), python_with_tensorflow_asr()
        theirs = Remote(str(width), python=python, module="benchmarks.transducer_model")
        assert small.as_lists(ours()) == json.loads(theirs.digest), "The searches disagree."
        calls: dict[str, Timed] = {
            "ours": ours,
            "theirs": theirs,
            "longer": _ours(width, 4 * small.TIME),
        }
        own, other, longer = race(calls, rounds=5).values()
        theirs.close()
        gains[name] = f"{other / own:.1f}"
        growth.append(longer / own)
    return gains | {"growth": span(growth)}
