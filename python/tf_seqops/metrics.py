"""Keras metrics. All take what `losses.CTC` takes, and keep exact totals however long they run."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, shapes
from tf_seqops._ctc.blank_padding import without_blank_padding
from tf_seqops._ctc.checks import check_frames
from tf_seqops._ctc.errors import count_errors
from tf_seqops._ctc.frames import Frames
from tf_seqops._ctc.labels import to_dense_labels, without_padding
from tf_seqops._ctc.loss import find_bad_labels
from tf_seqops._keras.base import register
from tf_seqops._keras.rate import Rate
from tf_seqops._stock.axes import length_mask, size_of

__all__ = ["LabelErrorRate", "NoAlignmentRate", "WordErrorRate"]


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
        blank_index: The blank's class. A negative one counts from the end.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
    """

    def __init__(
        self,
        name: str = "label_error_rate",
        dtype: Any = None,
        *,
        blank_index: int = 0,
        padding_value: int | None = None,
        require_mask: bool = False,
    ) -> None:
        super().__init__(locals())

    def _count(self, frames: Frames, labels: Any) -> tuple[tf.Tensor, tf.Tensor]:
        return count_errors(frames, labels, self.padding_value)


@register
class WordErrorRate(Rate):
    """The word errors of the greedy decoding over the number of words in the labels.

    Separators at either end, or several in a row, make no empty words.

    >>> metric = tf_seqops.metrics.WordErrorRate(separator_index=1)
    >>> float(metric([[2, 3, 1, 3]], tf.one_hot([[2, 3, 1, 1, 2]], 4)))
    0.5

    Args:
        separator_index: The class that ends a word. A negative one counts from the end.
        name: The name in Keras's logs.
        dtype: The result's type. The totals are float64.
        blank_index: The blank's class. A negative one counts from the end.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
    """

    def __init__(
        self,
        separator_index: int,
        name: str = "word_error_rate",
        dtype: Any = None,
        *,
        blank_index: int = 0,
        padding_value: int | None = None,
        require_mask: bool = False,
    ) -> None:
        super().__init__(locals())
        if self.separator_index in (self.blank_index, self.padding_value):
            raise ValueError(
                f"separator_index is {self.separator_index}, which is also blank_index or "
                "padding_value. It must be the class of the space between words."
            )

    def _count(self, frames: Frames, labels: Any) -> tuple[tf.Tensor, tf.Tensor]:
        index, classes = self.separator_index, size_of(shapes.conform(frames.arguments()[0])[0], 2)
        if index < 0 and not isinstance(classes, int):
            raise ValueError("A negative separator_index needs a known number of classes.")
        separator = index + classes if index < 0 else index
        blank = frames.blank_index + classes if frames.blank_index < 0 else frames.blank_index
        fits = (separator >= 0) & (separator < classes) & (separator != blank)
        message = f"separator_index is {index}, but must be one of the "
        checks.require(fits, lambda: [message, classes, " classes, and not the blank."])
        errors, words = count_errors(frames, labels, self.padding_value, separator)
        return errors if fits is True else checks.mark(~fits, errors), words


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
        blank_index: The blank's class. A negative one counts from the end.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        require_mask: Whether logits without a mask are an error.
    """

    def __init__(
        self,
        name: str = "no_alignment_rate",
        dtype: Any = None,
        *,
        blank_index: int = 0,
        padding_value: int | None = None,
        require_mask: bool = False,
    ) -> None:
        super().__init__(locals())

    def _count(self, frames: Frames, labels: Any) -> tuple[tf.Tensor, tf.Tensor]:
        dense = to_dense_labels(labels, None, self.padding_value, frames)
        used = without_blank_padding(check_frames(frames)[0])
        bad, (labels, lengths, _) = find_bad_labels(frames, dense), dense
        if lengths is None:
            is_token = without_padding(dense, frames) >= 0
        else:
            is_token = length_mask(lengths, tf.shape(labels, lengths.dtype)[1])
        repeats = is_token[:, 1:] & tf.equal(labels[:, 1:], labels[:, :-1])
        too_few = _total(used) < _total(is_token) + _total(repeats)
        rows = checks.mark(bad, tf.cast(too_few, tf.int32))
        return rows, tf.ones_like(rows)


def _total(flags: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int64), 1)
