"""Stores the parts of a model so that they share, once loaded, what they shared before."""

import itertools
from collections.abc import Iterator
from typing import Any

import keras


def serialize_parts(parts: dict[str, Any]) -> dict[str, Any]:
    """Returns each part's config. Raises if Keras would write a file that it cannot load."""
    shares_weights = False
    for (name, part), (other_name, other) in itertools.combinations(parts.items(), 2):
        theirs = set(map(id, _called_layers(other)))
        if shared := [x.name for x in _called_layers(part) if id(x) in theirs and x.weights]:
            raise ValueError(
                f"The {name} and the {other_name} both call the layer {shared[0]!r}, which Keras "
                "cannot restore from a .keras file. Use save_weights."
            )
        shares_weights |= not set(map(id, part.weights)).isdisjoint(map(id, other.weights))
    # Keras marks a shared layer when it meets it again, which is too late for a config that has
    # been copied by then. In a second pass, it has met them all.
    for _ in range(1 + shares_weights):
        configs = {name: keras.saving.serialize_keras_object(x) for name, x in parts.items()}
    return configs


def _called_layers(layer: Any) -> Iterator[Any]:
    """Yields the layers of a Sequential or functional model, at any depth."""
    for inner in layer.layers if isinstance(layer, keras.Sequential | keras.Function) else ():
        yield inner
        yield from _called_layers(inner)
