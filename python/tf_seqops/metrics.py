"""Keras metrics. All take what `losses.CTC` takes, and keep exact totals however long they run."""

from typing import Any

import keras

from seqops._ops.ctc import Frames
from seqops._vocabulary.vocabulary import Vocabulary, check_blank, pieces_of
from tf_seqops._arguments import checks
from tf_seqops._arguments.shapes import Argument
from tf_seqops._backends import backend
from tf_seqops._edit_distance.spelling import SPACE, Spelling
from tf_seqops._keras.base import register
from tf_seqops._keras.blank_padding import blank_of, without_blank_padding
from tf_seqops._keras.rate import Rate
from tf_seqops._keras.rows import as_index, marked, tokens_among

__all__ = ["CharacterErrorRate", "LabelErrorRate", "NoAlignmentRate", "WordErrorRate"]


@register
class LabelErrorRate(Rate):
    """The total edit distance of the greedy decoding over the total length of the labels.

    It is 0 with no labels, and NaN once a row that counts has had NaN in its logits. Probabilities
    give the same result as logits.

    >>> metric = tf_seqops.metrics.LabelErrorRate()
    >>> float(metric([[1, 2, 1, 2]], tf.one_hot([[1, 1, 2, 0, 2]], 3)))
    0.25

    Args:
        name: The name in Keras's logs.
        dtype: The result's type. The totals are float64.
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    def __init__(
        self,
        name: str = "label_error_rate",
        dtype: Any = None,
        *,
        blank_index: int | None = None,
        padding_value: int | None = None,
        require_mask: bool = False,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(
            name,
            dtype,
            blank_index=blank_index,
            padding_value=padding_value,
            require_mask=require_mask,
            vocabulary=vocabulary,
        )

    def _count(self, frames: Frames, labels: Any) -> Any:
        return backend().count_errors(frames, labels, self.padding_value)

    def _units(self) -> tuple[int, Spelling | None]:
        return -1, None


@register
class WordErrorRate(Rate):
    """The word errors of the greedy decoding over the number of words in the labels.

    With a `vocabulary` it is jiwer's rate of the spelt texts, so it is right for word pieces too.
    Separators at either end, or several in a row, make no empty words.

    >>> metric = tf_seqops.metrics.WordErrorRate(separator_index=1)
    >>> float(metric([[2, 3, 1, 3]], tf.one_hot([[2, 3, 1, 1, 2]], 4)))
    0.5

    Args:
        separator_index: Without a vocabulary, the class that ends a word. It may be negative.
        name: The name in Keras's logs.
        dtype: The result's type. The totals are float64.
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    def __init__(
        self,
        separator_index: int | None = None,
        name: str = "word_error_rate",
        dtype: Any = None,
        *,
        blank_index: int | None = None,
        padding_value: int | None = None,
        require_mask: bool = False,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(
            name,
            dtype,
            separator_index=separator_index,
            blank_index=blank_index,
            padding_value=padding_value,
            require_mask=require_mask,
            vocabulary=vocabulary,
        )
        if (vocabulary is None) == (separator_index is None):
            raise ValueError("Give WordErrorRate either a vocabulary or a separator_index.")
        if vocabulary is None and self.separator_index in (self.blank_index, self.padding_value):
            raise ValueError(
                f"separator_index is {self.separator_index}, which is also blank_index or "
                "padding_value. It must be the class of the space between words."
            )

    def _count(self, frames: Frames, labels: Any) -> Any:
        if self.vocabulary is not None:
            return backend().count_errors(frames, labels, self.padding_value, *self._units())
        index, classes = self.separator_index, keras.ops.shape(_of_rank_3(frames).logits)[2]
        if index < 0 and not isinstance(classes, int):
            raise ValueError("A negative separator_index needs a known number of classes.")
        separator = index + classes if index < 0 else index
        blank = frames.blank_index + classes if frames.blank_index < 0 else frames.blank_index
        fits = (separator >= 0) & (separator < classes) & (separator != blank)
        message = f"separator_index is {index}, but must be one of the "
        checks.require(fits, lambda: [message, classes, " classes, and not the blank."])
        errors, words = backend().count_errors(frames, labels, self.padding_value, separator)
        return errors if fits is True else marked(~fits, errors), words

    def _units(self) -> tuple[int, Spelling | None]:
        if self.vocabulary is not None:
            return SPACE, backend().spelling_of(pieces_of(self.vocabulary))
        if (separator := self._class_of("separator_index")) == self._class_of("blank_index"):
            raise ValueError(f"separator_index is {self.separator_index}, which is the blank.")
        return separator, None


@register
class CharacterErrorRate(Rate):
    """The character errors of the greedy decoding over the number of characters in the labels.

    It is jiwer's rate of the spelt texts, so a space between two words counts as a character.

    >>> vocabulary = tf_seqops.Vocabulary(["", "▁a", "▁cat", "▁cot"])
    >>> metric = tf_seqops.metrics.CharacterErrorRate(vocabulary)
    >>> round(float(metric([[1, 2]], tf.one_hot([[1, 3]], 4))), 2)
    0.2

    Args:
        vocabulary: A `Vocabulary`, which says what each class spells and is stored with the metric.
        name: The name in Keras's logs.
        dtype: The result's type. The totals are float64.
        blank_index: The blank's class, which must be the vocabulary's.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
    """

    vocabulary: Vocabulary

    def __init__(
        self,
        vocabulary: Vocabulary,
        name: str = "character_error_rate",
        dtype: Any = None,
        *,
        blank_index: int | None = None,
        padding_value: int | None = None,
        require_mask: bool = False,
    ) -> None:
        super().__init__(
            name,
            dtype,
            vocabulary=vocabulary,
            blank_index=blank_index,
            padding_value=padding_value,
            require_mask=require_mask,
        )
        check_blank(vocabulary, blank_index)

    def _count(self, frames: Frames, labels: Any) -> Any:
        return backend().count_errors(frames, labels, self.padding_value, *self._units())

    def _units(self) -> tuple[int, Spelling | None]:
        return -1, backend().spelling_of(pieces_of(self.vocabulary))


@register
class NoAlignmentRate(Rate):
    """The share of rows that have too few frames for their label.

    Those are the rows that make the loss infinite, or that `zero_infinity` hides. A label needs a
    frame for each token, and one more for the blank between each two equal neighbours. Frames that
    are masked, or that `layers.BlankPadding` has written, do not count.

    >>> metric = tf_seqops.metrics.NoAlignmentRate()
    >>> float(metric([[1, 2], [1, 1]], tf.zeros([2, 2, 3])))
    0.5

    Args:
        name: The name in Keras's logs.
        dtype: The result's type. The totals are float64.
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    def __init__(
        self,
        name: str = "no_alignment_rate",
        dtype: Any = None,
        *,
        blank_index: int | None = None,
        padding_value: int | None = None,
        require_mask: bool = False,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(
            name,
            dtype,
            blank_index=blank_index,
            padding_value=padding_value,
            require_mask=require_mask,
            vocabulary=vocabulary,
        )

    def _count(self, frames: Frames, labels: Any) -> Any:
        frames = _of_rank_3(frames)
        dense = backend().to_dense_labels(labels, None, self.padding_value, frames.logits)
        used, bad = without_blank_padding(frames), backend().find_bad_labels(frames, dense)
        labels, is_token = tokens_among(dense, blank_of(frames))
        repeats = is_token[:, 1:] & keras.ops.equal(labels[:, 1:], labels[:, :-1])
        too_few = _total(used) < _total(is_token) + _total(repeats)
        rows = marked(bad, as_index(too_few))
        return rows, keras.ops.ones_like(rows)


def _of_rank_3(frames: Frames) -> Frames:
    (logits,) = backend().conform(Argument("logits", frames.logits, ("batch", "time", "classes")))
    return frames._replace(logits=logits)


def _total(flags: Any) -> Any:
    return keras.ops.sum(as_index(flags), 1)
