"""Keras models."""

# Keras 2 lacks some of the annotations' names.
from __future__ import annotations

import warnings
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from seqops._arguments import to_index
from seqops._vocabulary.vocabulary import Vocabulary, check_classes
from tf_seqops._backends import backend, is_on_tensorflow, scopes
from tf_seqops._backends.callers import refuse_ragged_data
from tf_seqops._keras import base
from tf_seqops._keras.rate import Rate
from tf_seqops._models import steps
from tf_seqops._models.encoder import Encoder
from tf_seqops._models.objective import Objective
from tf_seqops._models.predictor import Predictor
from tf_seqops._models.sharing import serialize_parts
from tf_seqops._runtime import tf_internals
from tf_seqops._transducer.options import to_amount

__all__ = ["Transducer"]

_PARTS = "encoder", "predictor", "joiner"
_OF_KERAS = "name", "dtype", "trainable"


@base.register
class Transducer(base.Configured, keras.Model):
    """A transducer that trains with `fit`, validates with error rates, and predicts its tokens.

    Its input is `(features, lengths)`, or features whose padding a Keras mask shows, such as that
    of a `Masking` layer in the encoder. `y` is the labels. It brings its own loss, so `compile`
    takes none. Metrics get the tokens of greedy search, in validation and not in training steps.
    [The transducer model](../transducer_model.md) has the rules for each part.

    >>> encoder = keras.Sequential([keras.Input([None, 5]), keras.layers.Conv1D(8, 3, strides=2)])
    >>> sides = keras.Input([8]), keras.Input([8])
    >>> head = keras.layers.Dense(3, kernel_initializer="zeros")
    >>> joiner = keras.Model(list(sides), head(keras.ops.tanh(sides[0] + sides[1])))
    >>> model = tf_seqops.models.Transducer(encoder, keras.layers.Embedding(3, 8), joiner)
    >>> inputs = np.ones([1, 9, 5]), np.array([5])
    >>> model.encode(inputs)[1].numpy()
    array([2], dtype=int32)
    >>> model.compile("adam", run_eagerly=True)
    >>> print(f"{model.evaluate(inputs, np.array([[1]]), verbose=0):.4f}")
    2.6027

    Args:
        encoder: A layer or model from features to `[B, T, E]` frames. It may subsample.
        predictor: A layer or model from `[B, U]` tokens to `[B, U, P]`. It reads the blank first.
            One whose single step cannot be derived must have `step` and `initial_state`.
        joiner: A layer or model. Called on a list of `[N, E]` frames and `[N, P]` predictions, it
            gives `[N, C]` logits.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the model.
        window_size: With a number, training takes the simple and the pruned loss, which keeps so
            many positions in each frame. Validation always takes the exact loss.
        ctc_weight: Adds a CTC head on the encoder, whose loss has this weight.
        warm_up_steps: In so many steps, the pruned loss's weight rises from 0.1 to 1, and the
            simple loss's falls from 1 to 0.5.
        max_tokens_per_frame: After so many tokens in one frame, a search takes the blank.
        require_mask: Whether a batch with neither lengths nor a mask is an error. With `None`,
            it gives a warning.
        options: The others of `layers.TransducerLoss`, such as `blank_index` and `durations`.
    """

    encoder: Any
    """As given. On a padded batch, use `encode`, which keeps the padding out."""
    window_size: int | None
    ctc_weight: float
    warm_up_steps: int
    max_tokens_per_frame: int

    def __init__(
        self,
        encoder: Any,
        predictor: Any,
        joiner: Any,
        *,
        vocabulary: Vocabulary | None = None,
        window_size: int | None = None,
        ctc_weight: float = 0.0,
        warm_up_steps: int = 2000,
        max_tokens_per_frame: int = 10,
        require_mask: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            {name: options.pop(name) for name in _OF_KERAS if name in options},
            vocabulary=vocabulary,
            blank_index=options.pop("blank_index", None),
            # A window of 1 has room for no label.
            window_size=None if window_size is None else _at_least(2, "window_size", window_size),
            ctc_weight=to_amount("ctc_weight", ctc_weight),
            warm_up_steps=_at_least(0, "warm_up_steps", warm_up_steps),
            max_tokens_per_frame=_at_least(1, "max_tokens_per_frame", max_tokens_per_frame),
            require_mask=require_mask,
        )
        for name, part in zip(_PARTS, (encoder, predictor, joiner), strict=True):
            if not isinstance(part, keras.layers.Layer):
                kind = type(part).__name__
                raise TypeError(f"{name} must be a Keras layer or model, but is {kind}.")
            setattr(self, name, part)
        # Autocast would round lengths that arrive as floats.
        self.autocast, self.supports_masking = False, True
        self._predictor = Predictor(predictor)
        self._objective = Objective(
            self._predictor,
            joiner,
            self.window_size,
            self.warm_up_steps,
            self.ctc_weight,
            vocabulary=vocabulary,
            blank_index=self.blank_index,
            dtype=self.dtype_policy,
            name="objective",
            **options,
        )
        if inputs := getattr(encoder, "inputs", None):
            # An export traces these shapes, so they include the lengths.
            self.build(encoder.input_shape if len(inputs) > 1 else (encoder.input_shape, (None,)))

    @property
    def input_dtype(self) -> str:
        # The type of an export's inputs by default. In half precision, lengths would be rounded.
        return str(self.variable_dtype)

    @property
    def search_options(self) -> dict[str, Any]:
        """The keyword arguments of `transducer_decode` that the model fixes."""
        settings = self._objective.settings()
        names = "blank_index", "durations", "topology", "from_logits"
        options = {name: settings[name] for name in names}
        return options | {"max_tokens_per_frame": self.max_tokens_per_frame}

    @property
    def ctc_head(self) -> Any:
        """With `ctc_weight`, the layer from the encoder's frames to CTC logits."""
        return self._objective.ctc_head

    def encode(self, inputs: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the encoder's `[B, T, E]` frames, and the `[B]` numbers of them that count.

        Args:
            inputs: What `predict` takes, as one batch.
        """
        frames: tuple[tf.Tensor, tf.Tensor] = self(inputs, training=False, search=False)
        return frames

    @tf_internals.without_autograph
    def predict_fn(self, tokens: Any, state: Any) -> tuple[tf.Tensor, Any]:
        """Runs the predictor on one token. Returns `[N, P]` and the next state.

        Args:
            tokens: `[N]` tokens.
            state: What `initial_state` or the call before this one gave.
        """
        return self._predictor.step(tokens, state)

    @tf_internals.without_autograph
    def join_fn(self, encoded: Any, predicted: Any) -> tf.Tensor:
        """Returns the joiner's `[N, C]` logits.

        Args:
            encoded: `[N, E]` frames.
            predicted: `[N, P]` predictions.
        """
        return self.joiner([encoded, predicted], training=False)

    @tf_internals.without_autograph
    def initial_state(self, batch: Any) -> list[tf.Tensor]:
        """Returns the predictor's state before its first token, as a list of `[B, ...]` tensors.

        Args:
            batch: The number of rows.
        """
        return self._predictor.initial_state(batch)

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        is_pair = isinstance(input_shape, tuple | list) and keras.tree.is_nested(input_shape[0])
        self._encoder = Encoder(self.encoder, input_shape[0] if is_pair else input_shape)
        self._objective.build(self._encoder.shape)

    @tf_internals.without_autograph
    def call(self, inputs: Any, training: bool | None = None, search: bool = True) -> Any:
        """Keras calls this for a batch's tokens, or in training for its frames and lengths."""
        refuse_ragged_data()
        encoded, lengths = self._encoder(inputs, training)
        if lengths is None:
            batch, time = keras.ops.shape(encoded)[:2]
            self._note_missing_mask(encoded.shape[0])
            lengths = keras.ops.full((batch,), time, backend().index_type)
        frames = encoded, keras.ops.cast(lengths, "int32")
        if training or not search:
            return frames
        step = steps.current(self)
        if step == "test":  # The loss needs the frames, and only a metric needs a search.
            return frames if self._compiled_metrics() is None else (*frames, self._search(*frames))
        tokens = self._search(*frames)
        return steps.flattened(tokens) if step == "predict" else tokens

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        if loss is not None:
            raise ValueError("A Transducer brings its own loss, so give `compile` none.")
        super().compile(optimizer, None, *args, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras's own method does nothing for a class that overrides `compile`.
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built and self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    @tf_internals.without_autograph
    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        if y is None:
            raise TypeError("A Transducer needs the labels as `y`, but there is none.")
        frames = y_pred[:2] if isinstance(y_pred, tuple) else self.encode(x)
        with scopes.added_losses() as added:
            own = self._objective(*frames, labels=y, sample_weight=sample_weight, training=training)
        # Keras adds up the replicas' losses.
        loss = steps.total([own, *added]) / tf.distribute.get_strategy().num_replicas_in_sync
        others = super().compute_loss(x, y, y_pred, sample_weight, training) if self.losses else 0
        return loss + others

    @tf_internals.without_autograph
    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        compiled = self._compiled_metrics()
        if compiled is None:
            return self.get_metrics_result()
        if not compiled.built:
            compiled.build(y, y)
        for metric in compiled.metrics:
            self._agree_with(metric)
        if isinstance(y_pred, tuple) and len(y_pred) == 2:  # A training step has no tokens.
            left_out = compiled.result()
            return {k: v for k, v in self.get_metrics_result().items() if k not in left_out}
        tokens = y_pred[2] if isinstance(y_pred, tuple) else y_pred
        dense = backend().to_dense_labels(y, None, self._objective.padding_value, None)
        return super().compute_metrics(x, self._objective.to_tokens(dense), tokens, sample_weight)

    # On JAX, a step gets the variables before the batch.
    def test_step(self, *arguments: Any) -> Any:
        with steps.running(self, "test"):
            return super().test_step(*arguments)

    def predict_step(self, *arguments: Any) -> Any:
        x, y, _ = keras.utils.unpack_x_y_sample_weight(arguments[-1])
        # A dataset of (features, lengths) looks like one of (x, y), but labels have two axes.
        has_lengths = keras.ops.is_tensor(x) and keras.ops.is_tensor(y) and len(y.shape) == 1
        with steps.running(self, "predict"):
            return super().predict_step(*arguments[:-1], ((x, y) if has_lengths else x,))

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        return steps.to_rows(*super().predict(x, *args, **kwargs))

    def predict_on_batch(self, x: Any) -> np.ndarray:
        return steps.to_rows(*super().predict_on_batch(x))

    def get_config(self) -> dict[str, Any]:
        parts = serialize_parts({name: getattr(self, name) for name in _PARTS})
        options = self._objective.settings() | {"max_bytes": self._objective.max_bytes}
        return options | super().get_config() | parts

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        parts = {name: keras.saving.deserialize_keras_object(config[name]) for name in _PARTS}
        return super().from_config(config | parts)

    def _search(self, encoded: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        if base.is_inferring_shapes() and not is_on_tensorflow():  # Its loop needs real values.
            return keras.ops.zeros(keras.ops.shape(encoded)[:2], "int32")
        state = self.initial_state(keras.ops.shape(encoded)[0])
        options = self.search_options | {"blank_index": self.blank_index % self._objective.classes}
        parts = self.predict_fn, self.join_fn, state
        with scopes.isolated(scopes.current_values()):  # What a regulariser adds here is no loss.
            return backend().greedy_tokens(encoded, lengths, *parts, **options)

    def _compiled_metrics(self) -> Any:
        """Returns Keras's holder of the metrics that `compile` was given, if there were any."""
        return next((metric for metric in self.metrics if metric.name == "compile_metrics"), None)

    def _agree_with(self, metric: Any) -> None:
        """Does for a metric what it would do for logits. Tokens do not show their classes."""
        if not isinstance(metric, Rate):
            return
        classes = self._objective.classes
        if metric.vocabulary is not None:
            check_classes(metric.vocabulary, (None, None, classes))
        if metric.blank_index % classes != self.blank_index % classes:
            raise ValueError(
                f"{type(metric).__name__} has blank_index={metric.blank_index}, but the Transducer "
                f"has blank_index={self.blank_index}. Give both the same."
            )
        metric.classes = classes

    def _note_missing_mask(self, batch: int | None) -> None:
        if self.require_mask is False or batch == 1 or base.is_inferring_shapes():
            return
        message = (
            "The Transducer's features have neither lengths nor a Keras mask, so any padding "
            "would count. Give it (features, lengths), or start its encoder with a Masking layer. "
            "If the rows have no padding, set require_mask=False."
        )
        if self.require_mask:
            raise ValueError(message)
        warnings.warn(message, stacklevel=1)


def _at_least(least: int, name: str, value: Any) -> int:
    index = to_index(name, value)
    if index < least:
        raise ValueError(f"{name} is {index}, but must be at least {least}.")
    return index
