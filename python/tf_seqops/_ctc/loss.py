"""The CTC loss and its gradient."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments.labels import Labels, to_dense_labels
from tf_seqops._arguments.notes import refuse_unread_mask
from tf_seqops._ctc import loss_portable
from tf_seqops._ctc.checks import check_labels
from tf_seqops._ctc.frames import OVER_LOGITS, Frames, to_frames
from tf_seqops._ctc.used_frames import as_logits
from tf_seqops._runtime import Op, public, shared_gradient, tf_internals


@public
def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
    *,
    zero_infinity: bool = False,
    loss_dtype: tf.DType | str | None = None,
    padding_value: int | None = None,
    from_logits: bool | None = None,
) -> tf.Tensor:
    """Returns the negative log-likelihood of each row's label, as `tf.nn.ctc_loss` does.

    Three of the nine paths through two frames of three classes spell `[1]`:

    >>> loss = tf_seqops.ctc_loss([[1]], tf.zeros([2, 1, 3]), [1], [2])
    >>> print(f"{tf.exp(-loss[0]):.4f}")
    0.3333

    Args:
        labels: Integers or whole floats: dense `[B, L]`, a `tf.RaggedTensor` or a
            `tf.SparseTensor`.
        logits: `[T, B, C]` logits or log-probabilities, where C counts the blank. `-inf` rules
            a class out. NaN or `+inf` in a used frame makes that row's loss and gradient NaN.
        label_length: `[B]` numbers of tokens. With `None`, negative entries and blanks before or
            after a label are padding. Ragged and sparse labels ignore it.
        logit_length: `[B]` numbers of frames in use, or `None` for all. Logits with a Keras mask
            need it, unless they come from `layers.BlankPadding`.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
            Neither layout is copied.
        unique: Ignored. It is here so that calls of `tf.nn.ctc_loss` work unchanged.
        blank_index: The blank's class. A negative one counts from the end. `None` means 0, but
            sparse labels need a value, since TensorFlow has had two defaults for them.
        name: A name for the ops.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`. Its
            gradient is 0 either way.
        loss_dtype: The result's type, by default that of the logits. In float16 a loss over 65,504
            is infinite, so give `tf.float32` for long rows.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `[B]` losses.
    """
    del unique
    if blank_index is None:
        if isinstance(labels, tf.SparseTensor):
            raise ValueError("blank_index must be given with sparse labels.")
        blank_index = 0
    if loss_dtype is not None and not tf.as_dtype(loss_dtype).is_floating:
        raise TypeError(f"loss_dtype must be a float type, but is {loss_dtype!r}.")
    refuse_unread_mask(logits, logit_length, " In `compile`, use tf_seqops.losses.CTC.")
    frames = to_frames(logits, logit_length, logits_time_major, blank_index)
    dense = to_dense_labels(labels, label_length, padding_value, frames.time)
    loss = loss_of_frames(as_logits(frames, from_logits), dense, zero_infinity)
    dtype = frames.logits.dtype if loss_dtype is None else loss_dtype
    return loss if loss.dtype is dtype else tf.cast(loss, dtype)


def loss_of_frames(frames: Frames, labels: Labels, zero_infinity: bool) -> tf.Tensor:
    """Returns the losses in float32, or in float64 for float64 logits."""
    if not _LOSS.has_kernel(frames.logits.dtype):
        return loss_portable.ctc_loss(frames, labels, zero_infinity)
    return _LOSS(
        **frames._asdict(),
        **labels._asdict(),
        zero_infinity=bool(zero_infinity),
        save_for_gradient=tf_internals.is_on_a_tape(frames.logits),
    ).loss


def find_bad_labels(frames: Frames, labels: Labels) -> tf.Tensor:
    """Checks labels as the loss does. Where nothing can raise, returns which rows are bad."""
    if not _LOSS.has_kernel(frames.logits.dtype) or frames.logits.shape.rank != 3:
        return check_labels(frames, labels)[1].bad
    # With no frames the kernel only checks, in one op and with the loss's own messages.
    sizes = [0, -1, -1] if frames.logits_time_major else [-1, 0, -1]
    no_logits = tf.slice(tf.stop_gradient(frames.logits), [0, 0, 0], sizes)
    no_frames = frames._replace(logits=no_logits, logit_length=None, frame_mask=None)
    return tf.math.is_nan(loss_of_frames(no_frames, labels, zero_infinity=True))


def _second_derivative(*_: Any) -> list[tf.Tensor]:
    raise NotImplementedError(
        "The CTC kernel has no second derivative, which forward-mode differentiation needs too. "
        "Compute the loss inside `with tf_seqops.portable():`."
    )


_LOSS = Op("CtcLoss", shared_gradient("CtcLoss"), OVER_LOGITS)
Op("CtcLossGrad", _second_derivative, OVER_LOGITS._replace(time_major_output=True))
