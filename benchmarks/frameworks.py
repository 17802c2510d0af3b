"""The kernels under PyTorch and JAX, by the clock and through each framework's own call."""

import functools
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import ctc_contenders, environments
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


def _step(framework: str, loss: Callable[..., Any], *arrays: np.ndarray) -> Callable[[], Any]:
    """Returns a call of `loss(module, array functions, *arrays)`, with the floats' gradients."""
    floats = tuple(i for i, x in enumerate(arrays) if x.dtype == np.float32)
    if framework == "jax":
        import jax

        import seqops.jax

        both = jax.value_and_grad(lambda *x: loss(seqops.jax, jax.numpy, *x).sum(), floats)
        call = functools.partial(jax.jit(both), *map(jax.numpy.asarray, arrays))
        return lambda: jax.block_until_ready(call())[0]
    import torch

    import seqops.torch

    tensors = [torch.tensor(x, requires_grad=i in floats) for i, x in enumerate(arrays)]

    def step() -> Any:
        total = loss(seqops.torch, torch, *tensors).sum()
        torch.autograd.grad(total, [tensors[i] for i in floats])
        return total.detach()

    return step


def _gains(ours: Callable[..., Any], plain: Callable[..., Any], cases: list[Any]) -> Figures:
    figures = {}
    for framework in "torch", "jax":
        gains = []
        for arrays in cases:
            calls = [_step(framework, loss, *arrays) for loss in (ours, plain)]
            np.testing.assert_allclose(calls[0](), calls[1](), 1e-3)
            own, other = race(dict(zip("ab", calls, strict=True)), rounds=3).values()
            gains.append(other / own)
        figures[framework] = span(gains)
    return figures


def joint() -> Figures:
    """Beside the same joiner on all cells at once, with our own loss after it."""

    def tiled(ops: Any, xp: Any, encoded: Any, predicted: Any, head: Any, *rows: Any) -> Any:
        arguments = rows[0], encoded, predicted, lambda x, y: xp.tanh(x + y) @ head, *rows[1:]
        return ops.transducer_joint_loss(*arguments)

    def whole(ops: Any, xp: Any, encoded: Any, predicted: Any, head: Any, *rows: Any) -> Any:
        logits = xp.tanh(encoded[:, :, None] + predicted[:, None]) @ head
        return ops.transducer_loss(rows[0], logits, *rows[1:])

    cases, random = [], np.random.default_rng(0)
    for shape in shapes.TRANSDUCER.values():
        sizes = [(shape.batch, steps, _WIDTH) for steps in (shape.time, shape.label + 1)]
        *sides, head = (random.standard_normal(x, "f") for x in (*sizes, (_WIDTH, shape.classes)))
        cases.append([*sides, head / _WIDTH**0.5, *shapes.transducer_rows(shape)])
    return _gains(tiled, whole, cases)


def pooling() -> Figures:
    def plain(_: Any, xp: Any, inputs: Any, mask: Any) -> Any:
        return ((inputs * mask[..., None]).sum(1) / mask.sum(1)[:, None]) ** 2

    cases = [shapes.pooling_batch(shape) for shape in shapes.POOLING]
    return _gains(lambda ops, _, *arrays: ops.masked_mean(*arrays) ** 2, plain, cases)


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
