"""The confidence of each label in an alignment."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.checks import check_frames
from tf_seqops._ctc.frames import Frames
from tf_seqops._stock.axes import count_up_to, take
from tf_seqops._stock.floats import sum_type


def ctc_confidences(
    frames: Frames, path: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor
) -> tf.Tensor:
    """Returns the highest probability of the path's class within each label's frames."""
    logits, *others = conform(
        frames.arguments()[0],
        Argument("path", path, ("batch", "time")),
        Argument("starts", starts, ("batch", "label")),
        Argument("ends", ends, ("batch", "label")),
    )
    path, starts, ends = (tf.cast(tensor, tf.int32) for tensor in others)
    checked, _ = check_frames(frames._replace(logits=logits))
    logits = tf.cast(tf.stop_gradient(checked.logits), sum_type(frames.logits))
    probabilities = _along_path(logits, path)

    batch, time = tf.unstack(tf.shape(path))
    width = tf.shape(starts)[1]
    # Labels do not overlap, so a frame can only be in the first that has not yet ended.
    label = count_up_to(ends, time)
    start = take(tf.pad(starts, [[0, 0], [0, 1]], constant_values=-1), label)
    inside = (start >= 0) & (start <= tf.range(time))
    zero = tf.zeros([], probabilities.dtype)
    # The added zeros keep a label without frames from getting the lowest float.
    values = tf.pad(tf.where(inside, probabilities, zero), [[0, 0], [0, width + 1]])
    segments = tf.concat([label, tf.tile(tf.range(width + 1)[None], [batch, 1])], 1)
    segments += (width + 1) * tf.range(batch)[:, None]
    highest = tf.math.unsorted_segment_max(values, segments, batch * (width + 1))
    result = tf.reshape(highest, [batch, width + 1])[:, :-1]
    result = checks.mark(checked.bad[:, None], result)
    result.set_shape(starts.shape)
    return result


def _along_path(logits: tf.Tensor, path: tf.Tensor) -> tf.Tensor:
    """Returns the `[B, T]` probabilities of the path's classes, and 0 where it has none."""
    is_class = (path >= 0) & (path < tf.shape(logits)[2])
    zero = tf.zeros([], logits.dtype)
    probabilities = tf.nn.softmax(tf.where(is_class[:, :, None], logits, zero))
    is_chosen = tf.equal(path[:, :, None], tf.range(tf.shape(logits)[2]))
    return tf.reduce_sum(tf.where(is_chosen, probabilities, zero), 2)
