"""The user's joiner, traced once so that the backward pass can repeat what the forward pass did."""

import functools
import inspect
import re
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from seqops._ops.joint import MIXES_ITS_ROWS
from tf_seqops._arguments import convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import known_size, size_of
from tf_seqops._transducer import softmaxes
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.rewind import Snapshot

_DRAWS = re.compile(r"Rng|Stateless(?!If|While|Case)|Stateful(?!PartitionedCall)")
_WRITES = re.compile(r"Assign\w*VariableOp|ResourceScatter")
ADDS_A_LOSS = (
    "A layer in the joiner has an activity_regularizer, or calls add_loss. The joiner sees only "
    "some cells at a time, so that loss cannot count. Move it to the encoder or the predictor, or "
    "use a kernel_regularizer."
)


class Outline(NamedTuple):
    """What the loss must know of a joiner before it joins any cell."""

    width: Any
    """The logits of a cell: an int, if that is known while tracing."""
    dtype: tf.DType
    """That of `join_fn`'s result. The logarithms of probabilities may have a wider one."""


# For each joiner that has passed the checks below in an eager call: its outline for each kind of
# inputs.
_outlines: "weakref.WeakKeyDictionary[Any, dict[Any, Outline]]" = weakref.WeakKeyDictionary()


def last_outline(join_fn: Callable[..., Any], sides: list[tf.Tensor]) -> Outline | None:
    """Returns what this joiner, or one with its code, was like. It may have changed since."""
    return _outlines_of(join_fn).get(_specs_of(sides))


def _outlines_of(join_fn: Any) -> dict[Any, Outline]:
    """A training step often makes a new function each time, so a function is known by its code."""
    if isinstance(join_fn, functools.partial):
        return _outlines_of(join_fn.func)
    code = getattr(inspect.unwrap(join_fn), "__code__", join_fn)
    try:
        return _outlines.setdefault(getattr(join_fn, "__self__", code), {})
    except TypeError:  # Not every callable can be a key.
        return {}


def _specs_of(sides: list[tf.Tensor]) -> tuple[tf.TensorSpec, ...]:
    return tuple(tf.TensorSpec([None, known_size(x, 2)], x.dtype) for x in sides)


def join(
    join_fn: Callable[..., Any], frames: tf.Tensor, predictions: tf.Tensor, options: Options
) -> tuple[tf.Tensor, Outline]:
    """Returns `[N, C]` logits for `[N, E]` frames and `[N, P]` predictions."""
    values = join_checked(join_fn, frames, predictions, options)
    outline = Outline(known_size(values, 1), values.dtype)
    if options.from_logits is False:
        values = softmaxes.to_log_probs(values, tf.constant(True), ["cell"], options)
    return values, outline


class Joiner:
    """A trace of `join`, which is its `call`."""

    outline: Outline

    def __init__(
        self, join_fn: Callable[..., Any], sides: list[tf.Tensor], options: Options
    ) -> None:
        """Takes the whole `[B, T, E]` and `[B, V, P]` tensors."""

        def logits_of(frames: tf.Tensor, predictions: tf.Tensor) -> tf.Tensor:
            logits, self.outline = join(join_fn, frames, predictions, options)
            return logits

        def trace() -> Any:
            return tf.function(logits_of, autograph=False).get_concrete_function(*_specs_of(sides))

        self.call = trace()
        self.variables = list(self.call.trainable_variables)
        self.tensors = [x for x in self.call.captured_inputs if x.dtype.is_floating]
        """What it reads from outside, such as tied weights. Those need gradients too."""
        self.is_random = _check_repeatable(self.call.graph)
        _refuse_added_losses(self.call.graph, trace)

        if self.outline.width is None:
            probe = (tf.zeros([1, size_of(x, 2)], x.dtype) for x in sides)
            self.outline = self.outline._replace(width=size_of(self.call(*probe), 1))
        if tf.executing_eagerly():
            _outlines_of(join_fn)[_specs_of(sides)] = self.outline

    def snapshots(self) -> tuple[Snapshot, Snapshot]:
        """Returns the states of its random generators, and its other variables.

        The first change at every call. The others seldom need to be written for a second pass.
        """
        seeds: list[Any] = []
        others: list[Any] = []
        for variable in self.call.variables:
            (seeds if self.is_random and variable.dtype.is_integer else others).append(variable)
        # Parameter servers take other workers' updates all the while, which a write would undo.
        strategy = tf.distribute.get_strategy()
        is_shared = isinstance(strategy, tf.distribute.experimental.ParameterServerStrategy)
        return Snapshot(seeds), Snapshot([] if is_shared else others)


def join_checked(
    join_fn: Callable[..., Any], encoded: tf.Tensor, predicted: tf.Tensor, options: Options
) -> tf.Tensor:
    """Calls the user's joiner, and checks the type, the shape and the last op of its result."""
    name = "the result of join_fn"
    logits = tf_internals.with_callers_autograph(join_fn)(encoded, predicted)
    logits = convert.to_floats(name, logits)
    softmaxes.refuse_softmax_op(logits, options)
    result = Argument(name, logits, ("cells", "classes"))
    return conform(Argument("its input", encoded, ("cells", "features")), result)[1]


def _refuse_added_losses(graph: tf.Graph, trace: Callable[[], Any]) -> None:
    """Raises if a Keras layer in the joiner calls `add_loss`, whose tensor could not leave it.

    Keras tells of such calls only in a scope that changes how variables work, which takes a second
    trace. That is spared if the joiner's `graph` uses every float that it computes.
    """
    results = {x.op for x in graph.outputs}
    has_loose_end = any(
        op.inputs and op not in results and x.dtype.is_floating and not x.consumers()
        for op in graph.get_operations()
        for x in op.outputs
    )
    if not has_loose_end or not hasattr(keras, "StatelessScope"):  # Keras 2 lacks it.
        return
    with keras.StatelessScope(collect_losses=True) as scope:
        trace()
    if scope.losses:
        raise ValueError(ADDS_A_LOSS)


def _check_repeatable(graph: tf.Graph) -> bool:
    """Raises if a second run could not give the same logits. Returns whether it draws any noise."""
    definition = graph.as_graph_def()
    nodes = [*definition.node, *(x for f in definition.library.function for x in f.node_def)]
    for node in nodes:
        if "seed2" in node.attr:
            raise ValueError(
                f"join_fn draws random numbers with {node.op}, as tf.nn.dropout does. It runs "
                "again for the gradient, where those would differ. Use keras.layers.Dropout or a "
                "tf.random.Generator, whose numbers can be repeated."
            )
        written = node.attr["dtype" if "dtype" in node.attr else "T"].type
        if _WRITES.match(node.op) and tf.as_dtype(written).is_floating:
            raise ValueError(f"join_fn changes a float variable, {MIXES_ITS_ROWS}")
    return any(_DRAWS.match(node.op) for node in nodes)
