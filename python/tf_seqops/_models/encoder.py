"""Runs an encoder on a padded batch, so that each row gets the frames that it would get alone.

Keras drops a mask at each convolution and pooling, and lets those read the padding. So the layers
are called one by one, and the mask is carried through them here.
"""

import functools
import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from seqops._keras_masks import set_keras_mask
from tf_seqops._arguments.masks import mask_of
from tf_seqops._arguments.shapes import Argument
from tf_seqops._backends import backend, is_on_tensorflow, refuse_ragged
from tf_seqops._keras.rows import as_index, filled, kept_first, positions_of
from tf_seqops._models.graph import RECURRENT, Call, Graph
from tf_seqops.layers import MaskFromLengths


class _Frames(NamedTuple):
    values: Any
    """[B, T, ...], with no Keras mask."""
    mask: Any = None
    """[B, T], or `None` if all count."""
    lost_at: str = ""
    """The first layer on the way here that was given padding and said nothing of it."""


class Encoder:
    """Gives an encoder's frames and their numbers."""

    def __init__(self, model: Any, features_shape: Any) -> None:
        """Builds the model. The shape is needed only if that has no inputs of its own."""
        self._model, self._mask_from_lengths = model, MaskFromLengths()
        own = getattr(model, "inputs", None)
        self._graph = None
        if own and len(own) > 1:
            outputs = model.outputs
        else:
            shape = own[0].shape[1:] if own else (None, *features_shape[2:])
            dtype = own[0].dtype if own else model.variable_dtype
            self._graph = Graph(model, keras.Input(shape, dtype=dtype))
            outputs = keras.tree.flatten(self._graph.outputs)
        shapes = [x.shape for x in outputs]
        if len(shapes) > 2 or len(shapes[0]) != 3:
            raise ValueError(
                "encoder must give frames [batch, time, features], or those and their lengths, "
                f"but gives {shapes}."
            )
        self.shape: tuple[int | None, ...] = shapes[0]

    def __call__(self, inputs: Any, training: bool | None) -> tuple[Any, Any]:
        """Returns `[B, T, E]` frames, and `[B]` lengths or `None` if nothing showed any padding."""
        if self._graph is None:
            outputs = keras.tree.flatten(self._model(inputs, training=training))
            frames, *lengths = (_taken_apart(x) for x in outputs)
            if frames.mask is None:
                frames = frames._replace(lost_at=f"model {self._model.name!r}")
        else:
            features = self._to_features(inputs, self._graph.source.dtype)
            frames, *lengths = self._graph.run(
                features, functools.partial(_apply, training=training)
            )
        if lengths:
            frames = _taken_apart(self._mask_from_lengths(frames.values, lengths[0].values))
        if frames.lost_at:
            raise ValueError(
                f"The encoder's {frames.lost_at} gives no Keras mask, so padding would count. If "
                "it leaves each frame in its place, set its supports_masking to True. Otherwise "
                "make the encoder a functional model from (features, lengths) to (frames, lengths)."
            )
        return (frames.values, None) if frames.mask is None else kept_first(*frames[:2])

    def _to_features(self, inputs: Any, dtype: str) -> _Frames:
        if not is_on_tensorflow():
            refuse_ragged("features", inputs)
        elif isinstance(inputs, tf.RaggedTensor):
            inputs = inputs.to_tensor(), inputs.row_lengths()
        if keras.tree.is_nested(inputs):
            if not isinstance(inputs, tuple | list) or len(inputs) not in (1, 2):
                raise TypeError(
                    "The encoder has one input, so give the model features or (features, lengths)."
                )
            inputs = self._mask_from_lengths(*inputs) if len(inputs) == 2 else inputs[0]
        values, mask, _ = _taken_apart(inputs)
        if keras.backend.is_float_dtype(values.dtype) and keras.backend.is_float_dtype(dtype):
            values = keras.ops.cast(values, dtype)
            if mask is not None:  # NaN in the padding would reach the weights' gradients.
                values = keras.ops.where(keras.ops.isfinite(values), values, filled(values, mask))
        return _Frames(values, mask)


def _apply(call: Call, inputs: list[_Frames], training: bool | None) -> list[_Frames]:
    """Runs one call, by the rule for its kind."""
    masks = [x.mask for x in inputs if x.mask is not None]
    mask = None if not masks else keras.ops.all(keras.ops.stack(masks), 0)
    values, kind = [x.values for x in inputs], call.kind()
    has_time_first = getattr(call.operation, "data_format", None) == "channels_last"
    if mask is None or call.is_positionwise() or kind == "Masking":
        weighs = mask is not None and kind == "BatchNormalization"
        extra = {"mask": _for_keras(mask, values[0])} if weighs else {}
        outputs = keras.tree.flatten(call.run(values, training, **extra))
        results = [_taken_apart(x, mask) for x in outputs]
    elif kind in (*RECURRENT, "Bidirectional"):
        results = _recur(call, values, inputs[0].mask, training)
    elif call.slides() and has_time_first:
        results = [_slide(call, values[0], mask)]
    elif kind.startswith("ZeroPadding") and has_time_first:
        results = [_pad(call, values[0], mask)]
    elif kind == "Reshape" and (count := _frames_joined_by(call)):
        results = [_Frames(call.run([filled(values[0], mask)], None), mask[:, ::count])]
    else:
        results = _ask_the_layer(call, inputs, training)
    lost_at = next((x.lost_at for x in inputs if x.lost_at), "")
    return [x._replace(lost_at=lost_at or x.lost_at) for x in results]


