"""The base of our layers."""

from collections.abc import Callable
from typing import Any

import keras

from tf_seqops._keras import keras2, masks
from tf_seqops._keras.inputs import require_keras_3
from tf_seqops._runtime import tf_internals


class Layer(keras.layers.Layer):
    """A layer without weights that does its own casting, and by default passes no mask on."""

    _settings: tuple[str, ...] = ()
    """The attributes that are arguments of the constructor, and so are saved."""

    def __init__(self, **kwargs: Any) -> None:
        require_keras_3()
        super().__init__(**kwargs)
        # Autocast would round labels, lengths and weights that arrive as floats.
        self.autocast = False
        self.supports_masking = True

    @tf_internals.without_autograph
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if keras2.is_symbolic((args, kwargs)):
            return keras2.call_in_a_layer(self, args, kwargs)
        # Keras gives `compute_mask` only a mask that was passed by name.
        names = list(self._call_signature.parameters)
        if names[-1] == "mask" and len(args) == len(names) and "mask" not in kwargs:
            args, kwargs = args[:-1], {**kwargs, "mask": args[-1]}
        return super().__call__(*args, **kwargs)

    def __repr__(self) -> str:
        return f"{super().__repr__()}{keras2.hint()}"

    def build(self, _: Any) -> None:
        pass

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> Any:
        return None

    def get_config(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in self._settings}
        return {**super().get_config(), **settings}

    def rematerialized_call(
        self, layer_call: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Callable[..., Any]:
        """Declines `keras.RematScope`, which would lose masks and the gradient of an added loss.

        It would save no memory, since these layers keep next to nothing for their gradients.
        """
        return layer_call

    def _check_mask(self, name: str, mask: Any, lengths: Any = None) -> None:
        """Applies `require_mask` to the argument `name`. `lengths` satisfy it too."""
        if self.require_mask and lengths is None:
            masks.require_mask(mask, name, self)

    def _refuse_remat(self, problem: str) -> None:
        """Raises if a model, layer or function around this layer is rematerialised."""
        if tf_internals.in_recompute_grad():
            raise RuntimeError(
                f"{type(self).__name__} runs inside a rematerialised model, layer or function, so "
                f"{problem}. Make what holds it outside keras.RematScope."
            )
