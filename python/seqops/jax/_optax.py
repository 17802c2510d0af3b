"""The CTC loss with the arguments of optax."""

from typing import Any

import jax
import jax.numpy as jnp

from seqops._ops import convert, ctc
from seqops.jax._framework import JAX


def ctc_loss(
    logits: Any,
    logit_paddings: Any,
    labels: Any,
    label_paddings: Any,
    blank_id: int = 0,
    log_epsilon: float = -1e5,
    *,
    zero_infinity: bool = False,
    from_logits: bool | None = None,
) -> jax.Array:
    """Returns the negative log-likelihood of each row's label. It replaces `optax.ctc_loss`.

    >>> logits, labels = jnp.zeros([1, 2, 3]), jnp.array([[1]])
    >>> loss = seqops.jax.ctc_loss(logits, jnp.zeros([1, 2]), labels, jnp.zeros([1, 1]))
    >>> print(f"{jnp.exp(-loss[0]):.4f}")
    0.3333

    Args:
        logits: `[B, T, C]` logits or log-probabilities, where C counts the blank.
        logit_paddings: `[B, T]`: 0 for a frame in use, and 1 for padding, which may lie anywhere.
        labels: `[B, L]` integers. The blank or a class past C in a label is an error.
        label_paddings: `[B, L]`: 0 for a token, and 1 for the padding after a label.
        blank_id: The blank's class. A negative one counts from the end.
        log_epsilon: Ignored, since the kernel needs no stand-in for the logarithm of 0.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`. Its
            gradient is 0 either way.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `[B]` losses in float32.
    """
    del log_epsilon
    JAX.keras_mask_of(logits)  # The paddings take its place here, but a metric will need it.
    used = JAX.to_array("logit_paddings", logit_paddings) == 0
    frames = ctc.to_frames(JAX, logits, None, False, blank_id, used)
    labels = JAX.to_array("labels", labels)
    is_token = JAX.to_array("label_paddings", label_paddings) == 0
    for name, given, other, shape in [
        ("logit_paddings", used, "logits", frames.logits.shape[:2]),
        ("label_paddings", is_token, "labels", labels.shape),
    ]:
        if given.shape != shape:
            raise ValueError(f"{name} has the shape {given.shape}, but {other} needs {shape}.")
    lengths = is_token.sum(-1, jnp.int32)
    # Padding that is not at the end then lies within the length, where the kernel refuses it.
    dense = jnp.where(is_token, convert.to_ints(JAX, "labels", labels, lengths=lengths), -1)
    frames = ctc.as_logits(JAX, frames, from_logits)
    return ctc.loss_of_frames(JAX, frames, convert.Labels(dense, lengths), zero_infinity)
