"""`beam_search`: what it adds to a step, and a whole search beside other libraries."""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

import tf_seqops
from benchmarks.environments import python_with_addons
from benchmarks.remote import Remote
from benchmarks.report import Figures, milliseconds, span, table
from tools import toolchain
from tools.shapes import BEAM_STEP
from tools.timing import race

_BATCH, _WIDTH, _VOCABULARY = BEAM_STEP
_MODES = {"graph": False, "xla": True}
_EVERY_BAN = {"min_length": 2**20, "no_repeat_ngram_size": 3}


class Writer:
    """A model that does nothing but write its logits, which it copies from a small table."""

    _ROWS = 16

    def __init__(self, vocabulary: int, dtype: tf.DType = tf.float32) -> None:
        self._table = tf.cast(tf.random.stateless_normal([self._ROWS, vocabulary], [0, 0]), dtype)

    def search(self, steps: int, jit: bool, **options: Any) -> Callable[[], Any]:
        def searched(logits: tf.Tensor, start: tf.Tensor) -> Any:
            def step(tokens: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
                return tf.gather(logits, tokens % self._ROWS), state

            end = 0 if options else None
            return tf_seqops.beam_search(
                step, (), start, end, beam_width=_WIDTH, max_length=steps, **options
            )

        call = functools.partial(
            tf.function(searched, jit_compile=jit), self._table, tf.range(_BATCH)
        )
        assert tf.reduce_min(call().lengths) == steps
        return call

    def alone(self, steps: int, jit: bool) -> Callable[[], Any]:
        """The loop carries the logits and reads one of each row, so that they must be written."""

        def written(logits: tf.Tensor, start: tf.Tensor) -> Any:
            def step(t: tf.Tensor, last: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return t + 1, tf.gather(
                    logits, (start + tf.cast(last[:, 0], tf.int32)) % self._ROWS
                )

            return tf.while_loop(lambda t, _: t < steps, step, (1, tf.gather(logits, start % 2)))

        function = tf.function(written, jit_compile=jit)
        return functools.partial(function, self._table, tf.range(_BATCH * _WIDTH))


def step_cost() -> Figures:
    steps = 100
    ratios: dict[str, list[float]] = {mode: [] for mode in _MODES}
    for dtype in tf.float32, tf.float16:
        model = Writer(_VOCABULARY, dtype)
        for mode, jit in _MODES.items():
            calls = {
                "alone": model.alone(steps, jit),
                "plain": model.search(steps, jit),
                "bans": model.search(steps, jit, **_EVERY_BAN),
            }
            alone, *searches = race(calls, rounds=7).values()
            ratios[mode] += (seconds / alone for seconds in searches)

    model, lengths, growth = Writer(256), (100, 10_000), []
    for jit in _MODES.values():
        short, long = race({str(n): model.search(n, jit) for n in lengths}, rounds=5).values()
        growth.append(long / short * lengths[0] / lengths[1])
    return {name: span(values) for name, values in (ratios | {"growth": growth}).items()}


def _install_keras_hub(folder: Path) -> None:
    """Its tensorflow-text would replace TensorFlow, and a sampler does without that.

    It cannot be imported under Keras 3.16, so it gets a Keras of its own.
    """
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
    subprocess.run([*pip, "keras-hub==0.32.0", "keras==3.15.*", "regex", "tokenizers"], check=True)


def peers() -> Figures:
    keras_hub = toolchain.cached(f"keras-hub-{sys.implementation.cache_tag}", _install_keras_hub)
    remote = functools.partial(Remote, module="benchmarks.generation_contenders")
    rows = []
    for size in "1000", str(_VOCABULARY):
        remotes = {
            "Ours, ms": remote("ours", "graph", size),
            "Ours under XLA": remote("ours", "xla", size),
            "KerasHub": remote("keras_hub", "graph", size, package=keras_hub),
            "KerasHub under XLA": remote("keras_hub", "xla", size, package=keras_hub),
            "Addons": remote("addons", "graph", size, python=python_with_addons()),
        }
        found = {name: contender.digest for name, contender in remotes.items()}
        assert len(set(found.values())) == 1, f"The searches found different tokens: {found}"
        seconds = race(remotes, rounds=7)
        rows.append([f"{int(size):,}", *map(milliseconds, seconds.values())])
        for contender in remotes.values():
            contender.close()
    return {"searches": table(["Tokens", *remotes], rows)}
