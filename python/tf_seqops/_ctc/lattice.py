"""What the portable twins of the loss, the alignment and the beam search share."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.labels import CheckedLabels
from tf_seqops._ctc.checks import CheckedFrames
from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock import floats


def lattice_states(frames: CheckedFrames, labels: CheckedLabels) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `[B, S]` classes of the states, and the index of each row's last state.

    The label [7, 8] has the states blank, 7, blank, 8, blank.
    """
    # A label that is longer than the frames has no alignment, so the rest of it can be cut.
    kept = labels.labels[:, : tf.shape(frames.used)[1] + 1]
    batch, width = tf.unstack(tf.shape(kept))
    blanks = tf.fill([batch, width + 1], frames.blank)
    states = tf.stack([blanks, tf.pad(kept, [[0, 0], [0, 1]])], 2)
    return tf.reshape(states, [batch, 2 * width + 2])[:, :-1], 2 * tf.minimum(labels.lengths, width)


def may_skip(states: tf.Tensor) -> tf.Tensor:
    """Returns whether a path may enter each state from two states before, skipping a blank.

    It may if the two have different classes, which two blanks never do.
    """
    return tf.not_equal(states, tf.pad(states, [[0, 0], [2, 0]])[:, :-2])


def emissions_of(frames: CheckedFrames, bad: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the logits less each frame's best, in `widest_type` and with no gradient.

    Also returns the `[B]` costs that turn a sum of them into a log-probability: NaN for a `bad`
    row or one with NaN or `+inf`, or else `+inf` for one with a frame of only `-inf`.
    """
    wide = tf.cast(tf.stop_gradient(frames.logits), widest_type(frames.logits.dtype))
    logits, nan, dead = floats.clean_frames(wide, frames.used)
    emissions = logits - tf.reduce_max(logits, 2, keepdims=True)
    costs = floats.infinity_where(dead, tf.math.log(tf.reduce_sum(tf.exp(emissions), 2)))
    cost = tf.reduce_sum(tf.where(frames.used, costs, tf.zeros([], costs.dtype)), 1)
    return emissions, checks.mark(bad | tf.reduce_any(nan, 1), cost)


def to_log_probs(values: tf.Tensor, frames: Frames) -> tf.Tensor:
    """Rounds values to the type of the result. A finite one stays finite, and at most 0."""
    dtype = floats.sum_type(frames.logits)
    within = tf.clip_by_value(values, float(dtype.min), 0)
    return tf.cast(tf.where(tf.math.is_finite(values), within, values), dtype)
