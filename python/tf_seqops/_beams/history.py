"""What a beam search keeps of its earlier steps. No step's work here grows with `max_length`."""

import tensorflow as tf

from tf_seqops._beams.gather_tree import trace_beams
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.record import Record


class Tree:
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

    def write(self, carried: Record, t: tf.Tensor, tokens: tf.Tensor, parents: tf.Tensor) -> Record:
        entry = tf.stack([tokens, parents], 2)
        if not self._eager:
            return carried.write(t, entry)
        self._entries.append(entry)
        return carried

    def trace(self, carried: Record, steps: tf.Tensor) -> tf.Tensor:
        """Returns `[B, S, max_length]` tokens. Only those within a beam's length mean anything."""
        entries = tf.stack([*self._entries, self._like])[:-1] if self._eager else carried.stack()
        ids, parents = entries[..., 0], entries[..., 1]  # LiteRT cannot unstack int64.
        lengths = tf.fill(tf.shape(ids)[1:2], steps)
        tokens = tf.transpose(trace_beams(ids, parents, lengths, -1, time_major=True), [1, 2, 0])
        if self._eager:
            return tf.pad(tokens, [[0, 0], [0, 0], [0, self._max_length - steps]])
        return tokens


class GrowingSequences:
    """Each beam's tokens so far, for the ban on repeats. The loop carries them as `[B * W, t]`."""

    def __init__(self, rows: int | tf.Tensor) -> None:
        self._rows = rows
        self.initial = tf.zeros([rows, 0], tf.int64)
        self.shape = tf.TensorShape([None, None])

    def read(self, carried: tf.Tensor) -> tf.Tensor:
        """Returns `[B * W, at least t]` tokens."""
        return carried

    def extend(
        self, carried: tf.Tensor, t: tf.Tensor, tokens: tf.Tensor, sources: tf.Tensor
    ) -> tf.Tensor:
        """Gives each of the `[B * W]` beams the tokens of its source, and then its own."""
        return tf.concat([tf.gather(carried, sources), tf.expand_dims(tokens, 1)], 1)


class FixedSequences:
    """Likewise for XLA, where nothing can grow. A step moves only the blocks that are in use."""

    _BLOCK = 64

    def __init__(self, rows: int | tf.Tensor, max_length: int | tf.Tensor) -> None:
        self._rows, self._blocks = rows, max_length // self._BLOCK + 1
        # XLA cannot compile a write to an empty tensor.
        self.initial = tf.zeros([tf.maximum(rows, 1) * self._blocks, self._BLOCK], tf.int64)
        self.shape = self.initial.shape

    def read(self, carried: tf.Tensor) -> tf.Tensor:
        used = carried[: self._rows * self._blocks]
        return tf.reshape(used, [self._rows, self._blocks * self._BLOCK])

    def extend(
        self, carried: tf.Tensor, t: tf.Tensor, tokens: tf.Tensor, sources: tf.Tensor
    ) -> tf.Tensor:
        def move(i: tf.Tensor, carried: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            blocks = tf.gather(carried, tf.cast(sources, tf.int32) * self._blocks + i)
            is_new = tf.equal(i * self._BLOCK + tf.range(self._BLOCK), t)
            blocks = tf.where(is_new, tf.expand_dims(tokens, 1), blocks)
            places = tf.expand_dims(tf.range(self._rows) * self._blocks + i, 1)
            return i + 1, tf.tensor_scatter_nd_update(carried, places, blocks)

        return tf.while_loop(lambda i, _: i * self._BLOCK <= t, move, (0, carried))[1]


def sequences_for(
    rows: int | tf.Tensor, max_length: int | tf.Tensor
) -> GrowingSequences | FixedSequences:
    """Returns the kind that suits what is being traced."""
    xla = tf_internals.tracing_for_xla()
    return FixedSequences(rows, max_length) if xla else GrowingSequences(rows)
