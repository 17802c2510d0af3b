"""Aligns texts in tensors, as people write them."""

from typing import Any

import tensorflow as tf

from seqops._text import written
from seqops._text.search import Search
from seqops._vocabulary.pieces import WILDCARD, Pieces, once_for_each
from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime import Op, interruptibly
from tf_seqops._runtime.tables import to_constant
from tf_seqops._text.transcripts import Transcripts, to_transcripts
from tf_seqops._vocabulary.texts import text_arguments

_ALIGN = Op("TextAlign", batching=None, cpu_only=True)


def align_written(
    texts: tf.Tensor, frames: Frames, search: Search, wildcard: str | None
) -> Transcripts:
    marked = written.with_wildcards(texts, search, wildcard, _sub)
    arguments = text_arguments(marked, search.pieces) | written.arguments_of(search)
    arguments |= frames._asdict() | _folded_tables(search.pieces)
    scores, counts, rows, confidences = interruptibly(
        lambda: _ALIGN(**arguments), lambda: frames.frame_count() * frames.logits.shape[1] / 4
    )
    # Eagerly, a Python slice would take several times as long as these.
    found = tf.range(tf.reduce_sum(counts))
    first_bytes, sizes, starts, ends = tf.unstack(tf.gather(rows, found), 4, 1)
    words = tf.strings.substr(tf.strings.reduce_join(marked), first_bytes, sizes)
    words.set_shape([None])
    if search.pieces.in_bytes:  # Only then may a text be no UTF-8.
        words = tf.strings.unicode_transcode(words, "UTF-8", "UTF-8")
    if wildcard is not None:
        words = tf.where(tf.equal(words, WILDCARD), wildcard, words)
    text = tf.where(tf.math.is_finite(scores), written.tidy(texts, _sub), "")
    first_words = tf.pad(tf.cumsum(counts), [[1, 0]])
    return to_transcripts(
        text, scores, first_words, words, starts, ends, tf.gather(confidences, found)
    )


def _sub(pattern: str, replacement: str, texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, pattern, replacement)


@once_for_each
def _folded_tables(pieces: Pieces) -> dict[str, Any]:
    return {name: to_constant(x) for name, x in written.folded_tables(pieces).items()}
