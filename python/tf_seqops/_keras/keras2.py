"""What works under Keras 2, which is the package `tf_keras`, and the error for what does not."""

import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import keras
from packaging.version import Version

_NAME = "keras" if Version(keras.__version__).major < 3 else "tf_keras"


def is_symbolic(value: Any) -> bool:
    """Returns whether a functional model of Keras 2 is being built from a value."""
    return type(value).__module__.endswith("keras.src.engine.keras_tensor")


def call_in_a_layer(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Adds a call with some symbolic arguments to their functional model."""
    constants = {i: value for i, value in enumerate(arguments) if not is_symbolic(value)}
    count = len(arguments)

    def call(tensors: list[Any]) -> Any:
        given = iter(tensors)
        return function(*(constants[i] if i in constants else next(given) for i in range(count)))

    # Autocast would round labels and lengths that arrive as floats.
    layer = sys.modules[_NAME].layers.Lambda(call, autocast=False)
    return layer(list(filter(is_symbolic, arguments)))


def refusal(instance: object, function: str) -> TypeError:
    return TypeError(
        f"{type(instance).__name__} needs Keras 3, but tf_keras (Keras 2) is calling it. Build the "
        f"model with Keras 3, or use {function}."
    )


def refuse_as_caller(instance: object, function: str) -> None:
    """Raises if Keras 2 is the caller. It would drop our losses, or weigh them wrongly.

    Other libraries import it beside Keras 3, and it has no public sign of being the caller. So only
    the stack can tell, and a program without `tf_keras` never looks.
    """
    if _NAME in sys.modules and any(
        frame.f_globals.get("__name__", "").startswith("tf_keras.")
        for frame, _ in traceback.walk_stack(None)
    ):
        raise refusal(instance, function)
