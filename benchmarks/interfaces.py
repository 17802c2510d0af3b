"""Calls a function of arrays through each framework, on its GPU if it has one."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Function = Callable[..., Any]
"""Takes an `Interface` and arrays, and returns an array."""


class Interface(abc.ABC):
    """`ops` is our package for the framework, and `xp` has the framework's own functions."""

    name: str
    ops: Any
    xp: Any

    def queue(
        self, function: Function, arrays: Sequence[np.ndarray], dtype: str | None = "float32"
    ) -> Callable[[], Any]:
        """Returns a call that starts the work, and gives the sum of the result and its gradients.

        The floats get the type `dtype`. If that is `None`, they stay as they are and get no
        gradient.
        """
        floats = [i for i, x in enumerate(arrays) if dtype and x.dtype == np.float32]
        given = [self.upload(x, dtype if i in floats else None) for i, x in enumerate(arrays)]
        return functools.partial(self.compiled(functools.partial(function, self), floats), *given)

    @abc.abstractmethod
    def upload(self, array: np.ndarray, dtype: str | None) -> Any: ...

    @abc.abstractmethod
    def compiled(self, function: Callable[..., Any], floats: list[int]) -> Callable[..., Any]:
        """Adds the sum, and the gradients for the arguments at these places."""

    @abc.abstractmethod
    def wait(self, results: Any) -> None: ...


class Torch(Interface):
    name = "torch"

    def __init__(self) -> None:
        import torch

        import seqops.torch

        self.ops, self.xp = seqops.torch, torch
        self._device = "cuda" if torch.cuda.is_available() else "cpu"

    def upload(self, array: np.ndarray, dtype: str | None) -> Any:
        tensor = self.xp.tensor(array, device=self._device)
        return tensor.to(getattr(self.xp, dtype)).requires_grad_() if dtype else tensor

    def compiled(self, function: Callable[..., Any], floats: list[int]) -> Callable[..., Any]:
        def step(*arrays: Any) -> Any:
            total, sources = function(*arrays).sum(), [arrays[i] for i in floats]
            return total.detach(), sources and self.xp.autograd.grad(total, sources)

        return step

    def wait(self, results: Any) -> None:
        if self._device == "cuda":
            self.xp.cuda.synchronize()


class Jax(Interface):
    name = "jax"

    def __init__(self) -> None:
        import jax

        import seqops.jax

        self.ops, self.xp, self._jax = seqops.jax, jax.numpy, jax

    def upload(self, array: np.ndarray, dtype: str | None) -> Any:
        return self.xp.asarray(array).astype(dtype or array.dtype)

    def compiled(self, function: Callable[..., Any], floats: list[int]) -> Callable[..., Any]:
        def total(*arrays: Any) -> Any:
            return function(*arrays).sum()

        def step(*arrays: Any) -> Any:
            if not floats:
                return total(*arrays), []
            return self._jax.value_and_grad(total, floats)(*arrays)

        return self._jax.jit(step)  # type: ignore[no-any-return]

    def wait(self, results: Any) -> None:
        self._jax.block_until_ready(results)


class TensorFlow(Interface):
    name = "tensorflow"

    def __init__(self, jit: bool) -> None:
        import tensorflow as tf

        import tf_seqops

        self.ops, self.xp, self.jit = tf_seqops, tf, jit

    def upload(self, array: np.ndarray, dtype: str | None) -> Any:
        return self.xp.identity(self.xp.cast(array, dtype or array.dtype))

    def compiled(self, function: Callable[..., Any], floats: list[int]) -> Callable[..., Any]:
        def step(*arrays: Any) -> Any:
            sources = [arrays[i] for i in floats]
            with self.xp.GradientTape() as tape:
                tape.watch(sources)
                total = self.xp.reduce_sum(function(*arrays))
            return total, sources and tape.gradient(total, sources)

        return self.xp.function(step, jit_compile=self.jit)  # type: ignore[no-any-return]

    def wait(self, results: Any) -> None:
        self.xp.test.experimental.sync_devices()
