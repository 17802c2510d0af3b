"""The error rates beside the loss, and beside TensorFlow's own ops."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.report import Figures, span
from benchmarks.steps import forward_and_backward
from tf_seqops import Vocabulary, losses, metrics
from tools import shapes
from tools.timing import race


def _with_mask(logits: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    logits._keras_mask = mask
    return logits


def _arguments(batch: shapes.CtcBatch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns batch-major logits, their mask and the labels."""
    mask = tf.sequence_mask(batch.logit_length)
    return tf.constant(batch.logits.swapaxes(0, 1)), mask, tf.constant(batch.labels)


def _loss(arguments: tuple[Any, ...], jit: bool = False) -> Callable[[], object]:
    loss = losses.CTC()
    return forward_and_backward(lambda x, m, y: loss(y, _with_mask(x, m)), *arguments, jit=jit)


def _update(metric: Any) -> Callable[..., object]:
    return lambda x, m, y: metric.update_state(y, _with_mask(x, m))


def _traced(metric: Any, arguments: tuple[Any, ...], jit: bool = False) -> Callable[[], object]:
    return functools.partial(tf.function(_update(metric), jit_compile=jit), *arguments)


def _stock_rate(batch: shapes.CtcBatch) -> Callable[[], tf.Tensor]:
    """It gets time-major logits and sparse labels, which suit it best."""
    logits, lengths = tf.constant(batch.logits), tf.constant(batch.logit_length)
    labels = tf.RaggedTensor.from_tensor(batch.labels.astype(np.int64), batch.label_length)
    sparse, total = labels.to_sparse(), float(batch.label_length.sum())

    def rate() -> tf.Tensor:
        (decoded,), _ = tf.nn.ctc_greedy_decoder(logits, lengths, blank_index=0)
        return tf.reduce_sum(tf.edit_distance(decoded, sparse, normalize=False)) / total

    return rate


def error_rates() -> Figures:
    rates, alignments, eager, spelt = [], [], [], []
    for shape in shapes.CTC.values():
        batch = shapes.ctc_batch(shape)
        arguments, stock, metric = _arguments(batch), _stock_rate(batch), metrics.LabelErrorRate()
        _update(metric)(*arguments)
        np.testing.assert_allclose(metric.result(), stock(), 1e-6)
        calls: dict[str, Callable[[], object]] = {
            "loss": _loss(arguments),
            "labels": _traced(metric, arguments),
            "words": _traced(metrics.WordErrorRate(1), arguments),
            "alignments": _traced(metrics.NoAlignmentRate(), arguments),
            "eager": functools.partial(_update(metric), *arguments),
            "stock": stock,
        }
        seconds = race(calls, rounds=15, turn=0.03)
        rates += [seconds[kind] / seconds["loss"] for kind in ("labels", "words")]
        spelt += _spelt_over_loss(arguments, shape.classes)
        alignments.append(seconds["alignments"] / seconds["loss"])
        eager.append(seconds["eager"] / seconds["stock"])
    ragged = [x for name in ("OCR", "Speech, characters") for x in _ragged_over_dense(name)]
    figures = {
        "rates": rates,
        "alignments": alignments,
        "eager": eager,
        "ragged": ragged,
        "spelt": spelt,
    }
    return {name: span(ratios, 2) for name, ratios in figures.items()}


def _spelt_over_loss(arguments: tuple[Any, ...], classes: int) -> list[float]:
    """Under 100 classes are letters. More are pieces of 1 to 8 letters, and half begin a word."""
    random = np.random.default_rng(0)
    pieces = ["▁" * (i % 2) + "".join(random.choice([*"abcdé"], 1 + i % 8)) for i in range(classes)]
    letters = [" ", *(chr(0x100 + i) for i in range(classes))]
    vocabulary = Vocabulary(["", *(letters if classes < 100 else pieces)][:classes])
    ratios = []
    for jit in False, True:
        calls = {
            "loss": _loss(arguments, jit),
            "words": _traced(metrics.WordErrorRate(vocabulary=vocabulary), arguments, jit),
            "characters": _traced(metrics.CharacterErrorRate(vocabulary), arguments, jit),
        }
        loss, *rates = race(calls, rounds=15, turn=0.03).values()
        ratios += [rate / loss for rate in rates]
    return ratios


def _ragged_over_dense(name: str) -> list[float]:
    """For the loss and for the metric, under XLA."""
    batch = shapes.ctc_batch(shapes.CTC[name])
    dense = _arguments(batch)
    ragged = *dense[:2], tf.RaggedTensor.from_tensor(batch.labels, batch.label_length)
    calls = {
        "loss": _loss(dense, jit=True),
        "ragged loss": _loss(ragged, jit=True),
        "metric": _traced(metrics.LabelErrorRate(), dense, jit=True),
        "ragged metric": _traced(metrics.LabelErrorRate(), ragged, jit=True),
    }
    seconds = race(calls, rounds=15, turn=0.03)
    return [seconds[f"ragged {kind}"] / seconds[kind] for kind in ("loss", "metric")]
