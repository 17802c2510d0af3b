"""Converts the logits of any framework to what the ops of text take."""

import sys
from typing import Any, NamedTuple

import numpy as np

from seqops import _native
from seqops._arguments import to_ints, to_plain
from seqops._keras_masks import keras_mask_of
from seqops._vocabulary.vocabulary import Vocabulary, check_classes

UNEVEN = "The arrays in logits must all have the same classes and type."
PAST_THE_ROW = ", but that row has fewer frames."

_LOGARITHMS = _native.Op("LogProbabilities")
_NATIVE_TYPES = np.dtype(np.float32), np.dtype(np.float16)


class Frames(NamedTuple):
    arguments: dict[str, Any]
    """The op's arguments for them."""
    rows: int | None
    """`None` if the caller gave one row by itself."""

    def unbatched(self, results: list[Any]) -> Any:
        """Returns the rows' results in the form in which the caller gave the rows."""
        return results[0] if self.rows is None else results


def to_frames(
    logits: Any, logit_length: Any, vocabulary: Vocabulary, from_logits: bool | None
) -> Frames:
    """Takes `[T, C]`, `[B, T, C]`, or a list of `[T, C]`."""
    if logit_length is None and from_logits is not False and _is_one_plain_row(logits, vocabulary):
        return Frames({"logits": logits[None]}, None)
    lengths = None if logit_length is None else to_ints("logit_length", logit_length)
    mask = keras_mask_of(logits)
    if _has_rows_of_their_own(logits):
        values: Any
        values, lengths = _padded(logits, lengths, len(vocabulary))
    else:
        values = to_floats(logits, may_stay_narrow=from_logits is not False)
    is_bits = isinstance(values, _native.BFloat16)
    array = values.bits if is_bits else values
    if array.ndim not in (2, 3):
        raise ValueError(
            "logits must have shape [time, classes] or [batch, time, classes], but has "
            f"{array.shape}."
        )
    check_classes(vocabulary, array.shape)
    rows = len(array) if array.ndim == 3 else None
    if rows is None:
        array, lengths = array[None], None if lengths is None else np.atleast_1d(lengths)
    if mask is not None:
        mask = np.array(to_plain(mask), bool).reshape(array.shape[:2])
    if from_logits is False:
        array = _logarithms(array, lengths, mask)
    arguments = {
        "logits": _native.BFloat16(array) if is_bits else array,
        "logit_length": lengths,
        "frame_mask": mask,
    }
    return Frames(arguments, rows)


def to_floats(logits: Any, may_stay_narrow: bool = False) -> Any:
    """Returns an array in the host's memory, which is a copy only where it has to be."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(logits, torch.Tensor):
        logits = logits.detach().cpu()
        if logits.dtype == torch.bfloat16 and may_stay_narrow:
            return _native.BFloat16(logits.view(torch.int16).numpy())
        if logits.is_floating_point() and logits.dtype != torch.float16:
            logits = logits.float()
    array = np.asarray(logits)
    if array.dtype in _NATIVE_TYPES or (may_stay_narrow and array.dtype.name == "bfloat16"):
        return array
    is_typed_in = isinstance(logits, list | tuple) and array.dtype.kind == "i"
    if "float" not in array.dtype.name and not is_typed_in:
        kind = type(logits).__name__ if array.dtype.kind in "OSU" else array.dtype.name
        raise TypeError(f"logits must be float16, bfloat16, float32 or float64, but is {kind}.")
    with np.errstate(over="ignore"):
        return array.astype(np.float32)


def _is_one_plain_row(logits: Any, vocabulary: Vocabulary) -> bool:
    """The commonest call needs no conversion, and is so short that the other checks would show."""
    return (
        type(logits) is np.ndarray
        and logits.shape[1:] == (len(vocabulary),)
        and logits.dtype in _NATIVE_TYPES
    )


def _has_rows_of_their_own(logits: Any) -> bool:
    is_list = isinstance(logits, list | tuple) or getattr(logits, "dtype", None) is np.dtype(object)
    shapes = [tuple(getattr(row, "shape", ())) for row in logits] if is_list else []
    if wrong := next((shape for shape in shapes if len(shape) > 2), None):
        raise ValueError(
            f"Each array in logits must have shape [time, classes], but one has {wrong}."
        )
    return is_list and all(
        len(x) == 2 or _is_nested(y) for x, y in zip(shapes, logits, strict=True)
    )


def _is_nested(row: Any) -> bool:
    return isinstance(row, list | tuple) and (not row or np.ndim(row[0]) == 1)


def _padded(logits: Any, shorter: np.ndarray | None, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[B, T, C]` logits and their lengths. No op reads the padding, so it is not set."""
    rows = [to_floats(row if len(row) else np.zeros([0, classes])) for row in logits]
    if len({row.shape[1] for row in rows}) > 1:
        raise ValueError(UNEVEN)
    lengths = np.array([len(row) for row in rows], np.int64)
    dtype = np.float16 if all(row.dtype == np.float16 for row in rows if len(row)) else np.float32
    shape = len(rows), lengths.max(initial=0), rows[0].shape[1] if rows else classes
    padded = np.empty(shape, dtype)
    for row, values in zip(padded, rows, strict=True):
        row[: len(values)] = values
    if shorter is None:
        return padded, lengths
    if shorter.size == len(rows):  # The op refuses any other shape.
        for row in np.flatnonzero(shorter.ravel() > lengths)[:1]:
            raise ValueError(f"logit_length: row {row} is {shorter.flat[row]}{PAST_THE_ROW}")
    return padded, shorter


def _logarithms(probabilities: Any, lengths: Any, mask: Any) -> Any:
    """Returns float32 logits. A probability of 0 rules its class out."""
    used = np.ones(probabilities.shape[:2], bool) if mask is None else mask
    if lengths is not None and lengths.size == len(used):
        used = used & (np.arange(probabilities.shape[1]) < lengths.reshape(-1, 1))
    return _LOGARITHMS(probabilities=probabilities, used=used).logits
