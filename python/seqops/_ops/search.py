"""A transducer's greedy search, around the ops of tf_ops/ops/transducer/search/op.h."""

from collections.abc import Callable
from typing import Any, NamedTuple

from seqops._arguments import to_index
from seqops._ops.framework import Array, Framework
from seqops._ops.lattice import durations_of
from seqops._ops.options import Options

_MOST_TOKENS_PER_FRAME = 1000


class State(NamedTuple):
    """The outputs that one round passes on to the next."""

    next_rows: Array
    next_slots: Array
    cell_frames: Array
    cell_memories: Array
    cell_count: Array
    longest: Array


def select(kind: Any, outputs: Any) -> Any:
    """Fills a named tuple with an op's outputs of the same names."""
    return kind(*(getattr(outputs, name) for name in kind._fields))


def to_most_tokens(value: Any) -> int:
    most = to_index("max_tokens_per_frame", value)
    if not 1 <= most <= _MOST_TOKENS_PER_FRAME:
        raise ValueError(
            f"max_tokens_per_frame is {most}, but must be from 1 to {_MOST_TOKENS_PER_FRAME}."
        )
    return most


def greedy_window(options: Options) -> int:
    """Returns how many frames a greedy round joins at once.

    Most models have a token in every third to fifth frame, and with durations the model skips for
    itself.
    """
    return 1 if options.durations else 4


def rounds_in_a_frame(options: Options, most_tokens: int) -> int:
    """Returns the most. In each round, a row takes a token or leaves a frame."""
    takes_a_frame = all(frames for frames, is_label in options.arcs() if is_label)
    return 1 if takes_a_frame else most_tokens + 1


def for_a_round(options: Options, most_tokens: int, window: int) -> dict[str, Any]:
    """Returns the attributes of a round's op."""
    return {
        "greedy_window": window,
        "blank_index": options.blank_index,
        "modified": options.topology == "modified",
        "max_tokens_per_frame": most_tokens,
        "from_logits": options.from_logits is not False,
        "refuse_probabilities": options.from_logits is None,
    }


def greedy_tokens(
    framework: Framework,
    encoded: Array,
    lengths: Array,
    predict_fn: Callable[[Array, list[Array]], tuple[Array, list[Array]]],
    join_fn: Callable[[Array, Array], Array],
    initial_state: list[Array],
    options: Options,
    max_tokens_per_frame: int,
) -> Array:
    """Returns `[B, N]` tokens, padded with -1. The blank's index may not be negative."""
    xp, (batch, time, features) = framework.xp, encoded.shape
    most, window = to_most_tokens(max_tokens_per_frame), greedy_window(options)
    settings = for_a_round(options, most, window)
    settings["durations"] = durations_of(framework, options, xp.int64, encoded)
    started = framework.call(
        "TransducerSearchStart", encoded=encoded, encoded_length=lengths, greedy_window=window
    )
    if not batch or not time:
        return framework.full((batch, 0), -1, xp.int32, encoded)
    frames = encoded.reshape(batch * time, features)

    def counted(count: Array, *lists: Array) -> list[Array]:
        return [framework.cast(x, framework.index) for x in framework.counted(count, *lists)]

    def predict(tokens: Array, state: list[Array]) -> list[Array]:
        predicted, following = predict_fn(tokens, state)
        return [predicted, *following]

    def advance(carried: Any) -> Any:
        number, steps, state, memory = carried
        cells, places = counted(state.cell_count, state.cell_frames, state.cell_memories)
        done = framework.call(
            "TransducerSearchRound",
            rows=state.next_rows,
            slots=state.next_slots,
            logits=join_fn(frames[cells], memory[0][places]),
            **settings,
        )
        tokens, sources, targets = counted(
            done.token_count, done.tokens, done.sources, done.targets
        )
        if len(tokens):
            results = predict(tokens, [x[sources] for x in memory[1:]])
            memory = [framework.put(x, targets, y) for x, y in zip(memory, results, strict=True)]
        return number + 1, framework.put(steps, number, done.step), select(State, done), memory

    blanks = framework.full((batch,), options.blank_index, xp.int32, encoded)
    # One more memory takes the surplus targets of a list that is not cut.
    memory = [xp.concatenate([x, x[:1]]) for x in predict(blanks, initial_state)]
    rounds = time * rounds_in_a_frame(options, most)
    steps = framework.full((rounds + 1, *started.step.shape), 0, xp.int64, encoded)
    steps = framework.put(steps, slice(None), started.step)
    _, steps, state, _ = framework.loop(
        lambda carried: framework.cast(carried[2].cell_count, framework.index) > 0,
        advance,
        (0, steps, select(State, started), memory),
    )
    width = framework.full((0, min(rounds, time * most)), 0, xp.int64, encoded)
    return framework.call(
        "TransducerSearchEnd",
        rows=state.next_rows,
        slots=state.next_slots,
        steps=steps,
        width=width,
    ).tokens
