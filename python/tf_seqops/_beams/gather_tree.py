"""Back-tracking for beam search."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, convert, whole_floats
from tf_seqops._beams import gather_tree_portable
from tf_seqops._runtime import Batching, Op, public

_TRACE = Op("GatherTree", None, Batching(["step_ids", "parent_ids"], True, ["end_token"]))


@public
def gather_tree(
    step_ids: Any,
    parent_ids: Any,
    max_sequence_lengths: Any,
    end_token: Any,
    name: str | None = None,
) -> tf.Tensor:
    """Follows each beam's parents back, as `tfa.seq2seq.gather_tree` did.

    >>> step_ids = [[[9, 1]], [[2, 3]], [[4, 5]]]
    >>> parent_ids = [[[0, 0]], [[1, 1]], [[0, 1]]]
    >>> tf_seqops.gather_tree(step_ids, parent_ids, None, 9)[:, 0].numpy().T
    array([[1, 2, 4],
           [1, 3, 5]], dtype=int32)

    Args:
        step_ids: `[T, B, W]` integers: the token in each slot at each step.
        parent_ids: `[T, B, W]`: for each slot, which slot of the step before it continues. Those of
            step 0 are never read.
        max_sequence_lengths: `[B]` numbers of steps, clipped to `[0, T]`, or `None` for T.
        end_token: The token that ends a beam and pads it. It must fit the type of `step_ids`.
        name: A name for the ops.

    Returns:
        `[T, B, W]` tokens of the type of `step_ids`. All that follows a beam's first
        `end_token`, or its row's length, is `end_token`.
    """
    return trace_beams(step_ids, parent_ids, max_sequence_lengths, end_token, time_major=True)


def trace_beams(
    step_ids: Any, parent_ids: Any, lengths: Any, end_token: Any, time_major: bool
) -> tf.Tensor:
    """Does `gather_tree` in either layout."""
    ids = convert.to_ints("step_ids", step_ids)
    beams = (_TRACE if _TRACE.has_kernel(ids.dtype) else gather_tree_portable.gather_tree)(
        step_ids=ids,
        parent_ids=convert.to_ints("parent_ids", parent_ids),
        max_sequence_lengths=convert.to_lengths("max_sequence_lengths", lengths),
        end_token=convert.to_ints("end_token", end_token),
        time_major=time_major,
    )
    # Any integer is valid for these, so under XLA nothing else finds a float that is not whole.
    for given, axes in (step_ids, [int(not time_major), 2]), (lengths, []), (end_token, []):
        if tf.is_symbolic_tensor(given) and given.dtype.is_floating:
            bad = tf.reduce_any(~whole_floats.is_whole(given), tf.constant(axes, tf.int32))
            beams = checks.mark(tf.reshape(bad, [1, -1, 1] if time_major else [-1, 1, 1]), beams)
    return beams
