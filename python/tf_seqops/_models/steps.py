"""What the model's steps of Keras need, in one form for all back ends."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

# Under a strategy, each replica has a thread.
_running = threading.local()


@contextlib.contextmanager
def running(model: Any, step: str) -> Iterator[None]:
    """Tells the model's `call` which step it is in. On JAX, only `call` can read the weights."""
    _running.step = model, step
    try:
        yield
    finally:
        del _running.step


def current(model: Any) -> str | None:
    owner, step = getattr(_running, "step", (None, None))
    return step if owner is model else None


def total(losses: list[Any]) -> Any:
    return sum(keras.ops.sum(keras.ops.cast(x, keras.config.floatx())) for x in losses)


def flattened(tokens: Any) -> tuple[Any, Any]:
    """Batches and replicas give different widths, which Keras can join only as flat lists."""
    batch, width = keras.ops.shape(tokens)
    return keras.ops.reshape(tokens, [-1]), keras.ops.full((batch,), width, "int32")


def to_rows(entries: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Turns `flattened` tokens into `[B, N]`, where N is the most tokens in one."""
    is_token = entries >= 0
    totals = np.cumsum(np.r_[False, is_token])
    lengths = np.diff(totals[np.cumsum(np.r_[0, widths])])
    rows = np.full([len(widths), lengths.max(initial=0)], -1, np.int32)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = entries[is_token]
    return rows
