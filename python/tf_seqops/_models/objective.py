"""The layer that turns an encoder's frames into a transducer's loss, with all its parts."""

from typing import Any

import keras

from seqops._vocabulary.vocabulary import check_classes
from tf_seqops._backends import backend
from tf_seqops._keras.layer import Shape
from tf_seqops._keras.rows import filled, kept_first, tokens_among
from tf_seqops._keras.transducer_loss import TransducerLoss
from tf_seqops._models.predictor import Predictor
from tf_seqops._transducer.options import to_options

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
        """Returns the batch's mean loss."""
        dense = backend().to_dense_labels(labels, None, self.padding_value, None)
        # The predictor reads the blank first, and in place of padding or a class that the loss
        # will refuse.
        tokens, blank = self.to_tokens(dense), self.blank_index % self.classes
        tokens = keras.ops.pad(tokens, [(0, 0), (1, 0)], constant_values=blank)
        used = (tokens >= 0) & (tokens < self.classes)
        predicted = self._predictor.whole(filled(tokens, used, blank), used, training)

        lengths = dense.label_length, encoded_length
        joint = dense.labels, encoded, predicted, (*lengths, None), training
        if training and self._window_size:
            simple, windows = backend().simple_loss(
                dense.labels,
                self.encoder_head(encoded),
                self.predictor_head(predicted),
                *lengths,
                window_size=self._window_size,
                predictor_scale=_PREDICTOR_SCALE,
                **self.settings() | {"loss_dtype": self._loss_type(encoded), "from_logits": True},
            )
            losses = self._warmed_up(
                simple, self._joint_losses(*joint, windows, zero_infinity=True)
            )
        else:
            losses = self._joint_losses(*joint)
        if self.ctc_head is not None:
            frames = backend().to_frames(self.ctc_head(encoded), encoded_length, False, blank)
            # CTC needs a frame for each label, so it cannot align every row that a transducer can.
            of_ctc = backend().loss_of_frames(frames, dense, zero_infinity=True)
            losses = losses + self._ctc_weight * keras.ops.cast(of_ctc, losses.dtype)
        return self._mean_loss(losses, sample_weight)

    def compute_output_shape(self, encoded_shape: Shape) -> Shape:  # type: ignore[override]
        return ()

    def to_tokens(self, dense: Any) -> Any:
        """Returns `[B, U]` labels that start at position 0, and are padded with -1."""
        labels, is_token = tokens_among(dense, self.blank_index % self.classes)
        tokens = filled(labels, is_token, -1)
        return tokens if dense.label_length is not None else kept_first(tokens, is_token)[0]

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
