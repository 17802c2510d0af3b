"""Makes a Keras joiner give the same logits in both passes, where TensorFlow cannot rewind it."""

from collections.abc import Callable
from typing import Any

import keras

from seqops._ops.joint import MIXES_ITS_ROWS, Joiner
from tf_seqops._backends import scopes
from tf_seqops._transducer.joiner import ADDS_A_LOSS

# A seed generator's state is a seed, and a count of its draws. These spread out the counts of
# different calls and tiles.
_FOR_A_CALL, _FOR_A_TILE = 65_537, 257


def repeatable(layer: Any, join_fn: Callable[[Any, Any], Any]) -> Joiner:
    """Each tile gets noise of its own, from the states that the layer's generators have now."""
    weights = set(map(id, layer.weights))
    seeds = [x for x in layer.variables if id(x) not in weights]
    one_draw = keras.ops.convert_to_tensor([0, 1], seeds[0].dtype) if seeds else None
    states = [keras.ops.copy(seed.value) for seed in seeds]
    for seed, state in zip(seeds, states, strict=True):
        seed.assign(state + one_draw)
    values = scopes.current_values()

    def call(frames: Any, predictions: Any, number: Any) -> Any:
        steps = one_draw * keras.ops.cast(number, seeds[0].dtype) * _FOR_A_TILE if seeds else None
        own = {
            id(seed): state * (1 + one_draw * (_FOR_A_CALL - 1)) + steps
            for seed, state in zip(seeds, states, strict=True)
        }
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
