"""Makes the classes that share some logits agree on the blank.

Each has a `blank_index` of its own, and nothing fails if they differ: the loss may fall to 0 while
every decoding is wrong. So a class leaves its blank on the tensor, as Keras does a mask.
"""

from typing import Any, Literal

import tensorflow as tf

from tf_seqops._arguments.masks import mask_of

Role = Literal["padding", "loss", "reader"]

_ATTRIBUTE = "_seqops_blanks"


def agree_on_blank(logits: Any, blank_index: int, user: object, role: Role) -> None:
    """Raises if a class in another role has taken these logits to have another blank."""
    if not isinstance(logits, tf.Tensor) or logits.shape.rank != 3:
        return
    classes, name = logits.shape[2], type(user).__name__
    mask, own = mask_of(logits), getattr(logits, _ATTRIBUTE, {})
    for other_role, (other, index) in (getattr(mask, _ATTRIBUTE, {}) | own).items():
        # Without the number of classes, only indices from the same end can be compared.
        comparable = classes or (index < 0) == (blank_index < 0)
        same = index % classes == blank_index % classes if classes else index == blank_index
        if other_role != role and comparable and not same:
            raise ValueError(
                f"{name} has blank_index={blank_index}, but {other} has blank_index={index} for "
                "the same logits. Give both the same."
            )
    # A program may well try an eager tensor with one decoder after another.
    if role != "reader" or tf.is_symbolic_tensor(logits):
        setattr(logits, _ATTRIBUTE, own | {role: (name, blank_index)})
    if role == "padding":  # Its own new mask goes on through later layers.
        setattr(mask, _ATTRIBUTE, {role: (name, blank_index)})


def pass_blank_on(source: Any, copy: tf.Tensor) -> None:
    """Gives a copy of some logits what is known of their blank."""
    known = getattr(mask_of(source), _ATTRIBUTE, {}) | getattr(source, _ATTRIBUTE, {})
    if known:
        setattr(copy, _ATTRIBUTE, known)
