"""The base of our layers."""

from collections.abc import Callable
from typing import Any

import keras

from tf_seqops._backends import is_on_tensorflow, refuse_ragged
from tf_seqops._backends.callers import refuse_ragged_data
from tf_seqops._keras import keras2
from tf_seqops._keras.base import Configured, to_row_weights, without_dropped_rows
from tf_seqops._runtime import tf_internals

Shape = tuple[int | None, ...]


class Layer(Configured, keras.layers.Layer):
    """A layer that does its own casting, and by default passes no mask on."""

    _function: str
    """What does its work under Keras 2."""

    def __init__(self, of_keras: dict[str, Any], /, **settings: Any) -> None:
        super().__init__(of_keras, **settings)
        # Autocast would round labels, lengths and weights that arrive as floats.
        self.autocast = False
        self.supports_masking = True

    @tf_internals.without_autograph
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if any(map(keras2.is_symbolic, (*args, *kwargs.values()))):
            raise keras2.refusal(self, f"{self._function} in a Lambda layer")
        names = list(self._call_signature.parameters)
        if not is_on_tensorflow():  # Keras would pad them with zeros, or fail without a reason.
            for name, value in (*zip(names, args, strict=False), *kwargs.items()):
                refuse_ragged(name, value)
            refuse_ragged_data()
        # Keras gives `compute_mask` only a mask that was passed by name.
        if names[-1] == "mask" and len(args) == len(names) and "mask" not in kwargs:
            args, kwargs = args[:-1], {**kwargs, "mask": args[-1]}
        return super().__call__(*args, **kwargs)

    def build(self, _: Any) -> None:
        pass

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> Any:
        return None

    def rematerialized_call(self, layer_call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Declines `keras.RematScope`, which would lose masks and the gradient of an added loss.

        It would save no memory, since these layers keep next to nothing for their gradients.
        """
        return layer_call

    def _mean_loss(self, losses: Any, sample_weight: Any) -> Any:
        """Divides by the number of rows and not by the sum of their weights, as Keras does."""
        if sample_weight is not None:
            weights = to_row_weights(sample_weight, losses, "labels")
            losses = without_dropped_rows(losses, weights) * weights
        rows = keras.ops.sum(keras.ops.ones_like(losses, "float32"))
        return keras.ops.sum(losses) / keras.ops.cast(keras.ops.maximum(rows, 1), losses.dtype)

    def _refuse_remat(self, problem: str) -> None:
        """Raises if a model, layer or function around this layer is rematerialised."""
        if tf_internals.in_recompute_grad():
            raise RuntimeError(
                f"{type(self).__name__} runs inside a rematerialised model, layer or function, so "
                f"{problem}. Make what holds it outside keras.RematScope."
            )


def logits_shape_of(shape: Shape) -> Shape:
    if len(shape) != 3:
        raise ValueError(f"logits must have shape [batch, time, classes], but has {shape}.")
    return tuple(shape)
