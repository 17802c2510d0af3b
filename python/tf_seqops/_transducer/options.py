"""The options that the transducer's functions share, where a number may be a constant tensor."""

from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_OPTION
from seqops._ops import options as plain


class Options(plain.Options):
    def for_lattice(self) -> dict[str, Any]:
        """Returns what the ops take for a lattice."""
        return plain.for_lattice(self, tf.constant(self.durations) if self.durations else None)

    def type_of_loss(self, dtype_of_logits: tf.DType) -> Any:
        return dtype_of_logits if self.loss_dtype is None else self.loss_dtype

    def cast_loss(self, loss: tf.Tensor, dtype_of_logits: tf.DType) -> tf.Tensor:
        dtype = self.type_of_loss(dtype_of_logits)
        return loss if loss.dtype is dtype else tf.cast(loss, dtype)


def to_options(**given: Any) -> Options:
    """Converts and checks them."""
    options = Options(*plain.to_options(**{name: _known(x) for name, x in given.items()}))
    if options.loss_dtype is not None and not tf.as_dtype(options.loss_dtype).is_floating:
        raise TypeError(f"loss_dtype must be a float type, but is {options.loss_dtype!r}.")
    return options


def to_amount(name: str, value: Any, most: float = LARGEST_OPTION) -> float:
    """Converts a number from 0 to `most` that must be known while tracing."""
    return plain.to_amount(name, _known(value), most)


def _known(value: Any) -> Any:
    """A tensor whose value is unknown becomes its description, by which it is then refused."""
    if isinstance(value, list | tuple):
        return list(map(_known, value))
    if not tf.is_tensor(value):
        return value
    known = tf.get_static_value(value)
    return str(value) if known is None else known
