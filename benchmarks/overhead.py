"""What surrounds the kernels: the cost of a call, and a whole step of training."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.report import Figures, span
from benchmarks.steps import forward_and_backward
from tools import shapes
from tools.timing import race


def _eager_calls() -> Figures:
    floats, ints, lengths = tf.zeros([2, 2, 3]), tf.ones([2, 2, 3], tf.int32), tf.constant([1, 1])
    labels, mask, end_token = tf.constant([[1], [2]]), tf.ones([2, 2], tf.bool), tf.constant(0)
    seconds = race(
        {
            "tf.reduce_mean": lambda: tf.reduce_mean(floats, 1),
            "ctc_loss": lambda: tf_seqops.ctc_loss(labels, floats, lengths, lengths),
            "ctc_greedy_decode": lambda: tf_seqops.ctc_greedy_decode(floats, lengths),
            "ctc_align": lambda: tf_seqops.ctc_align(labels, floats, lengths, lengths),
            "ctc_beam_search_decode": lambda: tf_seqops.ctc_beam_search_decode(floats, lengths),
            "edit_distance": lambda: tf_seqops.edit_distance(labels, labels),
            "masked_mean": lambda: tf_seqops.masked_mean(floats, mask),
            "gather_tree": lambda: tf_seqops.gather_tree(ints, ints, lengths, end_token),
        }
    )
    plain = seconds.pop("tf.reduce_mean")
    return {"eager": span(x / plain for x in seconds.values()), "reduce_mean": f"{plain * 1e6:.0f}"}


def _keras_loss() -> str:
    """With so many classes, another pass over the logits would add a third or more."""
    batch = shapes.ctc_batch(shapes.CTC["warp-ctc 5,000 classes"])
    labels, mask = tf.constant(batch.labels), tf.sequence_mask(batch.logit_length)
    loss = tf_seqops.losses.CTC()

    def with_keras(logits: tf.Tensor, labels: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        logits._keras_mask = mask
        return loss(labels, logits)

    def plain(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return tf_seqops.ctc_loss(labels, logits, None, lengths, False)

    ratios = []
    for dtype in ("float32", "float16"):
        logits = tf.cast(batch.logits.swapaxes(0, 1), dtype)
        seconds = race(
            {
                "keras": forward_and_backward(with_keras, logits, labels, mask),
                "plain": forward_and_backward(
                    plain, logits, labels, tf.constant(batch.logit_length)
                ),
            }
        )
        ratios.append(seconds["keras"] / seconds["plain"])
    return span(ratios)


def _training_step() -> str:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
    from digit_lines import make_lines
    from read_digits import build_reader

    inputs, labels = next(iter(make_lines("train", 32, 32)))

    def step_with(loss: keras.losses.Loss, masked: bool) -> Callable[[], object]:
        model = build_reader()
        if not masked:  # Keras's loss fails on a mask.
            model = keras.Model(model.inputs, model.layers[-1].input[0])
        model.compile("adam", loss)
        # Keras's loss has 0 as its blank and its padding.
        call = functools.partial(tf.function(model.train_step), (inputs, labels + 1))
        assert np.isfinite(call()["loss"])
        return call

    ours, theirs = step_with(tf_seqops.losses.CTC(), True), step_with(keras.losses.CTC(), False)
    seconds = race({"ours": ours, "theirs": theirs})
    return f"{seconds['theirs'] / seconds['ours']:.1f}"


def overhead() -> Figures:
    return _eager_calls() | {"keras_loss": _keras_loss(), "training": _training_step()}
