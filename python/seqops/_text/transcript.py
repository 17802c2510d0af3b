"""A decoder's results, as plain values."""

import dataclasses
from typing import Any

from seqops._vocabulary.texts import cut, strings_of


@dataclasses.dataclass(slots=True)
class Word:
    """A word with its frames."""

    text: str
    """As it stands in the transcript, with any punctuation."""
    start: int
    """Its first frame. The punctuation at its edges does not count."""
    end: int
    """The frame after its last."""
    confidence: float
    """How sure the model is of its least certain token, from 0 to 1."""


@dataclasses.dataclass(slots=True)
class Transcript:
    """The text of one row."""

    text: str
    """Its words stand apart by single spaces."""
    score: float
    """What the decoder made as high as it could."""
    words: list[Word]
    """The text, split at its spaces and around each Chinese or Japanese character."""
    tokens: list[int]
    """The classes that spell it, without blanks. `align` gives none."""
    model_score: float
    """The part of the score that `alpha` and `beta` gave. It is 0 without a language model."""


def words_of(texts: list[str], outputs: Any) -> list[Word]:
    """Takes an op's outputs `starts`, `ends` and `confidences`."""
    times = outputs.starts.tolist(), outputs.ends.tolist(), outputs.confidences.tolist()
    return list(map(Word, texts, *times))


def transcripts_of(read: Any) -> list[Transcript]:
    """Returns all texts among the outputs of the op that reads, row after row."""
    words = words_of(strings_of(read.word_codes, read.word_offsets), read)
    scores = read.scores.ravel().tolist()
    tokens = read.tokens.reshape(len(scores), read.tokens.shape[2])
    return list(
        map(
            Transcript,
            strings_of(read.text_codes, read.text_offsets),
            scores,
            cut(words, read.first_words.tolist()),
            [row[row >= 0].tolist() for row in tokens],
            read.model_scores.ravel().tolist(),
        )
    )
