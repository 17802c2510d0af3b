"""Masked mean beside Keras's `GlobalAveragePooling1D`, and beside `tf.reduce_mean` if ragged."""

import functools
import statistics

import keras
import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.report import Figures, milliseconds, span, table
from benchmarks.steps import forward_and_backward
from tools import shapes
from tools.timing import peak_megabytes, race

_HEADER = [
    "Shape",
    "Ours, ms",
    "Keras / ours",
    "Keras under XLA / ours",
    "Share of bandwidth",
]


def _compare(
    shape: tuple[int, int, int], dtype: str, layout: str = "channels_last"
) -> tuple[list[str], float]:
    """Returns a row of the table, and its ratio to Keras."""
    values, kept = shapes.pooling_batch(shape)
    axis = 1 if layout == "channels_last" else 2
    inputs, mask = tf.cast(values.swapaxes(1, axis), dtype), tf.constant(kept)
    layer = keras.layers.GlobalAveragePooling1D(layout, dtype=dtype)
    calls = {
        "ours": forward_and_backward(
            lambda x, m: tf_seqops.masked_mean(x, m, axis=axis), inputs, mask
        ),
        "keras": forward_and_backward(lambda x, m: layer(x, mask=m), inputs, mask),
        "xla": forward_and_backward(lambda x, m: layer(x, mask=m), inputs, mask, jit=True),
    }
    ours, *theirs = ([tf.cast(part, tf.float32) for part in call()] for call in calls.values())
    for results in theirs:
        for a, b in zip(ours, results, strict=True):
            # Keras sums and counts in the narrow type, so only float32 gets a tight tolerance.
            slack = 1e-5 if dtype == "float32" else 0.1
            np.testing.assert_allclose(b, a, slack, slack)
    seconds = race({**calls, "double": functools.partial(tf.function(lambda x: x + x), inputs)}, 7)
    plain, compiled = seconds["keras"] / seconds["ours"], seconds["xla"] / seconds["ours"]
    # We read the kept steps and write all, where `x + x` reads all and writes all.
    share = (kept.mean() + 1) / 2 * seconds["double"] / seconds["ours"]
    name = f"{list(inputs.shape)}{'' if axis == 1 else ', channels first'}"
    ratios = f"{plain:.1f}", f"{compiled:.1f}", f"{share:.0%}"
    return [name, milliseconds(seconds["ours"]), *ratios], plain


def pooling() -> Figures:
    results = [_compare(shape, "float32") for shape in shapes.POOLING]
    narrow = [_compare(x, dtype) for x in shapes.POOLING for dtype in ("float16", "bfloat16")]
    mean = statistics.geometric_mean(ratio for _, ratio in results + narrow)
    results.append(_compare(shapes.POOLING[0], "float32", "channels_first"))
    results += [
        _compare(x, "float32") for x in [(256, 512, 1), (1, 128, 768), shapes.POOLING_ONE_ROW]
    ]
    rows = table(_HEADER, [row for row, _ in results])
    return {"mean": f"{mean:.0f}", "shapes": rows} | _ragged_pooling()


def _ragged_pooling() -> Figures:
    gains, memory = [], []
    for lengths, features in shapes.RAGGED.values():
        values = np.random.default_rng(0).standard_normal([sum(lengths), features], np.float32)
        arguments = tf.constant(values), tf.constant(np.cumsum([0, *lengths]))
        calls = {
            kind: forward_and_backward(
                lambda x, splits, mean=mean: mean(
                    tf.RaggedTensor.from_row_splits(x, splits, validate=False), axis=1
                ),
                *arguments,
            )
            for kind, mean in {"ours": tf_seqops.masked_mean, "stock": tf.reduce_mean}.items()
        }
        for ours, theirs in zip(*(call() for call in calls.values()), strict=True):
            np.testing.assert_allclose(ours, tf.convert_to_tensor(theirs), 1e-4, 1e-5)
        seconds = race(calls, rounds=41, turn=0.03)
        gains.append(seconds["stock"] / seconds["ours"])
        memory.append(peak_megabytes(calls["ours"]) * 1e6 / values.nbytes)
    return {"ragged": span(gains, 0), "ragged_memory": span(memory)}
