"""Masked mean-pooling and its gradients."""

from typing import Any

import tensorflow as tf

from seqops._ops.pooling import MASK_AND_LENGTHS
from tf_seqops._arguments import convert, scalars
from tf_seqops._pooling import masked_mean_portable as portable
from tf_seqops._pooling.ragged_mean import ragged_mean
from tf_seqops._runtime import Op, public, tf_internals


@public
def masked_mean(
    inputs: Any,
    mask: Any = None,
    *,
    lengths: Any = None,
    axis: int = 1,
    keepdims: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    """Returns the mean over `axis` of the steps that count, or 0 where none does.

    >>> inputs = [[[1.0, 2.0], [3.0, 4.0], [float("nan"), 0.0]]]
    >>> tf_seqops.masked_mean(inputs, [[True, True, False]]).numpy()
    array([[2., 3.]], dtype=float32)

    Args:
        inputs: Floats of rank 2 or more, or a `tf.RaggedTensor` that is ragged in axis 1.
        mask: `[B, steps]`, `[B, steps, 1]` for inputs of rank 3, or the inputs' shape without
            its last axis. Booleans and integers keep each step whose entry is not 0. Floats are
            weights, which give `sum(mask * inputs) / sum(mask)` and have a gradient. They must be
            finite and not negative. Ragged inputs take no mask.
        lengths: `[B]` numbers of steps in use, in place of a mask.
        axis: The axis of the steps, which may be any but the first.
        keepdims: Whether `axis` stays, with size 1.
        name: A name for the ops.

    Returns:
        The means, summed in float32 or better and rounded once to the type of the inputs.
    """
    if mask is not None and lengths is not None:
        raise ValueError(MASK_AND_LENGTHS)
    axis, keepdims = scalars.to_index("axis", axis), bool(keepdims)
    if isinstance(inputs, tf.RaggedTensor):
        if mask is not None or lengths is not None:
            raise ValueError("Ragged inputs take no mask and no lengths.")
        return _ragged_mean(inputs, axis, keepdims)
    inputs = convert.to_floats("inputs", inputs)
    mask = None if mask is None else _to_mask(mask)
    lengths = convert.to_lengths("lengths", lengths)
    if not _MEAN.has_kernel(inputs.dtype):
        return portable.masked_mean(inputs, mask, lengths, axis, keepdims)
    return _MEAN(inputs=inputs, mask=mask, lengths=lengths, axis=axis, keepdims=keepdims)


def _to_mask(value: Any) -> tf.Tensor:
    mask = convert.to_tensor("mask", value)
    if mask.dtype in (tf.bool, tf.int32, tf.int64):
        return mask
    if mask.dtype.is_integer:
        return tf.cast(mask, tf.bool)
    if mask.dtype.is_floating:
        return convert.to_floats("mask", mask)
    raise TypeError(f"mask must be booleans, integers or floats, but is {mask.dtype.name}.")


def _ragged_mean(inputs: tf.RaggedTensor, axis: int, keepdims: bool) -> Any:
    if inputs.ragged_rank != 1:
        raise ValueError(f"inputs may be ragged in axis 1 only, but has shape {inputs.shape}.")
    values = convert.to_floats("inputs", inputs.values)
    if inputs.shape.rank is not None:
        axis = portable.positive_axis(axis, inputs.shape.rank)
    if axis != 1:
        axis -= axis > 0
        return inputs.with_values(masked_mean(values, axis=axis, keepdims=keepdims))
    mean = ragged_mean(values, inputs.row_splits)
    return tf.expand_dims(mean, 1) if keepdims else mean


def _weights_gradient(node: tf.Operation, steps: tf.Tensor, grad_mean: tf.Tensor) -> list[Any]:
    """It has no kernel, since only learned weights need it, and a graph prunes it otherwise."""
    mask = node.inputs[1]
    if not (mask.dtype.is_floating and tf_internals.wants_gradient(node, 1)):
        return []
    return [portable.weights_gradient(steps, mask, grad_mean, node.get_attr("axis"))]


def _gradient(node: tf.Operation, grad_mean: tf.Tensor) -> list[tf.Tensor]:
    inputs, *given = node.inputs
    settings, grad_mean = _MEAN.settings_of(node), tf.convert_to_tensor(grad_mean)
    if node.get_attr("Tmask"):
        mask, others = given[0], _weights_gradient(node, inputs, grad_mean)
    else:
        mask, others = portable.steps_within(inputs, next(iter(given), None), settings["axis"]), []
    grad_inputs = _GRAD(grad_mean=grad_mean, mask=mask, **settings)
    grad_inputs.set_shape(inputs.shape)
    return [grad_inputs, *others]


def _second_derivative(node: tf.Operation, grad_steps: tf.Tensor) -> list[tf.Tensor]:
    """Both ops are linear and each is the other's transpose, so each gives the other's gradient."""
    (grad_mean, mask), grad_steps = node.inputs, tf.convert_to_tensor(grad_steps)
    mean = _MEAN(inputs=grad_steps, mask=mask, **_GRAD.settings_of(node))
    return [mean, *_weights_gradient(node, grad_steps, grad_mean)]


_MEAN = Op("MaskedMean", _gradient, one_pass=True)
_GRAD = Op("MaskedMeanGrad", _second_derivative)
