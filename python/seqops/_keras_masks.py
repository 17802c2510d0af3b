"""Reads and sets the mask that Keras gives an array, without importing Keras.

It is an attribute, but JAX's arrays take none. Keras keeps their masks aside, and only a layer can
reach them there. JAX's training step computes the metrics outside of `jax.grad`, where the logits
are another object: the `primal` of the one that had the mask. So reading or setting a mask also
hands it on to that.
"""

import functools
import sys
from typing import Any


def keras_mask_of(array: Any) -> Any:
    """Returns it, or `None`."""
    if not _is_of_jax(array):
        return getattr(array, "_keras_mask", None)
    mask = _layers()[0]()(array)
    _hand_on(array, mask)
    return mask


def set_keras_mask(array: Any, mask: Any) -> None:
    """Takes an array that has no mask yet."""
    if not _is_of_jax(array):
        array._keras_mask = mask
    elif mask is not None:
        _layers()[1]()([array, mask])
        _hand_on(array, mask)


def _hand_on(array: Any, mask: Any) -> None:
    if mask is not None and hasattr(array, "primal"):
        set_keras_mask(array.primal, getattr(mask, "primal", mask))


def _is_of_jax(array: Any) -> bool:
    keras = sys.modules.get("keras")
    if keras is None or keras.backend.backend() != "jax":
        return False
    return isinstance(array, sys.modules["jax"].Array)


@functools.cache
def _layers() -> tuple[Any, Any]:
    base: Any = sys.modules["keras"].layers.Layer

    class Probe(base):
        def __init__(self) -> None:
            super().__init__(name="mask", autocast=False)

        def rematerialized_call(self, call: Any, *_: Any, **__: Any) -> Any:
            return call

    class Reader(Probe):
        def call(self, array: Any, mask: Any = None) -> Any:
            return mask

        def compute_mask(self, *_: Any) -> None:
            return None

    class Writer(Probe):
        def call(self, pair: Any) -> Any:
            return pair[0]

        def compute_mask(self, pair: Any, _: Any) -> Any:
            return pair[1]

    return Reader, Writer
