"""An example call of the edit distance."""

from typing import Any

import tensorflow as tf

from tf_seqops._edit_distance import edit_distance
from tf_seqops._runtime.examples import LENGTHS, Array, Example

_TOKENS = Array(("time",), range(4))


def _edit_distance(hypotheses: tf.Tensor, references: tf.Tensor, lengths: tf.Tensor) -> Any:
    return edit_distance.edit_distance(hypotheses, references, lengths, lengths)


EXAMPLES = [Example("EditDistance", _edit_distance, [_TOKENS, _TOKENS, LENGTHS])]
