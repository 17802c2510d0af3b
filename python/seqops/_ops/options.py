"""The options that the transducer's functions share."""

import numbers
from typing import Any, NamedTuple

from seqops._arguments import to_index, to_plain
from seqops._native.limits import LARGEST_INDEX, LARGEST_OPTION, LONGEST_DURATION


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


_NAMES = Options._fields


def for_lattice(options: Options, durations: Any) -> dict[str, Any]:
    """Returns what the ops take for a lattice, given any durations as an int32 array."""
    return {
        "durations": durations,
        "modified": options.topology == "modified",
        "sigma": options.sigma,
        "fast_emit": options.fast_emit,
        "delay_penalty": options.delay_penalty,
        "zero_infinity": options.zero_infinity,
    }


def to_options(**given: Any) -> Options:
    """Converts and checks all but `loss_dtype` and `padding_value`."""
    for name in given:
        if name not in _NAMES:
            raise TypeError(f"There is no option {name}. They are {', '.join(_NAMES)}.")
    options = Options(**given)
    if options.topology not in ("regular", "modified"):
        raise ValueError(f'topology must be "regular" or "modified", but is {options.topology!r}.')
    durations = _to_durations(options.durations)
    if durations and options.topology == "modified":
        raise ValueError(
            'With durations, topology cannot be "modified". For every label to take a frame, leave '
            "0 out of the durations."
        )
    return Options(
        to_index("blank_index", options.blank_index, "an integer that is known while tracing"),
        options.topology,
        durations,
        to_amount("sigma", options.sigma),
        to_amount("fast_emit", options.fast_emit),
        to_amount("delay_penalty", options.delay_penalty),
        bool(options.zero_infinity),
        options.padding_value,
        options.loss_dtype,
        None if options.from_logits is None else bool(options.from_logits),
    )


def to_amount(name: str, value: Any, most: float = LARGEST_OPTION) -> float:
    """Converts a number from 0 to `most`."""
    known = value if isinstance(value, float) else to_plain(value)
    if not isinstance(known, (float, numbers.Real)):
        raise TypeError(f"{name} must be a number that is known while tracing, but is {value!r}.")
    if not 0 <= float(known) <= most:
        raise ValueError(f"{name} is {known}, but must be from 0 to {most:g}.")
    return float(known)


def to_window_size(value: Any) -> int:
    size = to_index("window_size", value)
    if not 1 <= size <= LARGEST_INDEX // 2:
        raise ValueError(f"window_size is {size}, but must be from 1 to {LARGEST_INDEX // 2}.")
    return size


def to_max_bytes(value: Any) -> int:
    max_bytes = to_index("max_bytes", value)
    if max_bytes <= 0:
        raise ValueError(f"max_bytes is {max_bytes}, but must be above 0.")
    return max_bytes


def _to_durations(given: Any) -> tuple[int, ...]:
    if given is None:
        return ()
    try:
        durations = tuple([to_index("durations", frames) for frames in given])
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
