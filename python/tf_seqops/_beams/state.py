"""The caller's state in a beam search."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert, shapes
from tf_seqops._beams.tile_batch import tile_rows
from tf_seqops._stock.axes import known_size


class BeamState:
    """Turns the nest that the step function sees into the flat list that the loop carries."""

    def __init__(self, initial_state: Any, start_tokens: tf.Tensor, width: int) -> None:
        self._nest = tf.nest.map_structure(lambda leaf: _tile(leaf, width), initial_state)
        batch = known_size(start_tokens, 0)
        self.rows = None if batch is None else batch * width
        """B * W, if it is known while tracing."""
        self.initial = [
            tensor if _is_shared(tensor) else _with_rows(tensor, start_tokens, width)
            for tensor in tensors_of(self._nest)
        ]

    def pack(self, tensors: list[tf.Tensor]) -> Any:
        """Puts the loop's flat tensors back into the caller's nest."""
        remaining = iter(tensors)
        return tf.nest.map_structure(lambda x: None if x is None else next(remaining), self._nest)

    def reorder(self, nest: Any, sources: tf.Tensor) -> list[tf.Tensor]:
        """Gives each of the `[B * W]` beams the rows of `nest` that belong to its source."""
        if outline(nest) != outline(self._nest):
            raise ValueError(
                "step_fn must return state with the structure of initial_state: "
                f"{outline(self._nest)} became {outline(nest)}."
            )
        results = []
        for old, new in zip(self.initial, tensors_of(nest), strict=True):
            new = _like(old, convert.to_tensor("state", new))
            results.append(new if _is_shared(old) else tf.gather(new, sources))
            results[-1].set_shape(old.shape)
        return results


def _is_shared(tensor: tf.Tensor) -> bool:
    """A scalar belongs to all beams."""
    return bool(tensor.shape.rank == 0)


def _tile(leaf: Any, width: int) -> tf.Tensor | None:
    tensor = None if leaf is None else convert.to_tensor("initial_state", leaf)
    if tensor is None or _is_shared(tensor):
        return tensor
    return tile_rows("initial_state", tensor, width)


def outline(nest: Any) -> Any:
    """Returns a nest's structure. Lists and tuples count alike, since Keras's cells swap them."""
    if isinstance(nest, Mapping):
        return {key: outline(value) for key, value in nest.items()}
    if isinstance(nest, list | tuple):
        return [outline(value) for value in nest]
    if tf.nest.is_nested(nest):
        return type(nest).__name__, outline(tf.nest.flatten(nest))
    return None if nest is None else "tensor"


def tensors_of(nest: Any) -> list[Any]:
    return [leaf for leaf in tf.nest.flatten(nest) if leaf is not None]


def _with_rows(tiled: tf.Tensor, start_tokens: tf.Tensor, width: int) -> tf.Tensor:
    """Requires that a tensor had a row for each start token."""
    known, batch = known_size(tiled, 0), known_size(start_tokens, 0)
    message = "initial_state and start_tokens differ in their batch axis: "
    if known is not None and batch is not None:
        if known != batch * width:
            raise ValueError(f"{message}{known // width} and {batch}.")
        return tiled
    shape, size = tf.shape(tiled), tf.shape(start_tokens)[0]
    return shapes.with_shape(
        tiled,
        tf.concat([[size * width], shape[1:]], 0),
        lambda: [message, shape[0] // width, " and ", size, "."],
    )


def _like(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    """Requires that the step function kept a tensor's type and shape."""
    if new.dtype != old.dtype:
        raise TypeError(
            f"step_fn must keep the types of its state: {old.dtype.name} became {new.dtype.name}."
        )
    message = "step_fn must keep the shapes of its state, so give a cache its full length: "
    if not new.shape.is_compatible_with(old.shape):
        raise ValueError(f"{message}{old.shape} became {new.shape}.")
    if old.shape.is_fully_defined() and new.shape.is_fully_defined():
        return new
    shape = tf.shape(old)
    return shapes.with_shape(new, shape, lambda: [message, shape, " became ", tf.shape(new), "."])
