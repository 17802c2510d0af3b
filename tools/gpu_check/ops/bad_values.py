"""A bad value raises the CPU's error, in the call that has it and in no other."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, upload
from tools.gpu_check.ops import Case, case

OPS: list[str] = []


class Fault(NamedTuple):
    op: str
    sound: dict[str, Any]
    """Arguments, with each input as its values and its type."""
    change: dict[str, Any]
    message: str


def _floats(*shape: int, value: float = -1) -> tuple[np.ndarray, str]:
    return np.full(shape, value), "float32"


_FRAMES = {"logits": _floats(3, 2, 4), "refuse_probabilities": True}
_CTC = _FRAMES | {"labels": ([[1], [2]], "int32")}
_TRANSDUCER = _CTC | {"logits": _floats(2, 3, 2, 4)}
_BAD_LABEL = {"labels": ([[1], [99]], "int32")}, "labels: row 1, position 0 is 99"
_BAD_LENGTH = {"logit_length": ([3, 4], "int64")}, "logit_length: row 1 is 4"
_SOFTMAX = "These logits are probabilities"
_POOLED = {"inputs": _floats(1, 2)}
_TOKENS = [[[0, 0]], [[0, 1]]], "int32"
_FAULTS = {
    "label": Fault("CtcLoss", _CTC, *_BAD_LABEL),
    "aligned label": Fault("CtcAlign", _CTC, *_BAD_LABEL),
    "counted label": Fault("CtcErrors", _CTC, *_BAD_LABEL),
    "length": Fault("CtcGreedyDecode", _FRAMES, *_BAD_LENGTH),
    "softmax": Fault("CtcLoss", _CTC, {"logits": _floats(3, 2, 4, value=0.25)}, _SOFTMAX),
    "transducer's label": Fault("TransducerLoss", _TRANSDUCER, *_BAD_LABEL),
    "transducer's length": Fault("TransducerLoss", _TRANSDUCER, *_BAD_LENGTH),
    "transducer's softmax": Fault(
        "TransducerLoss", _TRANSDUCER, {"logits": _floats(2, 3, 2, 4, value=0.25)}, _SOFTMAX
    ),
    "weight": Fault("MaskedMean", _POOLED, {"mask": _floats(1, 2)}, "mask: row 0, position 0"),
    "limit": Fault(
        "RaggedMean",
        {"values": _floats(3), "limits": ([3], "int32")},
        {"limits": ([4], "int32")},
        "must rise from 0 to 3",
    ),
    "parent": Fault(
        "GatherTree",
        {"step_ids": _TOKENS, "parent_ids": _TOKENS, "end_token": (9, "int32")},
        {"parent_ids": ([[[0, 0]], [[0, 2]]], "int32")},
        "parent_ids: row 0, step 1, beam 1 is 2",
    ),
}


def _uploaded(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: upload(*x) if isinstance(x, tuple) else x for name, x in arguments.items()}


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for name in _FAULTS:
        yield case(_bad_value, kernels, name)
    yield case(_bad_values_among_threads, kernels, 2 if small else 20)


def _bad_value(kernels: Kernels, name: str) -> None:
    op, sound, change, message = _FAULTS[name]
    kernels.assert_refused(message, op, **_uploaded(sound | change))
    kernels.run(op, **_uploaded(sound))


def _bad_values_among_threads(kernels: Kernels, rounds: int) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(functools.partial(_bad_value, kernels), [*_FAULTS] * rounds))


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    yield case(_time_the_wait, kernels, 8 if small else 4096)


def _time_the_wait(kernels: Kernels, size: int) -> None:
    """Pools between two products. Lengths need a check, and a mask of booleans needs none."""

    def step(x: Any, weights: Any, **which: Any) -> Any:
        mean = kernels.call("MaskedMean", inputs=(x @ weights)[:, None], **which)["mean"]
        return mean @ weights

    x = upload(np.eye(size), "float32")
    for which in {"lengths": (np.ones(size), "int32")}, {"mask": (np.ones([size, 1]), "bool")}:
        queue = functools.partial(jax.jit(step), x, x, **_uploaded(which))
        timing.compare(f"Pooling by its {next(iter(which))}, between two products", queue, {})
