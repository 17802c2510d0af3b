"""The loop of a transducer's search, around the ops of tf_ops/ops/transducer/search/op.h."""

from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from seqops._ops.search import State, for_a_round, select
from tf_seqops._runtime import Op, tf_internals
from tf_seqops._runtime.turns import has_only_a_cpu
from tf_seqops._stock.axes import merge_first_axes
from tf_seqops._stock.record import Record, one_more
from tf_seqops._transducer.model import BEAM_CARRY, GREEDY_CARRY, Carry, Memory, Model

_START = Op("TransducerSearchStart", batching=None)
_ROUND = Op("TransducerSearchRound", batching=None)
_END = Op("TransducerSearchEnd", batching=None)


class Moves(NamedTuple):
    """`[B, S]` each: what the last round did to each slot, and its row of the next logits."""

    parents: tf.Tensor
    new_tokens: tf.Tensor
    places: tf.Tensor


class Guide(Protocol):
    """Tells a beam which tokens to try, and how to rank the results.

    Its `[B, S, cells]` notes are what it wants to remember of each slot. At first they have no
    cells. Each method returns the next notes, and then inputs of an op by name.
    """

    attributes: dict[str, Any]
    """Those of a round's op that set its rankings."""

    def advise(
        self, logits: tf.Tensor, notes: tf.Tensor, moves: Moves
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]: ...

    def end(self, notes: tf.Tensor, moves: Moves) -> tuple[tf.Tensor, dict[str, tf.Tensor]]: ...


def has_kernels(model: Model) -> bool:
    return _ROUND.has_kernel(model.dtype)


def search(model: Model, slots: int, carry: Any, guide: Guide | None = None) -> tuple[Any, Carry]:
    """Returns the outputs of the last op, and the next carry.

    With one slot and no guide, the search is greedy. With a guide, the carry has its "notes", and
    all four fields of each token's step.
    """
    is_greedy = slots == 1 and guide is None
    names = GREEDY_CARRY if is_greedy else BEAM_CARRY + ("notes",) * bool(guide)
    memory, carried = model.begin(slots, carry, names)
    if is_greedy:  # Its carry has no axis for the one slot.
        carried |= {x: tf.expand_dims(carried[x], 1) for x in carried.keys() & {"ahead", "scores"}}
    past, window = carried.get("steps"), model.greedy_window if is_greedy else 0
    started = _START(
        encoded=model.encoded,
        encoded_length=model.lengths,
        **{name: carried.get(name) for name in ("elapsed", "ahead", "keys")},
        scores=tf.cast(carried["scores"], tf.float64) if carried else None,
        past_steps=past,
        slot_count=slots,
        greedy_window=window,
    )

    guided: tuple[Any, ...] = ()
    if guide:
        notes = carried["notes"] if carried else tf.zeros([model.batch, slots, 0], tf.int32)
        guided = notes, select(Moves, started)
    state, memory, guided, steps = _Rounds(model, window, guide, started).run(memory, guided)
    notes, verdict = guide.end(*guided) if guide else (None, {})

    width = state.longest
    if tf_internals.tracing_for_xla():
        width = model.most_tokens_in_all() + (0 if past is None else tf.shape(past)[3])
    ended = _END(
        rows=state.next_rows,
        slots=state.next_slots,
        steps=steps,
        width=tf.zeros([0, tf.cast(width, tf.int64)], tf.int64),
        past_steps=past,
        columns=0 if is_greedy else 4 if guide else 2,
        **verdict,
    )
    results = ended._asdict() | {"steps": ended.all_steps, "notes": notes}
    if is_greedy:
        results |= {x: tf.squeeze(results[x], 1) for x in ("ahead", "memories")}
        results["scores"] = ended.best_scores
    memory = [tf.gather(x, results["memories"]) for x in memory]
    return ended, model.to_carry(memory, **{name: results[name] for name in names})


