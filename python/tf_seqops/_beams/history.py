"""What a beam search keeps of its earlier steps. No step's work here grows with `max_length`."""

import tensorflow as tf

from tf_seqops._stock.record import Record


class History:
    """Each step's tokens and parents, from which the beams are traced once the search ends."""

    def __init__(self, max_length: int | tf.Tensor, status: tf.Tensor) -> None:
        self._max_length = max_length
        self._like = tf.stack([status, status], 2)
        # Eagerly, a list spares the time that a record takes to fill in its unused steps.
        self._entries: list[tf.Tensor] = []
        self._eager = tf.executing_eagerly()
        self.initial: Record | tuple[()] = ()
        """What the loop carries."""
        if not self._eager:
            self.initial = Record.with_spare(max_length, self._like)

    def write(self, carried: Record, t: tf.Tensor, entry: tf.Tensor) -> Record:
        if not self._eager:
            return carried.write(t, entry)
        self._entries.append(entry)
        return carried

    def stack(self, carried: Record) -> tf.Tensor:
        """Returns `[max_length, B, S, 2]`, with zeros for the steps that were not taken."""
        if not self._eager:
            return carried.stack()
        rest = tf.zeros([self._max_length - len(self._entries), *self._like.shape], tf.int64)
        return tf.concat([tf.stack(self._entries), rest], 0) if self._entries else rest


class FixedSequences:
    """Each beam's tokens so far, for the ban on repeats under XLA, where no tensor can grow.

    A step moves only the blocks that are in use.
    """

    _BLOCK = 64

    def __init__(self, rows: int | tf.Tensor, max_length: int | tf.Tensor) -> None:
        self._rows, self._blocks = rows, max_length // self._BLOCK + 1
        # XLA cannot compile a write to an empty tensor.
        self.initial = tf.zeros([tf.maximum(rows, 1) * self._blocks, self._BLOCK], tf.int64)

    def read(self, carried: tf.Tensor) -> tf.Tensor:
        """Returns `[B * W, at least t]` tokens."""
        used = carried[: self._rows * self._blocks]
        return tf.reshape(used, [self._rows, self._blocks * self._BLOCK])

    def extend(
        self, carried: tf.Tensor, t: tf.Tensor, tokens: tf.Tensor, sources: tf.Tensor
    ) -> tf.Tensor:
        """Gives each of the `[B * W]` beams the tokens of its source, and then its own."""

        def move(i: tf.Tensor, carried: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            blocks = tf.gather(carried, tf.cast(sources, tf.int32) * self._blocks + i)
            is_new = tf.equal(i * self._BLOCK + tf.range(self._BLOCK), t)
            blocks = tf.where(is_new, tf.expand_dims(tokens, 1), blocks)
            places = tf.expand_dims(tf.range(self._rows) * self._blocks + i, 1)
            return i + 1, tf.tensor_scatter_nd_update(carried, places, blocks)

        return tf.while_loop(lambda i, _: i * self._BLOCK <= t, move, (0, carried))[1]
