"""The portable twin of the op that spells. XLA can compile it, as the error rates need."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import count_up_to, take

SPACE = ord(" ")
_REPLACEMENT = 0xFFFD


class Spelling(NamedTuple):
    """What each class spells. tf_ops/ops/edit_distance/spellings.h describes these."""

    spellings: Any
    spelling_limits: Any
    longest_spelling: int

    def find_unknown(self, name: str, tokens: tf.Tensor) -> tf.Tensor:
        """Refuses a token that is no class. Where nothing can raise, returns the rows with one."""
        classes = self.spelling_limits.shape[0]
        reason = f", but the vocabulary has only {classes} classes."
        return checks.bad_rows(name, tokens, tokens >= classes, reason, axes=("row", "position"))

    def spell(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns the code points of `[B, L]` tokens' texts, with -1 among them."""
        limits = tf.pad(self.spelling_limits, [[2, 0]])
        places = (
            tf.cast(tf.clip_by_value(tokens, -1, tf.size(limits, tokens.dtype) - 3), tf.int32) + 2
        )
        ends = tf.cumsum(tf.gather(limits, places) - tf.gather(limits, places - 1), 1)
        width = tf.shape(tokens)[1] * self.longest_spelling  # XLA needs a bound from shapes alone.
        width = width if tf_internals.tracing_for_xla() else tf.maximum(tf.reduce_max(ends), 0)
        owners = count_up_to(ends, width)
        sources = take(
            tf.pad(tf.gather(limits, places) - ends, [[0, 0], [0, 1]]), owners
        ) + tf.range(width)
        sources = tf.where(owners < tf.shape(tokens)[1], sources + 1, 0)
        data = tf.gather(tf.pad(self.spellings, [[1, 0]], constant_values=-1), sources)

        is_letter = tf.cast((data >= 0) & tf.not_equal(data, SPACE), tf.int32)
        is_between = (_shift(is_letter, -1) > 0) & (tf.cumsum(is_letter, 1, reverse=True) > 0)
        return _to_characters(tf.cast(tf.where((is_letter > 0) | is_between, data, -1), tf.int64))


def _shift(rows: tf.Tensor, distance: int) -> tf.Tensor:
    """Returns what lies that far after each entry, or 0."""
    padded = tf.pad(rows, [[0, 0], [max(-distance, 0), max(distance, 0)]])
    return padded[:, distance:] if distance > 0 else padded[:, :distance]


def _to_characters(data: tf.Tensor) -> tf.Tensor:
    """Puts each code point in its first byte's place. A longest part that is no UTF-8 is U+FFFD."""

    def count(flags: tf.Tensor) -> tf.Tensor:
        return tf.cast(flags, tf.int64)

    missing = count(data <= 0xF4) * (
        count(data >= 0xC2) + count(data >= 0xE0) + count(data >= 0xF0)
    )
    # These bounds on the second byte rule out long forms, surrogates and what lies past U+10FFFF.
    least = 0x80 + 0x20 * count(tf.equal(data, 0xE0)) + 0x10 * count(tf.equal(data, 0xF0))
    most = 0xBF - 0x20 * count(tf.equal(data, 0xED)) - 0x30 * count(tf.equal(data, 0xF4))
    first_bits = 0xC0 + 0x20 * count(missing > 1) + 0x10 * count(missing > 2)
    is_first = goes_on = missing > 0
    packed, taken = tf.where(is_first, data - first_bits, data), tf.zeros_like(data)
    for distance in 1, 2, 3:
        later = _shift(data, distance)
        goes_on &= (missing > 0) & (later >= least) & (later <= most)
        packed = tf.where(goes_on, 64 * packed + later - 0x80, packed)
        missing -= count(goes_on)
        taken += _shift(count(goes_on), -distance)
        least, most = 0x80, 0xBF
    is_whole = (data < 0x80) | (is_first & (missing < 1))
    packed = tf.where(is_whole, packed, tf.constant(_REPLACEMENT, tf.int64))
    return tf.where(taken > 0, tf.constant(-1, tf.int64), packed)