class _Rounds:
    def __init__(self, model: Model, window: int, guide: Guide | None, started: Any) -> None:
        self._model, self._guide, self._started = model, guide, started
        self._is_xla = tf_internals.tracing_for_xla()
        # A CPU runs the model only on the entries of a list that count. A GPU runs it on all, which
        # takes less time than waiting to learn the count.
        self._cuts_lists = not self._is_xla and (
            has_only_a_cpu() or "CPU" in started.next_rows.device
        )
        frames = merge_first_axes(model.encoded)
        # XLA cannot compile a read from an empty tensor.
        self._frames = one_more(frames) if self._is_xla else frames
        options = model.options
        self._settings = {
            "durations": tf.constant(options.durations, tf.int64) if options.durations else None,
            "blank_penalty": model.blank_penalty,
            **for_a_round(options, model.most_tokens, window),
            **(guide.attributes if guide else {}),
        }

    def run(self, memory: Memory, guided: Any) -> tuple[State, Memory, Any, tf.Tensor]:
        """Returns the last state, memory, and notes and moves, and then all rounds' steps."""
        no_step = self._started.step
        record = Record.growing(no_step, self._model.most_rounds(), fixed=self._is_xla)
        memory = list(map(one_more, memory)) if self._is_xla else memory  # For the surplus targets.
        first = tf.constant(0, tf.int32), record, select(State, self._started), memory, guided
        shapes = tf.nest.map_structure(_invariant, first)
        if guided:
            shapes = *shapes[:-1], (guided[0].shape[:2].concatenate([None]), shapes[-1][1])

        def advance(number: tf.Tensor, record: Record, *others: Any) -> Any:
            step, *following = self._round(*others)
            for new, shape in zip(*map(tf.nest.flatten, (following, shapes[2:])), strict=True):
                new.set_shape(shape)
            return number + 1, record.write(number, step), *following

        count, record, state, memory, guided = tf.while_loop(
            lambda _, __, state, *___: state.cell_count > 0, advance, first, shapes
        )
        return state, memory, guided, record.write(count, no_step).stack()

    def _round(self, state: State, memory: Memory, guided: Any) -> tuple[Any, ...]:
        frames, places = self._cut(state.cell_count, state.cell_frames, state.cell_memories)
        logits = self._model.join(tf.gather(self._frames, frames), tf.gather(memory[0], places))
        logits = tf.cast(logits, tf.float32) if logits.dtype == tf.float64 else logits
        notes, advice = self._guide.advise(logits, *guided) if self._guide else (None, {})
        done = _ROUND(
            rows=state.next_rows, slots=state.next_slots, logits=logits, **advice, **self._settings
        )

        def updated() -> Memory:
            tokens, sources, targets = self._cut(
                done.token_count, done.tokens, done.sources, done.targets
            )
            results = self._model.predict(tokens, [tf.gather(x, sources) for x in memory[1:]])
            return self._put(memory, tf.expand_dims(targets, 1), results)

        if self._cuts_lists:
            following = tf.nest.flatten(tf.cond(done.token_count > 0, updated, lambda: memory))
        else:
            following = updated()
        guided = (notes, select(Moves, done)) if self._guide else ()
        return done.step, select(State, done), following, guided

    def _put(self, memory: Memory, targets: tf.Tensor, results: Memory) -> Memory:
        pairs = zip(memory, results, strict=True)
        if self._cuts_lists or self._is_xla:
            return [tf.tensor_scatter_nd_update(old, targets, new) for old, new in pairs]
        # TensorFlow cannot scatter 16-bit floats on a GPU, so this scatters where to gather from.
        size = tf.size(targets, tf.int64)
        origins = tf.tensor_scatter_nd_update(tf.range(size + 1), targets, tf.range(size, 2 * size))
        return [tf.gather(tf.concat(pair, 0), origins[:-1]) for pair in pairs]

    def _cut(self, count: tf.Tensor, *lists: tf.Tensor) -> list[tf.Tensor]:
        if not self._cuts_lists:
            return list(lists)
        begin, size = tf.zeros([1], tf.int64), tf.expand_dims(count, 0)
        return [tf.slice(entries, begin, size) for entries in lists]


def _invariant(value: Any) -> tf.TensorShape:
    return tf.TensorShape(None) if isinstance(value, tf.TensorArray) else value.shape
