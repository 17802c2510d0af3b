"""Back-tracking for beam search."""

from typing import Any

from seqops._ops import convert
from seqops._ops.framework import Array, Framework


def gather_tree(
    framework: Framework, step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any
) -> Array:
    """Follows each beam's parents back, and returns its tokens in the `[T, B, W]` of `step_ids`.

    The arguments and results are those of `tf_seqops.gather_tree`.
    """
    return trace_beams(framework, step_ids, parent_ids, max_sequence_lengths, end_token, True)


def trace_beams(
    framework: Framework,
    step_ids: Any,
    parent_ids: Any,
    lengths: Any,
    end_token: Any,
    time_major: bool,
) -> Array:
    """Does `gather_tree` in either layout."""
    ids = _to_any_ints(framework, "step_ids", step_ids)
    if lengths is not None:
        lengths = _to_any_ints(framework, "max_sequence_lengths", lengths, ids)
    return framework.call(
        "GatherTree",
        step_ids=ids,
        parent_ids=convert.to_ints(framework, "parent_ids", parent_ids, ids),
        max_sequence_lengths=lengths,
        end_token=_to_any_ints(framework, "end_token", end_token, ids),
        time_major=time_major,
    )


def _to_any_ints(framework: Framework, name: str, value: Any, like: Array = None) -> Array:
    """The kernel takes any integer here, so it would not refuse what stands for a bad value."""
    array = framework.to_array(name, value, like)
    is_unsure = framework.is_float(array.dtype) and framework.known(array) is None
    if is_unsure or (array.dtype == framework.xp.uint32 and framework.index == framework.xp.int32):
        raise TypeError(f"Here {name} must be signed integers, but is {array.dtype}.")
    return convert.to_ints(framework, name, array)
