"""Makes the classes that share some logits agree on the blank.

Each has a `blank_index` of its own, and nothing fails if they differ: the loss may fall to 0 while
every decoding is wrong. Keras gives a loss, a metric and a layer nothing in common but the tensor.
So each class notes its blank here, for as long as that tensor lives. In the same way,
`TransducerLoss` notes that its output holds an encoder's frames.
"""

import weakref
from typing import Any, Literal, NamedTuple

import keras
import tensorflow as tf

from seqops._arguments import UNREAD_MASK
from tf_seqops._arguments.masks import mask_of

Role = Literal["padding", "loss", "reader"]


class _Claim(NamedTuple):
    user: str
    blank_index: int
    classes: int | None


class _Notes(NamedTuple):
    claims: dict[Role, _Claim]
    is_encoded: bool = False


# By `id`, since a tensor cannot be a key. Its weak reference removes an entry.
_notes: dict[int, tuple[_Notes, weakref.ref[Any]]] = {}
_NO_NOTES = _Notes({})


def agree_on_blank(logits: Any, blank_index: int, user: object, role: Role) -> None:
    """Raises if a class in another role has taken these logits to have another blank."""
    if not _is_dense(logits) or logits.ndim != 3:
        return
    classes, claims = logits.shape[2], _claims_on(logits)
    classes = classes if isinstance(classes, int) else None
    own = _Claim(type(user).__name__, blank_index, classes)
    for other_role, other in claims.items():
        index = other.blank_index
        # Without the number of classes, only indices from the same end can be compared.
        comparable = classes or (index < 0) == (blank_index < 0)
        same = index % classes == blank_index % classes if classes else index == blank_index
        if other_role != role and comparable and not same:
            raise ValueError(
                f"{own.user} has blank_index={blank_index}, but {other.user} has "
                f"blank_index={index} for the same logits. Give both the same."
            )
    # A program may well try an eager tensor with one decoder after another.
    is_traced = tf.is_symbolic_tensor(logits) or type(logits).__name__.endswith("Tracer")  # JAX's.
    if role != "reader" or is_traced:
        _note(logits, _notes_on(logits)._replace(claims=claims | {role: own}))
    if role == "padding":  # Its own new mask goes on through later layers.
        _note(mask_of(logits), _Notes({role: own}))


def pass_on(source: Any, copy: Any) -> None:
    """Notes for a copy what is known of its source."""
    if _is_dense(source):
        _note(copy, _notes_on(source)._replace(claims=_claims_on(source)))


def note_as_encoded(frames: Any) -> None:
    """Marks a transducer's frames for `refuse_encoded`."""
    _note(frames, _notes_on(frames)._replace(is_encoded=True))


def has_a_loss(logits: Any) -> bool:
    return "loss" in _claims_on(logits)


def refuse_encoded(logits: Any, metric: object) -> None:
    """Raises for a transducer's frames, unless a CTC loss trains them to be logits too.

    Only a metric can tell, since a decoding layer runs before the model's loss does.
    """
    if _notes_on(logits).is_encoded and not has_a_loss(logits):
        raise ValueError(
            f"{type(metric).__name__} reads CTC logits, but was given the output of "
            "TransducerLoss, which is the encoder's frames. To count a transducer's errors, give "
            "it the tokens of tf_seqops.transducer_decode, as tf_seqops.models.Transducer does."
        )


def refuse_unread_mask(logits: Any, logit_length: Any, remedy: str = "") -> None:
    """Raises if padding that only a Keras mask shows would count as frames."""
    if logit_length is None and mask_of(logits) is not None and "padding" not in _claims_on(logits):
        raise ValueError(UNREAD_MASK.format("logits") + remedy)


def _claims_on(logits: Any) -> dict[Role, _Claim]:
    # A mask may have gone on to the logits of another head, which has other classes.
    of_mask = _notes_on(mask_of(logits)).claims
    same = {role: claim for role, claim in of_mask.items() if claim.classes == logits.shape[-1]}
    return {**same, **_notes_on(logits).claims}


def _notes_on(tensor: Any) -> _Notes:
    entry = _notes.get(id(_outside_grad(tensor)))
    return entry[0] if entry else _NO_NOTES


def _note(tensor: Any, notes: _Notes) -> None:
    tensor = _outside_grad(tensor)
    key, forget = id(tensor), _notes.pop  # At exit, a tensor may outlive this module's names.
    _notes[key] = notes, weakref.ref(tensor, lambda _: forget(key, None))


def _outside_grad(tensor: Any) -> Any:
    """Inside `jax.grad`, a loss gets a wrapper of the object that a metric will get."""
    return _outside_grad(tensor.primal) if hasattr(tensor, "primal") else tensor


def _is_dense(value: Any) -> bool:
    if isinstance(value, tf.Tensor) or keras.backend.backend() == "tensorflow":
        return isinstance(value, tf.Tensor)
    return bool(keras.ops.is_tensor(value))
