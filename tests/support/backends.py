"""Lets one test of the Keras classes run on each back end. KERAS_BACKEND chooses it."""

import keras
import numpy as np
import pytest
import tensorflow as tf

BACKEND = keras.backend.backend()
only_tensorflow = pytest.mark.only_tensorflow
not_tensorflow = pytest.mark.skipif(BACKEND == "tensorflow", reason="Keras is on TensorFlow.")
BAD_VALUE = {"tensorflow": tf.errors.InvalidArgumentError, "torch": ValueError}.get(BACKEND)
if BACKEND == "jax":
    import jax

    BAD_VALUE = jax.errors.JaxRuntimeError, ValueError
    jax.config.update("jax_default_matmul_precision", "highest")  # A GPU's default has 10 bits.
if BACKEND == "torch":
    import torch

    torch.backends.cudnn.enabled = False  # Its recurrent layers round more than their single steps.


def drop_tensorflows_own_cases(items):
    """Those are the twins, `tf.function`, and the tests that are marked."""

    def is_its_own(item):
        params = getattr(getattr(item, "callspec", None), "params", {})
        is_traced = params.get("mode", "eager") != "eager"
        return (
            is_traced
            or params.get("path") == "portable"
            or item.get_closest_marker("only_tensorflow")
        )

    if BACKEND != "tensorflow":
        items[:] = [item for item in items if not is_its_own(item)]


def to_numpy(values):
    """Floats become float64."""

    def convert(tensor):
        array = (
            keras.ops.convert_to_numpy(tensor)
            if keras.ops.is_tensor(tensor)
            else np.asarray(tensor)
        )
        return array.astype(np.float64) if "float" in array.dtype.name else array

    return keras.tree.map_structure(convert, values)


def masked(values, mask):
    """Returns a tensor that has got its mask from Keras."""
    return _GivesMask()(keras.ops.convert_to_tensor(values), keras.ops.convert_to_tensor(mask))


class _GivesMask(keras.layers.Layer):
    def __init__(self):
        super().__init__(autocast=False)

    def call(self, values, steps):
        self._steps = steps
        return values * 1

    def compute_mask(self, *_):
        return self._steps
