"""The transducer's loss from the joiner and its two inputs, a tile of cells at a time.

Only a cell's few scores are kept. The backward pass joins each tile again.
"""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

from seqops._native.limits import IMPOSSIBLE_SCORE
from seqops._ops import convert, lattice
from seqops._ops.framework import Array, Framework
from seqops._ops.lattice import Grid
from seqops._ops.options import Options, to_max_bytes, to_options
from seqops._ops.tiles import DEFAULT_MAX_BYTES, LEAST_CELLS, Cells, Tiles, floats_in_a_tile


def transducer_joint_loss(
    framework: Framework,
    /,
    labels: Any,
    encoded: Any,
    predicted: Any,
    join_fn: Callable[[Any, Any], Any],
    label_length: Any,
    logit_length: Any,
    *,
    windows: Any = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    **options: Any,
) -> Array:
    """Returns `transducer_loss` of the joined logits, without ever holding them all.

    `join_fn` takes `[N, E]` frames and `[N, P]` predictions, and returns `[N, C]` logits. The
    gradient reaches both inputs, and whatever else it uses. The arguments are those of
    `tf_seqops.transducer_joint_loss`. The losses are float32 by default.
    """
    convert.refuse_unread_mask(framework, "encoded", encoded, logit_length)
    joiner = Joiner(lambda frames, predictions, _: join_fn(frames, predictions))
    arguments = labels, encoded, predicted, joiner, label_length, logit_length
    return masked_joint_loss(framework, *arguments, None, windows, max_bytes, to_options(**options))


MIXES_ITS_ROWS = (
    "as batch normalisation does in training. It sees only some cells at a time, and runs again "
    "for the gradient, so each cell's logits must depend on that cell alone. Layer normalisation "
    "is fine."
)
"""Ends the error for such a joiner."""


class Joiner(NamedTuple):
    call: Callable[[Array, Array, Any], Array]
    """It also gets the number of the tile."""
    is_random: bool = False
    """Whether it draws noise from that number. A framework notices its own noise by itself."""


def masked_joint_loss(
    framework: Framework,
    labels: Any,
    encoded: Any,
    predicted: Any,
    joiner: Joiner,
    label_length: Any,
    logit_length: Any,
    frame_mask: Array,
    windows: Any,
    max_bytes: int,
    options: Options,
) -> Array:
    """Does `transducer_joint_loss` on the frames that the `[B, T]` mask keeps."""
    encoded = convert.to_floats(framework, "encoded", encoded)
    sides = [encoded, convert.to_floats(framework, "predicted", predicted, encoded)]
    for name, side in zip(("encoded", "predicted"), sides, strict=True):
        if side.ndim != 3:
            raise ValueError(f"{name} must have 3 axes, but has the shape {tuple(side.shape)}.")
    rows = lattice.to_rows(framework, labels, label_length, logit_length, options, encoded)
    windows = convert.to_lengths(framework, "windows", windows, encoded)
    joint = Joint(sides, rows, frame_mask, windows, joiner, to_max_bytes(max_bytes), options)
    return lattice.solve(framework, *framework.joined_scores(joint), options)[0]


class Joint(NamedTuple):
    """The arguments of a joint loss, converted."""

    sides: list[Array]
    rows: dict[str, Any]
    frame_mask: Array
    windows: Array
    joiner: Joiner
    max_bytes: int
    options: Options

    def join(self, framework: Framework, frames: Array, predictions: Array, number: Any) -> Array:
        """Calls the user's joiner, and returns `[N, C]` logits."""
        name = "the result of join_fn"
        logits = convert.to_floats(framework, name, self.joiner.call(frames, predictions, number))
        if logits.ndim != 2 or len(logits) != len(frames):
            raise ValueError(
                f"For {len(frames)} cells, {name} must have the shape [{len(frames)}, classes], "
                f"but has {list(logits.shape)}."
            )
        if self.options.from_logits is False:
            used = framework.full((len(logits),), True, framework.xp.bool, logits)
            return lattice.to_log_probs(framework, logits, used, self.options)
        return logits

    def find_grid(self, framework: Framework, width: int) -> tuple[Grid, list[Array]]:
        arguments = self.rows, self.sides, width, self.options, self.frame_mask
        return lattice.find_grid(framework, *arguments)

    def tile_size(self, logits: Array, on_a_cpu: bool) -> int:
        """Returns the most cells in a tile, given the logits of any."""
        floats = logits.shape[1] + sum(x.shape[2] for x in self.sides)
        budget = floats_in_a_tile(self.max_bytes, logits.dtype.itemsize, on_a_cpu)
        return max(budget // max(floats, 1), LEAST_CELLS)


class Passes(abc.ABC):
    """The two passes over the tiles. A framework adds its loop and its differentiation."""

    def __init__(
        self, framework: Framework, sides: list[Array], grid: Grid, windows: Array, options: Options
    ) -> None:
        self._framework, self._layout = framework, (sides, grid, windows)
        self._shape = (*sides[0].shape[:2], sides[1].shape[1], options.columns())
        self._options = options

    @abc.abstractmethod
    def for_each_tile(self, cells: Cells, step: Callable[..., Any], state: Any) -> Any:
        """Replaces the state with `step(slots, number, state)` for each tile of the cells."""

    @abc.abstractmethod
    def join(self, tile: Any, number: Any) -> Array:
        """Returns a tile's logits."""

    @abc.abstractmethod
    def join_again(self, tile: Any, number: Any) -> tuple[Array, Callable[[Array], list[Array]]]:
        """Also returns a function from their gradient to those of the joiner's two inputs and of
        all else that it reads."""

    def forward(self) -> Array:
        """Returns the `[B, T, V, K]` scores."""
        tiles = self._tiles()
        cells = tiles.list_cells()

        def step(slots: Array, number: Any, scores: Array) -> Array:
            tile = tiles.gather(cells, slots)
            return tiles.score(scores, tile, self.join(tile, number))

        return self.for_each_tile(cells, step, tiles.impossible)

    def backward(self, grad_scores: Array, shared: list[Array], is_random: bool) -> list[Array]:
        """Returns the gradients of the two sides, and of the arrays that the joiner reads."""
        framework, tiles = self._framework, self._tiles()
        # Most cells have no gradient. But noise repeats only if the tiles are the same.
        listed, total, _ = tiles.list_cells(None if is_random else grad_scores)
        cells = Cells(listed, total, grad_scores)

        def step(slots: Array, number: Any, sums: list[Array]) -> list[Array]:
            tile = tiles.gather(cells, slots)
            logits, pull_back = self.join_again(tile, number)
            terms = pull_back(tiles.gradient_of_rows(tile, logits[:, None, None])[:, 0, 0])
            others = [x if y is None else x + y for x, y in zip(sums[2:], terms[2:], strict=True)]
            return [*tiles.add(sums, tile, terms), *others]

        sources = [*tiles.sides, *shared]
        zeros = [
            framework.full(x.shape, 0, framework.xp.promote_types(x.dtype, framework.xp.float32), x)
            for x in sources
        ]
        sums = self.for_each_tile(cells, step, zeros)
        return [framework.cast(total, x.dtype) for total, x in zip(sums, sources, strict=True)]

    def _tiles(self) -> Tiles:
        framework, like = self._framework, self._layout[0][0]
        impossible = framework.full(self._shape, IMPOSSIBLE_SCORE, framework.xp.float64, like)
        return Tiles(framework, *self._layout, impossible, self._options)
