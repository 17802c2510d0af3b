"""Goes between texts and tokens in tensors, through the ops that encode and spell."""

from typing import Any

import numpy as np
import tensorflow as tf

from seqops._native.limits import MOST_LETTERS
from seqops._vocabulary.normal_forms import has_other_forms, rewriting_of
from seqops._vocabulary.pieces import Pieces, once_for_each
from seqops._vocabulary.texts import TOO_LONG, encoding_attributes, other_spaces
from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._edit_distance.spelling import Spelling
from tf_seqops._runtime import Op
from tf_seqops._runtime.tables import to_constant
from tf_seqops._stock.axes import size_of
from tf_seqops._vocabulary import normal_forms

_ENCODE = Op("TextEncode", batching=None, cpu_only=True)
_SPELL = Op("TextSpell", batching=None, cpu_only=True)


@once_for_each
def constant_tables(pieces: Pieces) -> dict[str, Any]:
    return {name: to_constant(x) for name, x in pieces.tables.items()}


@once_for_each
def plain_spelling_of(pieces: Pieces) -> Spelling:
    """Returns what the error rates and the portable path need of a vocabulary, as arrays."""
    sizes = [len(spelling) for spelling in pieces.spellings]
    data = np.frombuffer(b"".join(pieces.spellings), np.uint8).astype(np.int32)
    return Spelling(data, np.cumsum(sizes, dtype=np.int32), max(*sizes, 1))


@once_for_each
def spelling_of(pieces: Pieces) -> Spelling:
    data, limits, longest = plain_spelling_of(pieces)
    return Spelling(to_constant(data), to_constant(limits), longest)


def spell(tokens: tf.Tensor, pieces: Pieces, **arguments: Any) -> Any:
    """Returns the outputs that tf_ops/ops/text/spell/op.h describes."""
    tables = {name: constant_tables(pieces)[name] for name in ("letters", "piece_limits")}
    return _SPELL(tokens=tokens, **tables, in_bytes=pieces.in_bytes, **arguments)


def strings_of(codes: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    """Returns the strings that an op gave as code points."""
    return tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=offsets, output_encoding="UTF-8"
    )


def to_text(value: Any, pieces: Pieces) -> tf.Tensor:
    """Does `Vocabulary.to_text`."""
    if isinstance(value, tf.SparseTensor):
        value = tf.sparse.reorder(value.with_values(convert.to_ints("tokens", value.values)))
        value = tf.sparse.to_dense(value, -1)
    if isinstance(value, tf.RaggedTensor):
        value = value.with_flat_values(convert.to_ints("tokens", value.flat_values)).to_tensor(-1)
    tokens = convert.to_ints("tokens", value)
    if tokens.shape.rank == 0:
        raise ValueError("tokens must have shape [batch, length], but has ().")
    shape, count = tf.shape(tokens), tokens.shape[:-1].num_elements()
    count = tf.reduce_prod(shape[:-1]) if count is None else count
    rows = tf.reshape(tokens, [count, size_of(tokens, -1)])
    if _SPELL.has_kernel(rows.dtype):
        spelt = spell(rows, pieces, finds_words=False)
        texts = strings_of(spelt.text_codes, spelt.text_offsets)
    else:
        texts = _portable_texts(rows, pieces)
    texts = tf.reshape(texts, shape[:-1])
    texts.set_shape(tokens.shape[:-1])
    return texts


def _portable_texts(rows: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    spelling = spelling_of(pieces)
    spelling.find_unknown("tokens", rows)
    codes = tf.cast(spelling.spell(rows), tf.int32)
    ragged = tf.ragged.boolean_mask(codes, codes >= 0)
    return strings_of(ragged.values, ragged.row_splits)


def to_texts(name: str, value: Any, pieces: Pieces, *others: Argument) -> tf.Tensor:
    """Converts `[B]` strings. Any white space that no class spells becomes a space."""
    *_, texts = conform(*others, Argument(name, convert.to_strings(name, value)))
    # Decoding them takes many times their size, so the kernel's own check would come too late.
    sizes = tf.strings.length(texts, unit="BYTE" if pieces.in_bytes else "UTF8_CHAR")
    letters = tf.reduce_sum(tf.cast(sizes, tf.int64))
    fits = checks.require(letters <= MOST_LETTERS, lambda: [f"{name} has ", letters, TOO_LONG])
    with tf.control_dependencies(fits):
        return tf.strings.regex_replace(texts, f"[{escape(other_spaces(pieces))}]", " ")


def escape(text: str) -> str:
    """Returns what matches a text in TensorFlow's regular expressions."""
    return "".join(rf"\x{{{ord(letter):x}}}" for letter in text)


def to_bytes(texts: Any) -> tf.Tensor:
    """Returns the bytes of all strings, end to end, in int32."""
    return tf.cast(tf.io.decode_raw(tf.strings.reduce_join(texts), tf.uint8), tf.int32)


def byte_limits(texts: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(tf.strings.length(texts), tf.int64))


def text_arguments(texts: tf.Tensor, pieces: Pieces) -> dict[str, Any]:
    """Returns the arguments of an op that finds the pieces of texts, without the tables."""
    if pieces.in_bytes:
        codes, limits = to_bytes(texts), byte_limits(texts)
    else:
        splits, codes = tf.raw_ops.UnicodeDecode(
            input=texts, input_encoding="UTF-8", errors="strict"
        )
        limits = tf.slice(splits, [1], [-1])
    return {"texts": codes, "text_limits": limits, **pieces.attributes()}


def encode(texts: tf.Tensor, pieces: Pieces, may_skip: bool = False) -> tf.Tensor:
    """Returns `[B, L]` tokens, padded with -1. `may_skip` leaves out what cannot be spelt."""
    arguments = text_arguments(_in_the_vocabularys_form(texts, pieces), pieces)
    arguments |= constant_tables(pieces) | encoding_attributes(pieces)
    tokens, lengths = _ENCODE(**arguments, may_skip=may_skip)
    positions = tf.range(tf.maximum(tf.reduce_max(lengths), 0))
    is_token = positions < lengths[:, None]
    indices = tf.where(is_token, tf.cumsum(lengths, exclusive=True)[:, None] + positions, 0)
    result = tf.where(is_token, tf.gather(tokens, indices), -1)
    result.set_shape([texts.shape[0], None])
    return result


def _in_the_vocabularys_form(texts: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    """Does what `seqops` does for Python's strings, in stock ops that an export can hold."""
    if not has_other_forms(pieces):
        return texts

    def rewritten() -> tf.Tensor:
        codes = normal_forms.to_nfc(tf.strings.unicode_decode(texts, "UTF-8", errors="strict"))
        codes = normal_forms.replace(codes, _replacements_of(pieces))
        result = tf.strings.unicode_encode(codes, "UTF-8")
        for parts, letter in rewriting_of(pieces)[1].items():
            result = tf.strings.regex_replace(result, escape(parts), letter)
        return tf.where(fits, texts, result)

    fits = tf.strings.regex_full_match(texts, f"[ {escape(''.join(pieces.alphabet))}]*")
    return tf.ensure_shape(tf.cond(tf.reduce_all(fits), lambda: texts, rewritten), texts.shape)


@once_for_each
def _replacements_of(pieces: Pieces) -> tuple[Any, Any]:
    return normal_forms.to_replacements(rewriting_of(pieces)[0])
