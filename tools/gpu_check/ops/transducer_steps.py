"""The steps of the joint and the simple loss, put together as the package does."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.transducer import reference
from tools import shapes
from tools.gpu_check import timing
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

_STEPS = "Grid List Tile TileScores TileGrad SimpleSides SimpleScores SimpleGrad Windows"
OPS = [f"Transducer{step}" for step in _STEPS.split()]


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    # The number of features decides how wide the loads are.
    for dtype, classes in zip(ROUNDING, (36, 264, 37), strict=True):
        yield case(_joint, kernels, dtype, 6, 3, classes, 40)
        yield case(_simple, kernels, dtype, 9, 5, classes, 1)
    # A block looks through 256 frames at a time.
    yield case(_joint, kernels, "float32", 270, 1, 3, 600, window=2)
    # With so wide a spread, some products underflow.
    yield case(_simple, kernels, "float32", 9, 5, 37, 1000)
    if not small:
        yield case(_joint, kernels, "bfloat16", 60, 30, 72, 1000)
        yield case(_simple, kernels, "float32", 300, 40, 5, 1)


def _draw(dtype: str, time: int, size: int, classes: int, spread: float) -> Any:
    """Returns two sides, and labels with their lengths. The last row has no label."""
    random = np.random.default_rng(size)
    sides = [spread * random.standard_normal([3, n, classes]) for n in (time, size + 1)]
    rows = {
        "labels": random.integers(1, classes, [3, size]),
        "label_length": np.array([size, size // 2, 0]),
        "logit_length": np.array([time, time // 2 + 1, 1]),
    }
    return *(upload(x, dtype) for x in sides), rows


def _int32(rows: dict[str, Any]) -> dict[str, Any]:
    return {name: upload(x, "int32") for name, x in rows.items()}


def _joint(
    kernels: Kernels, dtype: str, time: int, size: int, classes: int, tile: int, window: int = 0
) -> None:
    """The joiner adds its inputs. The host does that, and rounds as the reference does."""
    encoded, predicted, rows = _draw(dtype, time, size, classes, 1)
    sides = {"encoded": encoded, "predicted": predicted}
    grid = kernels.run("TransducerGrid", logits=encoded[0], **sides, **_int32(rows))
    lengths = {"logit_length": grid["frames"], "label_length": grid["sizes"]}
    windows = upload(np.tile(np.arange(window), [3, time, 1]), "int32") if window else None

    def tiles(scores: Any, **more: Any) -> Iterator[tuple[dict[str, Any], Any]]:
        listed = kernels.run("TransducerList", scores=scores, windows=windows, **lengths)
        more |= sides | {"targets": grid["targets"], "count": listed["count"]}
        for first in range(0, int(listed["count"]), tile):
            slots = upload(first + np.arange(tile), "int64")
            found = kernels.run("TransducerTile", listed=listed["cells"], slots=slots, **more)
            yield found, upload(download(found["frames"]) + download(found["predictions"]), dtype)

    scores = upload(np.full([3, time, size + 1, 2], -1e9), "float64")
    for found, logits in tiles(scores):
        own = {"cells": found["cells"], "targets": found["cell_targets"], "logits": logits}
        (scores,) = kernels.run("TransducerTileScores", scores=scores, **own).values()
    solved = kernels.run("TransducerLattice", scores=scores, save_for_gradient=True, **lengths)
    grads = upload(-download(solved["occupancy"]), "float64")
    sums = [upload(np.zeros(x.shape), "float32") for x in sides.values()]
    for found, logits in tiles(grads, grad_scores=grads):
        own = {name: found[name] for name in ("grad_loss", "occupancy")}
        own |= {"targets": found["cell_targets"], "logits": logits[:, None, None]}
        terms = kernels.run("TransducerLossGrad", **own)["grad_logits"][:, 0, 0]
        own = {"frame_sums": sums[0], "position_sums": sums[1], "cells": found["cells"]}
        own |= {"grad_frames": terms, "grad_predictions": terms}
        sums = list(kernels.run("TransducerTileGrad", **own).values())

    joined = download(upload(download(encoded)[:, :, None] + download(predicted)[:, None], dtype))
    losses, gradient = reference.batch(joined, *rows.values())
    assert_allclose(download(solved["loss"]), losses, 1e-6)
    for ours, axis in zip(sums, (2, 1), strict=True):
        bound = (ROUNDING[dtype] + 2e-6) * np.abs(gradient).sum(axis) + 2e-6
        assert np.all(np.abs(download(ours) - gradient.sum(axis)) <= bound)


def _simple_step(run: Any, encoder: Any, predictor: Any, rows: dict[str, Any]) -> list[Any]:
    """Returns the losses, the two gradients and the windows."""
    shared = {"encoder_logits": encoder, "predictor_logits": predictor}
    sides = run("TransducerSimpleSides", mark_probabilities=True, **shared, **rows)
    lengths = {"logit_length": sides["frames"], "label_length": sides["sizes"]}
    shared |= {
        name: sides[name]
        for name in ("predictor_normalizers", "targets", "encoder_exps", "predictor_exps")
    }
    shared |= lengths | {"predictor_scale": 0.25}
    of_frames, of_positions = sides["encoder_exps"], sides["predictor_exps"]
    scores, inverses = run(
        "TransducerSimpleScores",
        sums=of_frames @ of_positions.mT,
        encoder_normalizers=sides["encoder_normalizers"],
        **shared,
    ).values()
    loss, occupancy = run(
        "TransducerLattice", scores=scores, save_for_gradient=True, refuse_marked=True, **lengths
    ).values()
    grads = -occupancy.astype("float64")
    weights = grads.sum(3) * inverses
    gradients = run(
        "TransducerSimpleGrad",
        grad_scores=grads,
        inverse_sums=inverses,
        encoder_products=weights @ of_positions,
        predictor_products=weights.mT @ of_frames,
        **shared,
    )
    windows = run("TransducerWindows", occupancy=occupancy, window_size=2, **lengths)
    return [loss, *gradients.values(), *windows.values()]


def _simple(
    kernels: Kernels, dtype: str, time: int, size: int, classes: int, spread: float
) -> None:
    encoder, predictor, rows = _draw(dtype, time, size, classes, spread)
    results = [*map(download, _simple_step(kernels.run, encoder, predictor, _int32(rows)))]
    for row, (label, count, frames) in enumerate(zip(*rows.values(), strict=True)):
        sides = download(encoder)[row, :frames], download(predictor)[row, : count + 1]
        *wanted, blanks, labels = reference.simple(*sides, label[:count], 0.25)
        ours = results[0][row], results[1][row, :frames], results[2][row, : count + 1]
        for actual, expected in zip(ours, wanted, strict=True):
            assert_allclose(actual, expected, 1e-6, 2e-6)
        if spread == 1:  # One path would leave ties.
            starts = reference.window_starts(blanks, labels, 2)
            assert_array_equal(results[3][row, :frames, 0], starts)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    shape = shapes.CtcShape(2, 9, 5, 3) if small else shapes.CtcShape(30, 400, 500, 90)
    yield case(_time_simple_loss, kernels, shape)
    yield case(_time_tile, kernels, shape, *((8, 16) if small else (512, 40_000)))


def _time_simple_loss(kernels: Kernels, shape: shapes.CtcShape) -> None:
    random = np.random.default_rng(0)
    sizes = [[shape.batch, n, shape.classes] for n in (shape.time, shape.label + 1)]
    sides = [upload(random.standard_normal(x), "bfloat16") for x in sizes]
    names = "labels", "label_length", "logit_length"
    rows = _int32(dict(zip(names, shapes.transducer_rows(shape), strict=True)))
    step = jax.jit(functools.partial(_simple_step, kernels.call))
    timing.compare(f"Simple loss and gradient: {shape}", lambda: step(*sides, rows), {})


def _time_tile(kernels: Kernels, shape: shapes.CtcShape, features: int, size: int) -> None:
    """Gathers a tile, and sums it back as if it were its own gradient."""
    sizes = [[shape.batch, n, features] for n in (shape.time, shape.label + 1)]
    sides = [upload(np.ones(x), "bfloat16") for x in sizes]
    sums = [upload(np.zeros(x), "float32") for x in sizes]
    slots = upload(np.arange(size), "int64")
    listed = {"listed": slots, "slots": slots, "count": upload(size, "int64")}
    listed["targets"] = upload(np.ones(sizes[1][:2]), "int64")

    @jax.jit
    def step(sides: Any, sums: Any, listed: Any) -> Any:
        tile = kernels.call("TransducerTile", encoded=sides[0], predicted=sides[1], **listed)
        return kernels.call(
            "TransducerTileGrad",
            frame_sums=sums[0],
            position_sums=sums[1],
            cells=tile["cells"],
            grad_frames=tile["frames"],
            grad_predictions=tile["predictions"],
            already_checked=True,
        )

    timing.compare(f"A tile of {size} cells: {shape}", lambda: step(sides, sums, listed), {})
