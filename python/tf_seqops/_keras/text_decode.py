"""The layer that holds a `TextDecoder`, and how Keras stores it."""

# Keras 2 lacks some of the annotations' names.
from __future__ import annotations

import base64
import dataclasses
import json
import weakref
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from seqops._ngram.model import table_of, verified
from seqops._text.base import DecoderBase
from seqops._vocabulary.vocabulary import check_classes
from tf_seqops._backends import require_tensorflow
from tf_seqops._keras.base import is_inferring_shapes, register
from tf_seqops._keras.layer import Layer, Shape, logits_shape_of
from tf_seqops._ngram.model import NGramModel
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text.decoder import TextDecoder, stored_decoder
from tf_seqops._text.search import tensors_of

# Version 0.2.0 stored the language model as an asset, which Keras drops for some kinds of path. It
# now lies among the weights, under this key.
_MODEL_KEY, _MODEL_ASSET = "language_model", "language_model.bin"
# A config names a language model by its fingerprint. Cloning then finds the model here.
_models_in_configs: weakref.WeakValueDictionary[str, NGramModel] = weakref.WeakValueDictionary()


@dataclasses.dataclass(frozen=True)
class _Stored:
    """A decoder that still waits for its language model."""

    settings: dict[str, Any]
    fingerprint: str


@register
class TextDecode(Layer):
    """Reads the unmasked frames of `[B, T, C]` logits as `[B]` strings.

    Every file that the model is saved or exported to holds the whole decoder, with its language
    model. The layer runs on the CPU, and turns Keras's use of XLA off for its model.

    >>> layer = tf_seqops.layers.TextDecode(tf_seqops.TextDecoder(["", " ", "a", "b"]))
    >>> layer(9 * tf.one_hot([[2, 2, 3, 1, 2]], 4)).numpy()
    array([b'ab a'], dtype=object)

    Args:
        decoder: A `TextDecoder` of either package.
        from_logits: Takes the place of the decoder's own, unless it is `None`.
        require_mask: Whether logits without a mask are an error.
    """

    _function = "the TextDecoder itself"

    def __init__(
        self,
        decoder: DecoderBase,
        *,
        from_logits: bool | None = None,
        require_mask: bool = False,
        **kwargs: Any,
    ) -> None:
        remedy = "Leave it out of the model, and give the logits to a seqops.TextDecoder."
        require_tensorflow("TextDecode", "tensors of strings", remedy)
        if not isinstance(decoder, DecoderBase | _Stored):
            raise TypeError(f"decoder must be a TextDecoder, but is {type(decoder).__name__}.")
        super().__init__(kwargs, from_logits=from_logits, require_mask=require_mask)
        self._decoder = (
            decoder if isinstance(decoder, TextDecoder | _Stored) else TextDecoder(decoder)
        )
        self.supports_jit = False

    @property
    def decoder(self) -> TextDecoder:
        """The `TextDecoder` in use."""
        if not isinstance(self._decoder, TextDecoder):
            raise RuntimeError(
                f"{self.name} was made from a config, which holds no language model. Load the "
                "weights that were saved with it, or make the layer from a TextDecoder."
            )
        return self._decoder

    @property
    def blank_index(self) -> int:  # type: ignore[override]
        return int(self.decoder.blank_index)

    def call(self, logits: Any, mask: Any = None) -> tf.Tensor:
        """Returns the `[B]` UTF-8 strings.

        Args:
            logits: `[B, T, C]`, with a class for each string of the vocabulary.
            mask: `[B, T]` frames in use. Keras passes that of the logits by itself.
        """
        if isinstance(self._decoder, _Stored) and is_inferring_shapes():
            # Keras traces a layer inside another for its shapes, before it loads the weights.
            return tf.fill(tf.shape(logits)[:1], "")
        search = tensors_of(self.decoder)
        frames = search.conform(
            self._to_frames(logits, "reader", "float32", mask), self.from_logits
        )
        with on_the_cpu():
            return search.best(frames)

    def compute_output_shape(self, logits_shape: Shape) -> Shape:
        shape = logits_shape_of(logits_shape)
        if isinstance(self._decoder, TextDecoder):
            check_classes(self._decoder.vocabulary, shape)
        return shape[:1]

    def compute_output_spec(self, logits: Any, mask: Any = None) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(logits.shape), "string")

    def get_config(self) -> dict[str, Any]:
        model = self.decoder.language_model
        if model is not None:
            _models_in_configs[table_of(model).fingerprint] = model
        # As one string, so that Keras takes no word of a lexicon for the name of something.
        config = super().get_config() | {
            "decoder": json.dumps(tensors_of(self.decoder).settings.as_dict(), ensure_ascii=False),
            "language_model": None if model is None else table_of(model).fingerprint,
        }
        if model is not None and _is_writing_h5():
            config["language_model_table"] = base64.b64encode(table_of(model).cells.data).decode()
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> TextDecode:
        config = dict(config)
        settings, fingerprint = json.loads(config.pop("decoder")), config.pop("language_model")
        model = None if fingerprint is None else _models_in_configs.get(fingerprint)
        if table := config.pop("language_model_table", None):
            model = NGramModel(verified(np.frombuffer(base64.b64decode(table), np.int32)))
        decoder: Any = _Stored(settings, fingerprint)
        if fingerprint is None or model is not None:
            decoder = stored_decoder(settings, model)
        return cls(decoder, **config)

    def save_own_variables(self, store: Any) -> None:
        """Keras calls this as it writes weights."""
        if self.decoder.language_model is not None:
            store[_MODEL_KEY] = table_of(self.decoder.language_model).cells

    def load_own_variables(self, store: Any) -> None:
        """Keras calls this as it reads weights. A decoder that is whole stays as it was made."""
        if isinstance(self._decoder, _Stored) and _MODEL_KEY in store.keys():  # noqa: SIM118
            self._complete(self._decoder, NGramModel(verified(np.asarray(store[_MODEL_KEY]))))

    def load_assets(self, dir_path: str | None) -> None:
        """Keras calls this after `load_own_variables`, if a file has assets."""
        if isinstance(self._decoder, _Stored) and dir_path is not None:
            self._complete(self._decoder, NGramModel.load(Path(dir_path) / _MODEL_ASSET))

    def _complete(self, stored: _Stored, model: NGramModel) -> None:
        if table_of(model).fingerprint != stored.fingerprint:
            raise ValueError(f"The file holds another language model than {self.name} had.")
        self._decoder = stored_decoder(stored.settings, model)


def _is_writing_h5() -> bool:
    """Returns whether Keras wants a config for its old .h5 format, which stores nothing else of us.

    Nothing public says so, but a model then describes its layers without their modules.
    """
    probe = keras.Sequential([keras.layers.Identity(name="probe")], name="probe")
    return "module" not in probe.get_config()["layers"][0]
