"""Chooses between the kernels and the portable path."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import tensorflow as tf

from tf_seqops._runtime import library, loader, tf_internals
from tf_seqops._runtime.turns import has_only_a_cpu, in_turn

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_lock = threading.Lock()
_portable_scopes = int(loader.ALWAYS_PORTABLE or library.loaded is None)
_scopes_without_float64 = 0


@contextlib.contextmanager
def portable(*, float64: bool = True) -> Iterator[None]:
    """Makes all threads use stock TensorFlow ops in place of the kernels.

    It applies to what runs eagerly or is newly traced inside, so a model exported here loads
    without this package. Functions that are already traced do not change.

    >>> with tf_seqops.portable():
    ...     tf_seqops.masked_mean([[1.0, 3.0, 9.0]], lengths=[2]).numpy()
    array([2.], dtype=float32)

    Args:
        float64: Whether the CTC loss, CTC beam search and alignment may compute narrower logits in
            float64. LiteRT lacks that type, and a TPU emulates it. Without it, they lose accuracy
            on long inputs.
    """
    _count_scope(1, float64)
    try:
        yield
    finally:
        _count_scope(-1, float64)


def _count_scope(change: int, float64: bool) -> None:
    global _portable_scopes, _scopes_without_float64
    with _lock:
        _portable_scopes += change
        _scopes_without_float64 += 0 if float64 else change


def widest_type(dtype: tf.DType) -> tf.DType:
    """Returns the widest type in which the portable path may compute on inputs of `dtype`."""
    return tf.float32 if _scopes_without_float64 and dtype != tf.float64 else tf.float64


def use_kernels(dtype: tf.DType, cpu_only: bool = False, one_pass: bool = False) -> bool:
    """Returns whether a call on `dtype` should use the kernels. `Op` explains the others."""
    if _portable_scopes or dtype is tf.float64:
        return False
    if one_pass and library.is_stable and not has_only_a_cpu():
        return False
    return not (tf_internals.tracing_for_xla() and _may_compile_without_kernels(cpu_only))


def on_the_cpu() -> contextlib.AbstractContextManager[Any]:
    """Returns the scope for the ops of text, or raises where they cannot run."""
    if tf_internals.tracing_for_xla():
        raise RuntimeError(
            "XLA cannot compile strings. Call the TextDecoder or Vocabulary outside the function "
            "that has jit_compile=True."
        )
    if not use_kernels(tf.float32):
        raise RuntimeError(
            "TextDecoder needs the kernels, as `encode` does, and has no portable path. Call it "
            "outside tf_seqops.portable(), and without TF_SEQOPS_PORTABLE."
        )
    scope: contextlib.AbstractContextManager[Any] = tf.device("CPU:0")
    return scope


def public(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Keeps AutoGraph out of a function, and names its ops after it or its argument `name`."""
    signature = inspect.signature(function)

    @tf_internals.without_autograph
    @functools.wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if tf.executing_eagerly():  # Eager ops have no names, and the scope would cost them time.
            return in_turn(function, *args, **kwargs)
        name = signature.bind(*args, **kwargs).arguments.get("name")
        with tf.name_scope(name or function.__name__.strip("_")):
            return function(*args, **kwargs)

    return call


def _may_compile_without_kernels(cpu_only: bool) -> bool:
    """Returns whether XLA may compile the op for a device on which it cannot run our kernel.

    XLA compiles a whole function for one device, so it cannot leave single ops to the CPU.
    """
    if not library.has_xla:
        return True
    if isinstance(tf.distribute.get_strategy(), tf.distribute.TPUStrategy):
        return True
    with_kernels = ("CPU", "GPU") if library.has_cuda and not cpu_only else ("CPU",)
    return any(device.device_type not in with_kernels for device in tf.config.get_visible_devices())
