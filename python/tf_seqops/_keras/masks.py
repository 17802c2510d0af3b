"""Gives tensors their Keras masks, and sees that JAX's training step loses none.

That step computes the model and the loss inside `jax.grad`, and the metrics outside of it. There
the logits are another object, the `primal` of the one that had the mask.
"""

import traceback
from typing import Any

import keras

from seqops._keras_masks import set_keras_mask
from tf_seqops._arguments import notes
from tf_seqops._arguments.masks import mask_of
from tf_seqops._backends import backend


def set_mask(tensor: Any, mask: Any) -> None:
    set_keras_mask(tensor, mask)
    if hasattr(tensor, "primal") and mask is not None:
        set_mask(tensor.primal, getattr(mask, "primal", mask))


def with_mask(tensor: Any, mask: Any, source: Any) -> Any:
    """Returns a copy that has a Keras mask, and what is known of its `source`."""
    copy = backend().copy(tensor)
    set_mask(copy, mask)
    notes.pass_on(source, copy)
    return copy


def keep_for_the_metrics(logits: Any) -> None:
    if hasattr(logits, "primal"):
        set_mask(logits, mask_of(logits))


def refuse_lost_mask(logits: Any, metric: object) -> None:
    """Raises if JAX's training step may have dropped a mask that none of our classes has kept."""
    if keras.backend.backend() != "jax" or mask_of(logits) is not None or notes.has_a_loss(logits):
        return
    # Keras tells a metric nothing of its model, so only the stack can.
    for frame, _ in traceback.walk_stack(None):
        model = frame.f_locals.get("self") if frame.f_code.co_name == "train_step" else None
        if isinstance(model, keras.Model) and _may_give_a_mask(model):
            raise ValueError(
                f"On JAX, a training step gives {type(metric).__name__} the logits without their "
                "Keras mask, so padding would count. Train them with tf_seqops.losses.CTC, or end "
                "the model with tf_seqops.layers.BlankPadding. Either keeps the mask."
            )


def _may_give_a_mask(layer: Any) -> bool:
    if isinstance(layer, keras.Model) and (outputs := getattr(layer, "outputs", None)):
        return any(mask_of(x) is not None and len(x.shape) == 3 for x in outputs)
    makes_one = isinstance(layer, keras.layers.Masking) or getattr(layer, "mask_zero", False)
    makes_one = makes_one or type(layer).__name__ in ("MaskFromLengths", "BlankPadding")
    return bool(makes_one or any(map(_may_give_a_mask, getattr(layer, "layers", ()))))
