"""The steps around the joiner for a tile of cells, in a form that the twins share."""

import abc
from typing import Any

import tensorflow as tf

from seqops._native.limits import IMPOSSIBLE_SCORE
from seqops._ops import lattice, tiles
from seqops._ops.tiles import Cells
from tf_seqops._runtime import CALLER, Op
from tf_seqops._stock.axes import size_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._transducer.grid import Grid
from tf_seqops._transducer.options import Options


def _refuse_gradient(*_: Any) -> list[tf.Tensor]:
    """Only a transform that has lost the gradient of the whole loop asks for this one."""
    raise NotImplementedError(
        "transducer_joint_loss cannot be differentiated through tf.vectorized_map. Give it one "
        "larger batch instead."
    )


Op("TransducerList", batching=None)
_TILE = Op("TransducerTile", batching=None, one_pass=True)
Op("TransducerTileScores", _refuse_gradient, batching=None)
Op("TransducerTileGrad", batching=None)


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


class KernelTiles(tiles.Tiles, Tiles):
    def __init__(
        self, sides: list[tf.Tensor], grid: Grid, windows: tf.Tensor | None, options: Options
    ) -> None:
        shape = [size_of(sides[0], 0), size_of(sides[0], 1), size_of(sides[1], 1)]
        impossible = impossible_scores(shape, options, tf.float64)
        super().__init__(CALLER, sides, lattice.Grid(*grid[:3]), windows, impossible, options)

    can_take = staticmethod(_TILE.has_kernel)

    def first_scores(self) -> tf.Tensor:
        return self.impossible

    def gradient_of_logits(self, tile: Any, logits: tf.Tensor) -> tf.Tensor:
        rows = tf.expand_dims(tf.expand_dims(logits, 1), 1)
        return tf.squeeze(self.gradient_of_rows(tile, rows), [1, 2])


def impossible_scores(shape: list[Any], options: Options, dtype: tf.DType) -> tf.Tensor:
    return tf.fill([*shape, options.columns()], tf.constant(IMPOSSIBLE_SCORE, dtype))


def zeros_to_sum(source: Any) -> tf.Tensor:
    """Returns the start of a sum of gradients for a tensor or a variable."""
    return tf.zeros(tf.shape(source), sum_type(source))
