"""The transducer's searches beside TensorFlowASR's."""

import functools
import itertools
import json
import string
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

_FRAMES_A_SECOND = 25


def _model(batch: int = small.BATCH) -> tuple[Any, ...]:
    """Returns `predict_fn`, `join_fn` and `initial_state`."""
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

    return predict, join, cell.get_initial_state(batch)


def search(width: int, time: int = small.TIME, jit: bool = False) -> Callable[[], tf.Tensor]:
    model = _model()

    @tf.function(autograph=False, jit_compile=jit)
    def tokens(encoded: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return tf_seqops.transducer_decode(encoded, lengths, *model, beam_width=width).tokens

    return functools.partial(tokens, *small.frames(time))


def _decoder() -> tf_seqops.TextDecoder:
    pieces = ["".join(x) for x in itertools.product(["▁", ""], *[string.ascii_lowercase] * 2)]
    return tf_seqops.TextDecoder(["", *pieces[: small.CLASSES - 1]])


def read_text(time: int = small.TIME) -> Callable[[], Any]:
    decoder, model = _decoder(), _model()
    read = tf.function(lambda *frames: decoder.transduce(*frames, *model), autograph=False)
    return functools.partial(read, *small.frames(time))


def text_over_beam() -> float:
    """Returns the time of `transduce` with no aids, over that of the beam alone."""
    text, beam = race({"text": read_text(), "beam": search(4)}).values()
    return text / beam


def old_stream_over_new(frames: int) -> float:
    """Returns the time of a beam's chunk of 16 frames after so many, over that after 200."""
    model, encoded = _model(batch=1), small.frames()[0][:1]

    @tf.function(autograph=False, reduce_retracing=True)
    def advance(chunk: tf.Tensor, carry: Any) -> Any:
        return tf_seqops.transducer_decode(chunk, None, *model, beam_width=4, carry=carry)

    # Only the tokens so far grow, so the first 200 frames' are repeated.
    new = advance(encoded, None).carry
    steps = new["steps"][..., : tf.reduce_min(tf.math.count_nonzero(new["steps"][0, :, 0] >= 0, 1))]
    old = new | {"steps": tf.tile(steps, [1, 1, 1, frames // small.TIME])}
    calls = {
        name: functools.partial(advance, encoded[:, :16], carry)
        for name, carry in [("old", old), ("new", new)]
    }
    of_old, of_new = race(calls).values()
    return of_old / of_new


def text_stream() -> Figures:
    """Feeds ten hours, and then times a minute of that stream and of a new one in turns."""
    predict, join, state = _model(batch=1)
    reader = _decoder().for_transducer(predict, join, lambda batch: state)
    advance = tf.function(lambda state, chunk: reader.advance(state, chunk)[2], autograph=False)
    seconds = tf.unstack(tf.reshape(small.frames()[0], [-1, _FRAMES_A_SECOND, small.WIDTH]))
    old, largest = reader.start(), 0
    for chunk in itertools.islice(itertools.cycle(seconds), 10 * 3600):
        old = advance(old, chunk)
        largest = max(largest, len(old.numpy()))

    def minute(state: tf.Tensor) -> tf.Tensor:
        return functools.reduce(advance, seconds[:60], state)

    of_old, of_new = race(
        {"old": lambda: minute(old), "new": lambda: minute(reader.start())}
    ).values()
    return {"old_stream": f"{of_old / of_new:.2f}", "state": f"{largest / 1e3:.0f}"}


def searches() -> Figures:
    gains, growth = {}, []
    for name, width in [("greedy", 1), ("beam", 4)]:
        ours, python = search(width), python_with_tensorflow_asr()
        theirs = Remote(str(width), python=python, module="benchmarks.transducer_model")
        assert small.as_lists(ours()) == json.loads(theirs.digest), "The searches disagree."
        calls: dict[str, Timed] = {
            "ours": ours,
            "theirs": theirs,
            "longer": search(width, 4 * small.TIME),
        }
        own, other, longer = race(calls, rounds=5).values()
        theirs.close()
        gains[name] = f"{other / own:.1f}"
        growth.append(longer / own)
    ratios = {
        "text": text_over_beam(),
        "half_hour": old_stream_over_new(45_000),
        "ten_hours": old_stream_over_new(900_000),
    }
    figures = gains | {name: f"{x:.1f}" for name, x in ratios.items()}
    return figures | {"growth": span(growth)} | text_stream()
