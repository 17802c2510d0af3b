"""One step of a beam search."""

import tensorflow as tf

from tf_seqops._beams import step_portable as portable
from tf_seqops._beams.slots import Rules, Slots, Step
from tf_seqops._runtime import Batching, Op, tf_internals


@tf_internals.without_autograph
def beam_step(logits: tf.Tensor, slots: Slots, sequences: tf.Tensor | None, rules: Rules) -> Step:
    """Fills each row's slots with its best continuations.

    Args:
        logits: `[B, W, vocabulary]`.
        slots: Their `log_probs` are float64 if the logits are, and otherwise float32.
        sequences: `[B, W, L]`: each beam's tokens so far, if repeats are banned.
        rules: The settings.
    """
    if not _STEP.has_kernel(logits.dtype):
        return portable.beam_step(logits, slots, sequences, rules)
    rules = rules._replace(length_penalty=tf.cast(rules.length_penalty, tf.float32))
    results = _STEP(logits=logits, sequences=sequences, **slots._asdict(), **rules._asdict())
    return Step(results[0], results[1], Slots(*results[2:]))


def _log_probs_gradient(node: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    """This gradient is seldom needed, so it has no kernel."""
    if grads[4] is None:
        return []
    given, results = _STEP.arguments_of(node), node.outputs
    slots = Slots(*(given[name] for name in Slots._fields))
    step, grad = Step(results[0], results[1], Slots(*results[2:])), tf.convert_to_tensor(grads[4])
    gradients = portable.log_probs_gradient(given["logits"], slots, given["prompt"], step, grad)
    return [gradients[0], None, None, gradients[1]]


_SHARED = "end_tokens", "min_length", "max_length", "length_penalty"
_STEP = Op("BeamStep", _log_probs_gradient, Batching(shared_inputs=_SHARED), one_pass=True)
