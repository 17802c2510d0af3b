"""The vocabulary whose texts and tokens are tensors. Pickles name this file."""

from typing import Any

import tensorflow as tf

import seqops
from seqops._vocabulary.vocabulary import pieces_of
from tf_seqops._runtime import public
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._vocabulary import texts as strings


class Vocabulary(seqops.Vocabulary):
    """Says once what each class spells, and which is the blank.

    >>> vocabulary = tf_seqops.Vocabulary(["▁the", "▁caf", "<0xC3>", "<0xA9>", "<blank>"])
    >>> vocabulary.to_text([0, 1, 2, 3]).numpy().decode()
    'the café'

    It is a `seqops.Vocabulary` whose `encode` and `to_text` work on tensors. A decoder and the
    Keras classes take either kind, and store it. `len`, indexing and iteration give the classes'
    names. [Vocabularies](../vocabularies.md) has the rules behind each default.
    """

    @public
    def encode(self, texts: Any) -> tf.Tensor:
        """Turns texts into int32 labels `[B, L]`, padded with -1, by the longest piece that fits.

        Args:
            texts: `[B]` strings. A character that the vocabulary cannot spell is an error.
        """
        with on_the_cpu():
            return strings.encode(
                strings.to_texts("texts", texts, pieces_of(self)), pieces_of(self)
            )

    @public
    def to_text(self, tokens: Any) -> tf.Tensor:
        """Returns the `[B]` strings that tokens spell. They are always valid UTF-8.

        Args:
            tokens: `[B, L]` integers, as `encode` or a CTC decoder gives them. Negative ones and
                blanks are padding. They may be ragged or sparse, or have more leading axes.
        """
        with tf.device("CPU:0"):
            return strings.to_text(tokens, pieces_of(self))
