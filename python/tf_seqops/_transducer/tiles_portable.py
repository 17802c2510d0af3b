"""The steps around the joiner for a tile of cells, in stock ops."""

from typing import Any, NamedTuple

import tensorflow as tf

from seqops._ops.tiles import Cells
from tf_seqops._stock.axes import add_up, merge_first_axes
from tf_seqops._stock.record import one_more
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.scores import gradient_of_cells, score_cells
from tf_seqops._transducer.tiles import Tiles, impossible_scores, zeros_to_sum


def tiles_of(
    sides: list[tf.Tensor], targets: tf.Tensor, wanted: tf.Tensor, options: Options, dtype: tf.DType
) -> Tiles:
    """Takes `[B, T, V]` booleans for the cells to join, and the type of their scores."""
    return _Tiles(sides, targets, wanted, options, dtype)


def cells_in(windows: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Returns `[B, T, positions]` booleans. A window may stick out of the grid."""
    windows, positions = tf.cast(windows, tf.int64), tf.cast(positions, tf.int64)
    batch, time, _ = tf.unstack(tf.shape(windows, tf.int64))
    count = batch * time * positions
    cells = tf.reshape(tf.range(batch * time) * positions, [batch, time, 1]) + windows
    places = tf.reshape(tf.where((windows >= 0) & (windows < positions), cells, count), [-1])
    return tf.reshape(add_up(tf.ones_like(places), places, count) > 0, [batch, time, positions])


class _Tile(NamedTuple):
    frames: tf.Tensor
    predictions: tf.Tensor
    targets: tf.Tensor
    cells: tf.Tensor
    """Indices in `[B * T * V]`. The fillers have that of a spare cell."""
    rows: list[tf.Tensor]
    """Indices in `[B * T]` and in `[B * V]`."""
    grad_scores: Any


class _Tiles(Tiles):
    """Its tensors are flat. Each has a spare row, since XLA cannot read from an empty one."""

    def __init__(
        self,
        sides: list[tf.Tensor],
        targets: tf.Tensor,
        wanted: tf.Tensor,
        options: Options,
        dtype: tf.DType,
    ) -> None:
        super().__init__(sides, options)
        self._flat = [one_more(merge_first_axes(x)) for x in sides]
        self._targets, self._wanted = one_more(tf.reshape(targets, [-1])), wanted
        self._total, self._dtype = tf.size(wanted, tf.int64), dtype

    def list_cells(self, grad_scores: Any = None) -> Cells:
        wanted = self._wanted
        if grad_scores is not None:
            wanted &= tf.reduce_any(tf.not_equal(grad_scores, tf.zeros([], self._dtype)), 3)
        ones = tf.cast(tf.reshape(wanted, [-1]), tf.int64)
        places = tf.where(ones > 0, tf.cumsum(ones, exclusive=True), self._total)
        listed = add_up(tf.range(self._total), places, self._total + 1)
        return Cells(listed, tf.reduce_sum(ones))

    def gather(self, cells: Cells, slots: tf.Tensor) -> _Tile:
        _, time, positions = tf.unstack(tf.maximum(tf.shape(self._wanted, tf.int64), 1), 3)
        sources = tf.gather(cells.listed, slots % tf.maximum(cells.total, 1))
        frames = sources // positions
        rows = [frames, frames // time * positions + sources % positions]
        own = tf.where(slots < cells.total, sources, self._total)
        grads = None if cells.grad_scores is None else tf.gather(cells.grad_scores, own)
        encoded, predicted = map(tf.gather, self._flat, rows)
        return _Tile(encoded, predicted, tf.gather(self._targets, rows[1]), own, rows, grads)

    def first_scores(self) -> tf.Tensor:
        return impossible_scores([self._total + 1], self.options, self._dtype)

    def score(self, scores: tf.Tensor, tile: _Tile, logits: tf.Tensor) -> tf.Tensor:
        found = score_cells(logits, tile.targets, self.options, self.options.from_logits is None)
        return tf.tensor_scatter_nd_update(scores, tile.cells[:, None], found)

    def last_scores(self, scores: tf.Tensor) -> tf.Tensor:
        return tf.reshape(scores[:-1], tf.concat([tf.shape(self._wanted), scores.shape[1:]], 0))

    def with_gradient(self, cells: Cells, grad_scores: tf.Tensor) -> Cells:
        flat = tf.reshape(grad_scores, [self._total, self.options.columns()])
        return cells._replace(grad_scores=tf.pad(flat, [[0, 1], [0, 0]]))

    def gradient_of_logits(self, tile: _Tile, logits: tf.Tensor) -> tf.Tensor:
        return gradient_of_cells(logits, tile.targets, tile.grad_scores, self.options)

    def first_sums(self) -> list[tf.Tensor]:
        return [zeros_to_sum(x) for x in self._flat]

    def add(self, sums: list[tf.Tensor], tile: _Tile, terms: list[Any]) -> list[tf.Tensor]:
        return [
            x if term is None else tf.tensor_scatter_nd_add(x, at[:, None], tf.cast(term, x.dtype))
            for x, at, term in zip(sums, tile.rows, terms, strict=True)
        ]

    def last_sums(self, sums: list[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.reshape(x[:-1], tf.shape(y)) for x, y in zip(sums, self.sides, strict=True)]