def _ask_the_layer(call: Call, inputs: list[_Frames], training: bool | None) -> list[_Frames]:
    """Leaves the mask to Keras."""
    values = [_with_keras_mask(x.values, x.mask, call.operation) for x in inputs]
    first, *others = map(_taken_apart, keras.tree.flatten(call.run(values, training)))
    shape = first.values.shape
    # A mean over time needs no mask, as long as it has read one.
    is_summary = getattr(call.operation, "supports_masking", False) and (
        len(shape) < 3 or keras.tree.flatten(call.outputs)[0].shape[1] == 1
    )
    if first.mask is None and not is_summary and keras.backend.is_float_dtype(first.values.dtype):
        first = first._replace(lost_at=call.describe())
    elif first.mask is not None:
        axes = "batch", "time", *(f"other {i}" for i in range(2, len(shape)))
        frames = Argument(f"the result of {call.describe()}", first.values, axes)
        first = _Frames(*backend().conform(frames, Argument("its mask", first.mask, axes[:2])))
    return [first, *others]


def _recur(call: Call, values: list[Any], mask: Any, training: bool | None) -> list[_Frames]:
    """Runs a recurrent layer. Those read a mask, but in Keras 3.16.0 they pass none on."""
    outputs = keras.tree.flatten(call.run(values, training, mask=mask))
    if mask is not None and getattr(call.operation, "go_backwards", False):
        mask = keras.ops.flip(mask, 1)
    return [_Frames(backend().copy(x), mask if len(x.shape) > 2 else None) for x in outputs]


def _slide(call: Call, values: Any, mask: Any) -> _Frames:
    """Runs a convolution or a pooling, which sees no padding after a row's end."""
    layer, span = call.operation, call.span()
    stride, starts = layer.strides[0], mask[:, :: layer.strides[0]]
    if layer.padding == "same" and stride > 1:
        values, mask = _placed_as_if_alone(values, mask, span, stride)
    if call.kind().startswith("MaxPooling"):
        outputs = call.run([filled(values, mask, -math.inf)], None)
    else:
        outputs = call.run([filled(values, mask)], None)
    if layer.padding == "valid":
        ends = mask[:, span - 1 :: stride]
        starts = keras.ops.logical_and(starts[:, : keras.ops.shape(ends)[1]], ends)
    elif call.kind().startswith("AveragePooling"):
        shares = call.run([filled(keras.ops.ones_like(values), mask)], None)
        outputs = keras.ops.divide_no_nan(outputs, shares)
    return _Frames(filled(outputs, starts), starts)


def _placed_as_if_alone(values: Any, mask: Any, span: int, stride: int) -> tuple[Any, Any]:
    """With strides, "same" padding puts a number of zeros in front that depends on the length.

    So this widens the batch to a length that gets the fewest, and moves each row by the rest.
    """
    missing = -keras.ops.shape(values)[1] % stride
    # One more step of padding goes in front, for the moved rows to read.
    values = keras.ops.pad(values, [(0, 0), (1, missing)] + [(0, 0)] * (len(values.shape) - 2))
    mask = keras.ops.pad(mask, [(0, 0), (1, missing)])
    in_front = keras.ops.maximum(span - 1 - (_ends_of(mask) - 2) % stride, 0) // 2
    moves = in_front - max(span - stride, 0) // 2
    sources = keras.ops.maximum(positions_of(mask)[1:] - moves, 0)
    return backend().take(values, sources), backend().take(mask, sources)


def _pad(call: Call, values: Any, mask: Any) -> _Frames:
    """Runs a `ZeroPadding` layer. Its zeros count as frames of each row."""
    before, after = keras.tree.flatten(call.operation.padding)[:2]
    outputs = call.operation(filled(values, mask))
    return _Frames(outputs, positions_of(outputs) < _ends_of(mask) + (before + after))


def _frames_joined_by(call: Call) -> int:
    """Returns how many frames a `Reshape` makes into one, or 0 if it does something else."""
    shapes = call.inputs()[0].shape, call.outputs.shape
    if any(len(x) < 3 or None in x[2:] for x in shapes):
        return 0
    count, rest = divmod(math.prod(shapes[1][2:]), math.prod(shapes[0][2:]))
    return 0 if rest else count


def _ends_of(mask: Any) -> Any:
    """Returns `[B, 1]`: the position after each row's last frame."""
    # A step in front serves a batch with no frames. Keras's `initial` fails on PyTorch's GPU.
    mask = keras.ops.pad(mask, [(0, 0), (1, 0)])
    return keras.ops.max(as_index(mask) * positions_of(mask), 1, keepdims=True)


def _taken_apart(tensor: Any, known: Any = None) -> _Frames:
    """Takes off any Keras mask. A frame counts if that keeps some of it, and `known` does too."""
    mask = mask_of(tensor)
    if mask is None or len(mask.shape) < 2:
        return _Frames(tensor, known)
    mask = keras.ops.cast(mask, "bool")
    if len(mask.shape) > 2:
        mask = keras.ops.any(mask, list(range(2, len(mask.shape))))
    return _Frames(backend().copy(tensor), mask if known is None else mask & known)


def _with_keras_mask(values: Any, mask: Any, reader: Any) -> Any:
    if mask is None:
        return values
    if getattr(reader, "autocast", False) and keras.backend.is_float_dtype(values.dtype):
        values = keras.ops.cast(values, reader.input_dtype)  # Keras 3.12's cast loses the mask.
    copy = backend().copy(values)
    set_keras_mask(copy, _for_keras(mask, values))
    return copy


def _for_keras(mask: Any, values: Any) -> Any:
    """Keras's layers take a mask with all axes of the values but the last."""
    if len(values.shape) <= 3:
        return mask
    return filled(keras.ops.ones_like(values[..., 0], "bool"), mask, False)
