"""Aligns texts as people write them."""

import weakref
from typing import Any

import tensorflow as tf

from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime.tables import to_constant
from tf_seqops._text.folding import for_transcripts
from tf_seqops._text.search import Search
from tf_seqops._text.transcripts import Transcripts, align, punctuation_argument
from tf_seqops._vocabulary.kinds import IDEOGRAPHS
from tf_seqops._vocabulary.pieces import WILDCARD, Pieces, tidy
from tf_seqops._vocabulary.texts import escape

SLACK = 128
"""How many letters a long row's path may stray from where the text agrees with the frames."""

_folded: weakref.WeakKeyDictionary[Pieces, dict[str, Any]] = weakref.WeakKeyDictionary()


def align_written(
    texts: tf.Tensor, frames: Frames, search: Search, wildcard: str | None
) -> Transcripts:
    pieces, splits, marked = search.pieces, search.splits, texts
    if wildcard is not None:
        ends = "" if pieces.class_is_word else f"[ {IDEOGRAPHS if splits else ''}]"
        pattern = f"(^|{ends}){escape(wildcard)}({ends}|$)"
        # A match takes the space that the next one needs, so one pass finds only every other.
        for _ in range(2):
            marked = tf.strings.regex_replace(marked, pattern, rf"\1{WILDCARD}\2")
    if pieces not in _folded:
        _folded[pieces] = _folded_arguments(pieces)
    marks = punctuation_argument(for_transcripts(pieces.in_bytes).fold(search.marks))
    result = align(marked, frames, pieces, **_folded[pieces], **marks, splits=splits, slack=SLACK)
    words = result.words.values
    if wildcard is not None:
        words = tf.where(tf.equal(words, WILDCARD), wildcard, words)
    text = tf.where(tf.math.is_finite(result.scores), tidy(texts), "")
    return result._replace(text=text, words=result.words.with_values(words))


def _folded_arguments(pieces: Pieces) -> dict[str, Any]:
    folding = for_transcripts(pieces.in_bytes)
    texts = [folding.fold(x.decode(errors="surrogateescape")) for x in pieces.spellings]
    if pieces.in_bytes:
        texts = [x.encode(errors="surrogateescape").decode("latin-1") for x in texts]
    table = folding.table(None if pieces.in_bytes else set("".join(texts)), word_ends=" ")
    return pieces.tables_of(texts) | {"folding": to_constant(table)}
