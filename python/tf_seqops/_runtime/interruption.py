"""Lets Ctrl-C stop a long kernel. Python acts on a signal only between two of its own steps."""

import concurrent.futures
import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

import tensorflow as tf

from tf_seqops._runtime import library
from tf_seqops._runtime.turns import out_of_turn

_Result = TypeVar("_Result")

# Below this many steps, a thread would cost a noticeable share of the time.
_LONG_JOB = 1e7


def interruptibly(job: Callable[[], _Result], steps: Callable[[], float]) -> _Result:
    """Returns `job()`, which runs one of our kernels on the CPU.

    A long eager job runs on another thread, so that this one is free to be interrupted. It then
    tells the kernel to stop, as tf_ops/core/host/interruption.h describes.

    Args:
        job: What to run.
        steps: Tells how long it takes at worst, in steps of about 20 ns. Only eager calls ask.
    """
    if (
        not tf.executing_eagerly()
        or steps() < _LONG_JOB
        or threading.current_thread() is not threading.main_thread()
        or not threading.main_thread().is_alive()  # Python is exiting, and starts no thread.
    ):
        return job()
    stop = ctypes.c_int32(0)

    def run() -> _Result:
        library.require("A kernel").functions.seqops_watch(ctypes.byref(stop))
        with tf.device("CPU:0"):
            return job()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        try:
            future = thread.submit(run)
            # A wait without a limit would miss a signal that reaches another thread.
            while not out_of_turn(concurrent.futures.wait, [future], 0.1).done:
                pass
        except BaseException:
            stop.value = 1
            raise
    return future.result()
