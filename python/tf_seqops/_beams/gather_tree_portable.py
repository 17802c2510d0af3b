"""Back-tracking for beam search."""

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._stock.axes import along_batch, swap_first_axes


def gather_tree(
    step_ids: tf.Tensor,
    parent_ids: tf.Tensor,
    max_sequence_lengths: tf.Tensor | None,
    end_token: tf.Tensor,
    time_major: bool,
) -> tf.Tensor:
    """Takes what the op does."""
    axes = ("time", "batch", "beams") if time_major else ("batch", "time", "beams")
    ids, parents, lengths, end_token = conform(
        Argument("step_ids", step_ids, axes),
        Argument("parent_ids", parent_ids, axes),
        lengths_argument("max_sequence_lengths", max_sequence_lengths),
        Argument("end_token", end_token, ()),
    )
    static_shape = ids.shape.merge_with(parents.shape)
    if time_major:
        ids, parents = swap_first_axes(ids), swap_first_axes(parents)
    batch, time, width = tf.unstack(tf.shape(ids))
    if lengths is None:
        lengths = tf.fill([batch], time)
    lengths = tf.minimum(tf.maximum(lengths, 0), tf.cast(time, lengths.dtype))
    steps = _per_step(tf.range(time))
    within = steps < along_batch(tf.cast(lengths, tf.int32), ids)

    end = tf.cast(end_token, ids.dtype)
    fits = tf.equal(tf.cast(end, tf.int64), tf.cast(end_token, tf.int64))
    checks.require(
        fits,
        lambda: ["end_token is ", end_token, ", which does not fit int32, the type of step_ids."],
    )

    # A bad parent leads to slot 0, so that nothing is read out of bounds.
    outside = (parents < 0) | (parents >= tf.cast(width, parents.dtype))
    links = tf.where(outside, 0, tf.cast(parents, tf.int32))
    slots = _trace(tf.where(within, links, tf.range(width)))

    followed_outside = within & (steps > 0) & (_take(tf.cast(outside, tf.int32), slots) > 0)
    bad = checks.bad_rows(
        "parent_ids",
        _take(parents, slots),
        # Report only a beam's latest bad parent. The steps before it were reached through slot 0,
        # and so are not really that beam's.
        followed_outside & ~_after(followed_outside, reverse=True),
        ", but must be from 0 to ",
        width - 1,
        ", the last beam.",
        axes=("row", "step", "beam"),
        last_index=slots,
    )
    beams = _take(ids, slots)
    beams = tf.where(within & ~_after(tf.equal(beams, end)), beams, end)
    beams = checks.mark(along_batch(bad | ~fits, beams), beams)
    beams = swap_first_axes(beams) if time_major else beams
    beams.set_shape(static_shape)
    return beams


def _trace(links: tf.Tensor) -> tf.Tensor:
    """Returns the slot of each beam at each step, from `[B, T, W]` parents.

    Each step's parents map slots to slots, and following them composes those maps. Each round
    composes maps that reach twice as far, so it takes log(T) rounds. It also needs no list of
    tensors, which LiteRT lacks.
    """
    _, time, width = tf.unstack(tf.shape(links))
    all_steps, identity = tf.range(time), tf.range(width)

    def later(maps: tf.Tensor, distance: tf.Tensor | int) -> tf.Tensor:
        steps = all_steps + distance
        shifted = tf.gather(maps, tf.minimum(steps, time - 1), axis=1)
        return tf.where(_per_step(steps < time), shifted, identity)

    def double(reach: tf.Tensor, maps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        composed = _take(maps, later(maps, reach))
        composed.set_shape(maps.shape)
        return 2 * reach, composed

    return tf.while_loop(lambda reach, _: reach < time, double, (1, later(links, 1)))[1]


def _take(values: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, slots, axis=2, batch_dims=2)


def _after(flags: tf.Tensor, reverse: bool = False) -> tf.Tensor:
    """Whether an earlier step of the same beam, or with `reverse` a later one, has its flag set."""
    return tf.cumsum(tf.cast(flags, tf.int32), 1, exclusive=True, reverse=reverse) > 0


def _per_step(values: tf.Tensor) -> tf.Tensor:
    return tf.expand_dims(tf.expand_dims(values, 0), 2)
