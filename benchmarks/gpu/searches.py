"""The searches, which only TensorFlow has."""

from collections.abc import Callable
from typing import Any

from benchmarks import generation, transducer_model, transducer_search


def searches(jit: bool, small: bool) -> dict[str, Callable[[], Any]]:
    time = 4 if small else transducer_model.TIME
    calls = {
        "Greedy `transducer_decode`": transducer_search.search(1, time, jit),
        "Its beam of 4": transducer_search.search(4, time, jit),
        "32 steps of `beam_search`": generation.Writer(64 if small else 32_000).search(32, jit),
    }
    if not jit:  # A decoder never runs under XLA.
        calls["`decoder.transduce`"] = transducer_search.read_text(time)
    return calls
