"""The transducer's losses beside their peers, and beside the least that they must do."""

import functools
import json
import statistics
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks import environments
from benchmarks.remote import Remote
from benchmarks.report import Figures, milliseconds, table
from benchmarks.steps import forward_and_backward
from benchmarks.transducer_peers import summary
from tools import shapes
from tools.timing import median_seconds, peak_megabytes, race

_WIDTH = 512
_LARGE = shapes.CtcShape(32, 400, 1000, 90)
# The matrix products are timed in tiles of each size, and the best counts.
_TILES = 1024, 4096


def peers() -> Figures:
    pythons = {
        "torchaudio": environments.python_with_torchaudio(),
        "TensorFlowASR": environments.python_with_tensorflow_asr(),
    }
    rows, gains = [], []
    for name, shape in shapes.TRANSDUCER.items():
        logits = tf.constant(shapes.transducer_logits(shape))
        ours = forward_and_backward(
            lambda x, y, m, n: tf_seqops.transducer_loss(y, x, m, n),
            logits,
            *map(tf.constant, shapes.transducer_rows(shape)),
        )
        remotes = {
            peer: Remote(peer, name, python=python, module="benchmarks.transducer_peers")
            for peer, python in pythons.items()
        }
        for remote in remotes.values():
            np.testing.assert_allclose(json.loads(remote.digest), summary(*ours()), 2e-3)
        negate = functools.partial(tf.function(tf.negative), logits)
        own, floor, *others = race({"ours": ours, "-x": negate, **remotes}, rounds=5).values()
        for remote in remotes.values():
            remote.close()
        gains.append(min(others) / own)
        times = map(milliseconds, [own, *others])
        sizes = shape.batch, shape.time, shape.label, shape.classes
        rows.append([name, *sizes, *times, f"{gains[-1]:.0f}", f"{own / floor:.2f}"])
    header = ["Shape", *"BTUC", "tf-seqops", "torchaudio", "TensorFlowASR", "Faster peer / ours"]
    return {
        "mean": f"{statistics.geometric_mean(gains):.0f}",
        "speed": table([*header, "Ours / `-x`"], rows),
    }


class _Model:
    """The usual joiner, and the two projections that the pruned loss adds to it."""

    def __init__(self, shape: shapes.CtcShape) -> None:
        keras.utils.set_random_seed(0)
        self._head, *self._simple = (keras.layers.Dense(shape.classes) for _ in range(3))
        self._dropout = keras.layers.Dropout(0.1)
        self._rows = [*map(tf.constant, shapes.transducer_rows(shape))]
        self._sides = [
            tf.random.normal([shape.batch, n, _WIDTH]) for n in (shape.time, shape.label + 1)
        ]
        self.cells = int(tf.reduce_sum((self._rows[1] + 1) * self._rows[2]))

    def joint(self, *sides: tf.Tensor, windows: Any = None, dropout: bool = False) -> tf.Tensor:
        def join(encoded: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
            return self._head(self._dropout(tf.tanh(encoded + predicted), training=dropout))

        (labels, sizes, frames), (encoded, predicted) = self._rows, sides
        return tf_seqops.transducer_joint_loss(
            labels, encoded, predicted, join, sizes, frames, windows=windows
        )

    def pruned(self, *sides: tf.Tensor) -> tf.Tensor:
        labels, *lengths = self._rows
        logits = (layer(x) for layer, x in zip(self._simple, sides, strict=True))
        simple, windows = tf_seqops.transducer_simple_loss(
            labels, *logits, *lengths, predictor_scale=0.25
        )
        return 0.5 * simple + self.joint(*sides, windows=windows)

    def step(self, loss_of: Callable[..., tf.Tensor]) -> Callable[[], Any]:
        """Returns a traced call of a loss and of its gradients for the inputs and weights."""

        def both(*sides: tf.Tensor) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(sides)
                loss = loss_of(*sides)
            return loss, tape.gradient(loss, [*sides, *tape.watched_variables()])

        return functools.partial(
            tf.function(both).get_concrete_function(*self._sides), *self._sides
        )


def _seconds_of_products(cells: int, classes: int) -> float:
    """Two for the logits, and one for each of their two gradients."""

    def products(hidden: tf.Tensor, again: tf.Tensor, head: tf.Tensor, grad: tf.Tensor) -> Any:
        back = tf.matmul(grad, head, transpose_b=True), tf.matmul(hidden, grad, transpose_a=True)
        return hidden @ head, again @ head, back

    calls = {}
    for size in _TILES:
        sizes = [size, _WIDTH], [size, _WIDTH], [_WIDTH, classes], [size, classes]
        calls[str(size)] = functools.partial(tf.function(products), *map(tf.random.normal, sizes))
    return cells * min(seconds / int(size) for size, seconds in race(calls, rounds=5).items())


def _tiny_eager_step() -> Callable[[], Any]:
    """Like a training step, it makes a new function for the joiner each time."""
    head, sides = keras.layers.Dense(5), [tf.random.normal([2, n, 8]) for n in (6, 4)]
    labels, sizes, frames = map(tf.constant, ([[1, 2, 3], [4, 1, 0]], [3, 2], [6, 5]))

    def step() -> Any:
        with tf.GradientTape() as tape:
            tape.watch(sides)
            loss = tf_seqops.transducer_joint_loss(
                labels, sides[0], sides[1], lambda e, p: head(tf.tanh(e + p)), sizes, frames
            )
        return tape.gradient(loss, [*sides, *head.trainable_variables])

    return step


def joint() -> Figures:
    rows, figures = [], {"eager": milliseconds(median_seconds(_tiny_eager_step(), 100))}
    for name, shape in (shapes.TRANSDUCER | {"Large": _LARGE}).items():
        model, repeats = _Model(shape), 1 if shape is _LARGE else 3
        step = model.step(model.joint)
        noisy = model.step(functools.partial(model.joint, dropout=True))
        megabytes = peak_megabytes(step)
        seconds, with_dropout = (median_seconds(call, repeats) for call in (step, noisy))
        floor = _seconds_of_products(model.cells, shape.classes)
        ratios = (f"{x / floor:.2f}" for x in (seconds, with_dropout))
        rows.append([name, milliseconds(seconds), *ratios, f"{megabytes:.0f}"])
        if shape is _LARGE:
            pruned = model.step(model.pruned)
            figures["pruned_megabytes"] = f"{peak_megabytes(pruned):.0f}"
            figures["pruned"] = f"{seconds / median_seconds(pruned, 3):.1f}"
    header = ["Shape", "ms", "Over the four products", "With dropout", "Peak MB"]
    return figures | {"speed": table(header, rows)}
