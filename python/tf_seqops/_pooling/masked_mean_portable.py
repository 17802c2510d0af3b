"""Masked mean-pooling. Ranks may be unknown, so it works on shapes as tensors."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument, with_shape
from tf_seqops._stock import floats
from tf_seqops._stock.axes import along_batch, known_size, length_mask


def masked_mean(
    inputs: tf.Tensor, mask: tf.Tensor | None, lengths: tf.Tensor | None, axis: int, keepdims: bool
) -> tf.Tensor:
    """Checks the arguments, then takes the mean."""
    rank = tf.rank(inputs) if inputs.shape.rank is None else inputs.shape.rank
    with tf.control_dependencies(_require_axis(axis, rank)):
        inputs = tf.identity(inputs) if inputs.shape.rank is None else inputs
    shape = tf.shape(inputs)
    if mask is not None:
        mask = _conform_mask(inputs, mask, axis)
        if not mask.dtype.is_floating:
            return weighted_mean(inputs, mask, axis, keepdims)
        rows = tf.reshape(mask, [shape[0], tf.reduce_prod(tf.shape(mask)[1:])])
        bad = checks.bad_rows(
            "mask",
            rows,
            ~((rows >= 0) & floats.is_finite(rows)),
            ", but a float mask holds weights, which must be finite and not negative.",
            axes=("row", "position"),
        )
        mask = tf.where(along_batch(bad, mask), tf.zeros([], mask.dtype), mask)
    elif lengths is not None:
        rows = tf.zeros(shape[:1]) if inputs.shape.rank is None else inputs
        _, lengths = conform(_steps(rows, axis), lengths_argument("lengths", lengths))
        lengths, bad = checks.checked_lengths("lengths", lengths, shape[axis], "steps in inputs")
        mask = steps_within(inputs, lengths, axis)
    else:
        return weighted_mean(inputs, steps_within(inputs, None, axis), axis, keepdims)
    mean = weighted_mean(inputs, mask, axis, keepdims)
    result = checks.mark(along_batch(bad, mean), mean)
    result.set_shape(mean.shape)
    return result


def _require_axis(axis: int, rank: Any) -> list[tf.Operation]:
    reason = ". It must be an axis other than the batch axis."
    fits = (abs(axis) < rank) & (axis != 0)
    return checks.require(fits, lambda: [f"axis is {axis}, but inputs has rank ", rank, reason])


def positive_axis(axis: int, rank: int) -> int:
    """Returns `axis` counted from the front, or raises `ValueError`."""
    _require_axis(axis, rank)
    return axis % rank


def _steps(inputs: tf.Tensor, axis: int) -> Argument:
    rank = inputs.shape.rank
    axes = ("steps" if i == axis % rank else f"other {i}" for i in range(1, rank))
    return Argument("inputs", inputs, ("batch", *axes))


def steps_within(inputs: tf.Tensor, lengths: tf.Tensor | None, axis: int) -> tf.Tensor:
    """Returns the `[B, steps]` mask of lengths, or of all steps. A bad length keeps no step."""
    shape = tf.shape(inputs, tf.int64)
    if lengths is None:
        return tf.fill([shape[0], shape[axis]], True)
    lengths = tf.reshape(tf.cast(lengths, tf.int64), [-1])
    return length_mask(
        tf.where(lengths > shape[axis], tf.zeros_like(lengths), lengths), shape[axis]
    )


def weighted_mean(inputs: tf.Tensor, mask: tf.Tensor, axis: int, keepdims: bool) -> tf.Tensor:
    """Takes the mean under a valid mask."""
    steps, shares, _ = _weigh(inputs, mask, axis)
    mean = tf.reduce_sum(floats.long_sum(steps * shares, axis), axis, keepdims=keepdims)
    mean = tf.cast(mean, inputs.dtype)
    if inputs.shape.rank is not None:
        sizes = inputs.shape.as_list()
        sizes[0], sizes[axis] = known_size(mask, 0) if sizes[0] is None else sizes[0], 1
        if not keepdims:
            del sizes[axis]
        mean.set_shape(sizes)
    return mean


def weights_gradient(
    inputs: tf.Tensor, mask: tf.Tensor, grad_mean: tf.Tensor, axis: int
) -> tf.Tensor:
    """Returns the gradient for a float mask: a weight pulls the mean towards its step."""
    steps, shares, share_of_one = _weigh(inputs, mask, axis)
    mean = floats.long_sum(steps * shares, axis)
    pulls = (steps - mean) * tf.cast(tf.reshape(grad_mean, tf.shape(mean)), mean.dtype)
    # Sum over the axes along which the weights were broadcast.
    broadcast, _ = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(shares), s1=tf.shape(pulls))
    pulls = tf.reduce_sum(pulls, broadcast, keepdims=True)
    gradient = tf.cast(pulls, share_of_one.dtype) * share_of_one
    gradient = tf.cast(tf.reshape(gradient, tf.shape(mask)), mask.dtype)
    return tf.where(mask > 0, gradient, tf.zeros([], mask.dtype))


def _weigh(inputs: tf.Tensor, mask: tf.Tensor, axis: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Gives each step its share of the mean. Multiplying by that first keeps a sum in range.

    Returns:
        The steps with zeros for padding, their shares, and the share that a weight of 1 would get.
    """
    dtype = floats.sum_type(inputs)
    mask = _align(inputs, mask, axis)
    weights = tf.cast(
        mask if mask.dtype.is_floating else tf.cast(mask, tf.bool), floats.sum_type(inputs, mask)
    )
    zero, one = tf.zeros([], weights.dtype), tf.ones([], weights.dtype)
    scale = one
    if mask.dtype.is_floating:
        weights = tf.where(weights > 0, weights, zero)
        # Scaling the weights changes no mean, and keeps their sum from overflowing.
        largest = tf.stop_gradient(tf.reduce_max(weights, axis, keepdims=True))
        scale = tf.where(largest > 0, largest, one)
        weights /= scale
    total = floats.long_sum(weights, axis)
    total = tf.where(total > 0, total, one)
    steps = floats.zero_unless(weights > 0, tf.cast(inputs, dtype))
    return steps, tf.cast(weights / total, dtype), one / total / scale


