"""What surrounds the kernels: the cost of a call, and of the Keras loss."""

import tensorflow as tf

import tf_seqops
from benchmarks.report import Figures, span
from benchmarks.steps import forward_and_backward
from tools import shapes
from tools.timing import race


def _eager_calls() -> Figures:
    floats, ints, lengths = tf.zeros([2, 2, 3]), tf.ones([2, 2, 3], tf.int32), tf.constant([1, 1])
    labels, mask, end_token = tf.constant([[1], [2]]), tf.ones([2, 2], tf.bool), tf.constant(0)
    seconds = race(
        {
            "tf.reduce_mean": lambda: tf.reduce_mean(floats, 1),
            "ctc_loss": lambda: tf_seqops.ctc_loss(labels, floats, lengths, lengths),
            "ctc_greedy_decode": lambda: tf_seqops.ctc_greedy_decode(floats, lengths),
            "ctc_align": lambda: tf_seqops.ctc_align(labels, floats, lengths, lengths),
            "ctc_beam_search_decode": lambda: tf_seqops.ctc_beam_search_decode(floats, lengths),
            "edit_distance": lambda: tf_seqops.edit_distance(labels, labels),
            "masked_mean": lambda: tf_seqops.masked_mean(floats, mask),
            "gather_tree": lambda: tf_seqops.gather_tree(ints, ints, lengths, end_token),
        }
    )
    plain = seconds.pop("tf.reduce_mean")
    return {"eager": span(x / plain for x in seconds.values()), "reduce_mean": f"{plain * 1e6:.0f}"}


def _keras_loss() -> str:
    """With so many classes, another pass over the logits would add a third or more."""
    batch = shapes.ctc_batch(shapes.CTC["warp-ctc 5,000 classes"])
    labels, mask = tf.constant(batch.labels), tf.sequence_mask(batch.logit_length)
    loss = tf_seqops.losses.CTC()

    def with_keras(logits: tf.Tensor, labels: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        logits._keras_mask = mask
        return loss(labels, logits)

    def plain(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return tf_seqops.ctc_loss(labels, logits, None, lengths, False)

    ratios = []
    for dtype in ("float32", "float16"):
        logits = tf.cast(batch.logits.swapaxes(0, 1), dtype)
        seconds = race(
            {
                "keras": forward_and_backward(with_keras, logits, labels, mask),
                "plain": forward_and_backward(
                    plain, logits, labels, tf.constant(batch.logit_length)
                ),
            }
        )
        ratios.append(seconds["keras"] / seconds["plain"])
    return span(ratios)


def overhead() -> Figures:
    return _eager_calls() | {"keras_loss": _keras_loss()}
