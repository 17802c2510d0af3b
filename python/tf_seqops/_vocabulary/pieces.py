"""A vocabulary in the form that tf_ops/ops/text/common/vocabulary.h describes."""

import functools
import re
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._ctc.spelling import Spelling
from tf_seqops._runtime.tables import to_constant
from tf_seqops._vocabulary.kinds import BYTE_PIECE, IDEOGRAPHS, speller

WILDCARD = "\uffff"
"""Stands for the wildcard in the texts that the ops take. It is no character."""

# The values of the ops' attributes `splits` and `free_spaces`.
NO_SPLITS, _SPLITS_IDEOGRAPHS, SPLITS_UNSPACED_SCRIPTS = range(3)
_NO_FREE_SPACES, _TIGHT_SPACES, _ALL_SPACES, SPACES_BETWEEN_PIECES = range(4)

# For each of the splits, the characters that are each a word, as in text/common/scripts.h.
STAND_ALONE = "", IDEOGRAPHS, IDEOGRAPHS + "\u0e00-\u109f\u1780-\u17ff"

_WHITE_SPACE = re.compile(rb"\s+")


class Description(NamedTuple):
    """All that defines a vocabulary. Stored models hold it."""

    classes: tuple[str, ...]
    blank_index: int
    kind: str
    word_separator: str | None
    hidden: tuple[int, ...]
    tight_punctuation: bool = False
    is_old: bool = False
    """Whether version 0.2.0 stored it, so that it has to spell as it did then."""
    dummy_space: str | None = None


class Pieces:
    """What each class spells, and what follows from that about words."""

    def __init__(self, description: Description) -> None:
        self.names, self.blank, self.kind, separator, hidden, is_tight, is_old, dummy = description
        spell, silent = (
            speller(self.kind, self.names, ".,!?" * is_tight, is_old),
            {self.blank, *hidden},
        )
        self.spellings = [
            b""
            if i in silent or not name
            else b" "
            if name == separator
            else _WHITE_SPACE.sub(b" ", spell(name))
            for i, name in enumerate(self.names)
        ]
        # An ASCII byte between the pieces keeps the parts of a character apart.
        joined = b" ".join(self.spellings)
        self.in_bytes = joined.decode(errors="replace").encode() != joined
        self._texts = [x.decode("latin-1" if self.in_bytes else "utf-8") for x in self.spellings]
        self.codes = to_codes("".join(self._texts))
        self.limits = np.cumsum([len(text) for text in self._texts], dtype=np.int32)
        self.alphabet = {chr(x) for x in np.unique(self.codes) if x < 128 or not self.in_bytes}
        """The characters that it spells, or for bytes those of ASCII."""

        self.class_is_word = separator is None and self.kind == "characters"
        self.marks_words = dummy == "start"
        self.splits = SPLITS_UNSPACED_SCRIPTS if separator is None else _SPLITS_IDEOGRAPHS
        self.splits = NO_SPLITS if self.class_is_word or is_old else self.splits
        adds_spaces = self.kind in ("wordpiece", "suffix", "words") and not is_old
        self.free_spaces = _ALL_SPACES if self.class_is_word else _TIGHT_SPACES * adds_spaces

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """What the ops that are given texts need of the vocabulary."""
        facts = {"in_bytes": self.in_bytes, "splits": self.splits, "free_spaces": self.free_spaces}
        return self.tables_of(self._texts) | facts

    def tables_of(self, texts: list[str]) -> dict[str, Any]:
        """Returns the tables among those arguments, for classes that spell these letters."""
        # Of equal pieces the first is taken, and a byte is only what a tokenizer falls back on.
        keys = [(x, bool(BYTE_PIECE.fullmatch(y))) for x, y in zip(texts, self.names, strict=True)]
        order = sorted((i for i in range(len(keys)) if i != self.blank), key=keys.__getitem__)
        return {
            "letters": to_constant(np.pad(to_codes("".join(texts))[:, None], [(0, 0), (0, 5)])),
            "piece_limits": to_constant(np.cumsum(list(map(len, texts)), dtype=np.int32)),
            "piece_order": to_constant(np.array(order, np.int32)),
        }

    @functools.cached_property
    def spelling(self) -> Spelling:
        """What the error rates need of it."""
        sizes = [len(spelling) for spelling in self.spellings]
        data = np.frombuffer(b"".join(self.spellings), np.uint8).astype(np.int32)
        return Spelling(
            to_constant(data), to_constant(np.cumsum(sizes, dtype=np.int32)), max(*sizes, 1)
        )

    @functools.cached_property
    def _strings(self) -> Any:
        return to_constant(np.array([b"", *self.spellings], object))

    def spell(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns what each token from -1 up spells. Bytes may be no UTF-8."""
        return tf.gather(self._strings, tokens + 1)

    def join(self, tokens: tf.Tensor, between: str = "") -> tf.Tensor:
        """Spells the last axis of tokens."""
        return tidy(tf.strings.reduce_join(self.spell(tokens), -1, False, between))

    def words(self, tokens: tf.Tensor, splits: int) -> tf.RaggedTensor:
        """Spells `[B, N]` tokens, and splits them into words as the ops do."""
        if self.class_is_word:
            words = tf.strings.strip(self.spell(tokens))
            return tf.ragged.boolean_mask(words, tf.not_equal(words, ""))
        text = self.join(tokens)
        if splits != NO_SPLITS:
            text = tf.strings.regex_replace(text, f"[{STAND_ALONE[splits]}]", r" \0 ")
        return tf.strings.split(text)

    def mend(self, texts: tf.Tensor) -> tf.Tensor:
        """Puts U+FFFD in the place of what is no UTF-8."""
        return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8") if self.in_bytes else texts


def tidy(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.strip(tf.strings.regex_replace(texts, "  +", " "))


def to_codes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)
