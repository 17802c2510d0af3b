"""Applies `from_logits` to a transducer's values, in stock ops.

With durations, a model's softmax may cover the classes, the durations, or both together.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_seqops._arguments import probabilities
from tf_seqops._transducer.grid import split_heads
from tf_seqops._transducer.options import Options


def refuse_softmax_op(logits: tf.Tensor, options: Options) -> None:
    """Raises while tracing if `from_logits` is `None`, and the graph shows a last softmax."""
    if options.from_logits is None:
        probabilities.refuse_softmax_op(logits, in_parts=bool(options.durations))


def to_log_probs(
    values: tf.Tensor, used: tf.Tensor, axes: Sequence[str], options: Options
) -> tf.Tensor:
    """Returns the logarithm of `[..., C + D]` probabilities. `axes` names those of `used`."""
    heads = zip(split_heads(values, options), ("class", "duration"), strict=False)
    return tf.concat([probabilities.to_log_probs(x, used, (*axes, last)) for x, last in heads], -1)


def evidence_in(logits: tf.Tensor, used: tf.Tensor, options: Options) -> tf.Tensor:
    """Returns that of the classes and then, with durations, that of those and that of both."""
    heads = split_heads(logits, options) + [logits] * bool(options.durations)
    return tf.stack([probabilities.evidence_in(head, used) for head in heads])


def add_evidence(
    evidence: tf.Tensor, logits: tf.Tensor, used: tf.Tensor, options: Options
) -> tf.Tensor:
    """Adds that of more values. It does not read them once real logits have settled the matter."""
    logits = tf.stop_gradient(logits)
    return tf.cond(
        tf.reduce_min(evidence) < probabilities.LOGITS,
        lambda: tf.maximum(evidence, evidence_in(logits, used, options)),
        lambda: evidence,
    )


def first_evidence(options: Options, is_later_chunk: bool) -> tf.Tensor:
    """Returns what a search knows before its first round, in the form of `evidence_in`.

    The few durations of a short chunk's few cells can sum to 1 by chance, which over a long stream
    would happen. So only the first chunk tries the durations by themselves.
    """
    of_durations = probabilities.LOGITS if is_later_chunk else probabilities.NOTHING
    others = [of_durations, probabilities.NOTHING] if options.durations else []
    return tf.constant([probabilities.NOTHING, *others], tf.float32)
