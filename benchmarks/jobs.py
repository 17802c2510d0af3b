"""The jobs that all frameworks have, each beside what a user would otherwise call."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.interfaces import Function, Interface
from tools import shapes

_JOINT, _WIDTH = shapes.CtcShape(30, 400, 500, 90), 512
_POOLING = 256, 512, 1024
_TINY = shapes.CtcShape(2, 9, 5, 3)


class Job(NamedTuple):
    name: str
    arrays: Callable[[], list[np.ndarray]]
    ours: Function
    peers: dict[str, Function]
    """By the name of their framework."""
    dtype: str | None = "float32"
    """That of the floats, or `None` for a job with no gradient."""


def jobs(small: bool) -> Iterator[Job]:
    """`small` asks for tiny inputs, with which a CPU can rehearse."""
    peers: dict[str, Function] = {"torch": _torch_ctc, "jax": _optax_ctc}
    for name, shape in ({"Tiny": _TINY} if small else shapes.CTC).items():
        yield Job(f"CTC loss: {name}", functools.partial(_ctc_arrays, shape), _ctc, peers)
    for shape in [_TINY] if small else shapes.TRANSDUCER_ON_GPU:
        name = f"Transducer loss: {shape.batch}, {shape.time}, {shape.label}, {shape.classes}"
        arrays = functools.partial(_transducer_arrays, shape)
        yield Job(name, arrays, _transducer, {} if small else {"torch": _torchaudio})
    sides = functools.partial(_joint_arrays, _TINY if small else _JOINT)
    yield Job("Joint loss", sides, joint, dict.fromkeys(peers, whole_joint), "bfloat16")
    yield Job("Simple and pruned losses", sides, _pruned, {}, "bfloat16")
    steps = functools.partial(_pooling_arrays, (2, 9, 5) if small else _POOLING)
    yield Job("Pooling", steps, pooling, dict.fromkeys(peers, plain_pooling))
    speech = functools.partial(_ctc_arrays, _TINY if small else shapes.CTC["Speech, characters"])
    yield Job("Greedy decoding", speech, _greedy, {}, None)
    yield Job("Alignment", speech, _align, {}, None)


def _ctc_arrays(shape: shapes.CtcShape) -> list[np.ndarray]:
    logits, *rows = shapes.ctc_batch(shape)
    return [np.ascontiguousarray(logits.swapaxes(0, 1)), *rows]


def _transducer_arrays(shape: shapes.CtcShape) -> list[np.ndarray]:
    sizes = shape.batch, shape.time, shape.label + 1, shape.classes
    return [shapes.many_normals(sizes), *shapes.transducer_rows(shape)]


def _joint_arrays(shape: shapes.CtcShape) -> list[np.ndarray]:
    return shapes.joint_batch(shape, _WIDTH)


def _pooling_arrays(shape: tuple[int, int, int]) -> list[np.ndarray]:
    mask = shapes.pooling_batch((*shape[:2], 1))[1]
    return [shapes.many_normals(shape), mask]


def _ctc(on: Interface, logits: Any, labels: Any, sizes: Any, frames: Any) -> Any:
    if on.name == "torch":
        return on.ops.ctc_loss(logits.transpose(0, 1), labels, frames, sizes, reduction="none")
    if on.name == "jax":
        return on.ops.ctc_loss(*_with_paddings(on, logits, labels, sizes, frames))
    return on.ops.ctc_loss(labels, logits, sizes, frames, logits_time_major=False, blank_index=0)


def _with_paddings(on: Interface, logits: Any, labels: Any, sizes: Any, frames: Any) -> list[Any]:
    def paddings(values: Any, lengths: Any) -> Any:
        return 1.0 * (on.xp.arange(values.shape[1]) >= lengths[:, None])

    return [logits, paddings(logits, frames), labels, paddings(labels, sizes)]


def _torch_ctc(on: Interface, logits: Any, labels: Any, sizes: Any, frames: Any) -> Any:
    log_probs = logits.log_softmax(2).transpose(0, 1)
    return on.xp.nn.functional.ctc_loss(log_probs, labels, frames, sizes, reduction="none")


def _optax_ctc(on: Interface, *arrays: Any) -> Any:
    import optax

    return optax.ctc_loss(*_with_paddings(on, *arrays))


def _transducer(on: Interface, logits: Any, labels: Any, *lengths: Any) -> Any:
    return on.ops.transducer_loss(labels, logits, *lengths)


def _torchaudio(_: Interface, logits: Any, labels: Any, sizes: Any, frames: Any) -> Any:
    from torchaudio.functional import rnnt_loss

    return rnnt_loss(logits, labels, frames, sizes, blank=0, reduction="none")


def joint(
    on: Interface, encoded: Any, predicted: Any, head: Any, *rows: Any, **options: Any
) -> Any:
    arguments = rows[0], encoded, predicted, lambda x, y: on.xp.tanh(x + y) @ head, *rows[1:]
    return on.ops.transducer_joint_loss(*arguments, **options)


def whole_joint(on: Interface, encoded: Any, predicted: Any, head: Any, *rows: Any) -> Any:
    return _transducer(on, on.xp.tanh(encoded[:, :, None] + predicted[:, None]) @ head, *rows)


def _pruned(on: Interface, encoded: Any, predicted: Any, head: Any, *rows: Any) -> Any:
    simple, windows = on.ops.transducer_simple_loss(
        rows[0], encoded @ head, predicted @ head, *rows[1:], predictor_scale=0.25
    )
    return 0.5 * simple + joint(on, encoded, predicted, head, *rows, windows=windows)


def pooling(on: Interface, inputs: Any, mask: Any) -> Any:
    return on.ops.masked_mean(inputs, mask) ** 2


def plain_pooling(_: Interface, inputs: Any, mask: Any) -> Any:
    return ((inputs * mask[..., None]).sum(1) / mask.sum(1)[:, None]) ** 2


def _greedy(on: Interface, logits: Any, _: Any, __: Any, frames: Any) -> Any:
    return on.ops.ctc_greedy_decode(logits, frames, logits_time_major=False).log_probs


def _align(on: Interface, logits: Any, labels: Any, *lengths: Any) -> Any:
    return on.ops.ctc_align(labels, logits, *lengths, logits_time_major=False).log_probs
