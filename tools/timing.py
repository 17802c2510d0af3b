"""Times functions against each other on a machine whose speed drifts."""

import ctypes
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path


class SelfTimed:
    """A contender that measures its own turn, as one in another process must."""

    def median_seconds(self, repeats: int) -> float:
        raise NotImplementedError


Timed = Callable[[], object] | SelfTimed


def race(contenders: Mapping[str, Timed], rounds: int = 11, turn: float = 0.15) -> dict[str, float]:
    """Returns each one's median seconds for a call, over rounds in which all take turns.

    The default turn, in seconds, lets the previous library's threads stop spinning. Within one
    library, more and shorter turns even out more of the drift.
    """
    repeats = {}
    for name, call in contenders.items():
        median_seconds(call, 1)  # Traces and compiles.
        repeats[name] = max(1, min(500, int(turn / median_seconds(call, 1))))
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            turns[name].append(median_seconds(call, repeats[name]))
    return {name: statistics.median(seconds) for name, seconds in turns.items()}


def median_seconds(call: Timed, repeats: int) -> float:
    """Times calls that follow each other at once."""
    if isinstance(call, SelfTimed):
        return call.median_seconds(repeats)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def peak_megabytes(call: Callable[[], object]) -> float:
    """Returns how far a call raises resident memory, once all that is free has been given back.

    With oneDNN, TensorFlow keeps a pool that gives nothing back, so that pool's peak is added.
    """
    import tensorflow as tf

    def kilobytes(field: str) -> int:
        match = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
        assert match
        return int(match[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = kilobytes("VmRSS")
    try:
        tf.config.experimental.reset_memory_stats("CPU:0")
    except ValueError:  # It has no pool on this processor.
        call()
        return (kilobytes("VmHWM") - before) / 1e3
    held = tf.config.experimental.get_memory_info("CPU:0")["current"]
    call()
    tensors: int = tf.config.experimental.get_memory_info("CPU:0")["peak"] - held
    return (kilobytes("VmHWM") - before) / 1e3 + tensors / 1e6
