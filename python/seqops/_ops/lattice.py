"""The steps that all of the transducer's losses share: checking the rows, and summing the paths."""

from typing import Any, NamedTuple

from seqops._ops import convert
from seqops._ops.framework import Array, Framework, by_name
from seqops._ops.options import Options, for_lattice


class Grid(NamedTuple):
    """Which of the `[B, T, V]` cells each row uses. The names are those that the ops use."""

    logit_length: Array
    label_length: Array
    targets: Array
    """[B, V]: the label that leads on from each position, or -1."""

    def lengths(self) -> dict[str, Array]:
        return {"logit_length": self.logit_length, "label_length": self.label_length}


def to_rows(
    framework: Framework,
    labels: Any,
    label_length: Any,
    logit_length: Any,
    options: Options,
    like: Array,
) -> dict[str, Any]:
    """Converts the labels and lengths, and returns what an op takes to check them."""
    dense = convert.to_labels(framework, labels, label_length, options.padding_value, like)
    lengths = convert.to_lengths(framework, "logit_length", logit_length, like)
    return {**by_name(dense), "logit_length": lengths, "blank_index": options.blank_index}


def find_grid(
    framework: Framework,
    rows: dict[str, Any],
    sides: list[Array],
    width: int,
    options: Options,
    frame_mask: Array = None,
) -> tuple[Grid, list[Array]]:
    """Takes a `[B, T, E]` and a `[B, V, P]` array, and the number of a cell's logits.

    It also returns the two, with the frames that the mask keeps at the front of each row.
    """
    encoded, predicted = sides
    frames, sizes, targets, order = framework.call(
        "TransducerGrid",
        encoded=encoded,
        predicted=predicted,
        logits=framework.full((0, width), 0, framework.xp.float32, encoded),
        frame_mask=frame_mask,
        duration_count=len(options.durations),
        **rows,
    )
    encoded = encoded if frame_mask is None else framework.take(encoded, order)
    return Grid(frames, sizes, targets), [encoded, predicted]


def grid_of_logits(
    framework: Framework, rows: dict[str, Any], logits: Array, options: Options
) -> tuple[Grid, Array]:
    """Checks the rows beside whole logits. Also returns which of the `[B, T, V]` cells they use."""
    if logits.ndim != 4:
        raise ValueError(
            f"logits must have shape [batch, time, positions, classes], but has {logits.shape}."
        )
    sides = [logits[:, :, :0].sum(2)[..., :0], logits[:, :0].sum(1)[..., :0]]
    grid, _ = find_grid(framework, rows, sides, logits.shape[3], options)
    frames, positions = used_steps(framework, grid, sides)
    return grid, frames[:, :, None] & positions[:, None]


def used_steps(framework: Framework, grid: Grid, sides: list[Array]) -> list[Array]:
    """Returns the `[B, T]` frames and the `[B, V]` positions in use."""
    frames, sizes = (framework.cast(x, framework.xp.int32) for x in grid.lengths().values())
    time, positions = (framework.arange(x.shape[1], x) for x in sides)
    return [time < frames[:, None], positions <= sizes[:, None]]


def to_log_probs(
    framework: Framework, values: Array, used: Array, options: Options, of_positions: bool = False
) -> Array:
    """Returns the logarithm of `[..., C + D]` probabilities."""

    def of_head(head: Array, of_durations: bool) -> Array:
        settings = {"of_positions": of_positions, "of_durations": of_durations}
        return framework.call("LogProbabilities", probabilities=head, used=used, **settings)

    if not (count := len(options.durations)):
        return of_head(values, False)
    heads = [of_head(values[..., :-count], False), of_head(values[..., -count:], True)]
    return framework.xp.concatenate(heads, axis=-1)


def lattice_of(framework: Framework, options: Options, like: Array) -> dict[str, Any]:
    """Returns what the ops take for a lattice."""
    return for_lattice(options, durations_of(framework, options, framework.xp.int32, like))


def durations_of(framework: Framework, options: Options, dtype: Any, like: Array) -> Array:
    """Returns them as an array, or `None`."""
    if not options.durations:
        return None
    return framework.cast(framework.to_array("durations", list(options.durations), like), dtype)


def solve(framework: Framework, scores: Array, grid: Grid, options: Options) -> tuple[Array, Array]:
    """Returns the losses, and the occupancy of the `[B, T, V, K]` scores.

    It refuses the scores that an earlier step has marked as those of probabilities.
    """
    loss, occupancy = framework.call(
        "TransducerLattice",
        scores=scores,
        save_for_gradient=True,
        refuse_marked=options.from_logits is None,
        **grid.lengths(),
        **lattice_of(framework, options, scores),
    )
    return framework.cast(loss, convert.to_loss_type(framework, options.loss_dtype)), occupancy
