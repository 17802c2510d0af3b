"""Converts the texts and the tokens that users give, and goes from the one to the other."""

import unicodedata
import weakref
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.limits import MOST_LETTERS
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._runtime import Op
from tf_seqops._vocabulary import normal_forms
from tf_seqops._vocabulary.pieces import Pieces

_ENCODE = Op("TextEncode", batching=None, cpu_only=True)
WHITE_SPACE = set(filter(str.isspace, map(chr, range(0x3001))))

_replacements: weakref.WeakKeyDictionary[Pieces, Any] = weakref.WeakKeyDictionary()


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


def to_texts(name: str, value: Any, pieces: Pieces, *others: Argument) -> tf.Tensor:
    """Converts `[B]` strings. Any white space that no class spells becomes a space."""
    *_, texts = conform(*others, Argument(name, convert.to_strings(name, value)))
    # Decoding them takes many times their size, so the kernel's own check would come too late.
    sizes = tf.strings.length(texts, unit="BYTE" if pieces.in_bytes else "UTF8_CHAR")
    letters = tf.reduce_sum(tf.cast(sizes, tf.int64))
    reason = f" characters, but may have at most {MOST_LETTERS} in all."
    fits = checks.require(letters <= MOST_LETTERS, lambda: [f"{name} has ", letters, reason])
    with tf.control_dependencies(fits):
        spaces = escape("".join(sorted(WHITE_SPACE - {" "} - pieces.alphabet)))
        return tf.strings.regex_replace(texts, f"[{spaces}]", " ")


def escape(text: str) -> str:
    """Returns what matches a text in TensorFlow's regular expressions."""
    return "".join(rf"\x{{{ord(letter):x}}}" for letter in text)


def to_bytes(texts: Any) -> tf.Tensor:
    """Returns the bytes of all strings, end to end, in int32."""
    return tf.cast(tf.io.decode_raw(tf.strings.reduce_join(texts), tf.uint8), tf.int32)


def byte_limits(texts: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(tf.strings.length(texts), tf.int64))


def op_arguments(texts: tf.Tensor, pieces: Pieces) -> dict[str, Any]:
    """Returns the arguments of an op that finds the pieces of texts."""
    if pieces.in_bytes:
        codes, limits = to_bytes(texts), byte_limits(texts)
    else:
        splits, codes = tf.raw_ops.UnicodeDecode(
            input=texts, input_encoding="UTF-8", errors="strict"
        )
        limits = tf.slice(splits, [1], [-1])
    return {"texts": codes, "text_limits": limits, **pieces.arguments}


def encode(texts: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    """Returns `[B, L]` tokens, padded with -1."""
    arguments = op_arguments(_in_the_vocabularys_form(texts, pieces), pieces)
    tokens, lengths = _ENCODE(**arguments, marks_words=pieces.marks_words)
    positions = tf.range(tf.maximum(tf.reduce_max(lengths), 0))
    is_token = positions < lengths[:, None]
    indices = tf.where(is_token, tf.cumsum(lengths, exclusive=True)[:, None] + positions, 0)
    result = tf.where(is_token, tf.gather(tokens, indices), -1)
    result.set_shape([texts.shape[0], None])
    return result


def _in_the_vocabularys_form(texts: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    """Gives the vocabulary's normal form to each text with a character that no class has."""
    if pieces.in_bytes or all(map(str.isascii, pieces.alphabet)):
        return texts
    if pieces not in _replacements:
        forms = normal_forms.other_forms(pieces.alphabet)
        _replacements[pieces] = normal_forms.to_replacements(forms)

    def rewritten() -> tf.Tensor:
        codes = normal_forms.to_nfc(tf.strings.unicode_decode(texts, "UTF-8", errors="strict"))
        codes = normal_forms.replace(codes, _replacements[pieces])
        result = tf.strings.unicode_encode(codes, "UTF-8")
        # NFC takes a few letters apart, such as Hindi's with a dot below.
        for letter in sorted(pieces.alphabet):
            parts = unicodedata.normalize("NFC", letter)
            if len(parts) > 1 and not pieces.alphabet >= set(parts):
                result = tf.strings.regex_replace(result, escape(parts), letter)
        return tf.where(fits, texts, result)

    fits = tf.strings.regex_full_match(texts, f"[ {escape(''.join(pieces.alphabet))}]*")
    return tf.ensure_shape(tf.cond(tf.reduce_all(fits), lambda: texts, rewritten), texts.shape)
