"""Back-tracking for whatever a beam search recorded at each step."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._beams.gather_tree import trace_beams
from tf_seqops._runtime import public
from tf_seqops._stock.axes import known_size, merge_first_axes

_AXES = ("time", "batch", "beams")
_EXPECTED = "must have shape [time, batch, beams, ...] or [time, batch * beams, ...], but has"


@public
def gather_tree_from_array(t: Any, parent_ids: Any, sequence_length: Any) -> tf.Tensor:
    """Reorders values so that each beam has its own, as `tfa.seq2seq.gather_tree_from_array` did.

    >>> scores = [[[0.1, 0.2]], [[0.3, 0.4]]]
    >>> tf_seqops.gather_tree_from_array(scores, [[[0, 0]], [[1, 1]]], [[2, 2]])[:, 0].numpy().T
    array([[0.2, 0.3],
           [0.2, 0.4]], dtype=float32)

    Args:
        t: `[T, B, W, ...]` or `[T, B * W, ...]`, of any type. Floats have a gradient.
        parent_ids: `[T, B, W]`: for each slot, which slot of the step before it continues.
        sequence_length: `[B, W]`, or `[B]`, from 0 to T. Parents are followed back from the row's
            greatest length. Steps past a beam's own length are copied unchanged.

    Returns:
        A tensor of the shape and type of `t`.
    """
    values = convert.to_tensor("t", t)
    parents = Argument("parent_ids", convert.to_ints("parent_ids", parent_ids), _AXES)
    # All indices are int64, since int32 would leave a GPU.
    lengths = tf.cast(convert.to_ints("sequence_length", sequence_length), tf.int64)
    parent_ids, lengths = _conform(parents, lengths)
    time, batch, width = tf.unstack(tf.shape(parent_ids, tf.int64))
    by_beam = _with_beam_axes(values, parent_ids)

    lengths, bad = checks.checked_lengths(
        "sequence_length", lengths, time, "steps in parent_ids", ("row", "beam")
    )
    lengths = tf.cast(lengths, tf.int64)

    own = tf.broadcast_to(tf.range(width), [time, batch, width])
    slots = trace_beams(own, parent_ids, tf.reduce_max(lengths, 1), width, time_major=True)
    bad |= tf.reduce_any(slots < 0, [0, 2])
    slots = tf.where((tf.range(time)[:, None, None] < lengths) & ~bad[:, None], slots, own)
    first_slots = width * tf.reshape(tf.range(time * batch), [time, batch, 1])
    result = tf.gather(merge_first_axes(merge_first_axes(by_beam)), first_slots + slots)
    result = tf.reshape(checks.mark(bad[:, None, None], result), tf.shape(values))
    result.set_shape(values.shape)
    return result


def _conform(parents: Argument, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the parents, and `[B, W]` lengths."""
    if lengths.shape.rank == 1 or (lengths.shape.rank == 2 and known_size(lengths, 1) == 1):
        parent_ids, lengths = conform(parents, lengths_argument("sequence_length", lengths))
        return parent_ids, tf.broadcast_to(lengths[:, None], tf.shape(parent_ids)[1:])

    of_beams = Argument("sequence_length", lengths, _AXES[1:])
    if lengths.shape.rank in (2, None) and known_size(lengths, 1) is None:
        # Only at run time will it be known whether there is a length for each row or each beam.
        ones = tf.ones([tf.maximum(2 - tf.rank(lengths), 0)], tf.int32)
        lengths = tf.reshape(lengths, tf.concat([tf.shape(lengths), ones], 0))
        (lengths,), (parent_ids,) = conform(of_beams._replace(tensor=lengths)), conform(parents)
        copies = tf.where(tf.equal(tf.shape(lengths)[1], 1), tf.shape(parent_ids)[2], 1)
        lengths = tf.tile(lengths, [1, copies])
    parent_ids, lengths = conform(parents, of_beams._replace(tensor=lengths))
    return parent_ids, lengths


def _with_beam_axes(values: tf.Tensor, parent_ids: tf.Tensor) -> tf.Tensor:
    """Reshapes the values to `[T, B, W, rest]`."""
    time, batch, width = parent_ids.shape.as_list()
    merged = None if batch is None or width is None else batch * width
    if not (
        values.shape[:2].is_compatible_with([time, merged])
        or values.shape[:3].is_compatible_with(parent_ids.shape)
    ):
        raise ValueError(f"t {_EXPECTED} {values.shape}, and parent_ids has {parent_ids.shape}.")
    if values.shape.is_fully_defined() and parent_ids.shape.is_fully_defined():
        others = values.shape[2 if values.shape[:2] == [time, merged] else 3 :]
        return tf.reshape(values, [time, batch, width, others.num_elements()])

    shape, sizes = tf.shape(values), tf.shape(parent_ids)
    leading = tf.pad(shape, [[0, 3]], constant_values=-1)[:3]
    is_merged = tf.equal(leading[0], sizes[0]) & tf.equal(leading[1], sizes[1] * sizes[2])
    fits = is_merged | tf.reduce_all(tf.equal(leading, sizes))
    checked = checks.require(
        fits, lambda: [f"t {_EXPECTED} ", shape, ", and parent_ids has ", sizes, "."]
    )
    rest = tf.where(is_merged, tf.reduce_prod(shape[2:]), tf.reduce_prod(shape[3:]))
    with tf.control_dependencies(checked):
        # XLA drops the assertion, so a bad value becomes -2, which fails when used as a size.
        return tf.reshape(values, tf.concat([sizes, [tf.where(fits, rest, -2)]], 0))
