"""The steps around the joiner for a tile of cells, as tf_ops/ops/transducer/tile/op.h has them."""

import abc
from typing import Any, NamedTuple

import tensorflow as tf

from seqops._native.limits import IMPOSSIBLE_SCORE
from tf_seqops._runtime import Op
from tf_seqops._stock.axes import size_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.scores import LOSS_GRAD


def _refuse_gradient(*_: Any) -> list[tf.Tensor]:
    """Only a transform that has lost the gradient of the whole loop asks for this one."""
    raise NotImplementedError(
        "transducer_joint_loss cannot be differentiated through tf.vectorized_map. Give it one "
        "larger batch instead."
    )


_LIST = Op("TransducerList", batching=None)
_TILE = Op("TransducerTile", batching=None, one_pass=True)
_TILE_SCORES = Op("TransducerTileScores", _refuse_gradient, batching=None)
_TILE_GRAD = Op("TransducerTileGrad", batching=None)


class Cells(NamedTuple):
    """The cells to join, in a list that has room for more."""

    listed: tf.Tensor
    total: tf.Tensor
    grad_scores: Any = None


class Tiles(abc.ABC):
    """The steps of a loop over tiles. What the loop carries is in a form of their own choice."""

    def __init__(self, sides: list[tf.Tensor], options: Options) -> None:
        self.sides, self.options = sides, options

    @abc.abstractmethod
    def list_cells(self, grad_scores: Any = None) -> Cells:
        """Lists the cells to join or, given their gradients, those of them that have one."""

    @abc.abstractmethod
    def gather(self, cells: Cells, slots: tf.Tensor) -> Any:
        """Returns a tile, whose `frames` and `predictions` are the joiner's inputs."""

    @abc.abstractmethod
    def first_scores(self) -> tf.Tensor:
        """Returns what the forward pass starts from."""

    @abc.abstractmethod
    def score(self, scores: tf.Tensor, tile: Any, logits: tf.Tensor) -> tf.Tensor:
        """Fills in a tile's scores."""

    def last_scores(self, scores: tf.Tensor) -> tf.Tensor:
        """Returns them as `[B, T, V, K]`. Those of the cells that no tile had are impossible."""
        return scores

    def with_gradient(self, cells: Cells, grad_scores: tf.Tensor) -> Cells:
        """Returns the same cells, for the backward pass."""
        return cells._replace(grad_scores=grad_scores)

    @abc.abstractmethod
    def gradient_of_logits(self, tile: Any, logits: tf.Tensor) -> tf.Tensor:
        """Takes a tile of the backward pass."""

    def first_sums(self) -> list[tf.Tensor]:
        """Returns what the gradients of the two sides start from."""
        return [zeros_to_sum(x) for x in self.sides]

    @abc.abstractmethod
    def add(self, sums: list[tf.Tensor], tile: Any, terms: list[Any]) -> list[tf.Tensor]:
        """Adds the gradients of a tile's two inputs, of which either may be `None`."""

    def last_sums(self, sums: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns them in the shapes of the sides."""
        return sums


class KernelTiles(Tiles):
    def __init__(
        self, sides: list[tf.Tensor], grid: Grid, windows: tf.Tensor | None, options: Options
    ) -> None:
        super().__init__(sides, options)
        self._grid, self._windows = grid, windows
        shape = [size_of(sides[0], 0), size_of(sides[0], 1), size_of(sides[1], 1)]
        self._impossible = impossible_scores(shape, options, tf.float64)

    can_take = staticmethod(_TILE.has_kernel)

    def list_cells(self, grad_scores: Any = None) -> Cells:
        scores = self._impossible if grad_scores is None else grad_scores
        return Cells(*_LIST(scores=scores, windows=self._windows, **self._grid.for_ops()))

    def gather(self, cells: Cells, slots: tf.Tensor) -> Any:
        return _TILE(
            encoded=self.sides[0],
            predicted=self.sides[1],
            targets=self._grid.targets,
            listed=cells.listed,
            count=cells.total,
            slots=slots,
            grad_scores=cells.grad_scores,
        )

    def first_scores(self) -> tf.Tensor:
        return self._impossible

    def score(self, scores: tf.Tensor, tile: Any, logits: tf.Tensor) -> tf.Tensor:
        return _TILE_SCORES(
            scores=scores,
            cells=tile.cells,
            logits=logits,
            targets=tile.cell_targets,
            blank_index=self.options.blank_index,
            mark_probabilities=self.options.from_logits is None,
            already_checked=True,
        )

    def gradient_of_logits(self, tile: Any, logits: tf.Tensor) -> tf.Tensor:
        gradient = LOSS_GRAD(
            logits=tf.expand_dims(tf.expand_dims(logits, 1), 1),
            grad_loss=tile.grad_loss,
            occupancy=tile.occupancy,
            targets=tile.cell_targets,
            blank_index=self.options.blank_index,
            already_checked=True,
        )
        return tf.squeeze(gradient, [1, 2])

    def add(self, sums: list[tf.Tensor], tile: Any, terms: list[Any]) -> list[tf.Tensor]:
        updated = _TILE_GRAD(
            frame_sums=sums[0],
            position_sums=sums[1],
            cells=tile.cells,
            grad_frames=terms[0],
            grad_predictions=terms[1],
            already_checked=True,
        )
        return list(updated)


def impossible_scores(shape: list[Any], options: Options, dtype: tf.DType) -> tf.Tensor:
    return tf.fill([*shape, options.columns()], tf.constant(IMPOSSIBLE_SCORE, dtype))


def zeros_to_sum(source: Any) -> tf.Tensor:
    """Returns the start of a sum of gradients for a tensor or a variable."""
    return tf.zeros(tf.shape(source), sum_type(source))
