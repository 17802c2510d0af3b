"""The edit distance between rows of tokens."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.rows import row_limits, to_rows
from tf_seqops._edit_distance import edit_distance_portable as portable
from tf_seqops._edit_distance.side import Side
from tf_seqops._edit_distance.spelling import Spelling
from tf_seqops._runtime import Batching, Op, public

_RAGGED = [("hypothesis_limits", "hypotheses"), ("reference_limits", "references")]
_DISTANCE = Op(
    "EditDistance",
    None,
    Batching(shared_inputs=Spelling._fields, ragged_inputs=_RAGGED, batch_from=_RAGGED[0]),
)


@public
def edit_distance(
    hypotheses: Any, references: Any, hypothesis_length: Any = None, reference_length: Any = None
) -> tf.Tensor:
    """Returns the fewest insertions, deletions and replacements that turn one row into another.

    >>> tf_seqops.edit_distance([[1, 2, 3], [4, -1, -1]], tf.ragged.constant([[1, 3], []])).numpy()
    array([1, 1], dtype=int32)

    Args:
        hypotheses: Integers or whole floats: dense `[B, width]`, a `tf.RaggedTensor` or a
            `tf.SparseTensor`. Every value of a ragged or sparse row counts.
        references: The rows to compare them with, in any of those forms.
        hypothesis_length: `[B]` numbers of tokens, only for dense rows. With `None`, negative
            entries are padding, wherever they lie.
        reference_length: The same for the references.

    Returns:
        `[B]` int32 Levenshtein distances. They are not divided by any length.
    """
    return compare(
        to_side("hypotheses", "hypothesis", hypotheses, hypothesis_length),
        to_side("references", "reference", references, reference_length),
    )[0]


def to_side(name: str, singular: str, rows: Any, length: Any = None) -> Side:
    """Converts the hypotheses or the references."""
    if isinstance(rows, tf.Tensor) or not isinstance(rows, tf.RaggedTensor | tf.SparseTensor):
        length = convert.to_lengths(f"{singular}_length", length)
        return Side(name, singular, convert.to_padded_ints(name, rows, length), length, None)
    if length is not None:
        raise ValueError(f"Ragged and sparse {name} take no {singular}_length.")
    values, splits = to_rows(name, rows)
    return Side(name, singular, convert.to_ints(name, values), None, row_limits(splits))


def compare(
    hypotheses: Side, references: Side, separator: int = -1, spelling: Spelling | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `[B]` distances and sizes of the references. Both are -1 in a bad row.

    They count tokens or, if `separator` is not negative, the words between separators. With a
    `spelling`, the tokens are the characters that dense rows without lengths spell.
    """
    if not _DISTANCE.has_kernel(references.tokens.dtype):
        return portable.edit_distance(hypotheses, references, separator, spelling)
    sides = hypotheses.op_arguments() | references.op_arguments()
    distances, sizes = _DISTANCE(
        **sides, separator=separator, **(spelling._asdict() if spelling else {})
    )
    return distances, sizes
