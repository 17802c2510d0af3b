"""Calls the library's C functions for text, and keeps the tables that they and the ops read."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._runtime import library, tf_internals
from tf_seqops._runtime.dispatch import use_kernels

_ERRORS = {"ValueError": ValueError, "MemoryError": MemoryError}


def require_library(name: str) -> None:
    """Raises unless the kernels have loaded."""
    try:
        library.library_path()
    except RuntimeError as error:
        raise RuntimeError(f"{name} needs the kernels, and has no portable path. {error}") from None


def on_the_cpu() -> contextlib.AbstractContextManager[Any]:
    """Returns the scope for a decoder's ops, or raises where they cannot run."""
    if tf_internals.tracing_for_xla():
        raise RuntimeError(
            "XLA cannot compile strings. Call the TextDecoder outside the function that has "
            "jit_compile=True, on its logits."
        )
    if not use_kernels(tf.float32):
        raise RuntimeError(
            "TextDecoder needs the kernels, and has no portable path. Call it outside "
            "tf_seqops.portable(), and without TF_SEQOPS_PORTABLE."
        )
    scope: contextlib.AbstractContextManager[Any] = tf.device("CPU:0")
    return scope


def call(name: str, *arguments: Any) -> None:
    """Calls `seqops_NAME`. Integers go as int64, and arrays as the address of their data."""
    assert library.loaded is not None
    function = getattr(library.loaded.functions, f"seqops_{name}")
    function.restype = ctypes.c_char_p
    outcome = function(*map(_to_c, arguments))
    if outcome is not None:
        kind, message = outcome.decode(errors="backslashreplace").split(" ", 1)
        raise _ERRORS[kind](message)


def _to_c(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_int64(value) if isinstance(value, int) else value


class HoldsTables(tf.Module):
    """A module whose variables follow from its arguments, and so never change.

    An export stores them. A checkpoint does not, since restoring another's would change them.
    """

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        children: dict[str, Any] = super()._trackable_children(save_type, **kwargs)
        return children if getattr(save_type, "value", save_type) == "savedmodel" else {}

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> None:
        """Keeps out the tables that a checkpoint of version 0.2.0 holds."""


def to_table(name: str, values: np.ndarray) -> Any:
    """Returns a variable on the CPU, which an export stores whole and a call does not copy.

    A graph's constants could hold only 2 GB. They are used in TF1 all the same, where a variable
    would wait for a session to initialise it.
    """
    if not tf.compat.v1.executing_eagerly_outside_functions():
        return np.ascontiguousarray(values)

    def create() -> tf.Variable:
        with tf.device("CPU:0"):
            return tf.Variable(values, trainable=False, name=name)

    # A new thread is outside any function that is being traced, and outside any strategy, which
    # would copy the table to each GPU.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(create).result()


def values_of(table: Any) -> np.ndarray:
    """Returns the values of what `to_table` gave, without copying them."""
    if isinstance(table, np.ndarray):
        return table
    with tf.init_scope(), tf.device("CPU:0"):
        return tf_internals.host_view(table.value())
