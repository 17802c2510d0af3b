"""Keras losses."""

from typing import Any

import keras
import tensorflow as tf

from seqops import Vocabulary
from tf_seqops._keras import base, keras2
from tf_seqops._runtime import tf_internals

__all__ = ["CTC"]


@base.register
class CTC(base.Configured, keras.losses.Loss):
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
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`.
        require_mask: Whether logits without a mask are an error. Many layers drop masks, and
            padded frames then count without a warning.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "ctc",
        dtype: Any = None,
        *,
        blank_index: int | None = None,
        padding_value: int | None = None,
        zero_infinity: bool = False,
        require_mask: bool = False,
        from_logits: bool | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(
            {"reduction": reduction, "name": name, "dtype": dtype},
            blank_index=blank_index,
            padding_value=padding_value,
            zero_infinity=zero_infinity,
            require_mask=require_mask,
            from_logits=from_logits,
            vocabulary=vocabulary,
        )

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
        keras2.refuse_as_caller(self, "tf_seqops.ctc_loss")
        with keras.name_scope("ctc"):
            losses = self.call(y_true, y_pred)
            if sample_weight is not None:
                sample_weight = base.to_row_weights(sample_weight, losses)
                losses = base.without_dropped_rows(losses, sample_weight)
            reduce = _Reduction(self.name, self.reduction, base.type_of(losses))
            result = reduce(losses, losses, sample_weight)
            if self.reduction not in (None, "none"):
                result = keras.ops.sum(result)  # Keras leaves an empty batch unreduced.
            return keras.ops.cast(result, self.dtype)

    def call(self, y_true: Any, y_pred: Any) -> tf.Tensor:
        """Returns the `[B]` losses, before their weights and reduction.

        Args:
            y_true: The labels.
            y_pred: The logits.
        """
        return self._ctc_losses(self._to_frames(y_pred, "loss", self.dtype), y_true)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"dtype": self.dtype}


class _Reduction(keras.losses.Loss):
    """Weights and reduces losses by Keras's rules, across replicas too."""

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return y_pred
