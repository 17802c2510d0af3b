"""The CTC loss and its gradient."""

import functools
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.blanks import refuse_unread_mask
from tf_seqops._ctc import loss_portable as portable
from tf_seqops._ctc.checks import check_frames, check_labels
from tf_seqops._ctc.frames import Frames, label_arguments, to_frames
from tf_seqops._ctc.labels import to_dense_labels
from tf_seqops._ctc.probabilities import as_logits
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import name_scope, run_kernel, use_kernels
from tf_seqops._runtime.library import ops, schema_of
from tf_seqops._runtime.vectorize import vectorize_over_batch


@tf_internals.without_autograph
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
        from_logits: With `None`, probabilities are an error. `False` reads them, and `True` takes
            any values as logits.

    Returns:
        `[B]` losses.

    Raises:
        ValueError, TypeError: For a bad shape or type that is known while tracing.
        tf.errors.InvalidArgumentError: For a bad shape that is found only at run time, or for a bad
            label or length.
    """
    del unique
    if blank_index is None:
        if isinstance(labels, tf.SparseTensor):
            raise ValueError("blank_index must be given with sparse labels.")
        blank_index = 0
    if loss_dtype is not None and not tf.as_dtype(loss_dtype).is_floating:
        raise TypeError(f"loss_dtype must be a float type, but is {loss_dtype!r}.")
    with name_scope(name or "ctc_loss"):
        refuse_unread_mask(logits, logit_length, " In `compile`, use tf_seqops.losses.CTC.")
        frames = to_frames(logits, logit_length, logits_time_major, blank_index)
        padding_value = convert.to_optional_index("padding_value", padding_value)
        dense = to_dense_labels(labels, label_length, padding_value, frames)
        loss = loss_of_frames(as_logits(frames, from_logits), *dense, zero_infinity)
        dtype = frames.logits.dtype if loss_dtype is None else loss_dtype
        return loss if loss.dtype is dtype else tf.cast(loss, dtype)


def loss_of_frames(
    frames: Frames, labels: tf.Tensor, label_length: tf.Tensor | None, zero_infinity: bool
) -> tf.Tensor:
    """Returns the losses in float32, or in float64 for float64 logits."""
    check = functools.partial(frames.check_shapes_with_labels, labels, label_length)
    if not use_kernels(frames.logits.dtype):
        check()
        return portable.ctc_loss(frames, labels, label_length, zero_infinity)
    arguments = frames.op_arguments(
        labels=labels,
        label_length=convert.optional(label_length),
        zero_infinity=bool(zero_infinity),
        save_for_gradient=tf_internals.is_on_a_tape(frames.logits),
    )
    return run_kernel(check, ops.seq_ops_ctc_loss, arguments).loss


def find_bad_labels(frames: Frames, labels: tf.Tensor, label_length: tf.Tensor | None) -> tf.Tensor:
    """Checks labels as the loss does. Where nothing can raise, returns which rows are bad."""
    frames.check_shapes_with_labels(labels, label_length)
    if not use_kernels(frames.logits.dtype):
        checked, label_tensors = check_frames(frames, *label_arguments(labels, label_length))
        return check_labels(checked, *label_tensors).bad
    # With no frames the kernel only checks, in one op and with the loss's own messages.
    sizes = [0, -1, -1] if frames.logits_time_major else [-1, 0, -1]
    no_logits = tf.slice(tf.stop_gradient(frames.logits), [0, 0, 0], sizes)
    no_frames = frames._replace(logits=no_logits, logit_length=None, frame_mask=None)
    return tf.math.is_nan(loss_of_frames(no_frames, labels, label_length, zero_infinity=True))


@tf.RegisterGradient("SeqOps>CtcLoss")
def _loss_gradient(op: tf.Operation, grad_loss: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    if grad_loss is None:
        return [None] * len(op.inputs)
    outputs = op.outputs
    if not op.get_attr("save_for_gradient"):
        # No tape was watching when the op was traced, so it saved nothing and has to run again.
        settings = schema_of(op).settings_of(op) | {"save_for_gradient": True}
        outputs = ops.seq_ops_ctc_loss(**schema_of(op).name_inputs(op, op.inputs), **settings)
    _, normalizers, classes, occupancy = outputs
    grad_logits = ops.seq_ops_ctc_loss_grad(
        logits=op.inputs[0],
        grad_loss=grad_loss,
        normalizers=normalizers,
        classes=classes,
        occupancy=occupancy,
        logits_time_major=op.get_attr("logits_time_major"),
    )
    return [grad_logits] + [None] * (len(op.inputs) - 1)


@tf.RegisterGradient("SeqOps>CtcLossGrad")
def _second_derivative(op: tf.Operation, _: tf.Tensor) -> None:
    raise NotImplementedError(
        "The CTC kernel has no second derivative, which forward-mode differentiation needs too. "
        "Compute the loss inside `with tf_seqops.portable():`."
    )


vectorize_over_batch("SeqOps>CtcLoss", time_major_inputs=["logits"])
vectorize_over_batch(
    "SeqOps>CtcLossGrad",
    time_major_inputs=["logits"],
    time_major_output=True,
)
