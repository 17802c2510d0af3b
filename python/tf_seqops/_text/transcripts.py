"""Goes between texts and tokens, and finds the times of a text's words."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.limits import MOST_LETTERS
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime import Op, interruptibly
from tf_seqops._vocabulary.pieces import WILDCARD, Pieces

_ALIGN = Op("TextAlign", batching=None, cpu_only=True)
_ENCODE = Op("TextEncode", batching=None, cpu_only=True)


class Transcripts(NamedTuple):
    """Texts with their words' frames. The last four fields are ragged, `[B, words]`."""

    text: tf.Tensor
    """`[B]` UTF-8 strings."""
    scores: tf.Tensor
    """`[B]` float32: the score of each text."""
    words: tf.RaggedTensor
    """The text, split at its spaces."""
    starts: tf.RaggedTensor
    """int32: each word's first frame."""
    ends: tf.RaggedTensor
    """int32: the frame after each word's last."""
    confidences: tf.RaggedTensor
    """float32: how sure the model is of each word's least certain token, from 0 to 1."""


def join_tokens(pieces: Pieces, tokens: tf.Tensor) -> tf.Tensor:
    """Spells the last axis of tokens from -1 up."""
    return _tidy(tf.strings.reduce_join(tf.gather(pieces.strings, tokens + 1), -1))


def _tidy(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.strip(tf.strings.regex_replace(texts, "  +", " "))


def to_tokens(value: Any, classes: int) -> tf.Tensor:
    """Converts and checks the argument of `to_text`. All padding becomes -1."""
    if isinstance(value, tf.SparseTensor):
        value = tf.sparse.reorder(value.with_values(convert.to_ints("tokens", value.values)))
        value = tf.sparse.to_dense(value, -1)
    if isinstance(value, tf.RaggedTensor):
        value = value.with_flat_values(convert.to_ints("tokens", value.flat_values)).to_tensor(-1)
    tokens = convert.to_ints("tokens", value)
    if tokens.shape.rank == 0:
        raise ValueError("tokens must have shape [batch, length], but has ().")
    shape = tf.shape(tokens)
    rows = tf.reshape(tokens, [tf.reduce_prod(shape[:-1]), shape[-1]])
    reason = f", but the vocabulary has only {classes} classes."
    checks.bad_rows("tokens", rows, rows >= classes, reason, axes=("row", "position"))
    return tf.clip_by_value(tokens, -1, classes - 1)


def to_texts(name: str, value: Any, frames: Frames | None = None) -> tf.Tensor:
    """Converts `[B]` strings. Each white space character becomes a space."""
    empty = isinstance(value, list | tuple) and not value
    texts = tf.constant([], tf.string) if empty else convert.to_tensor(name, value)
    if texts.dtype != tf.string:
        raise TypeError(f"{name} must be strings, but is {texts.dtype.name}.")
    *_, texts = conform(*(frames.arguments()[:1] if frames else ()), Argument(name, texts))
    # Decoding them takes many times their size, so the kernel's own check would come too late.
    letters = tf.reduce_sum(tf.cast(tf.strings.length(texts, unit="UTF8_CHAR"), tf.int64))
    reason = f" characters, but may have at most {MOST_LETTERS} in all."
    fits = checks.require(letters <= MOST_LETTERS, lambda: [f"{name} has ", letters, reason])
    with tf.control_dependencies(fits):
        return tf.strings.regex_replace(texts, r"[\t\n\v\f\r]", " ")


def _text_arguments(texts: tf.Tensor, pieces: Pieces) -> dict[str, Any]:
    splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", errors="strict")
    spelling = {**pieces.tables, "piece_order": pieces.order}
    return {"texts": codes, "text_limits": tf.slice(splits, [1], [-1]), **spelling}


def encode(texts: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    """Returns `[B, L]` tokens, padded with -1."""
    tokens, lengths = _ENCODE(**_text_arguments(texts, pieces), marks_words=pieces.marks_words)
    positions = tf.range(tf.maximum(tf.reduce_max(lengths), 0))
    is_token = positions < lengths[:, None]
    indices = tf.where(is_token, tf.cumsum(lengths, exclusive=True)[:, None] + positions, 0)
    result = tf.where(is_token, tf.gather(tokens, indices), -1)
    result.set_shape([texts.shape[0], None])
    return result


def align(
    texts: tf.Tensor, frames: Frames, pieces: Pieces, margin: float = math.inf
) -> Transcripts:
    """Returns the texts as they are, with their best paths' log-probabilities and words."""
    arguments = frames._asdict() | _text_arguments(texts, pieces)
    log_probs, counts, words, confidences = interruptibly(
        lambda: _ALIGN(**arguments, class_is_word=pieces.class_is_word, margin=margin),
        lambda: frames.frame_count() * frames.logits.shape[1] / 4,
    )
    splits = tf.pad(tf.cumsum(counts), [[1, 0]])
    # Eagerly, a Python slice would take several times as long as these.
    found = tf.range(tf.reduce_sum(counts))
    first_bytes, sizes, starts, ends = tf.unstack(tf.gather(words, found), 4, 1)
    spellings = tf.strings.substr(tf.strings.reduce_join(texts), first_bytes, sizes)
    spellings.set_shape([None])
    ragged = tf.RaggedTensor.from_row_splits(spellings, splits, validate=False)
    others = map(ragged.with_values, (starts, ends, tf.gather(confidences, found)))
    return Transcripts(texts, log_probs, ragged, *others)


def align_known(
    texts: tf.Tensor, frames: Frames, pieces: Pieces, wildcard: str | None
) -> Transcripts:
    """Does `align` for a user's texts."""
    marked = texts
    if wildcard is not None:
        literal = "".join(rf"\x{{{ord(letter):x}}}" for letter in wildcard)
        before, after = ("()", "()") if pieces.class_is_word else ("(^| )", "( |$)")
        # A match takes the space that the next one needs, so one pass finds only every other.
        for _ in range(2):
            marked = tf.strings.regex_replace(marked, before + literal + after, rf"\1{WILDCARD}\2")
    result = align(marked, frames, pieces)
    words = result.words.values
    if wildcard is not None:
        words = tf.where(tf.equal(words, WILDCARD), wildcard, words)
    text = tf.where(tf.math.is_finite(result.scores), _tidy(texts), "")
    return result._replace(text=text, words=result.words.with_values(words))
