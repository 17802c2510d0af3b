"""Derives a predictor's single step, which the searches need, from its layers."""

from typing import Any

import keras

from tf_seqops._keras.rows import as_index
from tf_seqops._models.graph import RECURRENT, Call, Graph
from tf_seqops._runtime import tf_internals

_CONVOLUTIONS = "Conv1D", "DepthwiseConv1D", "SeparableConv1D"


class Predictor:
    """Runs a predictor on whole labels or on one token. Its state is a flat list of tensors."""

    def __init__(self, model: Any) -> None:
        self._graph = Graph(model, keras.Input([None], dtype="int32"), _has_own_step)
        self._steppers = {id(call): self._stepper_of(call) for call in self._graph.calls}
        shapes = [x.shape for x in keras.tree.flatten(self._graph.outputs)]
        if len(shapes) != 1 or len(shapes[0]) != 3:
            raise ValueError(
                f"predictor must give one tensor [batch, tokens, features], but gives {shapes}."
            )
        self.shape: tuple[int | None, ...] = shapes[0]

    def check_classes(self, classes: int) -> None:
        """Raises if an embedding has no row for some class. On a GPU, it would give zeros."""
        for call in self._graph.calls:
            reads_tokens = call.kind() == "Embedding" and call.inputs()[0] is self._graph.source
            if reads_tokens and call.operation.input_dim < classes:
                raise ValueError(
                    f"The predictor's {call.describe()} has {call.operation.input_dim} rows, but "
                    f"the joiner has {classes} classes. The blank needs a row too."
                )

    def whole(self, tokens: Any, used: Any, training: bool | None) -> Any:
        """Takes `[B, V]` tokens and which of them are not padding, and returns `[B, V, P]`."""

        # A Sequential model's own call would round the tokens to its type, such as bfloat16.
        def apply(call: Call, values: list[Any]) -> list[Any]:
            mask = {"mask": used} if call.kind() == "BatchNormalization" else {}
            return list(keras.tree.flatten(call.run(_narrowed(call, values), training, **mask)))

        return self._graph.run(tokens, apply)[0]

    def initial_state(self, batch: Any) -> list[Any]:
        return list(keras.tree.flatten(self._nested_state(batch)))

    def step(self, tokens: Any, state: Any) -> tuple[Any, Any]:
        """Takes `[N]` tokens, and returns `[N, P]` and the next state."""
        earlier, later = iter(keras.tree.pack_sequence_as(self._nested_state(1), state)), []

        def apply(call: Call, values: list[Any]) -> list[Any]:
            stepper, values = self._steppers[id(call)], _narrowed(call, values)
            if stepper is None:
                return list(keras.tree.flatten(call.run(values, False)))
            output, following = stepper.step(values[0][:, 0], next(earlier))
            later.append(following)
            return [output if isinstance(stepper, _History) else output[:, None]]

        (predicted,) = self._graph.run(as_index(tokens)[:, None], apply)
        return predicted[:, 0], keras.tree.pack_sequence_as(state, keras.tree.flatten(later))

    def _nested_state(self, batch: Any) -> list[Any]:
        return [x.initial_state(batch) for x in self._steppers.values() if x is not None]

    def _stepper_of(self, call: Call) -> Any:
        """Returns what has the call's `step` and `initial_state`, or `None` if it needs none."""
        layer, kind = call.operation, call.kind()
        if kind == "Embedding" and layer.mask_zero:
            raise ValueError(
                f"The predictor's {call.describe()} has mask_zero=True, which would hide class 0 "
                "from it. Leave that out: the labels' padding never counts."
            )
        if call.is_positionwise():
            return None
        if len(call.inputs()) == 1 and not keras.tree.is_nested(call.outputs):
            if _has_own_step(layer):
                return _OwnStep(layer)
            if kind in RECURRENT and _runs_forwards(layer):
                return _Recurrence(layer)
            if _is_plain_convolution(call):
                if call.span() == 1 or self._is_padded_in_front(call):
                    return None
                if layer.padding == "causal":
                    return _CausalConvolution(call)
            if kind == "ZeroPadding1D" and all(map(self._is_padded_in_front, self._readers(call))):
                return _History(call, layer.padding[0])
        raise ValueError(
            f"The predictor's {call.describe()} cannot be run one token at a time. That works for "
            "an Embedding, for LSTMs and GRUs with return_sequences=True that go forwards and keep "
            "no state between calls, for causal convolutions, and for Keras's layers that work on "
            "each position. Wrap any other layer of that last kind in TimeDistributed. Or give it, "
            "or the whole predictor, the methods step(inputs, state) and initial_state(batch)."
        )

    def _readers(self, call: Call) -> list[Call]:
        """Returns the calls that read this one's result, or itself if there are none."""
        calls = self._graph.calls
        return [x for x in calls if any(y is call.outputs for y in x.inputs())] or [call]

    def _is_padded_in_front(self, call: Call) -> bool:
        """Returns whether it is a convolution that a `ZeroPadding1D` makes causal."""
        if not _is_plain_convolution(call) or call.operation.padding != "valid":
            return False
        return any(
            x.outputs is call.inputs()[0]
            and x.kind() == "ZeroPadding1D"
            and tuple(x.operation.padding) == (call.span() - 1, 0)
            and x.operation.data_format == "channels_last"
            for x in self._graph.calls
        )


class _OwnStep:
    def __init__(self, layer: Any) -> None:
        self._layer, self.initial_state = layer, layer.initial_state

    def step(self, inputs: Any, state: Any) -> Any:
        return tf_internals.with_callers_autograph(self._layer.step)(inputs, state)


class _Recurrence:
    def __init__(self, layer: Any) -> None:
        self._layer, self.initial_state = layer, layer.get_initial_state

    def step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        output, state = self._layer.cell(inputs, state, training=False)
        return keras.ops.cast(output, self._layer.compute_dtype), state


class _History:
    """Its state is the latest inputs, and its step gives those with the new one after them."""

    def __init__(self, call: Call, size: int) -> None:
        self._shape = size, call.inputs()[0].shape[-1]
        self._dtype = call.operation.compute_dtype

    def initial_state(self, batch: Any) -> Any:
        return keras.ops.zeros((batch, *self._shape), self._dtype)

    def step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        window = keras.ops.concatenate([state, keras.ops.cast(inputs, self._dtype)[:, None]], 1)
        return window, window[:, 1:]


class _CausalConvolution:
    def __init__(self, call: Call) -> None:
        self._call, self._history = call, _History(call, call.span() - 1)
        self.initial_state = self._history.initial_state

    def step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        window, state = self._history.step(inputs, state)
        return self._call.run([window], False)[:, -1], state


def _narrowed(call: Call, values: list[Any]) -> list[Any]:
    """Tokens are int32, but an embedding gets int64, with which it stays on a GPU."""
    if call.kind() == "Embedding":
        return values
    pairs = zip(values, call.inputs(), strict=True)
    return [keras.ops.cast(x, "int32") if spec.dtype == "int32" else x for x, spec in pairs]


def _has_own_step(layer: Any) -> bool:
    return all(callable(getattr(layer, name, None)) for name in ("step", "initial_state"))


def _runs_forwards(layer: Any) -> bool:
    return layer.return_sequences and not layer.go_backwards and not layer.stateful


def _is_plain_convolution(call: Call) -> bool:
    layer = call.operation
    return (
        call.kind() in _CONVOLUTIONS
        and layer.strides[0] == 1
        and layer.data_format == "channels_last"
    )
