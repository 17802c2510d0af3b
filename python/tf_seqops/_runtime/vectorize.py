"""Teaches `tf.vectorized_map` and `jacobian` to run an op once, on a larger batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._runtime import tf_internals

# Swaps the mapped axis with the time. The rank may be unknown while tracing, but is always 4.
_TIME_FIRST = (1, 0, 2, 3)


class Batching(NamedTuple):
    """Where the batch is in the arguments of an op whose rows are independent."""

    time_major_inputs: Sequence[str] = ()
    """The inputs whose batch is axis 1 if the op is time-major."""
    time_major_output: bool = False
    shared_inputs: Sequence[str] = ()
    """Inputs that have no batch. If one varies, the op runs in a loop."""
    ragged_inputs: Sequence[tuple[str, str]] = ()
    """Each input that holds the limits of ragged rows, and the one with their values."""
    batch_from: Sequence[str] = ()
    """The first of these that is present, or else the first input, has the outputs' batch."""

    def run(self, op: Any, mapped: Any) -> list[Any]:
        """Takes an `Op`, and TensorFlow's private description of one of its mapped nodes."""
        count = mapped.pfor.loop_len_vector[0]
        places, settings = op.places_in(mapped.op), op.settings_of(mapped.op)
        in_a_loop = any(
            mapped.input(places[name]).is_stacked for name in places if name in self.shared_inputs
        )
        batched = [name for name in places if in_a_loop or name not in self.shared_inputs]
        mapped.stack_inputs([places[name] for name in batched])
        inputs = {name: mapped.input(i).t for name, i in places.items()}

        def call(inputs: dict[str, tf.Tensor]) -> Any:
            return tf.nest.flatten(op(**inputs, **settings))

        if in_a_loop:
            outputs = tf.map_fn(call, inputs, fn_output_signature=[x.dtype for x in mapped.outputs])
            return [tf_internals.vectorized_output(output, True) for output in outputs]

        time_major = bool(settings.get("logits_time_major") or settings.get("time_major"))
        axes = {name: int(time_major and name in self.time_major_inputs) for name in batched}
        source = next(name for name in [*self.batch_from, *batched] if name in inputs)
        batch = tf.shape(inputs[source])[axes[source] + 1]
        for limits, values in self.ragged_inputs:
            if limits in inputs:  # The values of all copies will lie end to end.
                size = tf.shape(inputs[values], inputs[limits].dtype)[1]
                inputs[limits] += size * tf.range(tf.cast(count, size.dtype))[:, None]
        outputs = call(inputs | {name: _merge(inputs[name], axes[name]) for name in batched})
        axis = int(time_major and self.time_major_output)
        return [
            tf_internals.vectorized_output(_split(x, axis, count, batch), True) for x in outputs
        ]


def _merge(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    """Folds the leading axis into the batch, which is `axis` of the rest."""
    tensor = tf.transpose(tensor, _TIME_FIRST) if axis else tensor
    shape = tf.shape(tensor)
    rows = shape[axis] * shape[axis + 1]
    return tf.reshape(tensor, tf.concat([shape[:axis], [rows], shape[axis + 2 :]], 0))


def _split(tensor: tf.Tensor, axis: int, count: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    """Undoes `_merge`."""
    shape = tf.shape(tensor)
    tensor = tf.reshape(tensor, tf.concat([shape[:axis], [count, batch], shape[axis + 1 :]], 0))
    return tf.transpose(tensor, _TIME_FIRST) if axis else tensor
