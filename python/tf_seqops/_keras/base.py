"""What our layers, losses and metrics share: their settings, and how they read logits."""

import json
from typing import Any

import keras
import tensorflow as tf
from packaging.version import Version

from seqops._ops.ctc import Frames
from seqops._vocabulary.vocabulary import (
    Vocabulary,
    check_blank,
    check_classes,
    stored_vocabulary,
)
from tf_seqops._arguments import masks, scalars, shapes
from tf_seqops._arguments.notes import Role, agree_on_blank
from tf_seqops._backends import backend, is_on_tensorflow, require_tensorflow
from tf_seqops._backends.callers import refuse_ragged_data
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
        backend()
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
    ) -> Any:
        """Converts batch-major logits. Narrow ones stay narrow, unless `dtype` is float64."""
        refuse_ragged_data()
        mask = masks.mask_of(logits) if mask is None else mask
        name = "logits" if isinstance(self, keras.layers.Layer) else "y_pred"
        if role == "reader" and isinstance(logits, tf.RaggedTensor) and is_on_tensorflow():
            logits, lengths = padded(logits, lengths)
        self._check_mask(name, lengths if mask is None else mask)
        if role:
            agree_on_blank(logits, self.blank_index, self, role)
        logits = backend().to_floats("logits", logits)
        if self.vocabulary is not None and logits.ndim == 3:
            check_classes(self.vocabulary, tuple(logits.shape))
        if (dtype == "float64") != (type_of(logits) == "float64"):  # NumPy's is that by default.
            if dtype == "float64":
                user = f"{type(self).__name__} in float64"
                require_tensorflow(user, "TensorFlow", "Use float32.")
            logits = keras.ops.cast(logits, "float64" if dtype == "float64" else "float32")
        mask = None if mask is None else keras.ops.cast(backend().to_tensor("mask", mask), "bool")
        return backend().to_frames(logits, lengths, False, self.blank_index, mask)

    def _ctc_losses(self, frames: Frames, labels: Any, label_length: Any = None) -> Any:
        dense = backend().to_dense_labels(labels, label_length, self.padding_value, frames.logits)
        frames = backend().as_logits(frames, self.from_logits)
        return backend().loss_of_frames(frames, dense, self.zero_infinity)


def _require_keras_3() -> None:
    if Version(keras.__version__).release < Version(_OLDEST_KERAS).release:
        remedy = "Run `pip install --upgrade keras`."
        if Version(keras.__version__).major < 3:
            remedy = "Use its functions and tf_seqops.compat, or TensorFlow 2.16 or later."
        raise RuntimeError(
            f"The Keras classes of tf-seqops are for Keras {_OLDEST_KERAS} or later, but this is "
            f"Keras {keras.__version__}. {remedy}"
        )


def is_inferring_shapes() -> bool:
    """Returns whether Keras is calling on placeholders of its own, which never have a mask."""
    with keras.SymbolicScope() as scope:
        is_symbolic = scope.original_scope is not None or tf.distribute.in_cross_replica_context()
    return is_symbolic and not (is_on_tensorflow() and tf.executing_eagerly())


def type_of(tensor: Any) -> str:
    return str(keras.backend.standardize_dtype(tensor.dtype))


def to_row_weights(sample_weight: Any, values: Any, name: str = "y_pred") -> Any:
    """Returns a weight for each of the `[B]` values of the argument `name`, in their type."""
    weights = keras.ops.cast(backend().to_tensor("sample_weight", sample_weight), type_of(values))
    if weights.ndim == 0:
        return keras.ops.ones_like(values) * weights
    rows = shapes.Argument(name, values), shapes.lengths_argument("sample_weight", weights)
    return backend().conform(*rows)[1]


def without_dropped_rows(losses: Any, weights: Any) -> Any:
    """Puts 0 where the weight is 0, since a product would keep NaN or an infinity."""
    return keras.ops.where(keras.ops.equal(weights, 0), keras.ops.zeros_like(losses), losses)
