"""Keras losses."""

from typing import Any

import keras
import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.blanks import agree_on_blank
from tf_seqops._arguments.masks import mask_of
from tf_seqops._arguments.probabilities import to_from_logits
from tf_seqops._ctc.labels import to_dense_labels
from tf_seqops._ctc.loss import loss_of_frames
from tf_seqops._ctc.probabilities import as_logits
from tf_seqops._keras import inputs, keras2, masks
from tf_seqops._runtime import tf_internals

__all__ = ["CTC"]


@inputs.register
class CTC(inputs.ReadsScores, keras.losses.Loss):
    """The CTC loss, for `model.compile`. It replaces `keras.losses.CTC`.

    The Keras mask of the logits says which frames count. For a loss of your own, subclass it and
    change the `[B]` losses that `call` returns.

    >>> loss = tf_seqops.losses.CTC()
    >>> print(f"{loss([[1, -1]], tf.zeros([1, 2, 3])):.4f}")
    1.0986

    Args:
        reduction: How the `[B]` losses are combined, as for any Keras loss. The default is their
            mean, and `None` keeps them apart.
        name: The name of the loss.
        dtype: The result's type, by default float32. Unless it is float64, float16 and bfloat16
            logits are read as they are.
        blank_index: The blank's class. A negative one counts from the end.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`.
        require_mask: Whether logits without a mask are an error. Many layers drop masks, and
            padded frames then count without a warning.
        from_logits: With `None`, probabilities are an error. `False` reads them, and `True` takes
            any values as logits.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "ctc",
        dtype: Any = None,
        *,
        blank_index: int = 0,
        padding_value: int | None = None,
        zero_infinity: bool = False,
        require_mask: bool = False,
        from_logits: bool | None = None,
    ) -> None:
        inputs.require_keras_3()
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        self.blank_index = convert.to_index("blank_index", blank_index)
        self.padding_value = convert.to_optional_index("padding_value", padding_value)
        self.zero_infinity = zero_infinity
        self.require_mask = require_mask
        self.from_logits = to_from_logits(from_logits)

    # Keras's own `__call__` would round the labels to floats, copy narrow logits, and multiply
    # the rows' losses by the frames' mask.
    @tf_internals.without_autograph
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        """Returns the loss of a batch.

        Args:
            y_true: Labels: dense `[B, L]`, ragged or sparse.
            y_pred: `[B, T, C]` logits. If they have a Keras mask, it applies.
            sample_weight: `[B]` weights. A weight of 0 drops a row, whatever its loss.
        """
        with tf.name_scope("ctc"):
            losses = self.call(y_true, y_pred)
            if self.reduction == "sum_over_batch_size" and keras2.is_reducing(self):
                return keras2.spread_over_frames(losses, mask_of(y_pred))
            if sample_weight is not None:
                sample_weight = inputs.to_row_weights(sample_weight, losses)
                losses = tf.where(tf.equal(sample_weight, 0), tf.zeros_like(losses), losses)
            reduce = _Reduction(self.name, self.reduction, losses.dtype.name)
            result = reduce(losses, losses, sample_weight)
            if self.reduction not in (None, "none"):
                result = tf.reduce_sum(result)  # Keras leaves an empty batch unreduced.
            return tf.cast(result, self.dtype)

    def call(self, y_true: Any, y_pred: Any) -> tf.Tensor:
        """Returns the `[B]` losses, before their weights and reduction.

        Args:
            y_true: The labels.
            y_pred: The logits.
        """
        mask = mask_of(y_pred)
        if self.require_mask:
            masks.require_mask(mask, "y_pred", self)
        agree_on_blank(y_pred, self.blank_index, self, "loss")
        frames = inputs.to_keras_frames(y_pred, mask, self.blank_index, self.dtype)
        labels = to_dense_labels(y_true, None, self.padding_value, frames)
        return loss_of_frames(as_logits(frames, self.from_logits), *labels, self.zero_infinity)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "dtype": self.dtype,
            "blank_index": self.blank_index,
            "padding_value": self.padding_value,
            "zero_infinity": self.zero_infinity,
            "require_mask": self.require_mask,
            "from_logits": self.from_logits,
        }


class _Reduction(keras.losses.Loss):
    """Weights and reduces losses by Keras's rules, across replicas too."""

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return y_pred
