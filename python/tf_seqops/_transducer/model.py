"""The user's transducer, as a search calls it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_INDEX
from seqops._ops import search
from tf_seqops._arguments import convert, scalars
from tf_seqops._arguments.masks import mask_of
from tf_seqops._arguments.shapes import Argument, conform, lengths_argument
from tf_seqops._beams.state import outline, tensors_of
from tf_seqops._runtime import tf_internals
from tf_seqops._stock.axes import known_size, merge_first_axes, size_of
from tf_seqops._stock.floats import sum_type
from tf_seqops._transducer.grid import checked_classes
from tf_seqops._transducer.joiner import join_checked
from tf_seqops._transducer.options import Options, to_amount

Carry = dict[str, tf.Tensor]
GREEDY_CARRY = "elapsed", "ahead", "scores"
BEAM_CARRY = *GREEDY_CARRY, "keys", "steps"
"""What a carry has beside the predictor's results, as tf_ops/ops/transducer/search/op.h describes
it. It is the same on both paths."""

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
        blank_penalty: Any,
    ) -> None:
        if encoded_length is None and mask_of(encoded) is not None:
            raise ValueError(
                "encoded has a Keras mask, which this function does not read, so its padding would "
                "count. Give encoded_length."
            )
        most = scalars.to_index("max_tokens_per_frame", max_tokens_per_frame)
        self.most_tokens = search.to_most_tokens(most)
        self.blank_penalty = to_amount("blank_penalty", blank_penalty)
        self.options, self._predict_fn, self.join_fn = options, predict_fn, join_fn
        self._nest = initial_state
        state = [convert.to_tensor("initial_state", x) for x in tensors_of(initial_state)]
        if any(not x.shape.rank for x in state):
            raise ValueError("Each tensor of initial_state must have the batch as its first axis.")
        self.encoded, self.lengths, *self._initial_state = conform(
            Argument(
                "encoded", convert.to_floats("encoded", encoded), ("batch", "time", "features")
            ),
            lengths_argument(
                "encoded_length", convert.to_lengths("encoded_length", encoded_length)
            ),
            *(self.by_row("initial_state", x, i) for i, x in enumerate(state)),
        )
        self.batch, self.time = size_of(self.encoded, 0), tf.shape(self.encoded)[1]
        self.dtype = sum_type(self.encoded)
        """That of the scores that a search returns."""
        self.greedy_window = search.greedy_window(options)

    @staticmethod
    def by_row(name: str, tensor: tf.Tensor, number: int) -> Argument:
        """Describes a tensor that shares only its first axis with others."""
        others = (f"{number}.{axis}" for axis in range(1, tensor.shape.rank))
        return Argument(name, tensor, ("batch", *others))

    def most_rounds(self) -> tf.Tensor:
        each = search.rounds_in_a_frame(self.options, self.most_tokens)
        return tf.minimum(self.time, (LARGEST_INDEX - 1) // each) * each

    def most_tokens_in_all(self) -> tf.Tensor:
        """Returns how many a row can take in this call, which is the results' width under XLA."""
        return tf.minimum(self.most_rounds(), self.time * self.most_tokens)

    def _start(self, slots: int) -> Memory:
        """Returns the predictor's results for the blank, `slots` times for each row."""

        def after(token: Any) -> Memory:
            # TensorFlow would fill int32 on the host.
            tokens = tf.cast(tf.fill([self.batch], tf.cast(token, tf.int64)), tf.int32)
            return self.predict(tokens, self._initial_state)

        blank: Any = self.options.blank_index
        if blank < 0:  # Only the joiner tells how many classes there are.
            frames = tf.zeros([self.batch, size_of(self.encoded, 2)], self.encoded.dtype)
            logits = self.join(frames, after(0)[0])
            blank = checked_classes(size_of(logits, 1), self.options)[1]
        if slots == 1:
            return after(blank)
        rows = tf.range(tf.cast(self.batch * slots, tf.int64)) // slots
        return [tf.gather(x, rows) for x in after(blank)]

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

    def join(self, frames: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        return join_checked(self.join_fn, frames, predicted, self.options)

    def to_carry(self, memory: Memory, **others: tf.Tensor) -> Carry:
        """Returns a flat dict of tensors that have the batch first, which a signature can hold."""
        return {f"predictor_{i}": x for i, x in enumerate(memory)} | others

    def begin(self, slots: int, carry: Any, names: Sequence[str]) -> tuple[Memory, Carry]:
        """Returns the memory of all B * S slots, and the other entries of any carry."""
        if carry is None:
            return self._start(slots), {}
        count = 1 + len(self._initial_state)
        wanted = [*(f"predictor_{i}" for i in range(count)), *names]
        if not isinstance(carry, Mapping) or carry.keys() != set(wanted):
            raise ValueError(
                "carry must be that of an earlier result, for the same model and beam_width."
            )
        tensors = [convert.to_tensor("carry", carry[name]) for name in wanted]
        rows = self.by_row("encoded", self.encoded, -1)
        _, *tensors = conform(rows, *(self.by_row("carry", x, i) for i, x in enumerate(tensors)))
        memory = tensors[:count]
        if names != GREEDY_CARRY:
            memory = list(map(merge_first_axes, memory))
        return memory, dict(zip(names, tensors[count:], strict=True))
