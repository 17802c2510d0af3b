"""The functions that the Keras classes need from the back end that Keras is on."""

import importlib
from typing import Any

import keras
import tensorflow as tf

from tf_seqops._backends.table import Backend

_MODULES = {"tensorflow": "on_tensorflow", "jax": "on_jax", "torch": "on_torch"}
_tables: dict[str, Backend] = {}


def backend() -> Backend:
    """Loads it at the first use, so that the functions work whatever Keras is on."""
    name = keras.backend.backend()
    if name not in _MODULES:
        raise RuntimeError(
            "The Keras classes of tf-seqops need TensorFlow, JAX or PyTorch, but Keras is on "
            f"{name}. Set KERAS_BACKEND before importing Keras."
        )
    if name not in _tables:
        _tables[name] = importlib.import_module(f"{__name__}.{_MODULES[name]}").BACKEND
    return _tables[name]


def is_on_tensorflow() -> bool:
    return bool(keras.backend.backend() == "tensorflow")


def require_tensorflow(user: str, lack: str, remedy: str) -> None:
    """Refuses what only TensorFlow can do."""
    if not is_on_tensorflow():
        name = keras.backend.backend()
        raise RuntimeError(f"{user} needs {lack}, but Keras is on {name}. {remedy}")


def refuse_ragged(name: str, value: Any) -> None:
    if isinstance(value, tf.RaggedTensor | tf.RaggedTensorSpec | tf.SparseTensor):
        raise TypeError(
            f"{name} is ragged or sparse, which only Keras's TensorFlow back end has. Pad labels "
            "with -1, as to_tensor(-1) does. Pad frames, and give their lengths to MaskFromLengths."
        )
