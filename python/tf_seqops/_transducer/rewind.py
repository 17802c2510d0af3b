"""Lets the backward pass see a joiner's variables as the forward pass saw them.

A traced joiner reads its variables by their handles, and XLA cannot make variables to hold copies.
So the earlier values go back into the variables themselves, for as long as that pass takes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


class Snapshot:
    """The values that some variables hold now. It shares their memory until they change."""

    def __init__(self, variables: Sequence[Any]) -> None:
        self._variables = variables
        # Under a strategy, a handle is this replica's own.
        self.values = [
            tf.raw_ops.ReadVariableOp(resource=x.handle, dtype=x.dtype) for x in variables
        ]

    def rewound(self, work: Callable[[], list[tf.Tensor]]) -> list[tf.Tensor]:
        """Does `work` with these values. It writes to the variables only if any has changed."""
        if not self._variables:
            return work()
        later = Snapshot(self._variables)
        pairs = zip(self.values, later.values, strict=True)
        differs = tf.reduce_any([tf.reduce_any(tf.not_equal(old, new)) for old, new in pairs])
        results = []
        try:
            with tf.control_dependencies([self._write_if(differs)]):
                results = work()
        finally:  # An eager pass may be interrupted.
            with tf.control_dependencies(results):
                restored = later._write_if(differs)
        with tf.control_dependencies([restored]):
            return [tf.identity(x) for x in results]

    def _write_if(self, condition: tf.Tensor) -> tf.Tensor:
        """Returns a tensor to wait for."""

        def write() -> tf.Tensor:
            writes = [
                tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)
                for variable, value in zip(self._variables, self.values, strict=True)
            ]
            with tf.control_dependencies(writes):
                return tf.identity(condition)

        return tf.cond(condition, write, lambda: condition)
