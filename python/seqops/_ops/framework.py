"""What the calls in this folder need from a framework."""

import abc
import types
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np

Array = Any
"""A tensor of the framework."""

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def by_name(fields: Any) -> dict[str, Any]:
    """Does a named tuple's `_asdict`, which PyTorch 2.6 cannot compile."""
    return dict(zip(type(fields)._fields, fields, strict=True))


class Caller(Protocol):
    """All that it takes to chain ops. TensorFlow has this much, and converts arguments itself."""

    def call(self, op: str, /, **arguments: Any) -> Any:
        """Runs an op, and returns its one output or a named tuple of several.

        It takes inputs and attributes by name. Gradients flow as `gradients.GRADIENTS` says, and
        any other result is a constant. An output `updated_X` may overwrite the input X.
        """

    def cast(self, array: Array, dtype: Any) -> Array: ...

    def product(self, left: Array, right: Array, turned: tuple[bool, bool] = ...) -> Array:
        """Multiplies two batches of float64 matrices, after transposing those that are `turned`."""


class Framework(Caller):
    """PyTorch or JAX."""

    xp: Any
    """Its module of array functions. We use those that both have under NumPy's names."""

    def bind(
        self, function: Callable[Concatenate["Framework", _Arguments], _Result]
    ) -> Callable[_Arguments, _Result]:
        """Returns one of this folder's functions as the framework's own."""
        return types.MethodType(function, self)

    @property
    @abc.abstractmethod
    def index(self) -> Any:
        """The widest type of integers that it computes with."""

    @abc.abstractmethod
    def to_array(self, name: str, value: Any, like: Array = None) -> Array:
        """Converts an argument to a dense array of its own type, on the device of `like`."""

    @abc.abstractmethod
    def is_float(self, dtype: Any) -> bool: ...

    @abc.abstractmethod
    def known(self, array: Array) -> np.ndarray | None:
        """Returns floats' values, or `None` while tracing."""

    @abc.abstractmethod
    def keras_mask_of(self, array: Any) -> Array: ...

    @abc.abstractmethod
    def full(self, shape: Sequence[int], value: float, dtype: Any, like: Array) -> Array:
        """Returns a constant on the device of `like`."""

    @abc.abstractmethod
    def arange(self, count: int, like: Array) -> Array: ...

    @abc.abstractmethod
    def take(self, values: Array, places: Array) -> Array:
        """Takes `[B, N]` places along the second axis of `[B, T, ...]` values."""

    @abc.abstractmethod
    def put(self, array: Array, places: Array, values: Array) -> Array:
        """Returns the array with new values along its first axis. It may write in place."""

    @abc.abstractmethod
    def loop(self, goes_on: Callable[[Any], Array], step: Callable[[Any], Any], state: Any) -> Any:
        """Replaces the state with `step(state)` for as long as it `goes_on`."""

    @abc.abstractmethod
    def joined_scores(self, joint: Any) -> tuple[Array, Any]:
        """Runs the passes of a `joint.Joint`. Returns the scores with a gradient, and the grid."""

    def in_order_of_memory(self, logits: Array, time_major: bool) -> tuple[Array, bool]:
        """The kernels read both layouts, so logits that are a transposed view need no copy."""
        return logits, time_major

    def counted(self, count: Array, *lists: Array) -> list[Array]:
        """Cuts lists to the entries that count, unless sizes must be known while tracing."""
        return list(lists)
