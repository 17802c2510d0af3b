"""Beam search over any model that goes a token at a time."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import convert, probabilities, scalars
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._beams.follow import follow
from tf_seqops._beams.history import FixedSequences, History
from tf_seqops._beams.results import beam_results
from tf_seqops._beams.rules import to_rules
from tf_seqops._beams.slots import LIVE, MARKED, MISSING, Rules, Slots
from tf_seqops._beams.state import BeamState
from tf_seqops._beams.step import beam_step
from tf_seqops._runtime import public, tf_internals
from tf_seqops._stock import floats
from tf_seqops._stock.axes import known_size, size_of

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
    """What the loop carries from step to step. An array of int32 would leave a GPU."""

    t: tf.Tensor
    goes_on: tf.Tensor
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
    history: Any
    sequences: Any
    """Each beam's tokens so far, if repeats are banned. Outside XLA they are `[B, W, t]`."""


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
    width = scalars.to_beam_width(beam_width)
    max_length = scalars.to_count("max_length", max_length)
    start_tokens, rules = to_rules(
        *(start_tokens, end_token, prompt, min_length, max_length, length_penalty),
        *(keep_finished, no_repeat_ngram_size),
    )
    rules = rules._replace(
        penalize_generated=length_formula == "transformers",
        refuse_probabilities=from_logits is None,
        defer_refusal=from_logits is None,
    )
    state = BeamState(initial_state, start_tokens, width)
    search = _Search(step_fn, state, start_tokens, rules, width, max_length, from_logits)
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
        rules: Rules,
        width: int,
        max_length: int | tf.Tensor,
        from_logits: bool | None,
    ) -> None:
        self._step_fn, self._state, self._rules = step_fn, state, rules
        self._width, self._max_length = width, max_length
        # The loop has to pass on each tensor that it uses, so a known size stays a number.
        self._batch = size_of(start_tokens, 0)
        self._token_type, self._score_type = start_tokens.dtype, tf.float32
        self._from_logits = from_logits

        # Each row starts with one beam. More would all be equal, so the others are missing.
        slots = tf.constant(
            [[LIVE] + [MISSING] * (width * (1 + rules.keep_finished) - 1)], tf.int64
        )
        # Only under XLA, which drops its assertion, can min_length be negative here.
        slots = tf.where(rules.min_length < 0, tf.constant(MARKED, tf.int64), slots)
        status = tf.tile(slots, [self._batch, 1])
        self._history = History(max_length, status)
        self._grows, self._fixed, sequences = False, None, ()
        if rules.no_repeat_ngram_size and tf_internals.tracing_for_xla():
            self._fixed = FixedSequences(self._batch * width, max_length)
            sequences = self._fixed.initial
        elif rules.no_repeat_ngram_size:
            self._grows, sequences = True, tf.zeros([self._batch, width, 0], tf.int64)
        first_tokens = tf.expand_dims(tf.cast(start_tokens, tf.int64), 1)
        self._start = _Carried(
            t=tf.constant(0),
            goes_on=tf.reduce_any(tf.equal(status, LIVE)),
            tokens=self._flat(tf.tile(first_tokens, [1, width])),
            status=status,
            lengths=tf.zeros_like(status),
            log_probs={dtype: tf.zeros_like(status, dtype) for dtype in ("float32", "float64")},
            vocabulary=tf.constant(np.int64(tf.int64.max)),
            state=state.initial,
            history=self._history.initial,
            sequences=sequences,
        )

    def run(self) -> Beams:
        shapes = None
        if self._grows:
            shapes = tf.nest.map_structure(_shape_in_loop, self._start)
            shapes = [shapes._replace(sequences=tf.TensorShape([None] * 3))]
        (last,) = tf.while_loop(
            lambda now: now.goes_on,
            lambda now: [self._step(now)],
            [self._start],
            shapes,
            maximum_iterations=self._max_length,
        )
        history = self._history.stack(last.history)
        tokens, lengths, scores = beam_results(
            history, last.t, last.vocabulary, self._slots(last), self._rules, self._width
        )
        return Beams(tf.cast(tokens, self._token_type), lengths, scores)

    def _slots(self, now: _Carried) -> Slots:
        return Slots(now.status, now.lengths, now.log_probs[self._score_type.name])

    def _flat(self, of_beams: tf.Tensor) -> tf.Tensor:
        """Turns `[B, W]` into `[B * W]`."""
        flat = tf.reshape(of_beams, [-1])
        flat.set_shape([self._state.rows])
        return flat

    def _by_row(self, of_beams: tf.Tensor) -> tf.Tensor:
        """Turns `[B * W, N]` into `[B, W, N]`."""
        return tf.reshape(of_beams, [self._batch, self._width, size_of(of_beams, 1)])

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
        latest = tf.cast(now.tokens, self._token_type)
        logits, state = _unpack(self._step_fn(latest, self._state.pack(now.state)))
        logits = self._to_logits(logits, now)
        self._score_type = floats.sum_type(logits)
        growing = now.sequences if self._grows else None
        so_far = self._by_row(self._fixed.read(now.sequences)) if self._fixed else growing
        step = beam_step(logits, self._slots(now), so_far, self._rules)
        for part in tf.nest.flatten(step):
            part.set_shape(now.status.shape)

        followed = follow(step, growing, self._width)
        tokens, sources = self._flat(followed.tokens), self._flat(followed.sources)
        sequences = followed.sequences if self._grows else ()
        if self._fixed:
            sequences = self._fixed.extend(now.sequences, now.t, tokens, sources)
        # Only in an eager search can the logits change their type from one step to the next.
        dtypes = now.log_probs if tf.executing_eagerly() else [self._score_type.name]
        return _Carried(
            t=now.t + 1,
            goes_on=followed.goes_on,
            tokens=tokens,
            status=step.slots.status,
            lengths=step.slots.lengths,
            log_probs=now.log_probs | {x: tf.cast(step.slots.log_probs, x) for x in dtypes},
            vocabulary=tf.cast(size_of(logits, 2), tf.int64),
            state=self._state.reorder(state, sources),
            history=self._history.write(now.history, now.t, followed.entry),
            sequences=sequences,
        )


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
