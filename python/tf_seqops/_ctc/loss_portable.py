"""The CTC loss of Graves et al. (2006), in log space.

It works in float64 where it may, since float32 logarithms lose the gradient's third digit on long
inputs. The gradient comes from the forward-backward algorithm. Each step takes its own frame's
softmax, so the only large float64 tensors are the forward sweep's weights, which the backward sweep
reads once.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_LOSS
from tf_seqops._arguments import checks
from tf_seqops._arguments.labels import Labels
from tf_seqops._ctc.checks import check_labels
from tf_seqops._ctc.frames import Frames
from tf_seqops._ctc.lattice import lattice_states, may_skip
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import widest_type
from tf_seqops._stock import floats
from tf_seqops._stock.axes import swap_first_axes, take
from tf_seqops._stock.record import Record
from tf_seqops._stock.scan import scan, traced_when_eager

# Stands for log(0), whose derivatives are NaN.
_IMPOSSIBLE = -1e30


def ctc_loss(frames: Frames, labels: Labels, zero_infinity: bool) -> tf.Tensor:
    """Returns the losses in float32, or in float64 for float64 logits."""
    checked, checked_labels = check_labels(frames, labels)
    used = checked.used & tf.expand_dims(~checked_labels.bad, 1)
    states, last = lattice_states(checked, checked_labels)
    dtype = widest_type(frames.logits.dtype)

    def solve(logits: tf.Tensor, for_gradient: bool) -> _Solution:
        return _Solution(logits, used, states, last, dtype, zero_infinity, for_gradient)

    loss = _with_derivatives(solve, tf.cast(checked.logits, floats.sum_type(frames.logits)))
    return checks.mark(checked_labels.bad, loss)


class _Solution:
    """The loss of `[B, T, C]` logits and, on demand, its gradient. Both have the logits' type."""

    def __init__(
        self,
        logits: tf.Tensor,
        used: tf.Tensor,
        states: tf.Tensor,
        last: tf.Tensor,
        dtype: tf.DType,
        zero_infinity: bool,
        for_gradient: bool,
    ) -> None:
        """`states` and `last` are what `lattice_states` returns, and `dtype` is the sweeps' type.

        With `for_gradient`, one forward sweep serves both results. Without it, the loss has a sweep
        of its own that records nothing.
        """
        logits, nan, dead = floats.clean_frames(logits, used)
        self._used, self._nan, dead = used, tf.reduce_any(nan, 1), tf.reduce_any(dead, 1)
        self._logits, self._states = logits, states
        self._arguments = swap_first_axes(logits), tf.transpose(used), states, last, dtype
        total = self._both_sweeps[0] if for_gradient else _forward_sweep(*self._arguments)
        finite = (total >= -LARGEST_LOSS) & ~dead & ~self._nan
        self.counts = used & tf.expand_dims(finite, 1)

        # Rounding can take the loss below 0.
        loss = tf.cast(tf.where(finite & (total < 0), -total, tf.zeros([], dtype)), logits.dtype)
        loss = loss if zero_infinity else floats.infinity_where(~finite, loss)
        self.loss = checks.mark(self._nan, loss)

    @functools.cached_property
    def _both_sweeps(self) -> tuple[tf.Tensor, tf.Tensor]:
        total, shares = _both_sweeps(*self._arguments)
        return total, shares

    @functools.cached_property
    def gradient(self) -> tf.Tensor:
        return self._gradient_from(self._both_sweeps[1])

    def differentiable_gradient(self) -> tf.Tensor:
        return self._gradient_from(_differentiable_shares(*self._arguments))

    def _gradient_from(self, shares: tf.Tensor) -> tf.Tensor:
        """Equation 16, or 0 where the loss is not finite."""
        batch, time, classes = tf.unstack(tf.shape(self._logits))
        occupancy = tf.math.unsorted_segment_sum(
            tf.transpose(shares, [1, 2, 0]),
            self._states + classes * tf.range(batch)[:, None],
            batch * classes,
        )
        occupancy = tf.transpose(tf.reshape(occupancy, [batch, classes, time]), [0, 2, 1])
        gradient = tf.nn.softmax(self._logits) - occupancy
        return tf.where(self.counts[:, :, None], gradient, tf.zeros([], gradient.dtype))

    def factors(self, grad_loss: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what multiplies each frame's gradient, and what is then added, as `[B, T, 1]`.

        Padding keeps its 0 even if `grad_loss` is not finite. Each used frame of a NaN row gets
        NaN, unless its `grad_loss` is 0.
        """
        zero = tf.zeros([], grad_loss.dtype)
        nan = self._used & (self._nan & tf.not_equal(grad_loss, zero))[:, None]
        factor = tf.where(self.counts, grad_loss[:, None], zero)
        return factor[:, :, None], checks.mark(nan, zero)[:, :, None]


def _with_derivatives(
    solve: Callable[[tf.Tensor, bool], _Solution], logits: tf.Tensor
) -> tf.Tensor:
    """Returns a solution's loss, whose derivative is its gradient."""
    on_a_tape = tf_internals.is_on_a_tape(logits)

    @tf.custom_gradient
    def loss_of(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[..., tf.Tensor]]:
        solution = solve(logits, on_a_tape)
        if not tf.executing_eagerly():
            # Trace the gradient's loops now, in the forward pass, since XLA cannot take a Jacobian
            # through a loop in the backward pass. A graph prunes them if nothing needs them.
            _ = solution.gradient

        @tf.custom_gradient
        def gradient_of(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[..., tf.Tensor]]:
            def hessian_times(vector: tf.Tensor) -> tf.Tensor:
                if tf_internals.in_a_tf1_graph():  # A tape is blind inside its control flow.
                    copy = tf.identity(logits)
                    return tf.gradients(solve(copy, False).differentiable_gradient(), copy, vector)[
                        0
                    ]
                with tf.GradientTape() as tape:
                    tape.watch(logits)
                    gradient = solve(logits, False).differentiable_gradient()
                return tape.gradient(gradient, logits, vector)

            return tf.identity(solution.gradient), hessian_times

        def backward(grad_loss: tf.Tensor) -> tf.Tensor:
            factor, addend = solution.factors(tf.convert_to_tensor(grad_loss))
            return factor * gradient_of(logits) + addend

        return solution.loss, backward

    return loss_of(logits)


class _Lattice:
    """The steps of both sweeps. They carry the `[B, S]` log-weights of the paths in each state."""

    def __init__(self, states: tf.Tensor, last: tf.Tensor, dtype: tf.DType) -> None:
        self._states, self._last, self._dtype = states, last, dtype
        self._certain, self._impossible = tf.zeros([], dtype), tf.constant(_IMPOSSIBLE, dtype)
        self._skip_cost = tf.where(may_skip(states), self._certain, self._impossible)

    def forward(self, logits: tf.Tensor, used: tf.Tensor, record: bool) -> tuple[tf.Tensor, Record]:
        """Equations 6 and 7. Returns the log-likelihoods, and the weights after each emission."""

        def step(arriving: tf.Tensor, scale: tf.Tensor, frame: tf.Tensor) -> list[tf.Tensor]:
            stay, top = self._rescaled(arriving + self._emissions(frame))
            shifted = tf.pad(stay, [[0, 0], [2, 0]], constant_values=self._impossible)
            arriving = _log_add(stay, shifted[:, 1:-1], shifted[:, :-2] + self._skip_cost)
            return [arriving, scale + top, *[stay] * record]

        start = self._two_states_up_to(tf.ones_like(self._last))
        state = [start, tf.zeros_like(self._last, self._dtype)]
        (final, scale), weights = scan(step, state, used, [logits], start if record else None)
        # The paths that may end are exactly those that may go on to the last blank.
        return take(final, self._last) + scale, weights

    def backward(self, logits: tf.Tensor, used: tf.Tensor, forward: Record | None) -> tf.Tensor:
        """Equations 10 and 11.

        Returns:
            Each state's `[T, B, S]` share of all paths, in the type of the logits. Without the
            `forward` weights, it returns the backward ones.
        """

        def shift(weights: tf.Tensor, distance: int) -> tf.Tensor:
            padded = tf.pad(weights, [[0, 0], [0, distance]], constant_values=self._impossible)
            return padded[:, distance:]

        def step(leaving: tf.Tensor, frame: tf.Tensor, before: Any = None) -> list[tf.Tensor]:
            kept = leaving if before is None else _shares(before, leaving, frame.dtype)
            stay, _ = self._rescaled(leaving + self._emissions(frame))
            return [_log_add(stay, shift(stay, 1), shift(stay + self._skip_cost, 2)), kept]

        end = self._two_states_up_to(self._last)
        frames, like = (
            ([logits], end) if forward is None else ([logits, forward], tf.cast(end, logits.dtype))
        )
        return scan(step, [end], used, frames, like, reverse=True)[1].stack()

    def _two_states_up_to(self, state: tf.Tensor) -> tf.Tensor:
        before = tf.expand_dims(state, 1) - tf.range(tf.shape(self._states)[1])
        return tf.where((before >= 0) & (before < 2), self._certain, self._impossible)

    def _emissions(self, frame: tf.Tensor) -> tf.Tensor:
        # A class that is ruled out gets a finite cost, which is enough to make a loss infinite.
        frame = tf.cast(frame, self._dtype)
        top = tf.stop_gradient(tf.reduce_max(frame, 1, keepdims=True))
        return take(tf.nn.log_softmax(tf.maximum(frame - top, -10 * LARGEST_LOSS)), self._states)

    def _rescaled(self, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Splits off each row's greatest weight, which leaves float32 more digits for the rest."""
        if self._dtype == tf.float64:
            return weights, self._certain
        top = tf.stop_gradient(tf.reduce_max(weights, 1))
        return weights - tf.expand_dims(top, 1), top


def _shares(forward: tf.Tensor, backward: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.nn.softmax(forward + backward), dtype)


def _log_add(a: tf.Tensor, b: tf.Tensor, c: tf.Tensor) -> tf.Tensor:
    top = tf.stop_gradient(tf.maximum(tf.maximum(a, b), c))
    return top + tf.math.log(tf.exp(a - top) + tf.exp(b - top) + tf.exp(c - top))


@traced_when_eager
def _forward_sweep(
    logits: tf.Tensor, used: tf.Tensor, states: tf.Tensor, last: tf.Tensor, dtype: tf.DType
) -> tf.Tensor:
    """Returns the log-likelihoods under `[T, B, C]` logits."""
    return _Lattice(states, last, dtype).forward(logits, used, record=False)[0]


@traced_when_eager
def _both_sweeps(
    logits: tf.Tensor, used: tf.Tensor, states: tf.Tensor, last: tf.Tensor, dtype: tf.DType
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the log-likelihoods, and the states' shares."""
    lattice = _Lattice(states, last, dtype)
    total, weights = lattice.forward(logits, used, record=True)
    return total, lattice.backward(logits, used, weights)


@traced_when_eager
def _differentiable_shares(
    logits: tf.Tensor, used: tf.Tensor, states: tf.Tensor, last: tf.Tensor, dtype: tf.DType
) -> tf.Tensor:
    """It takes more memory, but a Jacobian cannot pass through a loop that reads a record."""
    lattice = _Lattice(states, last, dtype)
    forward = lattice.forward(logits, used, record=True)[1].stack()
    return _shares(forward, lattice.backward(logits, used, None), logits.dtype)
