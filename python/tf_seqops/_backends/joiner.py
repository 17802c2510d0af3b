"""Makes a Keras joiner give the same logits in both passes, where TensorFlow cannot rewind it."""

from collections.abc import Callable
from typing import Any

import keras

from seqops._ops.joint import MIXES_ITS_ROWS, Joiner
from tf_seqops._backends import scopes
from tf_seqops._transducer.joiner import ADDS_A_LOSS


def repeatable(layer: Any, join_fn: Callable[[Any, Any], Any]) -> Joiner:
    """Each tile gets noise of its own, from the states that the layer's generators have now."""
    weights = set(map(id, layer.weights))
    seeds = [x for x in layer.variables if id(x) not in weights]
    states = [keras.ops.copy(seed.value) for seed in seeds]
    for seed, state in zip(seeds, states, strict=True):
        seed.assign(keras.ops.stack([state[0], state[1] + 1]))
    values = scopes.current_values()

    def call(frames: Any, predictions: Any, number: Any) -> Any:
        own = {id(x): _for_tile(state, number) for x, state in zip(seeds, states, strict=True)}
        with scopes.isolated(values | own) as scope:
            logits = join_fn(frames, predictions)
        if scope.losses:
            raise ValueError(ADDS_A_LOSS)
        if any(k not in own and x is not values.get(k) for k, x in scope.state_mapping.items()):
            raise ValueError(
                "The joiner draws noise without a SeedGenerator of its own, or changes a variable, "
                + MIXES_ITS_ROWS
            )
        return logits

    return Joiner(call, is_random=bool(seeds))


def _for_tile(state: Any, number: Any) -> Any:
    """A state is a seed and a count of draws. This spreads out the counts of calls and tiles."""
    count = state[1] * 65_537 + keras.ops.cast(number, state.dtype) * 257
    return keras.ops.stack([state[0], count])
