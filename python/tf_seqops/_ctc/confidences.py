"""How sure a model is of each label in an alignment."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.checks import as_logits, check_frames
from tf_seqops._ctc.frames import to_frames
from tf_seqops._runtime import public
from tf_seqops._stock.axes import count_up_to, take
from tf_seqops._stock.floats import sum_type


@public
def ctc_confidences(
    alignment: Any, logits: Any, *, logits_time_major: bool = True, from_logits: bool | None = None
) -> tf.Tensor:
    """Returns the highest probability that each aligned token has within its frames.

    >>> logits = tf.math.log([[[0.2, 0.7, 0.1]], [[0.1, 0.8, 0.1]], [[0.3, 0.1, 0.6]]])
    >>> alignment = tf_seqops.ctc_align([[1, 2]], logits, None, None)
    >>> tf_seqops.ctc_confidences(alignment, logits).numpy().round(2)
    array([[0.8, 0.6]], dtype=float32)

    The least value among a word's tokens is a good measure of whether the word is right.

    Args:
        alignment: What `ctc_align` gave.
        logits: The logits that it was given.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `[B, L]` float32, or float64 for float64 logits, with no gradient. Padding, wildcards and
        rows with no alignment get 0.
    """
    if not isinstance(alignment, tuple) or len(alignment) != 4:
        raise TypeError(
            f"alignment must be what ctc_align returns, but is {type(alignment).__name__}."
        )
    frames = to_frames(logits, None, logits_time_major, 0)
    logits, *others = conform(
        frames.arguments()[0],
        Argument("path", convert.to_ints("path", alignment[0]), ("batch", "time")),
        Argument("starts", convert.to_ints("starts", alignment[2]), ("batch", "label")),
        Argument("ends", convert.to_ints("ends", alignment[3]), ("batch", "label")),
    )
    path, starts, ends = (tf.cast(tensor, tf.int32) for tensor in others)
    frames = as_logits(
        frames._replace(logits=logits, frame_mask=tf.not_equal(path, -1)), from_logits
    )
    checked, _ = check_frames(frames)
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
