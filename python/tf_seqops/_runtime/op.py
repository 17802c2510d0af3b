"""Calls the library's ops, and tells TensorFlow how to differentiate and vectorise them."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from seqops import _native
from seqops._ops.gradients import GRADIENTS
from tf_seqops._runtime import library, tf_internals
from tf_seqops._runtime.dispatch import use_kernels
from tf_seqops._runtime.turns import in_turn, out_of_turn
from tf_seqops._runtime.vectorize import Batching

_BATCH_MAJOR = Batching()
OPS: dict[str, "Op"] = {}
"""Every op, by its name in graphs."""


class Op:
    """One op of the library.

    Args:
        name: Its name without the prefix "SeqOps>".
        gradient: Takes its node and the gradients of its outputs, and returns those of its first
            inputs. The others have none.
        batching: Where its batch is, or `None` for `tf.vectorized_map` to run it in a loop.
        cpu_only: Whether it has no kernel for a GPU.
        one_pass: Whether its twin is little more than a pass over its inputs. A GPU does that in
            less time than it takes to copy them to the stable library's kernel on the CPU.
    """

    def __init__(
        self,
        name: str,
        gradient: Callable[..., list[Any]] | None = None,
        batching: Batching | None = _BATCH_MAJOR,
        cpu_only: bool = False,
        one_pass: bool = False,
    ) -> None:
        self.name, self.cpu_only, self._one_pass = f"SeqOps>{name}", cpu_only, one_pass
        self.wrapper_name = "_".join(re.findall("[A-Z][a-z0-9]*", self.name)).lower()
        self._native = _native.Op(name, library.loaded and library.loaded.functions)
        schema = library.schemas.get(self.name, {"inputs": (), "outputs": (), "attrs": ()})
        self.outputs = [x["name"] for x in schema["outputs"]]
        # Each input has a name and, if it is optional, an attribute that lists its types.
        self._inputs = [(x["name"], x["optional"] and x["variable"]) for x in schema["inputs"]]
        self._attrs = [x["name"] for x in schema["attrs"]]
        self._optional = [input_name for input_name, types in self._inputs if types]
        OPS[self.name] = self
        if gradient:
            tf.RegisterGradient(self.name)(functools.partial(_padded, gradient))
        else:
            tf.no_gradient(self.name)
        if batching:
            tf_internals.register_vectorizer(self.name, functools.partial(batching.run, self))

    def has_kernel(self, dtype: tf.DType) -> bool:
        """Returns whether a call on `dtype` should use this op, and not its portable twin."""
        return use_kernels(dtype, self.cpu_only, self._one_pass)

    def __call__(self, **arguments: Any) -> Any:
        """Takes inputs and attributes by name. An optional input may be `None`, or left out."""
        for name in self._optional:
            tensor = arguments.get(name)
            arguments[name] = [] if tensor is None else [tensor]
        library.pass_on_threads()
        try:
            results = out_of_turn(getattr(library.ops, self.wrapper_name), **arguments)
        except (tf.errors.InvalidArgumentError, TypeError, ValueError, OverflowError):
            # Eagerly, TensorFlow reports a bad shape as it does a bad value. The op's own inference
            # tells them apart, and so gives the same ValueError in every mode.
            self._plan(arguments)
            raise
        if library.is_stable and not tf.executing_eagerly():  # TensorFlow's C API infers no shapes.
            for result, output in zip(tf.nest.flatten(results), self._plan(arguments), strict=True):
                result.set_shape(output.shape)
        return results

    def places_in(self, node: tf.Operation) -> dict[str, int]:
        """Returns the index of each input that one of this op's nodes has."""
        present = (name for name, types in self._inputs if not types or node.get_attr(types))
        return {name: i for i, name in enumerate(present)}

    def settings_of(self, node: tf.Operation) -> dict[str, Any]:
        return {name: node.get_attr(name) for name in self._attrs}

    def arguments_of(self, node: tf.Operation) -> dict[str, Any]:
        """Returns what a node was called with."""
        inputs = dict(zip(self.places_in(node), node.inputs, strict=True))
        return dict.fromkeys(self._optional) | inputs | self.settings_of(node)

    def _plan(self, arguments: Mapping[str, Any]) -> list[_native.Spec]:
        given = {name: arguments[name] for name in self._attrs if name in arguments}
        for name, _ in self._inputs:
            for tensor in tf.nest.flatten(arguments[name]):
                shape, dtype = tf.TensorShape(tensor.shape), tf.as_dtype(tensor.dtype).base_dtype
                given[name] = _native.Spec(
                    dtype.name, None if shape.rank is None else shape.as_list()
                )
        try:
            return self._native.plan(given, threads=1).outputs
        except ValueError as error:
            raise error from None


class _Caller:
    """TensorFlow, as the chains of ops in `seqops._ops` see it."""

    cast = staticmethod(tf.cast)

    def call(self, op: str, /, **arguments: Any) -> Any:
        return OPS[f"SeqOps>{op}"](**arguments)

    def product(self, left: Any, right: Any, turned: tuple[bool, bool] = (False, False)) -> Any:
        return tf.matmul(left, right, *turned)


CALLER = _Caller()


def shared_gradient(name: str) -> Callable[..., list[Any]]:
    """Returns the `gradient` of an op whose one rule in `seqops._ops` is a chain of ops."""
    (rule,) = GRADIENTS[name].rules

    def gradient(node: tf.Operation, grad: Any, *_: Any) -> list[Any]:
        if grad is None:
            return []
        op = OPS[f"SeqOps>{name}"]
        saved, outputs = op.arguments_of(node), node.outputs
        if not saved.get("save_for_gradient", True):
            # No tape was watching when the op was traced, so it saved nothing and has to run again.
            outputs = op(**saved | {"save_for_gradient": True})
        saved.update(zip(op.outputs, outputs, strict=True))
        return list(rule.apply(CALLER, saved, tf.convert_to_tensor(grad)))

    return gradient


def _padded(gradient: Callable[..., Sequence[Any]], node: tf.Operation, *grads: Any) -> list[Any]:
    results = in_turn(gradient, node, *grads) if tf.executing_eagerly() else gradient(node, *grads)
    return [*results, *[None] * (len(node.inputs) - len(results))]
