"""A Keras model as a list of calls, which can be run again with another rule for each layer."""

import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

RECURRENT = "GRU", "LSTM", "RNN", "SimpleRNN"
_SLIDING = re.compile(r"((Depthwise|Separable)?Conv|(Max|Average)Pooling)[123]D")
# Keras's layers and ops that treat each position by itself, unless their `axis` is that of time.
_POSITIONWISE = """
    Activation ActivityRegularization AlphaDropout BatchNormalization Dense Dropout ELU Embedding
    GaussianDropout GaussianNoise Identity LayerNormalization LeakyReLU Normalization PReLU ReLU
    Rescaling RMSNormalization Softmax SpatialDropout1D TimeDistributed UnitNormalization
    Add Average Concatenate Divide Maximum Minimum Multiply Power Subtract TrueDivide
    Abs Absolute Cast Clip Exp ExpandDims Log Log1p Negative OneHot Split Sqrt Square Squeeze
    Elu Gelu Glu LeakyRelu LogSoftmax Relu Sigmoid Silu Softplus Tanh
"""


class Call(NamedTuple):
    """One call of a layer, or of a function of `keras.ops`."""

    operation: Any
    args: Any
    kwargs: dict[str, Any]
    outputs: Any
    """Its tensors are symbolic, as are those among the arguments."""

    def inputs(self) -> list[Any]:
        return [x for x in keras.tree.flatten([self.args, self.kwargs]) if _is_symbolic(x)]

    def kind(self) -> str:
        """Returns the name of one of Keras's own classes, or "", since a subclass may differ."""
        kind = type(self.operation)
        return kind.__name__ if kind.__module__.startswith("keras.") else ""

    def describe(self) -> str:
        return f"{type(self.operation).__name__} {self.operation.name!r}"

    def is_positionwise(self) -> bool:
        """Returns whether each position of the result depends on that position alone."""
        if self.kind() not in _POSITIONWISE.split():
            return False
        arguments = keras.tree.flatten([self.args, self.kwargs])
        if any(len(getattr(x, "shape", ())) > 1 and not _is_symbolic(x) for x in arguments):
            return False  # Such a constant may have a value for each position.
        if not hasattr(self.operation, "axis"):
            return True
        rank = max(len(x.shape) for x in [*self.inputs(), *keras.tree.flatten(self.outputs)])
        return all(x is not None and x % rank > 1 for x in keras.tree.flatten(self.operation.axis))

    def slides(self) -> bool:
        """Returns whether it is a convolution or a pooling."""
        return bool(_SLIDING.fullmatch(self.kind()))

    def span(self) -> int:
        """Returns how many positions the window of a convolution or a pooling covers."""
        layer = self.operation
        if "Pooling" in self.kind():
            return int(layer.pool_size[0])
        return int(layer.dilation_rate[0] * (layer.kernel_size[0] - 1) + 1)

    def run(self, values: list[Any], training: bool | None, **kwargs: Any) -> Any:
        """Calls the operation with a value for each of its `inputs`."""
        if not self.slides() or tf.distribute.get_strategy().num_replicas_in_sync == 1:
            return self._call(values, training, kwargs)
        # A replica may get no rows, for which oneDNN's convolution gives its input's shape.
        batch, others = keras.ops.shape(values[0])[0], [(0, 0)] * (len(values[0].shape) - 1)
        rows = keras.ops.pad(values[0], [(0, keras.ops.maximum(1 - batch, 0)), *others])
        rows.set_shape([None, *values[0].shape[1:]])
        return self._call([rows], training, kwargs)[:batch]

    def _call(self, values: list[Any], training: bool | None, kwargs: dict[str, Any]) -> Any:
        given = iter(values)
        args, own = keras.tree.map_structure(
            lambda x: next(given) if _is_symbolic(x) else x, (self.args, self.kwargs)
        )
        if isinstance(self.operation, keras.layers.Layer) and training is not None:
            kwargs["training"] = training if own.get("training") is None else own["training"]
        return self.operation(*args, **(own | kwargs))


class Graph:
    """The calls that lead from a model's one input to its outputs, with nested models spelt out.

    Any other layer is one call, and so is a model for which `keeps_whole` is true.
    """

    def __init__(
        self, model: Any, source: Any, keeps_whole: Callable[[Any], bool] = lambda _: False
    ) -> None:
        self.calls: list[Call] = []
        self.source, self._keeps_whole = source, keeps_whole
        with warnings.catch_warnings():
            # Keras warns of each convolution that would drop a mask, but we carry it through.
            warnings.filterwarnings("ignore", ".*does not support masking")
            if not model.built:
                model(source)
            self.outputs = self._record(model, source)

    def run(self, value: Any, apply: Callable[[Call, list[Any]], list[Any]]) -> list[Any]:
        """Returns a value for each output. `apply` gives those of a call from its inputs' own."""
        values = {id(self.source): value}
        for call in self.calls:
            results = apply(call, [values[id(x)] for x in call.inputs()])
            values.update(zip(map(id, keras.tree.flatten(call.outputs)), results, strict=True))
        return [values[id(x)] for x in keras.tree.flatten(self.outputs)]

    def _record(self, operation: Any, *args: Any, **kwargs: Any) -> Any:
        opens = len(args) == 1 and not self._keeps_whole(operation)
        opens = opens and all(x is None for x in keras.tree.flatten(kwargs))
        if opens and type(operation) is keras.Sequential:
            (outputs,) = args
            for layer in operation.layers:
                outputs = self._record(layer, outputs)
            return outputs
        if opens and type(operation).__name__ == "Functional":
            return self._record_functional(operation, args[0])
        outputs = operation(*args, **kwargs)
        self.calls.append(Call(operation, args, kwargs, outputs))
        return outputs

    def _record_functional(self, model: Any, given: Any) -> Any:
        """Cloning is Keras's one public way to visit each call of a functional model."""
        recorded = {
            id(own): x for own, x in zip(model.inputs, keras.tree.flatten(given), strict=True)
        }

        def visit(operation: Any, *args: Any, **kwargs: Any) -> Any:
            ours = keras.tree.map_structure(lambda x: recorded.get(id(x), x), (args, kwargs))
            results = self._record(operation, *ours[0], **ours[1])
            clones = operation(*args, **kwargs)
            pairs = zip(keras.tree.flatten(clones), keras.tree.flatten(results), strict=True)
            recorded.update((id(clone), result) for clone, result in pairs)
            return clones

        clone = keras.models.clone_model(model, model.input, lambda x: x, visit)
        outputs = keras.tree.map_structure(lambda x: recorded[id(x)], clone.output)
        return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, keras.KerasTensor)
