"""Random rows and models for the transducer's tests, and the variants of the loss."""

from typing import NamedTuple

import numpy as np
import pytest

VARIANTS = {
    "regular": {},
    "modified": {"topology": "modified", "blank_index": -1},
    "durations": {"durations": [0, 2, 1, 4], "sigma": 0.0625, "blank_index": -1},
    "sooner": {"fast_emit": 0.25, "delay_penalty": 0.125, "blank_index": 2},
}
each_variant = pytest.mark.parametrize("options", VARIANTS.values(), ids=VARIANTS)


class Rows(NamedTuple):
    labels: np.ndarray
    sizes: np.ndarray
    frames: np.ndarray

    def used(self, time, positions):
        in_time = np.arange(time) < self.frames[:, None]
        return in_time[:, :, None] & (np.arange(positions) <= self.sizes[:, None])[:, None]


def draw_rows(batch, time, size, classes, options, seed=0):
    """The first row has the full sizes, and the second no labels. Padding is no valid label."""
    random = np.random.default_rng(seed)
    frames = np.r_[time, random.integers(time // 2 + 1, time + 1, batch - 1)]
    sizes = np.r_[size, 0, random.integers(0, size + 1, batch)][:batch]
    labels = (options.get("blank_index", 0) + random.integers(1, classes, [batch, size])) % classes
    return Rows(np.where(np.arange(size) < sizes[:, None], labels, 10**6), sizes, frames)


def draw_logits(batch, time, size, classes, options, spread=3, seed=0):
    """Returns float32 logits with NaN as their padding, and their rows."""
    rows = draw_rows(batch, time, size, classes, options, seed)
    shape = [batch, time, size + 1, classes + len(options.get("durations", ()))]
    logits = spread * np.random.default_rng(seed).standard_normal(shape, np.float32)
    logits[~rows.used(time, size + 1)] = np.nan
    return logits, rows


class Toy:
    """A small recurrent transducer, for TensorFlow and, one hypothesis at a time, for NumPy."""

    WIDTH = 6

    def __init__(self, classes, durations=None, blank_index=0, blank_bias=0.0, seed=0, **_):
        random, width = np.random.default_rng(seed), self.WIDTH
        self.classes, self.blank = classes, blank_index % classes
        shapes = [classes, width], [width, width], [width, classes + len(durations or ())]
        self.embedding, self.recurrence, self.head = (
            random.standard_normal(x, np.float32) for x in shapes
        )
        self.bias = np.float32(np.where(np.arange(self.head.shape[1]) == self.blank, blank_bias, 0))

    def frames(self, lengths, seed=0):
        """NaN is their padding."""
        shape = [len(lengths), max(lengths), self.WIDTH]
        encoded = np.random.default_rng(seed).standard_normal(shape, np.float32)
        encoded[np.arange(shape[1]) >= np.array(lengths)[:, None]] = np.nan
        return encoded

    def arguments(self, encoded):
        """Returns `predict_fn`, `join_fn` and `initial_state`."""
        import tensorflow as tf  # tests/frameworks uses this file without it.

        def predict(tokens, state):
            hidden = tf.tanh(tf.gather(self.embedding, tokens) + state["hidden"] @ self.recurrence)
            return hidden, {"hidden": hidden, "count": state["count"] + 1, "none": None}

        def join(frames, predicted):
            return tf.tanh(frames + predicted) @ self.head + self.bias

        batch = tf.shape(encoded)[0]
        state = {"hidden": tf.zeros([batch, self.WIDTH]), "count": tf.zeros([batch], tf.int64)}
        return predict, join, state | {"none": None}

    def logits(self, frame, tokens):
        hidden = np.zeros(self.WIDTH)
        for token in self.blank, *tokens:
            hidden = np.tanh(self.embedding[token] + hidden @ self.recurrence)
        return np.tanh(frame + hidden) @ self.head + self.bias
