"""Greedy CTC decoding."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments.masks import frame_mask_of
from tf_seqops._ctc import greedy_portable as portable
from tf_seqops._ctc.decoded import Decoded
from tf_seqops._ctc.frames import Frames, to_frames
from tf_seqops._ctc.probabilities import as_logits
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import name_scope, run_kernel, use_kernels
from tf_seqops._runtime.library import ops, schema_of
from tf_seqops._runtime.vectorize import vectorize_over_batch


@tf_internals.without_autograph
def ctc_greedy_decode(
    logits: Any,
    logit_length: Any,
    *,
    logits_time_major: bool = True,
    blank_index: int = 0,
    from_logits: bool | None = None,
) -> Decoded:
    """Takes the best class of each frame, then merges repeats and drops blanks.

    >>> logits = tf.one_hot([[1, 1, 0, 1, 2]], 3)
    >>> tf_seqops.ctc_greedy_decode(logits, None, logits_time_major=False).tokens.numpy()
    array([[ 1,  1,  2, -1, -1]], dtype=int32)

    Args:
        logits: `[T, B, C]` logits or log-probabilities, where C counts the blank. The Keras mask of
            batch-major ones applies.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
        blank_index: The blank's class. A negative one counts from the end.
        from_logits: With `None`, probabilities are an error. `False` reads them, and `True` takes
            any values as logits.

    Returns:
        `Decoded`, with `tokens [B, T]`, `lengths [B]`, and the `log_probs [B]` of the one best
        path, which have a gradient.
    """
    with name_scope("ctc_greedy_decode"):
        mask = frame_mask_of(logits, logits_time_major)
        frames = to_frames(logits, logit_length, logits_time_major, blank_index, mask)
        return decode_frames(as_logits(frames, from_logits))


def decode_frames(frames: Frames) -> Decoded:
    """Decodes greedily."""
    if not use_kernels(frames.logits.dtype, one_pass=True):
        frames.check_shapes()
        return Decoded(*portable.ctc_greedy_decode(frames))
    arguments = frames.op_arguments()
    return Decoded(*run_kernel(frames.check_shapes, ops.seq_ops_ctc_greedy_decode, arguments))


@tf.RegisterGradient("SeqOps>CtcGreedyDecode")
def _log_probs_gradient(op: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    """This gradient is seldom needed, so it has no kernel."""
    if grads[2] is None:
        return [None] * len(op.inputs)
    inputs = schema_of(op).name_inputs(op, op.inputs)
    frames = Frames(
        inputs["logits"],
        next(iter(inputs["logit_length"]), None),
        next(iter(inputs["frame_mask"]), None),
        op.get_attr("logits_time_major"),
        op.get_attr("blank_index"),
    )
    gradient = portable.log_probs_gradient(frames, tf.convert_to_tensor(grads[2]))
    return [gradient] + [None] * (len(op.inputs) - 1)


vectorize_over_batch("SeqOps>CtcGreedyDecode", time_major_inputs=["logits"])
