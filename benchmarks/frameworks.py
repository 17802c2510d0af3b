"""The kernels under PyTorch and JAX, by the clock and through each framework's own call."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence

import numpy as np

from benchmarks import ctc_contenders, environments, interfaces, jobs
from benchmarks.interfaces import Function
from benchmarks.remote import Remote
from benchmarks.report import Figures, milliseconds, span, table
from benchmarks.transducer_peers import summary, torch_step
from tools import shapes
from tools.timing import race

_WIDTH = 512


def ctc() -> Figures:
    import seqops.jax
    import seqops.torch

    rows, gains = [], []
    for name, shape in shapes.CTC.items():
        batch = shapes.ctc_batch(shape)
        field = {
            "seqops.torch": ctc_contenders.pytorch(batch, ours=seqops.torch.ctc_loss),
            "PyTorch": ctc_contenders.pytorch(batch),
            "seqops.jax": ctc_contenders.optax_jitted(batch, ours=seqops.jax.ctc_loss),
            "optax": ctc_contenders.optax_jitted(batch),
        }
        exact = ctc_contenders.pytorch(batch, "float64").results()
        for ours in "seqops.torch", "seqops.jax":
            for found, wanted in zip(field[ours].results(), exact, strict=True):
                np.testing.assert_allclose(found, wanted, 1e-6, 1e-6)
        seconds = list(race({key: x.call for key, x in field.items()}, rounds=7).values())
        gains.append([seconds[1] / seconds[0], seconds[3] / seconds[2]])
        times = list(map(milliseconds, seconds))
        rows.append([name, *times[:2], f"{gains[-1][0]:.1f}", *times[2:], f"{gains[-1][1]:.1f}"])
    means = (f"{statistics.geometric_mean(x):.0f}" for x in zip(*gains, strict=True))
    header = ["Shape", "`seqops.torch`", "PyTorch", "Ratio", "`seqops.jax`", "optax", "Ratio"]
    return dict(zip(["torch", "jax"], means, strict=True)) | {"speed": table(header, rows)}


def rnnt() -> Figures:
    import seqops.torch

    rows, gains, python = [], [], environments.python_with_torchaudio()
    for name, shape in shapes.TRANSDUCER.items():
        arrays = shapes.transducer_logits(shape), *shapes.transducer_rows(shape)
        ours = torch_step(seqops.torch.rnnt_loss, *arrays)
        theirs = Remote("torchaudio", name, python=python, module="benchmarks.transducer_peers")
        np.testing.assert_allclose(json.loads(theirs.digest), summary(*ours()), 2e-3)
        seconds = list(race({"ours": ours, "theirs": theirs}, rounds=5).values())
        theirs.close()
        gains.append(seconds[1] / seconds[0])
        rows.append([name, *map(milliseconds, seconds), f"{gains[-1]:.0f}"])
    header = ["Shape", "`seqops.torch`", "torchaudio", "Ratio"]
    return {"mean": f"{statistics.geometric_mean(gains):.0f}", "speed": table(header, rows)}


def _gains(ours: Function, plain: Function, cases: Sequence[Sequence[np.ndarray]]) -> Figures:
    figures = {}
    for on in interfaces.Torch(), interfaces.Jax():
        gains = []
        for arrays in cases:
            queues = {"ours": on.queue(ours, arrays), "plain": on.queue(plain, arrays)}
            np.testing.assert_allclose(queues["ours"]()[0], queues["plain"]()[0], 1e-3)
            calls = {name: lambda on=on, f=f: on.wait(f()) for name, f in queues.items()}
            own, other = race(calls, rounds=3).values()
            gains.append(other / own)
        figures[on.name] = span(gains)
    return figures


def joint() -> Figures:
    """Beside the same joiner on all cells at once, with our own loss after it."""
    cases = [shapes.joint_batch(shape, _WIDTH) for shape in shapes.TRANSDUCER.values()]
    return _gains(jobs.joint, jobs.whole_joint, cases)


def pooling() -> Figures:
    cases = [shapes.pooling_batch(shape) for shape in shapes.POOLING]
    return _gains(jobs.pooling, jobs.plain_pooling, cases)


def tiny_loss() -> Figures:
    """The least that a loss can cost is autograd's own work for one op."""
    import torch

    import seqops.torch

    logits = torch.zeros(4, 1, 5, requires_grad=True)
    rows = torch.tensor([[1, 2]]), torch.tensor([4]), torch.tensor([2])
    losses = {
        "ours": lambda: seqops.torch.ctc_loss(logits, *rows, reduction="sum"),
        "torch": lambda: torch.nn.functional.ctc_loss(logits, *rows, reduction="sum"),
        "least": logits.sum,
    }
    calls = {name: lambda f=f: torch.autograd.grad(f(), logits) for name, f in losses.items()}
    seconds = race(calls, rounds=31, turn=0.02)
    seconds["added"] = seconds["ours"] - seconds["least"]
    return {name: f"{x * 1e6:.0f}" for name, x in seconds.items()}


def keras_steps() -> Figures:
    rows = []
    for name in "TensorFlow", "JAX", "PyTorch":
        variables = os.environ | {"KERAS_BACKEND": name.lower().removeprefix("py")}
        command = sys.executable, "-m", "benchmarks.keras_step"
        seconds = json.loads(subprocess.check_output(command, env=variables))
        ratio = f"{seconds['keras'] / seconds['ours']:.2f}"
        rows.append([name, *map(milliseconds, seconds.values()), ratio])
    header = ["Back end", "`losses.CTC`", "`keras.losses.CTC`", "The model alone", "Keras / ours"]
    return {"speed": table(header, rows)}
