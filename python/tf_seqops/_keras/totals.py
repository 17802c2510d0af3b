"""A metric's total. In float32 it would stop counting exactly at 2^24.

Under TensorFlow it is one float64. Elsewhere Keras narrows those, so it is two float32: the rounded
sum, and what rounding has lost.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_seqops._backends import is_on_tensorflow, scopes


def sum_type() -> str:
    return "float64" if is_on_tensorflow() else "float32"


def make(name: str) -> Any:
    # Unlike `add_variable`, this can keep a layer of mixed precision from reading it as float16.
    shape = () if is_on_tensorflow() else (2,)
    sharing = {"aggregation": "sum", "synchronization": "on_read"}
    return keras.Variable("zeros", shape, sum_type(), False, autocast=False, name=name, **sharing)


def value_of(total: Any) -> Any:
    return tf.convert_to_tensor(total) if is_on_tensorflow() else total.value[0]


def add(total: Any, amount: Any) -> None:
    if is_on_tensorflow():
        total.assign_add(amount)
        return
    rounded, lost = _sum_and_error(total.value[0], amount)
    total.assign(keras.ops.stack(_sum_and_error(rounded, lost + total.value[1])))


def add_eagerly(total: Any, amount: np.float64) -> None:
    """Only for TensorFlow, whose own method takes a seventh of the time of Keras's."""
    # Only Keras's stateless scopes and distributed variables need that.
    is_distributed = isinstance(total.value, tf.distribute.DistributedValues)
    is_plain = scopes.current_scope() is None and not is_distributed
    (total.value if is_plain else total).assign_add(amount)


def _sum_and_error(first: Any, second: Any) -> list[Any]:
    """Knuth's exact addition."""
    rounded = first + second
    of_second = rounded - first
    return [rounded, (first - (rounded - of_second)) + (second - of_second)]
