"""The end of a beam search: its checks, and its best beams."""

import tensorflow as tf

from tf_seqops._beams import results_portable
from tf_seqops._beams.slots import Rules, Slots, penalty_base
from tf_seqops._runtime import Batching, Op, tf_internals

_OF_RULES = "end_tokens", "prompt", "length_penalty", "penalize_generated"


@tf_internals.without_autograph
def beam_results(
    history: tf.Tensor,
    steps: tf.Tensor,
    vocabulary: tf.Tensor,
    slots: Slots,
    rules: Rules,
    width: int,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the int64 tokens, the lengths and the scores, or raises for a bad rule.

    A step only marks the rows that a bad rule spoils, so its error costs the loop nothing.

    Args:
        history: `[max_length, B, S, 2]`: each step's tokens and parents.
        steps: How many steps were taken.
        vocabulary: How many logits a beam had, as int64.
        slots: As the last step left them.
        rules: The settings.
        width: W.
    """
    if not _RESULTS.has_kernel(slots.log_probs.dtype):
        return results_portable.beam_results(history, steps, vocabulary, slots, rules, width)
    rules = rules._replace(length_penalty=tf.cast(rules.length_penalty, tf.float32))
    settings = {name: getattr(rules, name) for name in _OF_RULES} | {"beam_width": width}
    tokens, lengths, scores, _ = _RESULTS(
        history=history, steps=steps, vocabulary=vocabulary, **slots._asdict(), **settings
    )
    return tokens, lengths, scores


def _scores_gradient(node: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    """A score is its slot's log-probability over `base ** length_penalty`."""
    if grads[2] is None:
        return []
    given, (_, lengths, scores, chosen) = _RESULTS.arguments_of(node), node.outputs
    base = penalty_base(tf.cast(lengths, tf.float32), given["prompt"], given["penalize_generated"])
    found = chosen >= 0
    grad = tf.where(found, tf.convert_to_tensor(grads[2]), 0.0)
    batch, count = tf.unstack(tf.shape(given["log_probs"], tf.int64), 2)
    places = tf.maximum(chosen, 0) + count * tf.expand_dims(tf.range(batch), 1)
    shares = tf.math.xdivy(grad, base ** given["length_penalty"])
    for_log_probs = tf.math.unsorted_segment_sum(shares, places, batch * count)
    gradients = {
        "log_probs": tf.reshape(for_log_probs, [batch, count]),
        "length_penalty": -tf.reduce_sum(grad * tf.where(found, scores, 0.0) * tf.math.log(base)),
    }
    return [gradients.get(name) for name in _RESULTS.places_in(node)]


# A search's settings have no batch, and neither has the number of its steps.
_ONE_BY_ONE = Batching(shared_inputs=["history", "steps", "vocabulary", *Slots._fields, *_OF_RULES])
_RESULTS = Op("BeamResults", _scores_gradient, _ONE_BY_ONE, one_pass=True)
