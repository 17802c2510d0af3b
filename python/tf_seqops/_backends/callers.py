"""Refuses what Keras would lose on JAX or PyTorch before our classes see it.

Keras tells a loss or a metric nothing of its model or its data, so only the stack can.
"""

import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

from tf_seqops._arguments import notes
from tf_seqops._arguments.masks import mask_of
from tf_seqops._backends import is_on_tensorflow, refuse_ragged


def refuse_ragged_data() -> None:
    """Raises if the running `fit` has ragged tensors, which Keras pads with zeros and no mask."""
    if is_on_tensorflow():
        return
    for variables in _methods_of_models("fit", "evaluate", "predict"):
        for name in "x", "y":
            data = variables.get(name)
            for part in keras.tree.flatten(getattr(data, "element_spec", [data])):
                if isinstance(part, tf.RaggedTensor | tf.RaggedTensorSpec):
                    refuse_ragged(f"A part of `{name}`", part)


def refuse_lost_mask(logits: Any, metric: object) -> None:
    """Raises if JAX's training step may have dropped a mask that no op of ours has handed on."""
    if keras.backend.backend() != "jax" or mask_of(logits) is not None or notes.has_a_loss(logits):
        return
    if any(_may_give_a_mask(x["self"]) for x in _methods_of_models("train_step")):
        raise ValueError(
            f"On JAX, a training step gives {type(metric).__name__} the logits without their "
            "Keras mask, so padding would count. Train them with tf_seqops.losses.CTC, or end "
            "the model with tf_seqops.layers.BlankPadding. Either keeps the mask."
        )


def _methods_of_models(*names: str) -> Iterator[Mapping[str, Any]]:
    """Yields the variables of each one that is running."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name in names and isinstance(frame.f_locals.get("self"), keras.Model):
            yield frame.f_locals


def _may_give_a_mask(model: Any) -> bool:
    if outputs := getattr(model, "outputs", None):
        return any(mask_of(x) is not None and len(x.shape) == 3 for x in outputs)
    return any(
        isinstance(layer, keras.layers.Masking)
        or getattr(layer, "mask_zero", False)
        or not type(layer).compute_mask.__module__.startswith("keras.")
        for layer in model._flatten_layers()  # noqa: SLF001
    )
