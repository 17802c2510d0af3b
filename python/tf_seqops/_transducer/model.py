"""The user's transducer, as a search calls it."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, convert, probabilities, scalars
from tf_seqops._arguments.limits import LARGEST_INDEX
from tf_seqops._arguments.masks import mask_of
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._beams.state import outline, tensors_of
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import along_batch, known_size, merge_first_axes, size_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._stock.record import one_more
from tf_seqops._transducer import softmaxes
from tf_seqops._transducer.grid import checked_classes, split_heads
from tf_seqops._transducer.joiner import join_checked
from tf_seqops._transducer.options import Options
from tf_seqops._transducer.rounds import needs_fixed_sizes

LEAST_FORCED_BLANK = -1e4
"""After `max_tokens_per_frame`, a row takes the blank, even if the model rules that out. Its
log-probability then counts as at least this."""

Memory = list[tf.Tensor]
"""What the predictor gave for some hypotheses: its output, and then the tensors of its state."""


class Model:
    """Holds the frames, the predictor and the joiner, and checks what they return."""

    def __init__(
        self,
        encoded: Any,
        encoded_length: Any,
        predict_fn: Callable[..., Any],
        join_fn: Callable[..., Any],
        initial_state: Any,
        options: Options,
        max_tokens_per_frame: Any,
    ) -> None:
        if encoded_length is None and mask_of(encoded) is not None:
            raise ValueError(
                "encoded has a Keras mask, which this function does not read, so its padding would "
                "count. Give encoded_length."
            )
        self.most_tokens = scalars.to_index("max_tokens_per_frame", max_tokens_per_frame)
        if not 1 <= self.most_tokens <= 1000:
            raise ValueError(
                f"max_tokens_per_frame is {self.most_tokens}, but must be from 1 to 1000."
            )
        self.options, self._predict_fn, self._join_fn = options, predict_fn, join_fn
        self._nest = initial_state
        state = [convert.to_tensor("initial_state", x) for x in tensors_of(initial_state)]
        if any(not x.shape.rank for x in state):
            raise ValueError("Each tensor of initial_state must have the batch as its first axis.")
        encoded, lengths, *self._initial_state = conform(
            Argument(
                "encoded", convert.to_floats("encoded", encoded), ("batch", "time", "features")
            ),
            lengths_argument(
                "encoded_length", convert.to_lengths("encoded_length", encoded_length)
            ),
            *(self.by_row("initial_state", x, i) for i, x in enumerate(state)),
        )
        self.batch, self.time = size_of(encoded, 0), tf.shape(encoded)[1]
        lengths = tf.fill([self.batch], self.time) if lengths is None else lengths
        self.lengths, self.bad = checks.checked_lengths(
            "encoded_length", lengths, self.time, "frames in encoded"
        )
        self.dtype = sum_type(encoded)
        """That of the logits as the search sees them, and of the scores that it returns."""
        # The spare frame is for rows that have none.
        self._frames = one_more(merge_first_axes(encoded))

    @staticmethod
    def by_row(name: str, tensor: tf.Tensor, number: int) -> Argument:
        """Describes a tensor that shares only its first axis with others."""
        others = (f"{number}.{axis}" for axis in range(1, tensor.shape.rank))
        return Argument(name, tensor, ("batch", *others))

    def most_rounds(self) -> tf.Tensor:
        """In each round of a search, a row takes a token or leaves a frame."""
        takes_a_frame = all(frames for frames, is_label in self.options.arcs() if is_label)
        each = 1 if takes_a_frame else self.most_tokens + 1
        return tf.minimum(self.time, (LARGEST_INDEX - 1) // each) * each

    def start(self) -> Memory:
        """Returns the predictor's results for each row's first token, which is the blank."""
        tokens, blank = tf.zeros([self.batch], tf.int32), self.options.blank_index
        if blank < 0:  # Only the joiner tells how many classes there are.
            predicted = self.predict(tokens, self._initial_state)[0]
            blank = self._join(tokens, tokens, predicted)[1]
        return self.predict(tokens + blank, self._initial_state)

    def predict(self, tokens: tf.Tensor, state: list[tf.Tensor]) -> Memory:
        given = iter(state)
        nest = tf.nest.map_structure(lambda x: None if x is None else next(given), self._nest)
        result = tf_internals.with_callers_autograph(self._predict_fn)(tokens, nest)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("predict_fn must return a pair: its output and its next state.")
        if outline(result[1]) != outline(nest):
            raise ValueError(
                "predict_fn must return state with the structure of initial_state: "
                f"{outline(nest)} became {outline(result[1])}."
            )
        following = [convert.to_tensor("state", x) for x in tensors_of(result[1])]
        for old, new in zip(state, following, strict=True):
            if new.dtype != old.dtype or not new.shape.is_compatible_with(old.shape):
                raise ValueError(
                    "predict_fn must keep the types and shapes of its state: "
                    f"{old.dtype.name} {old.shape} became {new.dtype.name} {new.shape}."
                )
            new.set_shape(old.shape)
        name = "the output of predict_fn"
        predicted = Argument(name, convert.to_floats(name, result[0]), ("rows", "features"))
        checked = conform(predicted)[0]
        checked.set_shape([known_size(tokens, 0), None])
        return [checked, *following]

    def follow(self, memory: Memory, tokens: tf.Tensor) -> Memory:
        """Runs the predictor for the hypotheses whose token is not -1."""
        is_new = tokens >= 0
        if needs_fixed_sizes():
            pairs = zip(memory, self.predict(tf.maximum(tokens, 0), memory[1:]), strict=True)
            return [tf.where(along_batch(is_new, old), new, old) for old, new in pairs]

        def updated() -> Memory:
            places = tf.where(is_new)
            own_tokens, *state = (tf.gather_nd(x, places) for x in (tokens, *memory[1:]))
            pairs = zip(memory, self.predict(own_tokens, state), strict=True)
            return [tf.tensor_scatter_nd_update(old, places, new) for old, new in pairs]

        following: Memory = tf.nest.flatten(tf.cond(tf.reduce_any(is_new), updated, lambda: memory))
        return following

    def join(
        self, rows: tf.Tensor, frames: tf.Tensor, predicted: tf.Tensor, evidence: tf.Tensor
    ) -> tuple[Any, tf.Tensor, tf.Tensor]:
        """Joins some cells. A frame past the end of the batch's frames reads the last of them.

        Returns:
            The logits of the classes and perhaps of the durations, the blank's index, and the
            search's `evidence` of probabilities, with what these cells add to it.
        """
        logits, blank = self._join(rows, frames, predicted)
        options, used = self.options, frames < tf.gather(self.lengths, rows)
        if options.from_logits is None:
            evidence = softmaxes.add_evidence(evidence, logits, used, options)
        elif not options.from_logits:
            logits = softmaxes.to_log_probs(logits, used, ["cell"], options)
            logits = probabilities.with_infinities(logits)
        return split_heads(tf.cast(logits, self.dtype), options), blank, evidence

    def _join(
        self, rows: tf.Tensor, frames: tf.Tensor, predicted: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        places = rows * self.time + tf.maximum(tf.minimum(frames, self.time - 1), 0)
        encoded = tf.gather(self._frames, places)
        logits = join_checked(self._join_fn, encoded, predicted, self.options)
        _, blank, fits = checked_classes(size_of(logits, 1), self.options)
        if tf.is_tensor(fits) and tf_internals.tracing_for_xla():  # The check could not raise.
            logits = checks.mark(~fits, logits)
        return logits, blank

    def to_carry(self, memory: Memory, **others: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns a flat dict of tensors that have the batch first, which a signature can hold."""
        return {f"predictor_{i}": x for i, x in enumerate(memory)} | others

    def from_carry(self, carry: Any, *names: str) -> tuple[Memory, list[tf.Tensor]]:
        """Undoes `to_carry`."""
        count = 1 + len(self._initial_state)
        wanted = [*(f"predictor_{i}" for i in range(count)), *names]
        if not isinstance(carry, Mapping) or carry.keys() != set(wanted):
            raise ValueError(
                "carry must be that of an earlier result, for the same model and beam_width."
            )
        tensors = [convert.to_tensor("carry", carry[name]) for name in wanted]
        rows = Argument("encoded", self.lengths)
        _, *tensors = conform(rows, *(self.by_row("carry", x, i) for i, x in enumerate(tensors)))
        return tensors[:count], tensors[count:]
