"""Each library's CTC loss and gradient, with its data already in the form that suits it best."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.steps import forward_and_backward
from tools.shapes import CtcBatch


class Contender(NamedTuple):
    call: Callable[[], tuple[Any, Any]]
    to_ours: Callable[[np.ndarray], np.ndarray] = np.asarray
    """Turns its gradient into `[T, B, C]` with the blank first."""

    def results(self) -> tuple[np.ndarray, np.ndarray]:
        loss, gradient = (np.asarray(part).astype(np.float64) for part in self.call())
        return loss, self.to_ours(gradient)


def _swap(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array.swapaxes(0, 1))


def ours(batch: CtcBatch, dtype: str = "float32", jit: bool = False) -> Contender:
    logits, *others = map(tf.constant, batch)

    def loss(logits: tf.Tensor, labels: tf.Tensor, sizes: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
        return tf_seqops.ctc_loss(labels, logits, sizes, times, loss_dtype=tf.float32)

    return Contender(forward_and_backward(loss, tf.cast(logits, dtype), *others, jit=jit))


def tensorflow_sparse(batch: CtcBatch) -> Contender:
    """Moves the blank to the last class, as TensorFlow's kernel wants."""
    labels = tf.RaggedTensor.from_tensor(batch.labels - 1, batch.label_length).to_sparse()
    blank = batch.logits.shape[2] - 1
    call = forward_and_backward(
        lambda x, y, n: tf.nn.ctc_loss(y, x, None, n, blank_index=blank),
        tf.constant(np.roll(batch.logits, -1, 2)),
        labels,
        tf.constant(batch.logit_length),
    )
    return Contender(call, lambda gradient: np.roll(gradient, 1, 2))


def keras_ops(batch: CtcBatch) -> Contender:
    import keras

    arguments = map(tf.constant, (_swap(batch.logits), *batch[1:]))
    call = forward_and_backward(lambda x, y, *n: keras.ops.ctc_loss(y, x, *n), *arguments)
    return Contender(call, _swap)


def pytorch(batch: CtcBatch, dtype: str = "float32", ours: Any = None) -> Contender:
    """With `ours`, that function takes the place of the softmax and of the loss."""
    import torch

    logits = torch.tensor(batch.logits.astype(dtype), requires_grad=True)
    labels, sizes, times = (torch.tensor(part).long() for part in batch[1:])
    ones = torch.ones(len(sizes), dtype=logits.dtype)

    def call() -> tuple[torch.Tensor, torch.Tensor]:
        function = ours or torch.nn.functional.ctc_loss
        values = logits if ours else logits.log_softmax(2)
        loss = function(values, labels, times, sizes, reduction="none")
        return loss.detach(), torch.autograd.grad(loss, logits, ones)[0]

    return Contender(call)


def optax_jitted(batch: CtcBatch, ours: Any = None) -> Contender:
    import jax
    import optax

    @jax.jit
    def step(grad: Any, logits: Any, *others: Any) -> tuple[Any, Any]:
        loss, backward = jax.vjp(lambda x: (ours or optax.ctc_loss)(x, *others), logits)
        return loss, backward(grad)[0]

    def padding(size: int, lengths: np.ndarray) -> np.ndarray:
        return (np.arange(size) >= lengths[:, None]).astype(np.float32)

    arguments = (
        np.ones(len(batch.labels), np.float32),
        _swap(batch.logits),
        padding(len(batch.logits), batch.logit_length),
        batch.labels,
        padding(batch.labels.shape[1], batch.label_length),
    )
    call = functools.partial(step, *map(jax.numpy.asarray, arguments))
    return Contender(lambda: jax.block_until_ready(call()), _swap)
