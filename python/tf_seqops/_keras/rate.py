"""The base of our metrics."""

# Keras 2 lacks some of the annotations' names.
from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from seqops._ops.ctc import Frames
from tf_seqops._arguments.notes import refuse_encoded
from tf_seqops._backends import backend, is_on_tensorflow
from tf_seqops._backends.callers import refuse_lost_mask
from tf_seqops._edit_distance.spelling import Spelling
from tf_seqops._keras import base, keras2, totals
from tf_seqops._keras.rows import marked
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.turns import has_only_a_cpu


class Rate(base.Configured, keras.metrics.Metric):
    """One total over another, for labels and `[B, T, C]` logits as `losses.CTC` takes them."""

    classes: int | None = None
    """Tokens do not show how many there are, so a model that gives tokens sets this."""

    def __init__(self, name: str, dtype: Any, /, **settings: Any) -> None:
        super().__init__({"name": name, "dtype": dtype}, **settings)
        self._direction = "down"  # Tells Keras's callbacks that lower is better.
        with keras.name_scope(self.name.replace("/", ">")):
            self.errors, self.labels = totals.make("errors"), totals.make("labels")

    @property
    def variables(self) -> list[keras.Variable]:
        keras2.refuse_as_caller(self, "tf_seqops.edit_distance")
        variables: list[keras.Variable] = super().variables
        return variables

    def result(self) -> tf.Tensor:
        errors, labels = totals.value_of(self.errors), totals.value_of(self.labels)
        rate = keras.ops.divide_no_nan(errors, labels)
        is_nan = keras.ops.not_equal(errors, errors)
        return keras.ops.cast(keras.ops.where(is_nan, errors, rate), self.dtype)

    @tf_internals.without_autograph
    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Adds a batch to the totals.

        Args:
            y_true: Labels: dense `[B, L]`, ragged or sparse.
            y_pred: `[B, T, C]` logits. If they have a Keras mask, it applies. The error rates also
                take a tensor of `[B, N]` tokens that are already decoded, padded with -1.
            sample_weight: `[B]` weights. A weight of 0 drops a row, even one that is NaN.
        """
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
        is_dense = keras.ops.is_tensor(y_pred) and hasattr(y_pred, "ndim")
        if is_dense and keras.backend.is_int_dtype(y_pred.dtype) and y_pred.ndim == 2:
            self._add(self._count_tokens(y_pred, y_true), sample_weight)
            return
        refuse_encoded(y_pred, self)
        refuse_lost_mask(y_pred, self)
        # Widening the logits would change no count.
        is_wide = self.dtype == "float64" and is_on_tensorflow()
        is_wide = is_wide and base.type_of(backend().to_floats("logits", y_pred)) == self.dtype
        frames = self._to_frames(y_pred, "reader", "float64" if is_wide else "float32")
        self._add(self._count(frames, y_true), sample_weight)

    def _count(self, frames: Frames, labels: Any) -> Any:
        """Returns the `[B]` integers to add to each total. A bad row has negative errors."""
        raise NotImplementedError

    def _count_tokens(self, tokens: Any, labels: Any) -> Any:
        """Likewise for tokens that are already decoded."""
        blank = self._class_of("blank_index")
        arguments = tokens, labels, blank, self.padding_value, *self._units()
        return backend().count_token_errors(*arguments)

    def _units(self) -> tuple[int, Spelling | None]:
        """Returns the `separator` and the `spelling` with which to count the errors of tokens."""
        raise TypeError(f"{type(self).__name__} needs CTC logits, but was given tokens.")

    def _class_of(self, name: str) -> int:
        """Returns the setting of that name, counted from the first class."""
        index: int = getattr(self, name)
        classes = self.classes if self.vocabulary is None else len(self.vocabulary)
        if classes is None and index < 0:
            raise ValueError(f"{name} is {index}, but tokens do not show which class is the last.")
        if classes is not None and not -classes <= index < classes:
            raise ValueError(f"{name} is {index}, but must be one of the {classes} classes.")
        return index if classes is None else index % classes

    def _add(self, counted: Any, weights: Any) -> None:
        errors, counts = counted
        if weights is None and is_on_tensorflow() and tf.executing_eagerly() and has_only_a_cpu():
            # The ops below would take longer than counting the errors did.
            errors, counts = tf_internals.host_view(errors), tf_internals.host_view(counts)
            amount = np.nan if np.any(errors < 0) else errors.sum()
            totals.add_eagerly(self.errors, np.float64(amount))
            totals.add_eagerly(self.labels, np.float64(counts.sum()))
            return
        errors, counts = (keras.ops.cast(x, totals.sum_type()) for x in (errors, counts))
        bad = errors < 0
        if weights is not None:
            weights = keras.ops.stop_gradient(base.to_row_weights(weights, errors))
            errors, counts = errors * weights, counts * weights
            bad &= keras.ops.cast(weights, "bool")
        totals.add(self.errors, keras.ops.sum(marked(bad, errors)))
        totals.add(self.labels, keras.ops.sum(counts))
