"""Has the eager calls of several threads take turns at their stock ops, beside a GPU.

There, TensorFlow passes an eager op's sizes to the host through one mailbox for all threads. So two
threads in the same stock op, such as `tf.range` or `tf.stack`, can get each other's results.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

_Result = TypeVar("_Result")
_turn, _this_thread = threading.Lock(), threading.local()


def has_only_a_cpu() -> bool:
    """Returns whether no accelerator is visible, so that tensors are sure to be on the host."""
    return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())


def in_turn(function: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> _Result:
    """Runs a function that may call stock ops eagerly."""
    # A strategy's replicas already take turns, and may wait for each other inside the function.
    if has_only_a_cpu() or _has_the_turn() or tf.distribute.has_strategy():
        return function(*args, **kwargs)
    try:
        _take()
        return function(*args, **kwargs)
    finally:
        _give_back()


def out_of_turn(function: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> _Result:
    """Lets other threads go on while one of our kernels runs, which needs no such care."""
    if not _has_the_turn():
        return function(*args, **kwargs)
    _give_back()
    try:
        return function(*args, **kwargs)
    finally:
        _take()


def _has_the_turn() -> bool:
    return getattr(_this_thread, "has_it", False)


def _take() -> None:
    _this_thread.has_it = _turn.acquire()


def _give_back() -> None:
    if _has_the_turn():  # Ctrl-C may have ended the wait for it.
        _this_thread.has_it = False
        _turn.release()
