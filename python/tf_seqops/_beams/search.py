"""Beam search over any model that goes a token at a time."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks, convert, probabilities
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._beams.history import Tree, sequences_for
from tf_seqops._beams.rules import require_vocabulary, to_rules
from tf_seqops._beams.slots import LIVE, MARKED, MISSING, Rules, Slots, ranking_keys, scores_of
from tf_seqops._beams.state import BeamState
from tf_seqops._beams.step import beam_step, raise_if_refused
from tf_seqops._runtime import public, tf_internals
from tf_seqops._stock import floats
from tf_seqops._stock.axes import along_batch, known_size, size_of, take

_LOGITS = "The logits of step_fn"


class Beams(NamedTuple):
    """What a beam search found, best first."""

    tokens: tf.Tensor
    """`[B, W, max_length]`, of the type of the start tokens. The first end token pads them, or
    -1 if there is none."""
    lengths: tf.Tensor
    """`[B, W]` int32, counting the prompt and the end token."""
    scores: tf.Tensor
    """`[B, W]` float32, or float64 once `step_fn` has given float64 logits."""


class _Carried(NamedTuple):
    """What the loop carries from step to step."""

    t: tf.Tensor
    tokens: tf.Tensor
    """`[B * W]`: each beam's latest token."""
    status: tf.Tensor
    lengths: tf.Tensor
    log_probs: dict[str, tf.Tensor]
    """Under the name of each float type.

    The loop must fix its types before `step_fn` has given logits. So it carries both, and LiteRT,
    which lacks float64, can drop the one that is not used.
    """
    vocabulary: tf.Tensor
    """How many logits a beam had at the latest step."""
    state: list[tf.Tensor]
    tree: Any
    sequences: Any


@public
def beam_search(
    step_fn: Callable[[tf.Tensor, Any], tuple[Any, Any]],
    initial_state: Any,
    start_tokens: Any,
    end_token: Any,
    *,
    beam_width: int,
    max_length: Any,
    length_penalty: Any = 0.0,
    keep_finished: bool = True,
    min_length: Any = 0,
    no_repeat_ngram_size: int = 0,
    prompt: Any = None,
    length_formula: Literal["gnmt", "transformers"] = "gnmt",
    from_logits: bool | None = None,
) -> Beams:
    """Finds the likeliest sequences of a model that gives the logits of one token at a time.

    Here the likeliest first token leads to a poorer whole:

    >>> table = tf.math.log([[0.0, 0.6, 0.4], [0.4, 0.3, 0.3], [1.0, 0.0, 0.0]])
    >>> def step(tokens, state):
    ...     return tf.gather(table, tokens), state
    >>> tf_seqops.beam_search(step, (), [0], 0, beam_width=2, max_length=3).tokens.numpy()
    array([[[2, 0, 0],
            [1, 0, 0]]], dtype=int32)

    Args:
        step_fn: Takes the latest `[B * W]` tokens and the state, and returns `[B * W, vocabulary]`
            logits and the next state. Beam w of row b has index `b * W + w`. The search normalises
            the logits, and then applies its bans, so a score stays the model's own. What it gives
            for an ended or missing beam, or within a prompt, is ignored.
        initial_state: A nest of `[B, ...]` tensors, which the search tiles and reorders. They must
            keep their shapes and types. A scalar, such as a step counter, is shared by all beams,
            and `None` passes through. Leave out what never changes, and tile it with `tile_batch`.
        start_tokens: `[B]` integers, for the first step. They are not part of the result.
        end_token: A token within the vocabulary, or a list of them. With `None`, every beam runs to
            `max_length`.
        beam_width: W, which must be known while tracing. It may exceed the vocabulary.
        max_length: The most steps to take, counting the prompt. The search stops sooner once no
            beam is left to continue. It may be a tensor, but XLA compiles again for each value.
        length_penalty: Beams are ranked by their summed log-probability over a base to this power.
        keep_finished: Whether a beam that ends leaves its slot for a pool of the best W. There it
            cannot be lost to a live beam that later turns out worse. The result is the best W of
            the pool and the live beams. Without it, an ended beam keeps its slot only while no W
            others are ahead.
        min_length: No beam ends with a length under this.
        no_repeat_ngram_size: No run of this many tokens occurs twice in a beam, unless the prompt
            itself has it twice. It must be known while tracing, and 0 bans nothing.
        prompt: `[B, P]` tokens that each row begins with, ragged or padded at the end with -1.
            They pass through `step_fn`, count in the length, and add nothing to the score. An end
            token among them ends nothing.
        length_formula: The base of the length penalty. For "gnmt" it is `(5 + length) / 6`, and for
            "transformers" the number of tokens after the prompt.
        from_logits: With `None`, probabilities from `step_fn` are an error. `False` reads them, and
            `True` takes any values as logits.

    Returns:
        `Beams`, whose scores have a gradient. If there are fewer than W possible sequences, the
        rest have length 0 and `-inf`. A row in which a live beam met a logit of NaN or `+inf` has
        NaN and -1 throughout.
    """
    if length_formula not in ("gnmt", "transformers"):
        raise ValueError(
            f"length_formula is {length_formula!r}, but must be 'gnmt' or 'transformers'."
        )
    step_fn = tf_internals.with_callers_autograph(step_fn)
    width = convert.to_beam_width(beam_width)
    max_length = convert.to_count("max_length", max_length)
    start_tokens, rules, bad = to_rules(
        *(start_tokens, end_token, prompt, min_length, max_length, length_penalty),
        *(keep_finished, no_repeat_ngram_size),
    )
    rules = rules._replace(
        penalize_generated=length_formula == "transformers",
        refuse_probabilities=from_logits is None,
        defer_refusal=from_logits is None,
    )
    state = BeamState(initial_state, start_tokens, width)
    search = _Search(step_fn, state, start_tokens, bad, rules, width, max_length, from_logits)
    beams = search.run()
    beams.tokens.set_shape([known_size(start_tokens, 0), width, tf.get_static_value(max_length)])
    return beams


