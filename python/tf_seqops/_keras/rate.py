"""The base of our metrics."""

# Keras 2 lacks some of the annotations' names.
from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.blanks import refuse_encoded
from tf_seqops._ctc.errors import count_token_errors
from tf_seqops._ctc.frames import Frames
from tf_seqops._edit_distance.spelling import Spelling
from tf_seqops._keras import base, keras2
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import has_only_a_cpu
from tf_seqops._stock import floats


class Rate(base.Configured, keras.metrics.Metric):
    """One total over another, for labels and `[B, T, C]` logits as `losses.CTC` takes them."""

    classes: int | None = None
    """Tokens do not show how many there are, so a model that gives tokens sets this."""

    def __init__(self, name: str, dtype: Any, /, **settings: Any) -> None:
        super().__init__({"name": name, "dtype": dtype}, **settings)
        self._direction = "down"  # Tells Keras's callbacks that lower is better.
        with keras.name_scope(self.name.replace("/", ">")):
            self.errors, self.labels = _make_total("errors"), _make_total("labels")

    @property
    def variables(self) -> list[keras.Variable]:
        keras2.refuse_as_caller(self, "tf_seqops.edit_distance")
        variables: list[keras.Variable] = super().variables
        return variables

    def result(self) -> tf.Tensor:
        errors, labels = tf.convert_to_tensor(self.errors), tf.convert_to_tensor(self.labels)
        rate = tf.where(floats.is_nan(errors), errors, tf.math.divide_no_nan(errors, labels))
        return tf.cast(rate, self.dtype)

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
        if isinstance(y_pred, tf.Tensor) and y_pred.dtype.is_integer and y_pred.shape.rank == 2:
            self._add(*self._count_tokens(y_pred, y_true), sample_weight)
            return
        refuse_encoded(y_pred, self)
        # Widening the logits would change no count.
        is_wide = (
            self.dtype == "float64" and convert.to_floats("logits", y_pred).dtype == self.dtype
        )
        frames = self._to_frames(y_pred, "reader", "float64" if is_wide else "float32")
        self._add(*self._count(frames, y_true), sample_weight)

    def _count(self, frames: Frames, labels: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the `[B]` integers to add to each total. A bad row has negative errors."""
        raise NotImplementedError

    def _count_tokens(self, tokens: tf.Tensor, labels: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Likewise for tokens that are already decoded."""
        blank = self._class_of("blank_index")
        return count_token_errors(tokens, labels, blank, self.padding_value, *self._units())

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

    def _add(self, errors: tf.Tensor, counts: tf.Tensor, weights: Any) -> None:
        if weights is None and tf.executing_eagerly() and has_only_a_cpu():
            # The ops below would take longer than counting the errors did.
            errors, counts = tf_internals.host_view(errors), tf_internals.host_view(counts)
            _add_to(self.errors, np.float64(np.nan if np.any(errors < 0) else errors.sum()))
            _add_to(self.labels, np.float64(counts.sum()))
            return
        errors, counts = tf.cast(errors, tf.float64), tf.cast(counts, tf.float64)
        bad = errors < 0
        if weights is not None:
            weights = base.to_row_weights(weights, errors)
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
    with keras.StatelessScope(initialize_variables=False) as scope:
        is_plain = scope.original_scope is None
    is_plain = is_plain and not isinstance(total.value, tf.distribute.DistributedValues)
    (total.value if is_plain else total).assign_add(amount)
