"""The base of our metrics."""

# Keras 2 lacks some of the annotations' names.
from __future__ import annotations

import sys
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.blanks import agree_on_blank
from tf_seqops._arguments.masks import mask_of
from tf_seqops._ctc.frames import Frames
from tf_seqops._keras import inputs, keras2, masks
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import has_only_a_cpu
from tf_seqops._stock import floats


class Rate(keras.metrics.Metric):
    """One total over another, for labels and `[B, T, C]` logits as `losses.CTC` takes them."""

    def __init__(
        self, name: str, dtype: Any, blank_index: int, padding_value: int | None, require_mask: bool
    ) -> None:
        inputs.require_keras_3()
        super().__init__(name=name, dtype=dtype)
        self.blank_index = convert.to_index("blank_index", blank_index)
        self.padding_value = convert.to_optional_index("padding_value", padding_value)
        self.require_mask = require_mask
        self._direction = "down"  # Tells Keras's callbacks that lower is better.
        with keras.name_scope(self.name.replace("/", ">")):
            self.errors, self.labels = _make_total("errors"), _make_total("labels")

    @property
    def variables(self) -> list[keras.Variable]:
        keras2.refuse_compile(self)
        variables: list[keras.Variable] = super().variables
        return variables

    def result(self) -> tf.Tensor:
        errors, labels = tf.convert_to_tensor(self.errors), tf.convert_to_tensor(self.labels)
        rate = tf.where(floats.is_nan(errors), errors, tf.math.divide_no_nan(errors, labels))
        return tf.cast(rate, self.dtype)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "blank_index": self.blank_index,
            "padding_value": self.padding_value,
            "require_mask": self.require_mask,
        }

    def _to_frames(self, y_true: Any, y_pred: Any) -> Frames:
        if tf_internals.in_a_tf1_graph():
            raise RuntimeError(
                f"A TF1 graph would never run the update of {type(self).__name__}, as for any "
                "Keras 3 metric. Update it in a tf.function, or use tf_seqops.edit_distance."
            )
        if y_true is None:
            raise TypeError(
                f"{type(self).__name__} needs the labels as `y`, but there is none. Give them to "
                "`fit` or `evaluate` as `y` too, even if layers.CTCLoss takes them as an input."
            )
        mask = mask_of(y_pred)
        if self.require_mask:
            masks.require_mask(mask, "y_pred", self)
        agree_on_blank(y_pred, self.blank_index, self, "reader")
        # Widening the logits would change no count.
        logits = convert.to_floats("logits", y_pred)
        dtype = self.dtype if logits.dtype == tf.float64 else "float32"
        return inputs.to_keras_frames(logits, mask, self.blank_index, dtype)

    def _add(self, errors: tf.Tensor, counts: tf.Tensor, weights: Any) -> None:
        """Adds `[B]` integers to the totals. Negative errors add NaN, unless their weight is 0."""
        if weights is None and tf.executing_eagerly() and has_only_a_cpu():
            # The ops below would take longer than counting the errors did.
            errors, counts = tf_internals.host_view(errors), tf_internals.host_view(counts)
            _add_to(self.errors, np.float64(np.nan if np.any(errors < 0) else errors.sum()))
            _add_to(self.labels, np.float64(counts.sum()))
            return
        bad, errors, counts = errors < 0, tf.cast(errors, tf.float64), tf.cast(counts, tf.float64)
        if weights is not None:
            weights = inputs.to_row_weights(weights, errors)
            errors, counts = errors * weights, counts * weights
            bad &= tf.cast(weights, tf.bool)
        self.errors.assign_add(tf.reduce_sum(checks.mark(bad, errors)))
        self.labels.assign_add(tf.reduce_sum(counts))


def _make_total(name: str) -> keras.Variable:
    # float32 would stop counting exactly at 2^24. Unlike `add_variable`, this can also keep a layer
    # of mixed precision from reading the total as float16.
    return keras.Variable(
        "zeros",
        (),
        "float64",
        False,
        autocast=False,
        aggregation="sum",
        synchronization="on_read",
        name=name,
    )


def _add_to(total: keras.Variable, amount: np.float64) -> None:
    # Keras's own method takes seven times as long as TensorFlow's. Only its stateless scopes and
    # distributed variables need it.
    scopes = sys.modules.get("keras.src.backend.common.stateless_scope")
    is_plain = scopes is not None and not scopes.in_stateless_scope()
    is_plain = is_plain and not isinstance(total.value, tf.distribute.DistributedValues)
    (total.value if is_plain else total).assign_add(amount)
