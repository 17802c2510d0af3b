"""Converts what Keras hands to layers, losses and metrics."""

from typing import Any

import keras
import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, check_shapes, lengths_argument
from tf_seqops._ctc.frames import Frames, to_frames
from tf_seqops._keras import keras2

register = keras.saving.register_keras_serializable(package="tf_seqops")


_OLDEST_KERAS = 3, 10


def require_keras_3() -> None:
    """Raises unless Keras 3 runs on TensorFlow. Only the classes need that, not the functions."""
    version = keras2.version_of_keras()
    if version < _OLDEST_KERAS:
        remedy = "Run `pip install --upgrade keras`."
        if version < (3, 0):
            remedy = "Use its functions and tf_seqops.compat, or TensorFlow 2.16 or later."
        raise RuntimeError(
            f"The Keras classes of tf-seqops are for Keras {'.'.join(map(str, _OLDEST_KERAS))} or "
            f"later, but this is Keras {'.'.join(map(str, version))}. {remedy}"
        )
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            "The Keras classes of tf-seqops need Keras's TensorFlow backend, but it is on "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow before importing Keras."
        )


def check_logits_shape(shape: tuple[int | None, ...]) -> None:
    if len(shape) != 3:
        raise ValueError(f"logits must have shape [batch, time, classes], but has {shape}.")


def to_keras_frames(
    logits: Any, mask: Any, blank_index: int, dtype: str, logit_length: Any = None
) -> Frames:
    """Converts batch-major logits. Narrow ones stay narrow, unless `dtype` is float64."""
    logits = convert.to_floats("logits", logits)
    if dtype == "float64":
        logits = tf.cast(logits, tf.float64)
    elif logits.dtype == tf.float64:  # NumPy makes float64 by default.
        logits = tf.cast(logits, tf.float32)
    if mask is not None:
        mask = tf.cast(convert.to_tensor("mask", mask), tf.bool)
    return to_frames(logits, logit_length, False, blank_index, mask)


class ReadsScores:
    """For a class with `from_logits`."""

    from_logits: bool | None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        reader = super().from_config(config)  # type: ignore[misc]
        # Up to version 0.2.0, the default was True, and a config left it out.
        if "from_logits" not in config and reader.from_logits is None:
            reader.from_logits = True
        return reader


def to_row_weights(sample_weight: Any, values: tf.Tensor) -> tf.Tensor:
    """Returns a weight for each of the `[B]` values, in their type."""
    weights = tf.cast(convert.to_tensor("sample_weight", sample_weight), values.dtype)
    if weights.shape.rank == 0:
        return tf.fill(tf.shape(values), weights)
    arguments = [Argument("y_pred", values, ("batch",)), lengths_argument("sample_weight", weights)]
    check_shapes(arguments)
    return checks.conform(arguments)[1]
