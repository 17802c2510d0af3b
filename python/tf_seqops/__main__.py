"""`python -m tf_seqops`: checks every kernel against the portable path on every visible device."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._ngram.model import NGramModel
from tf_seqops._runtime import library
from tf_seqops._runtime.dispatch import portable, use_kernels
from tf_seqops._runtime.examples import Example, find_examples
from tf_seqops._runtime.info import runtime_info
from tf_seqops._text.decoder import TextDecoder

# The 16-bit types may differ by two units in the last place. float32 gets more, since the two paths
# sum in different orders.
_TOLERANCES = {tf.float32: 1e-5, tf.float16: 2e-3, tf.bfloat16: 2e-2, tf.int32: 0, tf.int64: 0}


def _with_gradient(call: Callable[..., Any], first: tf.Tensor, *others: tf.Tensor) -> Any:
    """Returns a call's results and, if its first has one, the gradient of that."""
    with tf.GradientTape() as tape:
        tape.watch([first] * first.dtype.is_floating)
        results = tf.nest.flatten(call(first, *others))
    gradient = tape.gradient(results[0], first) if results[0].dtype.is_floating else None
    return results if gradient is None else [*results, gradient]


def _agree(ours: tf.Tensor, theirs: tf.Tensor) -> bool:
    a, b = (tensor.numpy().astype(np.float64) for tensor in (ours, theirs))
    tolerance = _TOLERANCES[theirs.dtype]
    return a.shape == b.shape and np.allclose(a, b, tolerance, tolerance)


def _check(example: Example, dtype: tf.DType) -> Iterator[tuple[str, str]]:
    """Yields each device and mode, with its verdict."""
    first, *others = example.arguments(batch=4, time=45)  # Each vector loop has a remainder.
    arguments = tf.cast(first, dtype), *others
    with tf.device("CPU"), portable():
        expected = _with_gradient(example.call, *arguments)
    jits = [False, True] if library.has_xla else [False]
    for device, jit in itertools.product(tf.config.list_logical_devices(), jits):
        function = functools.partial(_with_gradient, example.call)  # A new one reuses no trace.
        try:
            with tf.device(device.name):
                actual = tf.function(function, autograph=False, jit_compile=jit)(*arguments)
            same = len(actual) == len(expected) and all(map(_agree, actual, expected))
            verdict = "ok" if same else "FAILED: it differs from the portable path"
        except tf.errors.OpError as error:
            verdict = f"FAILED: {error.message}"
        yield f"{device.name} {'xla' if jit else 'graph':6}", verdict


def _check_text(dtype: tf.DType) -> Iterator[tuple[str, str]]:
    """The text ops have no twins, so here a language model has to settle a doubtful letter."""
    model = NGramModel.from_text(["a cab", "a bad cab"])
    decoder = TextDecoder(["", *" abcd"], language_model=model)
    cab, dab = (tf.one_hot(decoder.encode([text]), 6) for text in ("a cab", "a dab"))
    result = decoder(tf.cast(9 * tf.maximum(cab, 1.1 * dab), dtype))
    is_right = result.text[0] == "a cab" and result.ends.to_list() == [[1, 5]]
    yield "/device:CPU:0 eager ", "ok" if is_right else "FAILED: it reads the wrong text"


def main() -> int:
    """Returns the exit status."""
    for key, value in runtime_info().items():
        print(f"{key}: {value}")
    if not use_kernels(tf.float32):
        print("No kernels are in use, so there is nothing to check.")
        return 0
    failed = False
    for name, example in [*find_examples().items(), ("text", None)]:
        is_floating = example is None or example.arrays[0].integers is None
        for dtype in (dtype for dtype in _TOLERANCES if dtype.is_floating == is_floating):
            for place, verdict in _check(example, dtype) if example else _check_text(dtype):
                print(f"{name:22} {dtype.name:9} {place} {verdict}")
                failed |= verdict != "ok"
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
