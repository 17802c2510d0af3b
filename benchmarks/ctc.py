"""The CTC loss beside its peers, and beside itself under other conditions."""

import statistics
from pathlib import Path

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure

import tf_seqops
from benchmarks import ctc_contenders as contenders
from benchmarks.remote import Remote
from benchmarks.report import Figures, milliseconds, span, table
from benchmarks.steps import forward_and_backward
from tools import shapes
from tools.timing import median_seconds, peak_megabytes, race

_PEERS = {
    "TensorFlow": contenders.tensorflow_sparse,
    "PyTorch": contenders.pytorch,
    "optax": contenders.optax_jitted,
}
# Keras's loss has a states-by-states matrix for each frame. With more entries it takes minutes.
_MOST_FOR_KERAS = 1e10


def peers(chart: Path) -> Figures:
    """Returns the speed, error and memory, and draws the ratios to `chart`."""
    speeds, errors, memory, ratios = [], [], [], {}
    for name, shape in shapes.CTC.items():
        batch = shapes.ctc_batch(shape)
        field = {"tf-seqops": contenders.ours(batch)} | {
            peer: make(batch) for peer, make in _PEERS.items()
        }
        exact_loss, exact_gradient = contenders.pytorch(batch, "float64").results()
        worst = []
        for contender in field.values():
            loss, gradient = contender.results()
            np.testing.assert_allclose(loss, exact_loss, 1e-4)
            worst.append(np.abs(gradient - exact_gradient).max())
            assert worst[-1] < 0.2, "A peer computes something else."
        # The allocator may have a small gradient's memory at hand, but the gradient still counts.
        peaks = (peak_megabytes(contender.call) for contender in field.values())
        memory.append([max(peak * 1e6 / batch.logits.nbytes, 1) for peak in peaks])
        errors.append(worst)

        seconds = race({peer: contender.call for peer, contender in field.items()})
        ratios[name] = {peer: seconds[peer] / seconds["tf-seqops"] for peer in _PEERS}
        keras_time = "not run"
        if shape.batch * shape.time * (2 * shape.label) ** 2 < _MOST_FOR_KERAS:
            keras = contenders.keras_ops(batch)
            np.testing.assert_allclose(keras.results()[0], exact_loss, 1e-4)
            keras_time = milliseconds(median_seconds(keras.call, 1))
        with tf_seqops.portable():
            portable = contenders.ours(batch)
            np.testing.assert_allclose(portable.results()[0], exact_loss, 1e-6)
        portable_time = milliseconds(median_seconds(portable.call, 3))
        best = min(ratios[name].values())
        speeds.append(
            [
                name,
                *shape,
                *map(milliseconds, seconds.values()),
                f"{best:.1f}",
                portable_time,
                keras_time,
            ]
        )

    names = ["tf-seqops", *_PEERS]
    _draw(ratios, chart)
    header = ["Shape", *"BTCL", *names, "Fastest peer / ours", "Portable", "Keras"]
    return {
        "mean": f"{statistics.geometric_mean(min(row.values()) for row in ratios.values()):.0f}",
        "speed": table(header, speeds),
        "error": f"{max(row[0] for row in errors):.0e}",
        "peer_errors": span((x for row in errors for x in row[1:]), 0, "e"),
        "memory": span(row[0] for row in memory),
        "peer_memory": span(x for row in memory for x in row[1:]),
    }


def _draw(ratios: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.add_subplot()
    for i, peer in enumerate(_PEERS):
        places = np.arange(len(ratios)) + 0.27 * (i - 1)
        bars = axes.barh(places, [row[peer] for row in ratios.values()], 0.27, label=peer)
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.invert_yaxis()
    axes.set_xlabel("Time for the CTC loss and its gradient, as a multiple of tf-seqops's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def conditions() -> Figures:
    ratios: dict[str, list[float]] = {"narrow": [], "xla": [], "confident": []}
    for shape in shapes.CTC.values():
        batch = shapes.ctc_batch(shape)
        calls = {
            "plain": contenders.ours(batch).call,
            "narrow float16": contenders.ours(batch, "float16").call,
            "narrow bfloat16": contenders.ours(batch, "bfloat16").call,
            "xla": contenders.ours(batch, jit=True).call,
            "confident": contenders.ours(shapes.confident(batch)).call,
        }
        seconds = race(calls, rounds=31, turn=0.02)
        for name in list(calls)[1:]:
            ratios[name.split()[0]].append(seconds[name] / seconds["plain"])
    figures = {"real": "not measured"} | {name: span(x) for name, x in ratios.items()}
    if real := shapes.real_speech(copies=8):
        noise = np.random.default_rng(0).standard_normal(real.logits.shape, np.float32)
        batches = {"real": real, "noise": real._replace(logits=noise)}
        seconds = race({name: contenders.ours(batch).call for name, batch in batches.items()})
        figures["real"] = f"{seconds['real'] / seconds['noise']:.1f}"
    return figures


def growth() -> Figures:
    base = shapes.CTC["Speech, characters"]
    larger = {axis: base._replace(**{axis: 10 * getattr(base, axis)}) for axis in base._fields[:3]}
    batches = {name: shapes.ctc_batch(shape) for name, shape in ({"base": base} | larger).items()}
    seconds = race({name: contenders.ours(batch).call for name, batch in batches.items()})
    on_one_thread = []
    for name in ("Speech, characters", "Speech, word pieces"):
        remotes = {count: Remote(f"CTC loss: {name}", count) for count in "12"}
        one, two = race(remotes, rounds=31, turn=0.05).values()
        on_one_thread.append(one / two)
        for remote in remotes.values():
            remote.close()
    tenfold = "; ".join(f"{seconds[axis] / seconds['base']:.1f}" for axis in larger)
    return {"tenfold": tenfold, "one_thread": span(on_one_thread)}


def _gain_of_batch_cost(shape: shapes.CtcShape) -> float:
    """From the logits through a softmax and back, as in a model that was written for Keras 2."""
    batch = shapes.ctc_batch(shape)
    columns = batch.logit_length[:, None], batch.label_length[:, None]
    arguments = [*map(tf.constant, (batch.logits.swapaxes(0, 1), batch.labels - 1, *columns))]
    calls = {
        kind: forward_and_backward(
            lambda x, y, *n, backend=backend: backend.ctc_batch_cost(y, tf.nn.softmax(x), *n),
            *arguments,
        )
        for kind, backend in {"ours": tf_seqops.compat, "original": tf.keras.backend}.items()
    }
    np.testing.assert_allclose(calls["ours"]()[0], calls["original"]()[0], 1e-4)
    ours, original = race(calls, rounds=5).values()
    return original / ours


def portable() -> Figures:
    with tf_seqops.portable():
        call = contenders.ours(shapes.ctc_batch(shapes.CtcShape(16, 2000, 32, 400))).call
        call()
    names = "OCR", "Speech, characters", "Speech, word pieces"
    gains = (_gain_of_batch_cost(shapes.CTC[name]) for name in names)
    return {"megabytes": f"{peak_megabytes(call):.0f}", "compat": span(gains, 0)}
