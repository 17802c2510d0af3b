"""CTC: the loss, greedy decoding and alignment."""

from typing import Any, NamedTuple

from seqops._arguments import to_index
from seqops._native.limits import LARGEST_INDEX
from seqops._ops import convert
from seqops._ops.convert import Labels
from seqops._ops.framework import Array, Framework, by_name

NO_WILDCARD = -1
# A GPU gives a row one multiprocessor, which for a longer label is no faster than the CPU. On most
# GPUs it is much slower, and Ctrl-C cannot stop it.
LONGEST_LABEL_ON_A_GPU = 8192


class Frames(NamedTuple):
    """Logits, and which of their frames count. The names are those that the ops use."""

    logits: Array
    logit_length: Array
    frame_mask: Array
    logits_time_major: bool
    blank_index: int
    refuse_probabilities: bool = False


class Decoded(NamedTuple):
    """What a CTC decoder read."""

    tokens: Array
    """The classes that were read, in int32, padded with -1."""
    lengths: Array
    """The numbers of tokens, in int32."""
    log_probs: Array
    """Log-probabilities under the softmax. float32, or float64 for float64 logits."""


class Alignment(NamedTuple):
    """Where each token of a label lies in the frames. Integers are int32, padded with -1."""

    path: Array
    """`[B, T]`: the class of each frame, or the `wildcard_index`."""
    log_probs: Array
    """`[B]`: the path's log-probability. float32, or float64 for float64 logits."""
    starts: Array
    """`[B, L]`: each token's first frame."""
    ends: Array
    """`[B, L]`: the frame after each token's last."""


def ctc_greedy_decode(
    framework: Framework,
    logits: Any,
    logit_length: Any,
    *,
    logits_time_major: bool = True,
    blank_index: int = 0,
    from_logits: bool | None = None,
) -> Decoded:
    """Takes the best class of each frame of `[T, B, C]` logits, merges repeats and drops blanks.

    The arguments and results are those of `tf_seqops.ctc_greedy_decode`.
    """
    mask = None if logits_time_major else framework.keras_mask_of(logits)
    frames = to_frames(framework, logits, logit_length, logits_time_major, blank_index, mask)
    return decode_frames(framework, as_logits(framework, frames, from_logits))


def ctc_align(
    framework: Framework,
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    *,
    logits_time_major: bool = True,
    blank_index: int = 0,
    padding_value: int | None = None,
    wildcard_index: int | None = None,
    from_logits: bool | None = None,
) -> Alignment:
    """Finds the most likely path through `[T, B, C]` logits that spells each of `[B, L]` labels.

    The arguments and results are those of `tf_seqops.ctc_align`.
    """
    convert.refuse_unread_mask(framework, "logits", logits, logit_length)
    frames = to_frames(framework, logits, logit_length, logits_time_major, blank_index)
    dense = convert.to_labels(framework, labels, label_length, padding_value, frames.logits)
    found = framework.call(
        "CtcAlign",
        wildcard_index=to_wildcard_index(wildcard_index, padding_value),
        **by_name(as_logits(framework, frames, from_logits)),
        **by_name(dense),
    )
    return Alignment(*found)


def to_wildcard_index(value: Any, padding_value: Any) -> int:
    if value is None:
        return NO_WILDCARD
    index = to_index("wildcard_index", value)
    if padding_value is not None and index == to_index("padding_value", padding_value):
        raise ValueError(f"wildcard_index and padding_value are both {padding_value}.")
    if index == NO_WILDCARD or abs(index) > LARGEST_INDEX:
        raise ValueError(
            f"wildcard_index is {index}, but must fit int32 and not be -1, which pads."
        )
    return index


def to_frames(
    framework: Framework,
    logits: Any,
    logit_length: Any,
    time_major: bool,
    blank_index: Any,
    frame_mask: Any = None,
) -> Frames:
    """Converts the arguments of a CTC function. The layout may change."""
    logits = convert.to_floats(framework, "logits", logits)
    logits, time_major = framework.in_order_of_memory(logits, bool(time_major))
    lengths = convert.to_lengths(framework, "logit_length", logit_length, logits)
    if frame_mask is not None:
        frame_mask = framework.to_array("mask", frame_mask, logits)
        frame_mask = framework.cast(frame_mask, framework.xp.bool)
    return Frames(logits, lengths, frame_mask, time_major, to_index("blank_index", blank_index))


def as_logits(framework: Framework, frames: Frames, from_logits: bool | None) -> Frames:
    """Returns frames of logits. With `None`, whatever reads them will refuse probabilities."""
    logits, lengths, mask, time_major, blank_index, _ = frames
    if from_logits is None or from_logits:
        return Frames(logits, lengths, mask, time_major, blank_index, from_logits is None)
    used = framework.call("CtcUsedFrames", **by_name(frames)).used
    values = framework.xp.swapaxes(logits, 0, 1) if time_major else logits
    logits = framework.call("LogProbabilities", probabilities=values, used=used)
    return Frames(logits, lengths, mask, False, blank_index, False)


def loss_of_frames(
    framework: Framework, frames: Frames, labels: Labels, zero_infinity: bool
) -> Array:
    """Returns the losses in float32."""
    arguments = {**by_name(frames), **by_name(labels)}
    return framework.call("CtcLoss", zero_infinity=bool(zero_infinity), **arguments).loss


def decode_frames(framework: Framework, frames: Frames) -> Decoded:
    """Decodes greedily."""
    return Decoded(*framework.call("CtcGreedyDecode", **by_name(frames)))
