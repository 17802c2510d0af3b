"""Searches a transducer under a decoder's language model, lexicon, pattern and hotwords."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text.guide import guided_search
from tf_seqops._text.search import Search
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._transducer.model import Model
from tf_seqops._vocabulary.texts import escape


def transduce(search: Search, model: Model, width: int, hotwords: Any) -> Transcripts:
    *timed, scores = guided_search(search, model, width, hotwords)
    with on_the_cpu():
        text = search.pieces.mend(search.pieces.join(timed[0]))
        return Transcripts(text, scores, *_timed_words(search, *timed))


def _timed_words(
    search: Search, tokens: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, probabilities: tf.Tensor
) -> list[tf.RaggedTensor]:
    """Returns the words of `[B, N]` tokens, with their starts, ends and confidences.

    Without the spaces, the words and the tokens spell the same bytes. So each byte of a word has a
    token, whose values the word gathers.
    """
    pieces = search.pieces
    words = pieces.words(tokens, search.splits)

    def sizes_of(strings: tf.Tensor) -> tf.Tensor:
        return tf.strings.length(tf.strings.regex_replace(tf.reshape(strings, [-1]), " ", ""))

    token_of_byte = tf.repeat(tf.range(tf.size(tokens)), sizes_of(pieces.spell(tokens)))
    sizes = sizes_of(words.values)
    firsts, lasts = tf.cumsum(sizes, exclusive=True), tf.cumsum(sizes)
    all_bytes = timed_bytes = tf.ragged.range(firsts, lasts, row_splits_dtype=tf.int32)
    if search.marks:  # The punctuation at a word's edges takes no time, unless it has no more.
        marks = f"[{escape(search.marks)}]+"
        after_opening, bare = (
            sizes_of(tf.strings.regex_replace(words.values, edges, ""))
            for edges in (f"^{marks}", f"^{marks}|{marks}$")
        )
        firsts = tf.where(bare > 0, lasts - after_opening, firsts)
        lasts = tf.where(bare > 0, firsts + bare, lasts)
        timed_bytes = tf.ragged.range(firsts, lasts, row_splits_dtype=tf.int32)
    fields = (
        reduce(
            tf.gather(tf.reshape(values, [-1]), tf.gather(token_of_byte, places.values)),
            places.value_rowids(),
        )
        for reduce, values, places in [
            (tf.math.segment_min, starts, timed_bytes),
            (tf.math.segment_max, ends, timed_bytes),
            (tf.math.segment_min, probabilities, all_bytes),
        ]
    )
    return [words.with_values(x) for x in (pieces.mend(words.values), *fields)]
