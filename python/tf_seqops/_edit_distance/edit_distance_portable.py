"""The edit distance, in ops that XLA can compile. It cannot compile `tf.edit_distance`."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks, shapes
from tf_seqops._arguments.rows import checked_lengths_of
from tf_seqops._edit_distance.side import Side
from tf_seqops._edit_distance.spelling import Spelling
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import compact, known_size, length_mask, permute, rows_of_values, take
from tf_seqops._stock.scan import traced_when_eager

_FAR = 2**30


class _Rows(NamedTuple):
    """Rows of int64 units that lie end to end. Unused entries, at least one, follow the last."""

    units: tf.Tensor
    lengths: tf.Tensor
    """[B] int32"""


def edit_distance(
    hypotheses: Side, references: Side, separator: int, spelling: Spelling | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the distances and the sizes of the references."""
    tensors = shapes.conform(*hypotheses.arguments(), *references.arguments())
    if spelling:
        has_unknown = (
            spelling.find_unknown(hypotheses.name, tensors[0]),
            spelling.find_unknown(references.name, tensors[2]),
        )
        tensors = [spelling.spell(tensors[0]), None, spelling.spell(tensors[2]), None]
    (ours, bad), (theirs, also_bad) = (
        _join(hypotheses, *tensors[:2]),
        _join(references, *tensors[2:]),
    )
    if spelling:
        bad |= has_unknown[0] | has_unknown[1]
    if separator >= 0:
        ours, theirs = _words(*ours, *theirs, tf.constant(separator, tf.int64))

    # The distance is symmetric. A diagonal is as wide as the longest row of one side, and XLA has
    # to know a bound on that: the width of dense rows, or else the number of all values.
    narrow, other = (theirs, ours) if references.limits is None else (ours, theirs)
    width = tf.reduce_max(tf.pad(narrow.lengths, [[0, 1]]))
    if tf_internals.tracing_for_xla():
        width = tf.shape(tensors[2 if references.limits is None else 0])[-1]
    diagonals = tf.reduce_max(tf.pad(narrow.lengths + other.lengths, [[0, 1]]))
    if tf_internals.tracing_for_xla() and hypotheses.limits is None and references.limits is None:
        # XLA cannot compile a loop under `tf.vectorized_map` if its length depends on the data.
        diagonals = tf.shape(tensors[0])[1] + tf.shape(tensors[2])[1]
    distances = _distances(*narrow, *other, width, diagonals)
    results = [checks.mark(bad | also_bad, x) for x in (distances, theirs.lengths)]
    for result in results:
        result.set_shape([known_size(bad, 0)])
    return results[0], results[1]


def _join(side: Side, tokens: tf.Tensor, sizes: tf.Tensor | None) -> tuple[_Rows, tf.Tensor]:
    """Takes the side's lengths or limits as `sizes`. Returns its rows, and which are bad."""
    tokens = tf.cast(tokens, tf.int64)
    if side.limits is not None:
        lengths = tf.cast(checked_lengths_of(side.name, sizes, tokens), tf.int32)
        return _Rows(tf.pad(tokens, [[0, 1]]), tf.maximum(lengths, 0)), lengths < 0
    if sizes is None:
        keep = tokens >= 0
        bad = tf.zeros(tf.shape(tokens)[:1], tf.bool)
    else:
        width, units = tf.shape(tokens)[1], f"positions in {side.name}"
        lengths, bad = checks.checked_lengths(f"{side.singular}_length", sizes, width, units)
        keep = length_mask(lengths, width)
    return _Rows(_kept(tokens, keep), tf.reduce_sum(tf.cast(keep, tf.int32), 1)), bad


def _kept(values: tf.Tensor, keep: tf.Tensor) -> tf.Tensor:
    """Returns the kept values end to end, and then unused entries."""
    size = [1, tf.size(values)]
    return tf.pad(compact(tf.reshape(values, size), tf.reshape(keep, size))[0], [[0, 1]])