def _is_for_each_slice(inputs: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Whether the mask is to have the inputs' shape without the last axis."""
    return (tf.rank(mask) > 2) & (tf.rank(inputs) > 3)


def _align(inputs: tf.Tensor, mask: tf.Tensor, axis: int) -> tf.Tensor:
    """Reshapes the mask to broadcast against the inputs."""
    rank = tf.rank(inputs)
    axes = tf.range(rank)
    in_mask = tf.equal(axes, 0) | tf.equal(axes, axis % rank)
    in_mask |= _is_for_each_slice(inputs, mask) & (axes < rank - 1)
    return tf.reshape(mask, tf.where(in_mask, tf.shape(inputs), 1))


def _conform_mask(inputs: tf.Tensor, mask: tf.Tensor, axis: int) -> tf.Tensor:
    if inputs.shape.rank is not None and mask.shape.rank is not None:
        steps = _steps(inputs, axis)
        for_each_slice = mask.shape.rank > 2 and len(steps.axes) > 3 and steps.axes[-1] != "steps"
        axes = steps.axes[:-1] if for_each_slice else ("batch", "steps")
        return conform(steps, Argument("mask", mask, axes, len(steps.axes) == 3))[1]
    shape, mask_shape = tf.shape(inputs), tf.shape(mask)
    rank, mask_rank = tf.rank(inputs), tf.rank(mask)
    for_each_slice = _is_for_each_slice(inputs, mask) & (axis % rank < rank - 1)
    # The mask's shape must be the start of either [B, steps, 1] or the inputs' shape.
    choices = tf.concat([[shape[0], shape[axis], 1], shape], 0)
    count = tf.where(tf.equal(rank, 3) & tf.equal(mask_rank, 3), 3, 2)
    count = tf.where(for_each_slice, rank - 1, count)
    expected = tf.slice(choices, [tf.where(for_each_slice, 3, 0)], [count])
    return with_shape(
        mask,
        expected,
        lambda: ["mask ", mask_shape, " and inputs ", shape, " differ: it must be ", expected, "."],
    )
