"""Keeps the large, constant inputs of the ops of text."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from seqops._native.shareable import is_shareable


class HoldsTables(tf.Module):
    """A module whose variables follow from its arguments, and so never change.

    An export stores them. A checkpoint does not, since restoring another's would change them.
    TensorFlow has no public way to tell the two apart, so this overrides two private methods. If
    they go, a checkpoint holds the tables too, and tests/text/test_serving.py fails.
    """

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        children: dict[str, Any] = super()._trackable_children(save_type, **kwargs)
        return children if getattr(save_type, "value", save_type) == "savedmodel" else {}

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> None:
        """Keeps out the tables that a checkpoint of version 0.2.0 holds."""


def to_table(name: str, values: np.ndarray) -> Any:
    """Returns a variable on the CPU, which an export stores whole and a call does not copy.

    It shares the memory of `values` if it can, so they must not change.

    A graph's constants could hold only 2 GB. They are used in TF1 all the same, where a variable
    would wait for a session to initialise it.
    """
    if not tf.compat.v1.executing_eagerly_outside_functions():
        return np.ascontiguousarray(values)

    def create() -> tf.Variable:
        with tf.device("CPU:0"):
            return tf.Variable(_shared(values), trainable=False, name=name)

    # A new thread is outside any function that is being traced, and outside any strategy, which
    # would copy the table to each GPU.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(create).result()


def _shared(values: np.ndarray) -> Any:
    if not (values.size and is_shareable(values)):
        return values
    flat = tf.experimental.dlpack.from_dlpack(values.reshape(-1).__dlpack__())
    return tf.reshape(flat, values.shape)


def to_constant(values: np.ndarray) -> Any:
    """Likewise for a small table, which an export stores even if nothing tracks its owner."""
    if not tf.compat.v1.executing_eagerly_outside_functions():
        return values
    with tf.init_scope(), tf.device("CPU:0"):
        return tf.constant(values)
