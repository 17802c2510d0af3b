"""What both portable searches do around the user's model."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, probabilities
from tf_seqops._runtime import tf_internals, use_kernels
from tf_seqops._stock.axes import along_batch, compact, merge_first_axes, size_of
from tf_seqops._stock.record import Record, one_more
from tf_seqops._transducer import softmaxes
from tf_seqops._transducer.grid import checked_classes, split_heads
from tf_seqops._transducer.model import Memory, Model

LEAST_FORCED_BLANK = -1e4
"""After `max_tokens_per_frame`, a row takes the blank, even if the model rules that out. Its
log-probability then counts as at least this."""


class StockModel:
    def __init__(self, model: Model) -> None:
        self.model = model
        lengths = tf.fill([model.batch], model.time) if model.lengths is None else model.lengths
        self.lengths, self.bad = checks.checked_lengths(
            "encoded_length", lengths, model.time, "frames in encoded"
        )
        # The spare frame is for rows that have none.
        self._frames = one_more(merge_first_axes(model.encoded))

    def join(
        self, frames: tf.Tensor, predicted: tf.Tensor, used: tf.Tensor, evidence: tf.Tensor
    ) -> tuple[Any, tf.Tensor, tf.Tensor]:
        """Joins `[B, N]` frames with `[B * N, P]` predictions. Only the `used` cells count.

        Returns:
            The logits of the classes and perhaps of the durations, the blank's index, and the
            search's `evidence` of probabilities, with what these cells add to it.
        """
        model, options, used = self.model, self.model.options, tf.reshape(used, [-1])
        places = tf.maximum(tf.minimum(frames, model.time - 1), 0)
        places = tf.reshape(places + model.time * tf.range(model.batch)[:, None], [-1])
        logits = model.join(tf.gather(self._frames, places), predicted)
        _, blank, fits = checked_classes(size_of(logits, 1), options)
        if tf.is_tensor(fits) and tf_internals.tracing_for_xla():  # The check could not raise.
            logits = checks.mark(~fits, logits)
        if options.from_logits is None:
            evidence = softmaxes.add_evidence(evidence, logits, used, options)
        elif not options.from_logits:
            logits = softmaxes.to_log_probs(logits, used, ["cell"], options)
            logits = probabilities.with_infinities(logits)
        logits = tf.cast(logits, model.dtype)
        if model.blank_penalty:
            is_blank = tf.equal(tf.range(size_of(logits, 1)), blank)
            logits -= model.blank_penalty * tf.cast(is_blank, model.dtype)
        return split_heads(logits, options), blank, evidence

    def follow(self, memory: Memory, tokens: tf.Tensor) -> Memory:
        """Runs the predictor, and keeps its results for the hypotheses whose token is not -1."""
        pairs = zip(memory, self.model.predict(tf.maximum(tokens, 0), memory[1:]), strict=True)
        return [tf.where(along_batch(tokens >= 0, old), new, old) for old, new in pairs]

    def record(self, spare: tf.Tensor) -> Record:
        """Returns one with room for all rounds, and for an entry before them."""
        # A graph that is traced inside `portable()` may be for XLA or LiteRT too.
        is_plain = tf.executing_eagerly() or use_kernels(tf.float32)
        fixed = tf_internals.tracing_for_xla() or not is_plain
        return Record.growing(spare, self.model.most_rounds() + 1, fixed)


def without_gaps(steps: tf.Tensor, most: tf.Tensor) -> tf.Tensor:
    """Keeps those of `[B, steps, columns]` whose first column, the token, is not negative.

    The result is padded with -1. It is as wide as its longest row, or under XLA `most`.
    """
    is_token = steps[..., 0] >= 0
    order = compact(tf.broadcast_to(tf.range(tf.shape(steps)[1]), tf.shape(is_token)), is_token)
    if not tf_internals.tracing_for_xla():
        most = tf.reduce_max(one_more(tf.reduce_sum(tf.cast(is_token, tf.int32), 1)))
    padded = tf.pad(steps, [[0, 0], [1, 0], [0, 0]], constant_values=-1)
    return tf.gather(padded, order[:, :most] + 1, batch_dims=1)
