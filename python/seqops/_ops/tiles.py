"""The steps around the joiner for a tile of cells, as tf_ops/ops/transducer/tile/op.h has them."""

from typing import Any, NamedTuple

from seqops._ops.framework import Array, Caller
from seqops._ops.lattice import Grid
from seqops._ops.options import Options

DEFAULT_MAX_BYTES = 2**28
# On a CPU, a larger tile leaves the cache, and the allocator takes fresh pages for its tensors.
_BYTES_FOR_A_CPU = 2**24
LEAST_CELLS = 8
"""Each tile is searched for probabilities by itself, and a few logits may sum to 1 by chance."""


def floats_in_a_tile(max_bytes: int, bytes_of_a_float: int, on_a_cpu: bool) -> int:
    """Returns how many logits and inputs a tile may have. Each of them also has a gradient.

    The inputs count for the joiner's own tensors too, which are far larger than the logits if there
    are few classes.
    """
    return min(max_bytes, _BYTES_FOR_A_CPU if on_a_cpu else 2**62) // (2 * bytes_of_a_float)


def divide_up(count: Any, divisor: Any) -> Any:
    return (count + divisor - 1) // divisor


class Cells(NamedTuple):
    """The cells to join, in a list that has room for more."""

    listed: Array
    total: Array
    grad_scores: Array = None


class Tiles:
    """Takes the `[B, T, E]` and `[B, V, P]` sides, and `[B, T, V, K]` impossible scores."""

    def __init__(
        self,
        caller: Caller,
        sides: list[Array],
        grid: Grid,
        windows: Array,
        impossible: Array,
        options: Options,
    ) -> None:
        self.sides, self.impossible = sides, impossible
        self.options: Any = options
        self._call, self._grid, self._windows = caller.call, grid, windows

    def list_cells(self, grad_scores: Array = None) -> Cells:
        """Lists the cells to join or, given their gradients, those of them that have one."""
        scores = self.impossible if grad_scores is None else grad_scores
        lengths = self._grid.lengths()
        return Cells(*self._call("TransducerList", scores=scores, windows=self._windows, **lengths))

    def gather(self, cells: Cells, slots: Array) -> Any:
        """Returns a tile, whose `frames` and `predictions` are the joiner's inputs."""
        return self._call(
            "TransducerTile",
            encoded=self.sides[0],
            predicted=self.sides[1],
            targets=self._grid.targets,
            listed=cells.listed,
            count=cells.total,
            slots=slots,
            grad_scores=cells.grad_scores,
        )

    def score(self, scores: Array, tile: Any, logits: Array) -> Array:
        """Fills in a tile's scores."""
        return self._call(
            "TransducerTileScores",
            scores=scores,
            cells=tile.cells,
            logits=logits,
            targets=tile.cell_targets,
            blank_index=self.options.blank_index,
            mark_probabilities=self.options.from_logits is None,
            already_checked=True,
        )

    def gradient_of_rows(self, tile: Any, logits: Array) -> Array:
        """Takes a tile of the backward pass, and its logits as `[N, 1, 1, C]`."""
        return self._call(
            "TransducerLossGrad",
            logits=logits,
            grad_loss=tile.grad_loss,
            occupancy=tile.occupancy,
            targets=tile.cell_targets,
            blank_index=self.options.blank_index,
            already_checked=True,
        )

    def add(self, sums: list[Array], tile: Any, terms: list[Array]) -> list[Array]:
        """Adds the gradients of a tile's two inputs, of which either may be `None`."""
        updated = self._call(
            "TransducerTileGrad",
            frame_sums=sums[0],
            position_sums=sums[1],
            cells=tile.cells,
            grad_frames=terms[0],
            grad_predictions=terms[1],
            already_checked=True,
        )
        return list(updated)
