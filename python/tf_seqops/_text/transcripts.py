"""A decoder's results, as tensors."""

from typing import Any, NamedTuple

import tensorflow as tf

from seqops._text.transcript import Transcript, Word
from tf_seqops._vocabulary.texts import strings_of


class Transcripts(NamedTuple):
    """Texts with their words' frames. The last four fields are ragged, `[B, words]`."""

    text: tf.Tensor
    """`[B]` UTF-8 strings."""
    scores: tf.Tensor
    """`[B]` float32: the score of each text."""
    words: tf.RaggedTensor
    """The text, split at its spaces and around each Chinese or Japanese character."""
    starts: tf.RaggedTensor
    """int32: each word's first frame. The punctuation at its edges does not count."""
    ends: tf.RaggedTensor
    """int32: the frame after each word's last."""
    confidences: tf.RaggedTensor
    """float32: how sure the model is of each word's least certain token, from 0 to 1."""


def to_transcripts(
    text: Any, scores: Any, first_words: Any, words: Any, *times: Any
) -> Transcripts:
    """Takes the words of all rows end to end, and then their starts, ends and confidences."""
    ragged = tf.RaggedTensor.from_row_splits(words, first_words, validate=False)
    return Transcripts(text, scores, ragged, *map(ragged.with_values, times))


def transcripts_of(spelt: Any, scores: tf.Tensor) -> Transcripts:
    """Takes the outputs that tf_ops/ops/text/spell/op.h describes."""
    text = strings_of(spelt.text_codes, spelt.text_offsets)
    words = strings_of(spelt.word_codes, spelt.word_offsets)
    times = spelt.starts, spelt.ends, spelt.confidences
    return to_transcripts(text, scores, spelt.first_words, words, *times)


def from_plain(transcript: Transcript) -> Transcripts:
    """Returns one row."""
    types = {"text": tf.string, "start": tf.int32, "end": tf.int32, "confidence": tf.float32}
    return to_transcripts(
        tf.constant([transcript.text]),
        tf.constant([transcript.score], tf.float32),
        tf.constant([0, len(transcript.words)], tf.int64),
        *(tf.constant([getattr(x, name) for x in transcript.words], types[name]) for name in types),
    )


def plain_row(transcripts: Transcripts, row: int) -> Transcript:
    """Undoes `from_plain` for a row of eager tensors."""
    text, score, words, *times = (tf.convert_to_tensor(x[row]).numpy() for x in transcripts)
    timed = map(Word, map(bytes.decode, words), *(x.tolist() for x in times))
    return Transcript(text.decode(), float(score), list(timed), [], 0.0)
