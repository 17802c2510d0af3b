"""Runs another library's transducer loss and its gradient, in its own Python, for `Remote`."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.remote import serve
from tools import shapes

Step = Callable[[], tuple[Any, Any]]


def summary(loss: Any, gradient: Any) -> list[float]:
    """Returns a few numbers that show whether two libraries agree."""
    return [*np.asarray(loss).tolist(), float(np.abs(np.asarray(gradient)).sum(dtype=np.float64))]


def _torchaudio(*arrays: np.ndarray) -> Step:
    from torchaudio.functional import rnnt_loss

    return torch_step(rnnt_loss, *arrays)


def torch_step(rnnt_loss: Any, *arrays: np.ndarray) -> Step:
    import torch

    logits, labels, sizes, frames = map(torch.tensor, arrays)
    logits.requires_grad_()

    def step() -> tuple[Any, Any]:
        loss = rnnt_loss(logits, labels, frames, sizes, blank=0, reduction="none")
        return loss.detach(), torch.autograd.grad(loss.sum(), logits)[0]

    return step


def _tensorflow_asr(*arrays: np.ndarray) -> Step:
    import tensorflow as tf
    from tensorflow_asr.losses.impl.rnnt import rnnt_loss

    from benchmarks.steps import forward_and_backward

    def loss(logits: Any, labels: Any, sizes: Any, frames: Any) -> Any:
        return rnnt_loss(logits, frames, labels, sizes, blank=0, use_cpu=True)

    return forward_and_backward(loss, *map(tf.constant, arrays))


_PEERS = {"torchaudio": _torchaudio, "TensorFlowASR": _tensorflow_asr}

if __name__ == "__main__":
    shape = shapes.TRANSDUCER[sys.argv[2]]
    call = _PEERS[sys.argv[1]](shapes.transducer_logits(shape), *shapes.transducer_rows(shape))
    serve(call, json.dumps(summary(*call())))
