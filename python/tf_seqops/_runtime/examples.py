"""The example calls, which drive the self-check, the tests of every op and the wheel's checks.

Each family of ops has its own in a file `examples.py`. Their arguments and results are batch-major.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class Array(NamedTuple):
    """An argument to be drawn at random."""

    shape: tuple[int | str, ...]
    """Its axes after the batch. "time" is one whose steps past `LENGTHS` are padding."""
    integers: range | None = None
    """Its values. With `None` they are floats."""


LENGTHS = Array((), range(0))


class Example(NamedTuple):
    ops: str
    """The op that it runs, and that of its gradient if there is one, without "SeqOps>"."""
    call: Callable[..., Any]
    arrays: list[Array]

    def arguments(self, batch: int, time: int, seed: int = 0) -> list[tf.Tensor]:
        random, results = np.random.default_rng(seed), []
        for array in self.arrays:
            shape = [batch, *(time if size == "time" else int(size) for size in array.shape)]
            values = range(3, time + 1) if array is LENGTHS else array.integers
            drawn = random.choice(values, shape) if values else random.normal(size=shape)
            results.append(tf.constant(drawn, tf.int32 if values else tf.float32))
        return results


def find_examples() -> dict[str, Example]:
    """Returns those of all families, by the names of their calls."""
    package = Path(__file__).parent.parent
    names = sorted(
        f"tf_seqops.{file.parent.name}.examples" for file in package.glob("*/examples.py")
    )
    found = (getattr(importlib.import_module(name), "EXAMPLES", ()) for name in names)
    return {example.call.__name__.strip("_"): example for family in found for example in family}
