"""An example call of each search. Its three ops only work together."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime import public
from tf_seqops._runtime.examples import LENGTHS, Array, Example
from tf_seqops._stock.axes import size_of
from tf_seqops._transducer.decode import transducer_decode

_OPS = "TransducerSearchStart TransducerSearchRound TransducerSearchEnd"
_LOGITS = 19


def _transducer_greedy(encoded: tf.Tensor, lengths: tf.Tensor) -> Any:
    return _search(encoded, lengths, blank_penalty=0.5)


def _transducer_beam(encoded: tf.Tensor, lengths: tf.Tensor) -> Any:
    return _search(encoded, lengths, beam_width=3, durations=(0, 2, 1))


@public
def _search(encoded: tf.Tensor, lengths: tf.Tensor, **options: Any) -> Any:
    """The model avoids its recent tokens. The results' shapes do not depend on the values."""

    def predict(tokens: tf.Tensor, state: tf.Tensor) -> Any:
        state = state / 2 - tf.one_hot(tokens, _LOGITS, dtype=state.dtype)
        return state, state

    batch, time = size_of(encoded, 0), size_of(encoded, 1)
    state = tf.zeros([batch, _LOGITS], encoded.dtype)
    found = transducer_decode(
        encoded, lengths, predict, tf.add, state, max_tokens_per_frame=1, **options
    )
    padding = [[0, 0], [0, 2 * time - tf.shape(found.tokens)[1]]]
    tokens, frames = (tf.pad(x + 1, padding) for x in (found.tokens, found.frames))
    return tokens, frames, found.lengths, tf.cast(found.scores, encoded.dtype)


SEARCHES = [
    Example(_OPS, call, [Array(("time", _LOGITS)), LENGTHS])
    for call in (_transducer_greedy, _transducer_beam)
]
