"""Gives the stable library's ops static shapes, which TensorFlow's C API cannot."""

import ctypes
import functools
import json
import types
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.schema import Schema, wrapper_name

_C_TYPES = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_float}


def with_static_shapes(ops: Any, functions: ctypes.CDLL, schemas: Iterable[Schema]) -> Any:
    """Returns wrappers that, in a graph, check and set shapes as the full library's do."""
    for step in "begin", "input", "int", "bool", "float", "shapes":
        getattr(functions, f"seqops_plan_{step}").restype = ctypes.c_char_p

    def wrap(schema: Schema) -> Callable[..., Any]:
        raw = getattr(ops, wrapper_name(schema.name))

        @tf_internals.without_autograph
        @functools.wraps(raw)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = raw(*args, **kwargs)
            if not tf.executing_eagerly():
                _set_shapes(functions, schema, tf.nest.flatten(result))
            return result

        return wrapper

    return types.SimpleNamespace(**{wrapper_name(s.name): wrap(s) for s in schemas})


def _set_shapes(functions: ctypes.CDLL, schema: Schema, results: list[tf.Tensor]) -> None:
    op = results[0].op
    while op.type != schema.name:  # `enable_check_numerics` puts its own op after ours.
        op = op.inputs[0].op
    for result, output, shape in zip(
        results, op.outputs, _infer(functions, schema, op), strict=True
    ):
        output.set_shape(shape)
        result.set_shape(shape)


def _infer(functions: ctypes.CDLL, schema: Schema, op: tf.Operation) -> list[Any]:
    """Runs the op's own shape inference, through tf_ops/adapters/c_api/plan.cc."""

    def plan(step: str, *arguments: Any) -> None:
        if error := getattr(functions, f"seqops_plan_{step}")(*arguments):
            raise ValueError(f"{error.decode()} for '{op.name}' (op: '{op.type}')")

    plan("begin", schema.name.encode())
    for name, value in schema.settings_of(op).items():
        plan(type(value).__name__, name.encode(), _C_TYPES[type(value)](value))
    for name, given in schema.name_inputs(op, op.inputs).items():
        for tensor in tf.nest.flatten(given):
            rank = tensor.shape.rank
            sizes = (
                [-1 if size is None else size for size in tensor.shape.as_list()] if rank else []
            )
            shape = -1 if rank is None else rank, (ctypes.c_int64 * len(sizes))(*sizes)
            plan("input", name.encode(), tensor.dtype.base_dtype.name.encode(), *shape)
    answer = ctypes.c_char_p()
    plan("shapes", ctypes.byref(answer))
    shapes: list[Any] = json.loads(answer.value or b"")
    return shapes
