"""Every use of TensorFlow's private API.

A later TensorFlow may move any of these names. Each function then does without, as its docstring
says, so that the import never fails. `vectorize.py` also uses the private object that
`register_vectorizer` passes to it.
"""

import contextlib
import pkgutil
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _find(name: str) -> Any:
    """Returns what "module:attribute" names within TensorFlow, or `None`."""
    try:
        return pkgutil.resolve_name(f"tensorflow{name}")
    except (ImportError, AttributeError):
        return None


_autograph_status = _find(":__internal__.autograph.control_status_ctx")
_autograph_convert = _find(":__internal__.autograph.tf_convert")
_enclosing_xla_context = _find(":__internal__.get_enclosing_xla_context")
_mark_as_converted = _find(".python.autograph.impl.api:autograph_artifact")
_should_record = _find(".python.eager.record:should_record_backprop")
_are_tapes_stopped = _find(".python.pywrap_tfe:TFE_Py_TapeSetIsStopped")
_stop_tapes = _find(".python.pywrap_tfe:TFE_Py_TapeSetStopOnThread")
_restart_tapes = _find(".python.pywrap_tfe:TFE_Py_TapeSetRestartOnThread")
_register_pfor = _find(".python.ops.parallel_for.pfor:RegisterPFor")
vectorized_output = _find(".python.ops.parallel_for.pfor:wrap")


def register_vectorizer(op_name: str, vectorize: Callable[[Any], Any]) -> None:
    """Without it, `tf.vectorized_map` runs the op in a loop."""
    if _register_pfor and vectorized_output:
        _register_pfor(op_name)(vectorize)


def without_autograph(function: _Function) -> _Function:
    """Spares the caller the seconds that AutoGraph would take to rewrite the package.

    Unlike `do_not_convert`, it only marks the function, so an eager call costs no more.
    """
    marked: _Function = (_mark_as_converted or tf.autograph.experimental.do_not_convert)(function)
    return marked


def with_callers_autograph(function: Callable[..., Any]) -> Any:
    """Has AutoGraph rewrite a user's function if it is rewriting the code that called us.

    Without that, the function can still use `tf.cond` in place of `if`.
    """
    if not (_autograph_convert and _autograph_status):
        return function
    return _autograph_convert(function, _autograph_status(), convert_by_default=False)


def is_on_a_tape(tensor: tf.Tensor) -> bool:
    """Returns whether a tape records what is done with `tensor`. A wrong no costs only time."""
    return bool(_should_record and _should_record([tensor]))


@contextlib.contextmanager
def tapes_record(wanted: bool) -> Iterator[None]:
    """Stops or restarts all of this thread's tapes, also new ones. Without it, they all record."""
    if not (_are_tapes_stopped and _stop_tapes and _restart_tapes):
        yield
        return
    were_stopped = _are_tapes_stopped()
    (_restart_tapes if wanted else _stop_tapes)()
    try:
        yield
    finally:
        (_stop_tapes if were_stopped else _restart_tapes)()


def host_view(tensor: tf.Tensor) -> np.ndarray:
    """Returns an eager tensor's values, if it can without the copy that `numpy()` makes."""
    return np.asarray((getattr(tensor, "_numpy", None) or tensor.numpy)())


def in_a_tf1_graph() -> bool:
    """Returns whether ops go to a graph for a session, and not to a function."""
    return not (tf.executing_eagerly() or tf.inside_function())


def tracing_for_xla() -> bool:
    """Returns whether ops go to a function with `jit_compile=True`.

    If it cannot tell, the stable library needs `portable()` under XLA.
    """
    if tf.executing_eagerly() or not _enclosing_xla_context:
        return False
    return _enclosing_xla_context() is not None


def in_recompute_grad() -> bool:
    """Returns whether `tf.recompute_grad` is running its forward pass, or `jax.checkpoint` is.

    Only the stack can tell. That pass stops all tapes, but so does a harmless `tf.init_scope`.
    """
    codes = (frame.f_code for frame, _ in traceback.walk_stack(None))
    return any(
        (x.co_name == "inner" and x.co_filename.endswith("custom_gradient.py"))
        or x.co_filename.endswith("jax/_src/ad_checkpoint.py")
        for x in codes
    )


def wants_gradient(op: tf.Operation, index: int) -> bool:
    """Returns whether anyone may use an input's gradient. Only eager tapes ever say no."""
    return index not in (getattr(op, "skip_input_indices", None) or ())
