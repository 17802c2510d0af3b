"""The table for TensorFlow, whose functions also take ragged tensors and have portable twins."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert, labels, masks, shapes
from tf_seqops._backends.table import Backend
from tf_seqops._beams.gather_tree import trace_beams
from tf_seqops._ctc import beam, errors, frames, greedy, loss, used_frames
from tf_seqops._pooling.masked_mean import masked_mean
from tf_seqops._stock.axes import take
from tf_seqops._transducer.decode import transducer_decode
from tf_seqops._transducer.joint_loss import masked_joint_loss
from tf_seqops._transducer.simple_loss import transducer_simple_loss
from tf_seqops._vocabulary.texts import spelling_of


def _to_dense_labels(given: Any, lengths: Any, padding_value: Any, logits: Any) -> labels.Labels:
    """The labels need be no longer than any batch-major `logits`."""
    longest = None if logits is None else lambda: tf.shape(logits, tf.int64)[1]
    return labels.to_dense_labels(given, lengths, padding_value, longest)


def _joint_loss(joiner: Any, *arguments: Any) -> Any:
    """Takes the layer that `join_fn` calls, and then what `masked_joint_loss` does."""
    return masked_joint_loss(*arguments)


def _greedy_tokens(*arguments: Any, **options: Any) -> Any:
    return transducer_decode(*arguments, **options).tokens


BACKEND = Backend(
    index_type="int64",
    to_tensor=convert.to_tensor,
    to_floats=convert.to_floats,
    to_ints=convert.to_ints,
    to_frames=frames.to_frames,
    to_dense_labels=_to_dense_labels,
    conform=shapes.conform,
    copy=tf.identity,
    take=take,
    as_logits=used_frames.as_logits,
    find_used_frames=used_frames.find_used_frames,
    loss_of_frames=loss.loss_of_frames,
    find_bad_labels=loss.find_bad_labels,
    decode_frames=greedy.decode_frames,
    search_frames=beam.search_frames,
    count_errors=errors.count_errors,
    count_token_errors=errors.count_token_errors,
    spelling_of=spelling_of,
    within_lengths=masks.within_lengths,
    masked_mean=masked_mean,
    trace_beams=trace_beams,
    joint_loss=_joint_loss,
    simple_loss=transducer_simple_loss,
    greedy_tokens=_greedy_tokens,
)
