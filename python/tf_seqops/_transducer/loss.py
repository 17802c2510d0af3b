"""The transducer's loss from whole logits, and its gradient."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._runtime import Op, public, shared_gradient, tf_internals
from tf_seqops._transducer import loss_portable, softmaxes
from tf_seqops._transducer.grid import refuse_mask, to_rows
from tf_seqops._transducer.lattice import OVER_ROWS
from tf_seqops._transducer.options import to_options
from tf_seqops._transducer.rows import grid_of_logits


@public
def transducer_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    *,
    blank_index: int = 0,
    topology: str = "regular",
    durations: Sequence[int] | None = None,
    sigma: float = 0.0,
    fast_emit: float = 0.0,
    delay_penalty: float = 0.0,
    zero_infinity: bool = False,
    padding_value: int | None = None,
    loss_dtype: tf.DType | str | None = None,
    from_logits: bool | None = None,
) -> tf.Tensor:
    """Returns the negative log-likelihood of each row's label under a transducer (RNN-T).

    It is for logits that you already have. `transducer_joint_loss` gives the same without ever
    holding them all. With two frames and one label there are two paths, of three steps each:

    >>> loss = tf_seqops.transducer_loss([[1]], tf.zeros([1, 2, 2, 3]), [1], [2])
    >>> print(f"{tf.exp(-loss[0]) * 3**3:.4f}")
    2.0000

    Args:
        labels: Integers or whole floats: dense `[B, U]`, a `tf.RaggedTensor` or a
            `tf.SparseTensor`.
        logits: `[B, T, U + 1, C]` logits or log-probabilities, for each frame after each number of
            labels. C counts the blank. `-inf` rules a class out. NaN or `+inf` in a used cell makes
            that row's loss and gradient NaN.
        label_length: `[B]` numbers of tokens. With `None`, negative entries and blanks before or
            after a label are padding. Ragged and sparse labels ignore it.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        blank_index: The blank's class. A negative one counts from the last of the C classes.
        topology: "regular", or "modified", where a label also takes a frame.
        durations: For a token-and-duration transducer (TDT), the frames that a step may take, such
            as `[0, 1, 2, 3, 4]`. Their logits follow the C classes, and have their own softmax.
        sigma: Is taken from the log-probability of every step, which favours long durations.
        fast_emit: Multiplies the labels' share of the gradient by 1 plus this, so that a streaming
            model emits sooner. The loss's value does not change.
        delay_penalty: Adds this to a label's log-probability for each frame that it comes before
            the middle of its row. The loss can then be negative.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`. Its
            gradient is 0 either way.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        loss_dtype: The result's type, by default that of the logits. In float16 a loss over 65,504
            is infinite, so give `tf.float32` for long rows.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `[B]` losses.
    """
    options = to_options(
        blank_index=blank_index,
        topology=topology,
        durations=durations,
        sigma=sigma,
        fast_emit=fast_emit,
        delay_penalty=delay_penalty,
        zero_infinity=zero_infinity,
        padding_value=padding_value,
        loss_dtype=loss_dtype,
        from_logits=from_logits,
    )
    logits = convert.to_floats("logits", logits)
    refuse_mask(logits, logit_length)
    rows = to_rows(labels, label_length, logit_length, (logits, 2), options)
    softmaxes.refuse_softmax_op(logits, options)
    if options.from_logits is False:
        # The logarithms may have a wider type, which is not to be the loss's.
        options = options._replace(loss_dtype=options.type_of_loss(logits.dtype))
        values, grid = grid_of_logits(rows, logits, options)
        logits = softmaxes.to_log_probs(values, grid.used(), ("row", "frame", "position"), options)
    if not _LOSS.has_kernel(logits.dtype):
        return loss_portable.transducer_loss(logits, rows, options)
    results = _LOSS(
        logits=logits,
        refuse_probabilities=options.from_logits is None,
        save_for_gradient=tf_internals.is_on_a_tape(logits),
        **rows.for_ops(options),
        **options.for_lattice(),
    )
    return options.cast_loss(results.loss, logits.dtype)


_LOSS = Op("TransducerLoss", shared_gradient("TransducerLoss"), OVER_ROWS)
