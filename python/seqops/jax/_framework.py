"""JAX, as the calls in `seqops._ops` see it."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from seqops import _native
from seqops._keras_masks import keras_mask_of
from seqops._ops.autograd import backward_of
from seqops._ops.framework import Framework
from seqops._ops.gradients import GRADIENTS
from seqops.jax import _joint
from seqops.jax._batching import batchable
from seqops.jax._kernels import kernel_of, register
from seqops.jax._mesh import varying_like


class Jax(Framework):
    """Unless x64 is on, JAX narrows 64-bit arrays wherever it computes with them.

    Some ops pass such arrays to each other. So whatever touches those turns x64 on for itself.
    """

    xp = jnp

    def call(self, op: str, /, **arguments: Any) -> Any:
        schema = _native.Op(op).schema
        inputs = tuple(name for name in schema.inputs if arguments.get(name) is not None)
        settings = tuple((name, arguments.get(name, x)) for name, x in schema.defaults.items())
        outputs = _compiled(op, inputs, settings)(*(arguments[name] for name in inputs))
        return schema.results._make(outputs) if len(outputs) > 1 else outputs[0]

    def cast(self, array: Any, dtype: Any) -> Any:
        with jax.enable_x64(True):
            return array.astype(dtype)

    def product(self, left: Any, right: Any, turned: tuple[bool, bool] = (False, False)) -> Any:
        return _PRODUCT(left.mT if turned[0] else left, right.mT if turned[1] else right)[0]

    @property
    def index(self) -> Any:
        return jax.dtypes.canonicalize_dtype(np.int64)

    def to_array(self, name: str, value: Any, like: Any = None) -> Any:
        if isinstance(value, jax.Array):
            return value
        if value is None or hasattr(value, "todense"):
            raise TypeError(f"{name} must be a dense array, but is {type(value).__name__}.")
        if hasattr(value, "__jax_array__") or any(
            isinstance(x, jax.Array) for x in jax.tree.leaves(value)
        ):
            return jnp.asarray(value)
        try:
            given = np.asarray(value)
            array = given.astype(jax.dtypes.canonicalize_dtype(given.dtype))
            converted = jnp.asarray(array)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} does not convert to a dense array: {error}") from None
        if given.dtype.kind in "iu" and not np.array_equal(array, given):
            raise ValueError(f"{name} has a value that does not fit {array.dtype}, and x64 is off.")
        return converted

    def is_float(self, dtype: Any) -> bool:
        return bool(jnp.issubdtype(dtype, jnp.floating))

    def known(self, array: Any) -> np.ndarray | None:
        return None if isinstance(array, jax.core.Tracer) else np.asarray(array)

    def keras_mask_of(self, array: Any) -> Any:
        return keras_mask_of(array)

    def full(self, shape: Sequence[int], value: float, dtype: Any, like: Any) -> Any:
        with jax.enable_x64(True):
            return varying_like([jnp.full(shape, value, dtype)], [like])[0]

    def arange(self, count: int, like: Any) -> Any:
        return jnp.arange(count, dtype=jnp.int32)

    def take(self, values: Any, places: Any) -> Any:
        places = self.cast(places, jnp.int32)[(..., *[None] * (values.ndim - 2))]
        return jnp.take_along_axis(values, places, 1)

    def put(self, array: Any, places: Any, values: Any) -> Any:
        with jax.enable_x64(True):
            return array.at[places].set(values)

    def loop(self, goes_on: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
        return jax.lax.while_loop(goes_on, step, state)

    def joined_scores(self, joint: Any) -> tuple[Any, Any]:
        return _joint.joined_scores(self, joint)


JAX = Jax()
register()


def _product(left: Any, right: Any) -> Any:
    with jax.enable_x64(True):
        return (left @ right,)


_PRODUCT = jax.jit(batchable(jax.jit(_product), ([0, 0], [0])))


@functools.lru_cache(1024)
def _compiled(op: str, inputs: tuple[str, ...], settings: tuple[tuple[str, Any], ...]) -> Any:
    """Returns a function from these inputs of an op to a tuple of its outputs."""
    kernel = kernel_of(op, inputs, dict(settings))
    if op not in GRADIENTS:
        return jax.jit(lambda *x: kernel(*jax.lax.stop_gradient(varying_like(x, x))))
    gradient, call = GRADIENTS[op], jax.custom_vjp(kernel)
    saving = tuple((name, True if name == "save_for_gradient" else x) for name, x in settings)

    def forward(*arrays: Any) -> Any:
        # This call can be differentiated too, which a second derivative needs.
        outputs = _compiled(op, inputs, saving)(*arrays)
        given = dict(zip(inputs, arrays, strict=True))
        named = given | _native.Op(op).schema.results._make(outputs)._asdict()
        floats = tuple(name for name, x in given.items() if JAX.is_float(x.dtype))
        backward = backward_of(op, floats)
        kept = {name: named.get(name) for name in backward.keeps}
        if saving != settings:  # The results must have the shapes of a call that saves nothing.
            pairs = zip(outputs, jax.eval_shape(kernel, *arrays), strict=True)
            outputs = tuple(jax.lax.slice(x, (0,) * x.ndim, y.shape) for x, y in pairs)
        finish = functools.partial(pull_back, backward, backward.outlines(given))
        return outputs, jax.tree_util.Partial(finish, kept)  # JAX sees only the arrays in it.

    def pull_back(backward: Any, outlines: Any, kept: Any, grads: Any) -> Any:
        grad = grads[gradient.output]
        is_wide = any(x.dtype == np.float64 for x in (grad, *outlines.values()))
        with jax.enable_x64(True) if is_wide else contextlib.nullcontext():
            found = backward(JAX, dict(settings) | outlines | kept, grad)
        return tuple(found.get(name) for name in inputs)

    call.defvjp(forward, lambda saved, grads: saved(grads))
    return jax.jit(lambda *arrays: call(*varying_like(arrays, arrays)))
