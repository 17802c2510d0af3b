"""Gives strings in tensors one of Unicode's normal forms.

TensorFlow has no op for them, and Python's `unicodedata` cannot run in a SavedModel.
"""

import functools
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from seqops._vocabulary.normal_forms import END_OF_FORMS, compositions, parts_of_characters
from tf_seqops._runtime.tables import to_constant

_FIRST_MARK = 0x300
_MOST_PARTS = 4
_END_OF_ROW = 0x110000
_CODE_BITS = 21


def to_nfc(texts: tf.RaggedTensor) -> tf.RaggedTensor:
    """Gives `[B, None]` code points the composed form, as `unicodedata.normalize` does."""

    def normalized() -> tuple[tf.Tensor, tf.Tensor]:
        parts = replace(texts, _decompositions())
        ends = tf.fill([parts.nrows(), 1], _END_OF_ROW)
        codes = tf.concat([parts, ends], 1).values
        for _ in range(_MOST_PARTS - 1):
            codes = _compose_once(codes)
        is_end = tf.equal(codes, _END_OF_ROW)
        limits = tf.where(is_end)[:, 0] - tf.range(parts.nrows())
        return tf.boolean_mask(codes, ~is_end), tf.pad(limits, [[1, 0]])

    has_marks = tf.reduce_any(texts.values >= _FIRST_MARK)
    codes, splits = tf.cond(has_marks, normalized, lambda: (texts.values, texts.row_splits))
    return tf.RaggedTensor.from_row_splits(codes, splits, validate=False)


def to_replacements(forms: Mapping[str, str]) -> tuple[Any, Any]:
    """Returns the table that `replace` takes."""
    rows = [[*map(ord, x), *[-1] * (_MOST_PARTS - len(x))] for x in forms.values()]
    return _to_table(list(map(ord, forms)), np.reshape(rows, [-1, _MOST_PARTS]))


def replace(texts: tf.RaggedTensor, replacements: tuple[Any, Any]) -> tf.RaggedTensor:
    """Puts up to four code points in the place of each one that a table has.

    The accents of each letter then take Unicode's order.
    """
    is_found, parts = _look_up(texts.values, replacements)
    itself = tf.pad(texts.values[:, None], [[0, 0], [0, _MOST_PARTS - 1]], constant_values=-1)
    parts = tf.where(is_found[:, None], parts, itself)
    places = tf.pad(tf.cumsum(tf.math.count_nonzero(parts >= 0, 1)), [[1, 0]])
    result = tf.RaggedTensor.from_row_splits(
        tf.boolean_mask(parts, parts >= 0), tf.gather(places, texts.row_splits), validate=False
    )
    classes = _combining_classes(result.values)
    letters = tf.cumsum(tf.cast(tf.equal(classes, 0), tf.int64)) + result.value_rowids()
    order = tf.argsort(256 * letters + classes, stable=True)
    return result.with_values(tf.gather(result.values, order))


def _compose_once(codes: tf.Tensor) -> tf.Tensor:
    """Joins each letter with the first character after it that it can be joined with."""
    classes, places = _combining_classes(codes), tf.range(tf.size(codes, tf.int64))
    is_letter = tf.equal(classes, 0) | tf.equal(places, 0)
    # The last letter before each character. The first character has none, and gets itself.
    count = tf.cumsum(tf.cast(is_letter, tf.int64), exclusive=True)
    letters = tf.gather(tf.where(is_letter)[:, 0], tf.maximum(count - 1, 0))
    is_free = tf.equal(letters, places - 1) | ((tf.roll(classes, 1, 0) < classes) & (places > 0))
    keys = tf.cast(tf.gather(codes, letters), tf.int64) * 2**_CODE_BITS + tf.cast(codes, tf.int64)
    is_pair, joined = _look_up(keys, _pairs())
    marks = tf.where(is_pair & is_free)[:, 0]
    bases = tf.gather(letters, marks)
    marks = tf.boolean_mask(marks, bases > tf.pad(bases, [[1, 0]], constant_values=-1)[:-1])
    codes = tf.tensor_scatter_nd_update(
        codes, tf.gather(letters, marks)[:, None], tf.gather(joined, marks)
    )
    codes = tf.tensor_scatter_nd_update(codes, marks[:, None], tf.fill(tf.shape(marks), -1))
    return tf.boolean_mask(codes, codes >= 0)


def _combining_classes(codes: tf.Tensor) -> tf.Tensor:
    is_found, classes = _look_up(codes, _accents())
    return tf.cast(tf.where(is_found, classes, 0), tf.int64)


def _to_table(keys: list[int], values: Any) -> tuple[Any, Any]:
    """Sorts the keys. A last one that nothing has keeps each search within the table."""
    order = np.argsort(keys)
    values = np.asarray(values, np.int32)[order]
    return (
        to_constant(np.append(np.array(keys, np.int64)[order], 2**62)),
        to_constant(np.insert(values, len(values), 0, 0)),
    )


def _look_up(keys: tf.Tensor, table: tuple[Any, Any]) -> tuple[tf.Tensor, tf.Tensor]:
    known, values = table
    keys = tf.cast(keys, tf.int64)
    places = tf.searchsorted(known, keys)
    return tf.equal(tf.gather(known, places), keys), tf.gather(values, places)


@functools.cache
def _decompositions() -> tuple[Any, Any]:
    return to_replacements(parts_of_characters())


@functools.cache
def _pairs() -> tuple[Any, Any]:
    keys = [ord(base) * 2**_CODE_BITS + ord(mark) for base, mark in compositions()]
    return _to_table(keys, list(map(ord, compositions().values())))


@functools.cache
def _accents() -> tuple[Any, Any]:
    classes = {code: x for code in range(END_OF_FORMS) if (x := unicodedata.combining(chr(code)))}
    return _to_table(list(classes), list(classes.values()))
