"""What our layers, losses and metrics share: their settings, and how they read logits."""

import json
from typing import Any

import keras
import tensorflow as tf
from packaging.version import Version

from seqops._vocabulary.vocabulary import (
    Vocabulary,
    check_blank,
    check_classes,
    stored_vocabulary,
)
from tf_seqops._arguments import convert, masks, scalars, shapes
from tf_seqops._arguments.blanks import Role, agree_on_blank
from tf_seqops._ctc.frames import Frames, to_frames
from tf_seqops._ctc.ragged_logits import padded
from tf_seqops._vocabulary.vocabulary import Vocabulary as TensorVocabulary

register = keras.saving.register_keras_serializable(package="tf_seqops")

_OLDEST_KERAS = "3.10"
_CONVERSIONS: dict[str, Any] = {
    **dict.fromkeys(["axis", "end_token"], scalars.to_index),
    **dict.fromkeys(["blank_index", "padding_value", "separator_index"], scalars.to_optional_index),
    "from_logits": lambda _, value: None if value is None else bool(value),
    "beam_width": lambda _, value: scalars.to_beam_width(value),
}


class Configured:
    """Keeps a constructor's own arguments as attributes, and in the config."""

    blank_index: int
    padding_value: int | None
    zero_infinity: bool
    require_mask: bool
    from_logits: bool | None
    vocabulary: Vocabulary | None = None

    def __init__(self, of_keras: dict[str, Any], /, **settings: Any) -> None:
        """Takes the arguments of Keras's base class, and then the class's own."""
        _require_keras_3()
        super().__init__(**of_keras)
        for name, value in settings.items():
            setattr(self, name, _CONVERSIONS[name](name, value) if name in _CONVERSIONS else value)
        if self.vocabulary is not None:
            check_blank(settings["vocabulary"], self.blank_index)
        if "blank_index" in settings and self.blank_index is None:
            self.blank_index = 0 if self.vocabulary is None else self.vocabulary.blank_index
        self._settings = " ".join(settings)  # Keras would track a list.

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()  # type: ignore[misc]
        config = {**config, **{name: getattr(self, name) for name in self._settings.split()}}
        # As one string, so that Keras takes no class's name for the name of something.
        if (vocabulary := config.pop("vocabulary", None)) is not None:
            config["vocabulary"] = json.dumps(vocabulary.__getstate__(), ensure_ascii=False)
        return dict(config)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        if isinstance(config.get("vocabulary"), str):
            config = {
                **config,
                "vocabulary": stored_vocabulary(json.loads(config["vocabulary"]), TensorVocabulary),
            }
        made = super().from_config(config)  # type: ignore[misc]
        # A class that was stored before it had this setting took any values as logits.
        if "from_logits" not in config and getattr(made, "from_logits", False) is None:
            made.from_logits = True
        return made

    def _check_mask(self, name: str, mask: Any) -> None:
        """Applies `require_mask` to the argument `name`."""
        if self.require_mask and mask is None and not is_inferring_shapes():
            raise ValueError(
                f"{name} has no Keras mask, and {type(self).__name__} has require_mask set. Many "
                "layers drop masks, and so do `predict` and `tf.function`: put "
                "tf_seqops.layers.MaskFromLengths directly before it."
            )

    def _to_frames(
        self, logits: Any, role: Role | None, dtype: str, mask: Any = None, lengths: Any = None
    ) -> Frames:
        """Converts batch-major logits. Narrow ones stay narrow, unless `dtype` is float64."""
        mask = masks.mask_of(logits) if mask is None else mask
        name = "logits" if isinstance(self, keras.layers.Layer) else "y_pred"
        if role == "reader" and isinstance(logits, tf.RaggedTensor):
            logits, lengths = padded(logits, lengths)
        self._check_mask(name, lengths if mask is None else mask)
        if role:
            agree_on_blank(logits, self.blank_index, self, role)
        logits = convert.to_floats("logits", logits)
        if self.vocabulary is not None and logits.shape.rank == 3:
            check_classes(self.vocabulary, tuple(logits.shape))
        if (dtype == "float64") != (logits.dtype == tf.float64):  # NumPy makes float64 by default.
            logits = tf.cast(logits, tf.float64 if dtype == "float64" else tf.float32)
        mask = None if mask is None else tf.cast(convert.to_tensor("mask", mask), tf.bool)
        return to_frames(logits, lengths, False, self.blank_index, mask)


def _require_keras_3() -> None:
    if Version(keras.__version__).release < Version(_OLDEST_KERAS).release:
        remedy = "Run `pip install --upgrade keras`."
        if Version(keras.__version__).major < 3:
            remedy = "Use its functions and tf_seqops.compat, or TensorFlow 2.16 or later."
        raise RuntimeError(
            f"The Keras classes of tf-seqops are for Keras {_OLDEST_KERAS} or later, but this is "
            f"Keras {keras.__version__}. {remedy}"
        )
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            "The Keras classes of tf-seqops need Keras's TensorFlow backend, but it is on "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow before importing Keras."
        )


def is_inferring_shapes() -> bool:
    """Returns whether Keras is calling on placeholders of its own, which never have a mask."""
    with keras.SymbolicScope() as scope:
        is_symbolic = scope.original_scope is not None or tf.distribute.in_cross_replica_context()
    return is_symbolic and not tf.executing_eagerly()


def to_row_weights(sample_weight: Any, values: tf.Tensor, name: str = "y_pred") -> tf.Tensor:
    """Returns a weight for each of the `[B]` values of the argument `name`, in their type."""
    weights = tf.cast(convert.to_tensor("sample_weight", sample_weight), values.dtype)
    if weights.shape.rank == 0:
        return tf.fill(tf.shape(values), weights)
    rows = shapes.Argument(name, values), shapes.lengths_argument("sample_weight", weights)
    return shapes.conform(*rows)[1]


def without_dropped_rows(losses: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Puts 0 where the weight is 0, since a product would keep NaN or an infinity."""
    return tf.where(tf.equal(weights, 0), tf.zeros_like(losses), losses)
