"""Lets our Keras 3 classes work inside a model of Keras 2, which is the package `tf_keras`.

Keras 2 takes them for plain functions, and so would miss their losses and weigh them wrongly. It
gets no new features, so the few private names that are used here stay as they are.
"""

import re
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import keras
import tensorflow as tf


def version_of_keras() -> tuple[int, ...]:
    """Returns the major and minor version of the package `keras`."""
    return tuple(map(int, re.findall(r"\d+", keras.__version__)[:2]))


_KERAS_IS_2 = version_of_keras() < (3, 0)


def package() -> Any:
    """Returns Keras 2 if the program has imported it, or `None`. It may be `keras` itself."""
    return keras if _KERAS_IS_2 else sys.modules.get("tf_keras")


def is_symbolic(arguments: Any) -> bool:
    """Returns whether a functional model of Keras 2 is being built from any of the arguments."""
    return package() is not None and any(
        type(value).__module__.endswith("keras.src.engine.keras_tensor")
        for value in tf.nest.flatten(arguments)
    )


def call_in_a_layer(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Adds a call on symbolic arguments to their functional model."""
    flat = tf.nest.flatten((args, kwargs))
    places = [i for i, value in enumerate(flat) if is_symbolic(value)]
    constants = [None if i in places else value for i, value in enumerate(flat)]
    outline = tf.nest.map_structure(lambda _: None, (args, kwargs))

    def call(tensors: list[Any]) -> Any:
        given = dict(zip(places, tensors, strict=True))
        values = [given.get(i, value) for i, value in enumerate(constants)]
        positional, named = tf.nest.pack_sequence_as(outline, values)
        return function(*positional, **named)

    # Autocast would round labels and lengths that arrive as floats.
    return package().layers.Lambda(call, autocast=False)([flat[i] for i in places])


class _WatchedLosses(list[tf.Tensor]):
    """The losses of a Keras 2 layer, which know whether its model has gathered them."""

    gathered = False

    def __iter__(self) -> Iterator[tf.Tensor]:
        self.gathered = True
        return super().__iter__()


class LentLoss:
    """Makes the loss that a Keras 3 layer has added count in the Keras 2 layer that calls it.

    A program that reads the loss from our layer is taken to add it by hand. It must not count
    twice.
    """

    def __init__(self) -> None:
        self._lent_to: _WatchedLosses | None = None
        self._loss: tf.Tensor | None = None

    def lend(self, loss: tf.Tensor) -> None:
        self._lent_to = self._loss = None
        if package() is None:
            return
        context = sys.modules["tf_keras.src.engine.base_layer_utils"].call_context()
        if context.in_call:
            context.layer.add_loss(loss)
            store = context.layer._thread_local
            if not isinstance(store._eager_losses, _WatchedLosses):
                store._eager_losses = _WatchedLosses(store._eager_losses)
            self._lent_to, self._loss = store._eager_losses, loss

    def reclaim(self, losses: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns our layer's `losses` to a program that reads them."""
        if self._lent_to is None:
            return losses
        if not self._lent_to.gathered:
            self._lent_to[:] = [loss for loss in self._lent_to[:] if loss is not self._loss]
            self._lent_to = None
            return losses
        raise RuntimeError(
            "The `losses` of the tf_keras model already held this loss of CTCLoss, a Keras 3 "
            "layer, so it would count twice. Read the layer's own `losses` first."
        )


def is_reducing(loss: object) -> bool:
    """Returns whether `compile` of Keras 2 is calling `loss`, and will itself reduce the result."""
    frame: FrameType | None = sys._getframe() if package() else None
    while frame is not None:
        if frame.f_globals.get("__name__") == "tf_keras.src.losses":
            return getattr(frame.f_locals.get("self"), "fn", None) is loss
        frame = frame.f_back
    return False


def spread_over_frames(losses: tf.Tensor, mask: Any) -> tf.Tensor:
    """Returns values whose mean under Keras 2's rules is the weighted mean of the `[B]` losses.

    Keras 2 multiplies what a loss returns by the frames' mask, and divides by the mask's sum.
    """
    if mask is None:
        return losses
    mask = tf.cast(mask, losses.dtype)
    counts = tf.reduce_sum(mask, 1, keepdims=True)
    factors = tf.math.divide_no_nan(mask * tf.reduce_mean(counts), counts)
    # A row with no frames has no place of its own. Its loss is 0 or infinite, so all can share it.
    of_empty_rows = tf.reduce_sum(tf.where(counts[:, 0] > 0, tf.zeros_like(losses), losses))
    return tf.math.multiply_no_nan(losses[:, None] + of_empty_rows, factors)


def refuse_compile(metric: object) -> None:
    """Raises if the caller was called by `compile` of Keras 2, which would fail obscurely."""
    frame = sys._getframe(2)
    if frame.f_code.co_name == "_validate_compile" and "tf_keras" in frame.f_globals["__name__"]:
        raise TypeError(
            f"{type(metric).__name__} is a Keras 3 metric, which `compile` of tf_keras (Keras 2) "
            "cannot take. Build the model with Keras 3, or call the metric's `update_state` in a "
            "`train_step` or callback of your own."
        )


def hint() -> str:
    """Returns an end for a layer's `repr`, which is all that Keras 2 shows as it refuses one."""
    if package() is None:
        return ""
    return " (a Keras 3 layer: under tf_keras, call it in a functional or subclassed model)"
