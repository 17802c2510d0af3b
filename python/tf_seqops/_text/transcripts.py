"""Finds the times of a text's words."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime import Op, interruptibly
from tf_seqops._vocabulary.pieces import Pieces, to_codes
from tf_seqops._vocabulary.texts import op_arguments

_ALIGN = Op("TextAlign", batching=None, cpu_only=True)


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


def punctuation_argument(marks: str) -> dict[str, np.ndarray]:
    """Returns the input that keeps these characters out of the times of words."""
    return {"punctuation": np.unique(to_codes(marks))} if marks else {}


def align(texts: tf.Tensor, frames: Frames, pieces: Pieces, **others: Any) -> Transcripts:
    """Returns the texts as they are, with their best paths' log-probabilities and words."""
    arguments = frames._asdict() | op_arguments(texts, pieces) | others
    log_probs, counts, words, confidences = interruptibly(
        lambda: _ALIGN(**arguments, class_is_word=pieces.class_is_word),
        lambda: frames.frame_count() * frames.logits.shape[1] / 4,
    )
    splits = tf.pad(tf.cumsum(counts), [[1, 0]])
    # Eagerly, a Python slice would take several times as long as these.
    found = tf.range(tf.reduce_sum(counts))
    first_bytes, sizes, starts, ends = tf.unstack(tf.gather(words, found), 4, 1)
    spellings = tf.strings.substr(tf.strings.reduce_join(texts), first_bytes, sizes)
    spellings.set_shape([None])
    ragged = tf.RaggedTensor.from_row_splits(pieces.mend(spellings), splits, validate=False)
    fields = map(ragged.with_values, (starts, ends, tf.gather(confidences, found)))
    return Transcripts(texts, log_probs, ragged, *fields)
