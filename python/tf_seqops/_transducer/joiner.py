"""The user's joiner, traced once so that the backward pass can repeat what the forward pass did."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import known_size

_DRAWS = re.compile(r"Rng|Stateless(?!If|While|Case)|Stateful(?!PartitionedCall)")
_WRITES = re.compile(r"Assign\w*VariableOp|ResourceScatter")


class Joiner:
    """Gives `[N, C]` logits for `[N, E]` frames and `[N, P]` predictions."""

    def __init__(
        self, join_fn: Callable[..., Any], encoded: tf.Tensor, predicted: tf.Tensor
    ) -> None:
        """Takes the whole `[B, T, E]` and `[B, V, P]` tensors."""

        def join(*sides: tf.Tensor) -> tf.Tensor:
            return join_checked(join_fn, *sides)

        specs = [tf.TensorSpec([None, known_size(x, 2)], x.dtype) for x in (encoded, predicted)]
        self.call = tf.function(join, autograph=False).get_concrete_function(*specs)
        (logits,) = self.call.outputs
        self.dtype: tf.DType = logits.dtype
        self.variables = list(self.call.trainable_variables)
        self.tensors = [x for x in self.call.captured_inputs if x.dtype.is_floating]
        """What it reads from outside, such as tied weights. Those need gradients too."""
        self.is_random = _check_repeatable(self.call.graph)
        self._seeds = [x for x in self.call.variables if x.dtype.is_integer and self.is_random]

        self.width: Any = known_size(logits, 1)
        """The logits of a cell: an int, if that is known while tracing."""
        if self.width is None:
            probe = (tf.zeros([1, tf.shape(x)[2]], x.dtype) for x in (encoded, predicted))
            self.width = tf.shape(self.call(*probe))[1]

    def read_seeds(self) -> list[tf.Tensor]:
        """Returns the states of its random generators."""
        return [tf.raw_ops.ReadVariableOp(resource=x.handle, dtype=x.dtype) for x in self._seeds]

    @contextlib.contextmanager
    def seeded(self, states: list[tf.Tensor]) -> Iterator[None]:
        """Sets its random generators, before the ops that are made inside."""
        # Under a strategy, a handle is this replica's own.
        writes = [
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=state)
            for variable, state in zip(self._seeds, states, strict=True)
        ]
        with tf.control_dependencies(writes):
            yield


def join_checked(
    join_fn: Callable[..., Any], encoded: tf.Tensor, predicted: tf.Tensor
) -> tf.Tensor:
    """Calls the user's joiner, and checks the type and shape of its logits."""
    name = "the result of join_fn"
    logits = tf_internals.with_callers_autograph(join_fn)(encoded, predicted)
    logits = Argument(name, convert.to_floats(name, logits), ("cells", "classes"))
    return conform(Argument("its input", encoded, ("cells", "features")), logits)[1]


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
            raise ValueError(
                "join_fn changes a float variable, as batch normalisation does in training. It "
                "sees only some cells at a time, and runs again for the gradient, so each cell's "
                "logits must depend on that cell alone. Layer normalisation is fine."
            )
    return any(_DRAWS.match(node.op) for node in nodes)
