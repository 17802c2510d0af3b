"""The layer that turns an encoder's frames into a transducer's loss, with all its parts."""

from typing import Any

import keras

from seqops._vocabulary.vocabulary import check_classes
from tf_seqops._arguments.labels import to_dense_labels
from tf_seqops._ctc.loss import ctc_loss
from tf_seqops._keras.layer import Shape
from tf_seqops._keras.transducer_loss import TransducerLoss
from tf_seqops._models.predictor import Predictor
from tf_seqops._models.rows import filled, kept_first, positions_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._transducer.joint_loss import transducer_joint_loss
from tf_seqops._transducer.options import to_options
from tf_seqops._transducer.simple_loss import transducer_simple_loss

# As in k2's recipes. The losses' weights are those at the start and at the end of the warm-up.
_PREDICTOR_SCALE = 0.25
_SIMPLE_WEIGHTS = 1.0, 0.5
_PRUNED_WEIGHTS = 0.1, 1.0


class Objective(TransducerLoss):
    """Also holds the CTC head, and the pruned loss's two projections and its count of steps."""

    def __init__(
        self,
        predictor: Predictor,
        joiner: Any,
        window_size: int | None,
        warm_up_steps: int,
        ctc_weight: float,
        **options: Any,
    ) -> None:
        super().__init__(joiner, **options)
        self._predictor, self._ctc_weight = predictor, ctc_weight
        self._window_size, self._warm_up_steps = window_size, warm_up_steps
        self.ctc_head: Any = None

    def settings(self) -> dict[str, Any]:
        """Returns the options of `transducer_loss`, as plain values."""
        return to_options(**self._options())._asdict()

    def build(self, encoded_shape: Shape) -> None:  # type: ignore[override]
        shapes = encoded_shape, self._predictor.shape
        sides = [keras.KerasTensor([None, x[-1]], self.compute_dtype) for x in shapes]
        width = self.joiner(sides).shape[-1]
        self.classes = width - len(self.settings()["durations"])
        if self.vocabulary is not None:
            check_classes(self.vocabulary, (None, None, self.classes))
        if not -self.classes <= self.blank_index < self.classes:
            raise ValueError(
                f"blank_index is {self.blank_index}, but the joiner has {self.classes} classes."
            )
        self._predictor.check_classes(self.classes)
        if self._ctc_weight:
            self.ctc_head = self._make_head("ctc_head", self.classes, encoded_shape)
        if self._window_size:
            self.encoder_head = self._make_head("encoder_head", width, encoded_shape)
            self.predictor_head = self._make_head("predictor_head", width, self._predictor.shape)
            # A weight, so that every kind of checkpoint holds it.
            self.steps = self.add_weight(
                shape=(),
                initializer="zeros",
                dtype="float32",
                trainable=False,
                autocast=False,
                aggregation="only_first_replica",
                name="steps",
            )

    def call(  # type: ignore[override]
        self,
        encoded: Any,
        encoded_length: Any,
        labels: Any,
        sample_weight: Any = None,
        training: bool | None = None,
    ) -> Any:
        """Adds the batch's mean loss to the model's losses, and returns those of the rows."""
        dense = to_dense_labels(labels, None, self.padding_value, None)
        # The predictor reads the blank first, and in place of padding or a class that the loss
        # will refuse.
        tokens, blank = self.to_tokens(dense), self.blank_index % self.classes
        tokens = keras.ops.pad(tokens, [(0, 0), (1, 0)], constant_values=blank)
        used = (tokens >= 0) & (tokens < self.classes)
        predicted = self._predictor.whole(filled(tokens, used, blank), used, training)

        options = self.settings() | {"loss_dtype": self.loss_dtype or sum_type(encoded)}
        rows = {"labels": dense.labels, "label_length": dense.label_length}
        rows["logit_length"] = encoded_length

        def joint_loss(**changes: Any) -> Any:
            return transducer_joint_loss(
                encoded=encoded,
                predicted=predicted,
                join_fn=lambda *sides: self.joiner(list(sides), training=training),
                max_bytes=self.max_bytes,
                **(rows | options | changes),
            )

        if training and self._window_size:
            simple, windows = transducer_simple_loss(
                encoder_logits=self.encoder_head(encoded),
                predictor_logits=self.predictor_head(predicted),
                window_size=self._window_size,
                predictor_scale=_PREDICTOR_SCALE,
                **(rows | options | {"from_logits": True}),
            )
            losses = self._warmed_up(simple, joint_loss(windows=windows, zero_infinity=True))
        else:
            losses = joint_loss()
        if self.ctc_head is not None:
            # CTC needs a frame for each label, so it cannot align every row that a transducer can.
            losses += self._ctc_weight * ctc_loss(
                logits=self.ctc_head(encoded),
                logits_time_major=False,
                zero_infinity=True,
                from_logits=True,
                **{name: options[name] for name in ("blank_index", "padding_value", "loss_dtype")},
                **rows,
            )
        self._add_mean_loss(losses, sample_weight)
        return losses

    def compute_output_shape(self, encoded_shape: Shape) -> Shape:  # type: ignore[override]
        return tuple(encoded_shape[:1])

    def to_tokens(self, dense: Any) -> Any:
        """Returns `[B, U]` int64 labels that start at position 0, and are padded with -1."""
        labels = keras.ops.cast(dense.labels, "int64")
        if dense.label_length is not None:
            return filled(labels, positions_of(labels) < dense.label_length[:, None], -1)
        is_token = labels >= 0
        for padding in self.blank_index % self.classes, dense.padding_value:
            is_token &= keras.ops.not_equal(labels, padding)
        return kept_first(filled(labels, is_token, -1), is_token)[0]

    def _warmed_up(self, simple: Any, pruned: Any) -> Any:
        """Weighs the two losses, and counts the step."""
        done = keras.ops.minimum(self.steps / self._warm_up_steps, 1) if self._warm_up_steps else 1
        done = keras.ops.cast(done, simple.dtype)
        self.steps.assign_add(1)
        parts = (simple, _SIMPLE_WEIGHTS), (pruned, _PRUNED_WEIGHTS)
        return sum(loss * (first + done * (last - first)) for loss, (first, last) in parts)

    def _make_head(self, name: str, width: int, shape: Shape) -> Any:
        head = keras.layers.Dense(width, dtype=self.dtype_policy, name=name)
        head.build(shape)
        return head
