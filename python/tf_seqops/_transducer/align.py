"""A transducer's best path for known labels."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seqops._ops.tiles import DEFAULT_MAX_BYTES
from tf_seqops._arguments import checks
from tf_seqops._runtime import Op, public, tf_internals
from tf_seqops._stock.axes import size_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._transducer import lattice_portable, passes
from tf_seqops._transducer.grid import refuse_mask
from tf_seqops._transducer.joiner import Joiner
from tf_seqops._transducer.joint_loss import to_call
from tf_seqops._transducer.lattice import OVER_ROWS
from tf_seqops._transducer.options import to_options
from tf_seqops._transducer.scores import were_marked

_ALIGN = Op("TransducerAlign", None, OVER_ROWS)


@public
def transducer_align(
    labels: Any,
    encoded: Any,
    predicted: Any,
    join_fn: Callable[[tf.Tensor, tf.Tensor], Any],
    label_length: Any,
    logit_length: Any,
    *,
    max_bytes: int = DEFAULT_MAX_BYTES,
    **options: Any,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Finds the frame of each label in the likeliest path, without ever holding all logits.

    >>> encoded = 9 * tf.one_hot([[0, 2, 0, 1]], 3) + [1, 0, 0]
    >>> predicted = tf.zeros([1, 3, 3])
    >>> frames, _ = tf_seqops.transducer_align([[2, 1]], encoded, predicted, tf.add, [2], [4])
    >>> frames.numpy()
    array([[1, 3]], dtype=int32)

    Args:
        labels: Dense `[B, U]`, ragged or sparse.
        encoded: `[B, T, E]`, the encoder's frames.
        predicted: `[B, U + 1, P]`, the predictor's output at the start and after each label.
        join_fn: As for `transducer_joint_loss`.
        label_length: `[B]` numbers of tokens. With `None`, the padding shows them.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        max_bytes: As for `transducer_joint_loss`.
        options: Those of `transducer_loss`. The path is the best of those that this loss adds up.

    Returns:
        Each label's int32 frame and its log-probability there, both `[B, U]` and with no gradient.
        Padding gets -1 and 0. The labels of a row with no path get -1 and `-inf`, and those of a
        row with NaN get -1 and NaN.
    """
    refuse_mask(encoded, logit_length)
    checked = to_options(**options)
    arguments = labels, encoded, predicted, join_fn, label_length, logit_length
    call = to_call(*arguments, None, None, max_bytes, checked)
    joiner = Joiner(join_fn, call.sides, checked)
    grid, tiles = call.lay_out(joiner.outline)
    scores = tf.stop_gradient(passes.joined_scores(joiner, tiles, call.max_bytes))
    refuse, dtype = checked.from_logits is None, joiner.outline.dtype
    if _ALIGN.has_kernel(dtype):
        settings = {x: y for x, y in checked.for_lattice().items() if x != "zero_infinity"}
        frames, log_probs = _ALIGN(
            scores=scores, refuse_marked=refuse, **grid.for_ops(), **settings
        )
        if tf_internals.tracing_for_xla():  # The op cannot follow a size that depends on data.
            frames, log_probs = (x[:, : size_of(call.sides[1], 1) - 1] for x in (frames, log_probs))
    else:
        grid = grid.spoilt_if(were_marked(scores)) if refuse else grid
        frames, log_probs = lattice_portable.best_path(scores, grid, checked)
    if grid.bad is not None:
        frames, log_probs = (checks.mark(grid.bad[:, None], x) for x in (frames, log_probs))
    return frames, tf.cast(log_probs, sum_type(joiner.outline))