@traced_when_eager
def _words(
    our_tokens: tf.Tensor,
    our_lengths: tf.Tensor,
    their_tokens: tf.Tensor,
    their_lengths: tf.Tensor,
    separator: tf.Tensor,
) -> tuple[_Rows, _Rows]:
    """Replaces both sides' words with ids that are equal exactly where the words are.

    Each token's id first stands for that token alone. Each round pairs it with a later id, and so
    doubles how much of the rest of its word it stands for.
    """
    sides = _Rows(our_tokens, our_lengths), _Rows(their_tokens, their_lengths)
    rows = [rows_of_values(side.lengths, tf.size(side.units)) for side in sides]
    in_word, starts = [], []
    for side, row in zip(sides, rows, strict=True):
        in_word.append(tf.not_equal(side.units, separator) & (row < tf.size(side.lengths)))
        word_row = tf.where(in_word[-1], row, -1)
        starts.append(in_word[-1] & tf.not_equal(word_row, tf.pad(word_row + 1, [[1, 0]])[:-1] - 1))
    words = tf.where(tf.concat(in_word, 0), tf.cumsum(tf.cast(tf.concat(starts, 0), tf.int32)), 0)
    count = tf.size(words)

    def goes_on(reach: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # The last entry is unused, and so in no word.
        later = tf.minimum(tf.range(count) + reach, count - 1)
        return later, (words > 0) & tf.equal(tf.gather(words, later), words)

    def double(reach: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        later, in_same_word = goes_on(reach)
        rest = tf.where(in_same_word, tf.gather(ids, later), tf.zeros([], tf.int64))
        return 2 * reach, _ranks(ids * tf.cast(count + 1, tf.int64) + rest)

    _, ids = tf.while_loop(
        lambda reach, _: tf.reduce_any(goes_on(reach)[1]),
        double,
        (tf.constant(1, tf.int32), _ranks(tf.concat([our_tokens, their_tokens], 0))),
    )
    results = []
    parts = ids[: tf.size(our_tokens)], ids[tf.size(our_tokens) :]
    for side, row, is_start, part in zip(sides, rows, starts, parts, strict=True):
        ones, batch = tf.cast(is_start, tf.int32), tf.size(side.lengths)
        lengths = tf.math.unsorted_segment_sum(ones, row, batch + 1)[:-1]
        results.append(_Rows(_kept(part, is_start), lengths))
    return results[0], results[1]


def _ranks(keys: tf.Tensor) -> tf.Tensor:
    """Numbers the distinct keys from 1."""
    # Unlike `tf.argsort`, this sorts without negating, which overflows at the least int64.
    ordered, order = tf.math.top_k(keys, tf.size(keys))
    is_new = tf.not_equal(ordered, tf.concat([ordered[:1], ordered[:-1]], 0))
    ranks = tf.cumsum(tf.cast(is_new, tf.int64)) + 1
    ranks = permute(ranks, order)
    ranks.set_shape(keys.shape)
    return ranks


@traced_when_eager
def _distances(
    narrow: tf.Tensor,
    narrow_lengths: tf.Tensor,
    other: tf.Tensor,
    other_lengths: tf.Tensor,
    width: tf.Tensor,
    diagonals: tf.Tensor,
) -> tf.Tensor:
    """Takes two `_Rows`, of which the first has none longer than `width`.

    No two rows together may be longer than `diagonals`.

    Entry j of diagonal k is the distance between j narrow units and k - j others. It depends only
    on the two diagonals before, so each is computed at once.
    """

    def unit(units: tf.Tensor, starts: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        places = tf.expand_dims(starts, 1) + position
        return tf.gather(units, tf.clip_by_value(places, 0, tf.size(units) - 1))

    def shift(rows: tf.Tensor) -> tf.Tensor:
        return tf.pad(rows, [[0, 0], [1, 0]], constant_values=_FAR)[:, :-1]

    columns = tf.range(width + 1)
    is_first = tf.equal(columns, 0)
    padded = unit(narrow, tf.cumsum(narrow_lengths, exclusive=True), columns - 1)
    other_starts = tf.cumsum(other_lengths, exclusive=True)
    ends = tf.expand_dims(narrow_lengths + other_lengths, 1)

    def step(
        k: tf.Tensor, diagonal: tf.Tensor, before: tf.Tensor, window: tf.Tensor
    ) -> list[tf.Tensor]:
        # Entry j of the window is the other unit that this diagonal compares with narrow unit j.
        window = tf.where(is_first, unit(other, other_starts, k), shift(window))
        replace = shift(before) + tf.cast(tf.not_equal(window, padded), tf.int64)
        following = tf.minimum(replace, tf.minimum(diagonal, shift(diagonal)) + 1)
        return [k + 1, tf.where(k < ends, following, diagonal), diagonal, window]

    # These are int64, since TensorFlow keeps int32 on the host, even in a GPU's graph.
    far = tf.fill(tf.shape(padded), tf.constant(_FAR, tf.int64))
    _, diagonal, _, _ = tf.while_loop(
        lambda k, *_: k < diagonals,
        step,
        [tf.constant(0, tf.int32), tf.where(is_first, tf.zeros_like(far), far), far, far],
        shape_invariants=[tf.TensorShape([])] + [tf.TensorShape([None, None])] * 3,
    )
    return tf.cast(take(diagonal, narrow_lengths), tf.int32)