class _Search:
    """The loop of one call. Whatever is the same at each step is computed before it."""

    def __init__(
        self,
        step_fn: Callable[..., Any],
        state: BeamState,
        start_tokens: tf.Tensor,
        bad: tf.Tensor,
        rules: Rules,
        width: int,
        max_length: int | tf.Tensor,
        from_logits: bool | None,
    ) -> None:
        self._step_fn, self._state, self._rules = step_fn, state, rules
        self._width, self._max_length = width, max_length
        # The loop has to pass on each tensor that it uses, so a known size stays a number.
        self._batch = size_of(start_tokens, 0)
        self._first_rows = tf.expand_dims(width * tf.cast(tf.range(self._batch), tf.int64), 1)
        self._score_type, self._from_logits = tf.float32, from_logits

        # Each row starts with one beam. More would all be equal, so the others are missing.
        slots = tf.constant([LIVE] + [MISSING] * (width * (1 + rules.keep_finished) - 1), tf.int64)
        status = tf.where(tf.expand_dims(bad, 1), tf.constant(MARKED, tf.int64), slots)
        self._tree = Tree(max_length, status)
        self._sequences = (
            sequences_for(self._batch * width, max_length) if rules.no_repeat_ngram_size else None
        )
        self._start = _Carried(
            t=tf.constant(0),
            tokens=self._flat(tf.tile(tf.expand_dims(start_tokens, 1), [1, width])),
            status=status,
            lengths=tf.zeros_like(status),
            log_probs={dtype: tf.zeros_like(status, dtype) for dtype in ("float32", "float64")},
            vocabulary=tf.constant(0, tf.int64),
            state=state.initial,
            tree=self._tree.initial,
            sequences=self._sequences.initial if self._sequences else (),
        )

    def run(self) -> Beams:
        shapes = None
        if self._sequences:
            shapes = tf.nest.map_structure(_shape_in_loop, self._start)
            shapes = [shapes._replace(sequences=self._sequences.shape)]
        (last,) = tf.while_loop(
            lambda now: tf.reduce_any(tf.equal(now.status, LIVE)),
            lambda now: [self._step(now)],
            [self._start],
            shapes,
            maximum_iterations=self._max_length,
        )
        # A token outside the vocabulary marks its row, so its error can wait until now, and costs
        # the loop nothing.
        size = tf.where(last.t > 0, last.vocabulary, np.int64(tf.int64.max))
        status = raise_if_refused(last.status) if self._rules.defer_refusal else last.status
        with tf.control_dependencies([status]):  # As on the CPU, that error comes first.
            required = require_vocabulary(self._rules, size)
        with tf.control_dependencies(required):
            status = tf.identity(status)
        slots = Slots(status, last.lengths, last.log_probs[self._score_type.name])
        return self._results(self._tree.trace(last.tree, last.t), slots)

    def _flat(self, of_slots: tf.Tensor) -> tf.Tensor:
        """Turns `[B, S]` into `[B * W]`, without the pool."""
        beams = of_slots[:, : self._width] if self._rules.keep_finished else of_slots
        flat = tf.reshape(beams, [-1])
        flat.set_shape([self._state.rows])
        return flat

    def _by_row(self, of_beams: tf.Tensor) -> tf.Tensor:
        """Turns `[B * W, N]` into `[B, W, N]`."""
        return tf.reshape(of_beams, [self._batch, self._width, tf.shape(of_beams)[1]])

    def _to_logits(self, given: tf.Tensor, now: _Carried) -> tf.Tensor:
        """Checks what `step_fn` gave, and returns `[B, W, vocabulary]` logits."""
        if self._from_logits is None:
            probabilities.refuse_softmax_op(given)
        rows = Argument("its tokens", now.tokens, ("batch * beams",))
        _, given = conform(rows, Argument(_LOGITS, given, ("batch * beams", "vocabulary")))
        values = self._by_row(given)
        if self._from_logits is None or self._from_logits:
            return values
        logits = probabilities.to_log_probs(values, tf.equal(now.status[:, : self._width], LIVE))
        return probabilities.with_infinities(logits)

    def _step(self, now: _Carried) -> _Carried:
        logits, state = _unpack(self._step_fn(now.tokens, self._state.pack(now.state)))
        logits = self._to_logits(logits, now)
        self._score_type = floats.sum_type(logits)
        slots = Slots(now.status, now.lengths, now.log_probs[self._score_type.name])
        so_far = self._by_row(self._sequences.read(now.sequences)) if self._sequences else None
        step = beam_step(logits, slots, so_far, self._rules)
        for part in tf.nest.flatten(step):
            part.set_shape(now.status.shape)

        tokens, sources = self._flat(step.tokens), self._flat(step.parents + self._first_rows)
        # Only in an eager search can the logits change their type from one step to the next.
        dtypes = now.log_probs if tf.executing_eagerly() else [self._score_type.name]
        return _Carried(
            t=now.t + 1,
            tokens=tf.cast(tokens, now.tokens.dtype),
            status=step.slots.status,
            lengths=step.slots.lengths,
            log_probs=now.log_probs | {x: tf.cast(step.slots.log_probs, x) for x in dtypes},
            vocabulary=tf.shape(logits, tf.int64)[2],
            state=self._state.reorder(state, sources),
            tree=self._tree.write(now.tree, now.t, step.tokens, step.parents),
            sequences=(
                self._sequences.extend(now.sequences, now.t, tokens, sources)
                if self._sequences
                else ()
            ),
        )

    def _results(self, tokens: tf.Tensor, slots: Slots) -> Beams:
        rules, marked = self._rules, tf.equal(slots.status[:, 0], MARKED)
        if self._rules.keep_finished:
            keys = ranking_keys(slots.log_probs, slots.lengths, rules, slots.status > MISSING)
            # The pool goes first, so that it wins a tie.
            order = tf.constant(np.roll(np.arange(2 * self._width, dtype=np.int32), self._width))
            chosen = tf.gather(order, tf.math.top_k(tf.gather(keys, order, axis=1), self._width)[1])
            tokens, slots = take(tokens, chosen), Slots(*(take(part, chosen) for part in slots))
        lengths = tf.cast(slots.lengths, tf.int32)
        padding = tf.pad(self._rules.end_tokens, [[0, 1]], constant_values=-1)[0]
        within = tf.range(self._max_length) < tf.expand_dims(lengths, 2)
        tokens = tf.cast(tf.where(within, tokens, padding), self._start.tokens.dtype)
        scores = scores_of(slots.log_probs, lengths, rules)
        scores = floats.infinity_where(tf.equal(slots.status, MISSING), scores, -1)
        return Beams(*(checks.mark(along_batch(marked, x), x) for x in (tokens, lengths, scores)))


def _shape_in_loop(value: tf.Tensor | tf.TensorArray) -> tf.TensorShape | tf.TypeSpec:
    if isinstance(value, tf.TensorArray):
        return tf.TensorShape(None)
    # Under NumPy's promotion a tensor may be weakly typed, and then a shape cannot describe it.
    return tf.type_spec_from_value(value)


def _unpack(result: Any) -> tuple[tf.Tensor, Any]:
    is_array = tf.is_tensor(result) or isinstance(result, np.ndarray)
    parts = list(result) if isinstance(result, Iterable) and not is_array else [result]
    if len(parts) != 2:
        found = "one value" if len(parts) == 1 else f"{len(parts)} values"
        raise ValueError(
            f"step_fn must return a pair, (logits, next state), but returned {found}. With no "
            "state, return `logits, ()`."
        )
    return convert.to_floats(_LOGITS, parts[0]), parts[1]
