"""The options that the transducer's functions share."""

import numbers
from typing import Any, NamedTuple

import tensorflow as tf

from seqops._native.limits import LARGEST_OPTION, LONGEST_DURATION
from tf_seqops._arguments import scalars


class Options(NamedTuple):
    blank_index: int = 0
    topology: str = "regular"
    durations: tuple[int, ...] = ()
    sigma: float = 0.0
    fast_emit: float = 0.0
    delay_penalty: float = 0.0
    zero_infinity: bool = False
    padding_value: int | None = None
    loss_dtype: Any = None
    from_logits: bool | None = None

    def arcs(self) -> list[tuple[int, int]]:
        """Returns how many frames and positions each arc moves, in pairs of a blank and a label."""
        if self.durations:
            return [(frames, positions) for frames in self.durations for positions in (0, 1)]
        return [(1, 0), (int(self.topology == "modified"), 1)]

    def columns(self) -> int:
        """Returns K, the number of a cell's scores."""
        return 2 + len(self.durations)

    def for_lattice(self) -> dict[str, Any]:
        """Returns what the ops take for a lattice."""
        return {
            "durations": tf.constant(self.durations) if self.durations else None,
            "modified": self.topology == "modified",
            "sigma": self.sigma,
            "fast_emit": self.fast_emit,
            "delay_penalty": self.delay_penalty,
            "zero_infinity": self.zero_infinity,
        }

    def type_of_loss(self, dtype_of_logits: tf.DType) -> Any:
        return dtype_of_logits if self.loss_dtype is None else self.loss_dtype

    def cast_loss(self, loss: tf.Tensor, dtype_of_logits: tf.DType) -> tf.Tensor:
        dtype = self.type_of_loss(dtype_of_logits)
        return loss if loss.dtype is dtype else tf.cast(loss, dtype)


def to_options(**given: Any) -> Options:
    """Converts and checks them."""
    for name in given.keys() - Options._fields:
        raise TypeError(f"There is no option {name}. They are {', '.join(Options._fields)}.")
    options = Options(**given)
    if options.topology not in ("regular", "modified"):
        raise ValueError(f'topology must be "regular" or "modified", but is {options.topology!r}.')
    durations = _to_durations(given.get("durations"))
    if durations and options.topology == "modified":
        raise ValueError(
            'With durations, topology cannot be "modified". For every label to take a frame, leave '
            "0 out of the durations."
        )
    if options.loss_dtype is not None and not tf.as_dtype(options.loss_dtype).is_floating:
        raise TypeError(f"loss_dtype must be a float type, but is {options.loss_dtype!r}.")
    return options._replace(
        blank_index=scalars.to_index("blank_index", options.blank_index),
        durations=durations,
        sigma=to_amount("sigma", options.sigma),
        fast_emit=to_amount("fast_emit", options.fast_emit),
        delay_penalty=to_amount("delay_penalty", options.delay_penalty),
        zero_infinity=bool(options.zero_infinity),
        from_logits=None if options.from_logits is None else bool(options.from_logits),
    )


def to_amount(name: str, value: Any, most: float = LARGEST_OPTION) -> float:
    """Converts a number from 0 to `most` that must be known while tracing."""
    known = tf.get_static_value(value) if tf.is_tensor(value) else value
    if not isinstance(known, numbers.Real):
        raise TypeError(f"{name} must be a number that is known while tracing, but is {value!r}.")
    if not 0 <= float(known) <= most:
        raise ValueError(f"{name} is {known}, but must be from 0 to {most:g}.")
    return float(known)


def _to_durations(given: Any) -> tuple[int, ...]:
    if given is None:
        return ()
    known = tf.get_static_value(given) if tf.is_tensor(given) else given
    try:
        durations = tuple(scalars.to_index("durations", frames) for frames in known)
    except TypeError:
        raise TypeError(
            f"durations must be a list of integers that is known while tracing, but is {given!r}."
        ) from None
    in_range = all(0 <= frames <= LONGEST_DURATION for frames in durations)
    if durations and not (in_range and any(durations) and len(set(durations)) == len(durations)):
        raise ValueError(
            f"durations is {list(durations)}, but they must differ and be from 0 to "
            f"{LONGEST_DURATION}, and one must be above 0 for the blank to take."
        )
    return durations
