"""What a search's loop needs from each step."""

from typing import NamedTuple

import tensorflow as tf

from tf_seqops._beams import follow_portable
from tf_seqops._beams.slots import Step
from tf_seqops._runtime import Batching, Op, tf_internals

# Its sources count through the whole batch, so batches cannot be joined.
_ONE_BY_ONE = Batching(shared_inputs=["tokens", "parents", "status", "sequences"])
_FOLLOW = Op("BeamFollow", None, _ONE_BY_ONE, one_pass=True)


class Followed(NamedTuple):
    """Its integers are int64."""

    tokens: tf.Tensor
    """`[B, W]`: each beam's new token."""
    sources: tf.Tensor
    """`[B, W]`: the index of each beam's parent among the `B * W` rows of the state."""
    entry: tf.Tensor
    """`[B, S, 2]`: each slot's token and parent."""
    sequences: tf.Tensor
    """`[B, W, L + 1]`, or `[B, W, 0]` if none were given."""
    goes_on: tf.Tensor
    """Whether any beam is live."""


@tf_internals.without_autograph
def follow(step: Step, sequences: tf.Tensor | None, width: int) -> Followed:
    """Takes a step's results, and any `[B, W, L]` tokens that its beams had before it."""
    given = {"tokens": step.tokens, "parents": step.parents, "status": step.slots.status}
    run = _FOLLOW if _FOLLOW.has_kernel(step.slots.log_probs.dtype) else follow_portable.follow
    return Followed(*run(**given, sequences=sequences, beam_width=width))
