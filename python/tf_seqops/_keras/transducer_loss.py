"""The layer that holds a transducer's joiner, and adds its loss to a model."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from seqops._ops.tiles import DEFAULT_MAX_BYTES
from seqops._vocabulary.vocabulary import Vocabulary, check_classes
from tf_seqops._arguments.masks import mask_of
from tf_seqops._arguments.notes import note_as_encoded
from tf_seqops._backends import backend
from tf_seqops._keras import keras2
from tf_seqops._keras.base import register, type_of
from tf_seqops._keras.layer import Layer, Shape
from tf_seqops._keras.rows import with_mask
from tf_seqops._transducer.options import Options, to_options


@register
class TransducerLoss(Layer):
    """Adds the batch's mean `transducer_joint_loss` to the model's losses.

    It holds the joiner, so the model trains and saves that too. Frames that the encoder's Keras
    mask drops are skipped.

    >>> sides = keras.Input([8]), keras.Input([8])
    >>> head = keras.layers.Dense(3, kernel_initializer="zeros")
    >>> joiner = keras.Model(list(sides), head(keras.ops.tanh(sides[0] + sides[1])))
    >>> layer = tf_seqops.layers.TransducerLoss(joiner)
    >>> encoded = layer(tf.constant([[1]]), tf.ones([1, 2, 8]), tf.ones([1, 2, 8]))
    >>> print(f"{layer.losses[0]:.4f}")
    2.6027

    Args:
        joiner: A layer or model. Called on a list of `[N, E]` frames and `[N, P]` predictions, it
            gives `[N, C]` logits.
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        topology: "regular", or "modified", where a label also takes a frame.
        durations: For a token-and-duration transducer, the frames that a step may take.
        sigma: Is taken from the log-probability of every step.
        fast_emit: Multiplies the labels' share of the gradient by 1 plus this.
        delay_penalty: What a label gains for each frame that it comes earlier.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        loss_dtype: The name of the loss's type, by default float32 or else float64.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.
        max_bytes: About the most that the logits of one tile of cells take.
        require_mask: Whether frames with neither a mask nor `logit_length` are an error.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    _function = "tf_seqops.transducer_joint_loss"
    joiner: Any
    max_bytes: int
    loss_dtype: str | None

    def __init__(
        self,
        joiner: Any,
        *,
        blank_index: int | None = None,
        topology: str = "regular",
        durations: Sequence[int] | None = None,
        sigma: float = 0.0,
        fast_emit: float = 0.0,
        delay_penalty: float = 0.0,
        zero_infinity: bool = False,
        padding_value: int | None = None,
        loss_dtype: str | None = None,
        from_logits: bool | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
        require_mask: bool = False,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(joiner, keras.layers.Layer):
            raise TypeError(
                f"joiner must be a Keras layer or model, but is {type(joiner).__name__}. For a "
                f"function, use {self._function}."
            )
        loss_dtype = None if loss_dtype is None else tf.as_dtype(loss_dtype).name
        super().__init__(
            kwargs,
            joiner=joiner,
            blank_index=blank_index,
            topology=topology,
            durations=durations,
            sigma=sigma,
            fast_emit=fast_emit,
            delay_penalty=delay_penalty,
            zero_infinity=zero_infinity,
            padding_value=padding_value,
            loss_dtype=loss_dtype,
            from_logits=from_logits,
            max_bytes=max_bytes,
            require_mask=require_mask,
            vocabulary=vocabulary,
        )
        # Plain numbers, which a config can hold.
        for name, value in to_options(**self._options())._asdict().items():
            setattr(self, name, value)

    def build(  # type: ignore[override]
        self, labels_shape: Shape, encoded_shape: Shape, predicted_shape: Shape
    ) -> None:
        if not self.joiner.built:
            shapes = encoded_shape, predicted_shape
            self.joiner([keras.KerasTensor([None, x[-1]], self.compute_dtype) for x in shapes])

    def call(
        self,
        labels: Any,
        encoded: Any,
        predicted: Any,
        label_length: Any = None,
        logit_length: Any = None,
        training: bool | None = None,
        sample_weight: Any = None,
    ) -> tf.Tensor:
        """Adds the loss, and returns `encoded`. Those are no logits, so our metrics refuse them.

        Args:
            labels: Dense `[B, U]`, ragged or sparse.
            encoded: `[B, T, E]`, the encoder's frames.
            predicted: `[B, U + 1, P]`, the predictor's output at the start and after each label.
            label_length: `[B]` numbers of tokens. With `None`, the padding shows them.
            logit_length: `[B]` numbers of frames in use, or `None` for all that the mask keeps.
            training: Keras passes it on to the joiner.
            sample_weight: `[B]` weights, from an input of the model: that of `fit` reaches no
                layer. A weight of 0 drops a row, whatever its loss.
        """
        keras2.refuse_as_caller(self, self._function)
        self._refuse_remat("its loss would have no gradient")
        frames, mask = backend().to_floats("encoded", encoded), mask_of(encoded)
        self._check_mask("encoded", logit_length if mask is None else mask)
        rows = label_length, logit_length, None if mask is None else keras.ops.cast(mask, "bool")
        losses = self._joint_losses(labels, frames, predicted, rows, training)
        self.add_loss(self._mean_loss(losses, sample_weight))
        result = with_mask(encoded, mask, encoded)
        note_as_encoded(result)
        return result

    def compute_output_shape(
        self, labels_shape: Shape, encoded_shape: Shape, predicted_shape: Shape
    ) -> Shape:
        return tuple(encoded_shape)

    def compute_output_spec(self, labels: Any, encoded: Any, *_: Any, **__: Any) -> Any:
        outputs = keras.KerasTensor(encoded.shape, encoded.dtype)
        outputs._keras_mask = mask_of(encoded)
        return outputs

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"joiner": keras.saving.serialize_keras_object(self.joiner)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        joiner = keras.saving.deserialize_keras_object(config["joiner"])
        return super().from_config(config | {"joiner": joiner})

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Options._fields}

    def _loss_type(self, encoded: Any) -> str:
        return self.loss_dtype or ("float64" if type_of(encoded) == "float64" else "float32")

    def _joint_losses(
        self,
        labels: Any,
        encoded: Any,
        predicted: Any,
        rows: tuple[Any, Any, Any],
        training: bool | None,
        windows: Any = None,
        **changes: Any,
    ) -> Any:
        """`rows` has the two lengths and the frames' mask, and `changes` has other options."""
        options = to_options(**self._options() | {"loss_dtype": self._loss_type(encoded)} | changes)
        arguments = labels, encoded, predicted, functools.partial(self._join, training), *rows
        return backend().joint_loss(self.joiner, *arguments, windows, self.max_bytes, options)

    def _join(self, training: bool | None, encoded: Any, predicted: Any) -> Any:
        logits = self.joiner([encoded, predicted], training=training)
        if self.vocabulary is not None and logits.shape[-1] is not None:
            classes = logits.shape[-1] - len(self._options()["durations"])
            check_classes(self.vocabulary, (None, None, classes))
        return logits
