"""The transducer's loss from whole logits, and that of a joiner that only adds."""

from collections.abc import Sequence
from typing import Any

from seqops._ops import convert, lattice
from seqops._ops.framework import Array, Caller, Framework, by_name
from seqops._ops.lattice import Grid
from seqops._ops.options import Options, to_amount, to_options, to_window_size


def transducer_loss(
    framework: Framework,
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    *,
    blank_index: int = 0,
    topology: str = "regular",
    durations: Sequence[int] | None = None,
    sigma: float = 0.0,
    fast_emit: float = 0.0,
    delay_penalty: float = 0.0,
    zero_infinity: bool = False,
    padding_value: int | None = None,
    loss_dtype: Any = None,
    from_logits: bool | None = None,
) -> Array:
    """Returns the `[B]` losses of `[B, U]` labels under a transducer's `[B, T, U + 1, C]` logits.

    The arguments are those of `tf_seqops.transducer_loss`. The losses are float32 by default.
    """
    options = to_options(
        blank_index=blank_index,
        topology=topology,
        durations=durations,
        sigma=sigma,
        fast_emit=fast_emit,
        delay_penalty=delay_penalty,
        zero_infinity=zero_infinity,
        padding_value=padding_value,
        from_logits=from_logits,
    )
    convert.refuse_unread_mask(framework, "logits", logits, logit_length)
    logits = convert.to_floats(framework, "logits", logits)
    rows = lattice.to_rows(framework, labels, label_length, logit_length, options, logits)
    if options.from_logits is False:
        _, used = lattice.grid_of_logits(framework, rows, logits, options)
        logits = lattice.to_log_probs(framework, logits, used, options, of_positions=True)
    results = framework.call(
        "TransducerLoss",
        logits=logits,
        refuse_probabilities=options.from_logits is None,
        **rows,
        **lattice.lattice_of(framework, options, logits),
    )
    return framework.cast(results.loss, convert.to_loss_type(framework, loss_dtype))


def transducer_simple_loss(
    framework: Framework,
    /,
    labels: Any,
    encoder_logits: Any,
    predictor_logits: Any,
    label_length: Any,
    logit_length: Any,
    *,
    window_size: int = 5,
    predictor_scale: float = 0.0,
    **options: Any,
) -> tuple[Array, Array]:
    """Returns the loss of the joiner `encoder_logits[t] + predictor_logits[u]`, and its windows.

    The arguments are those of `tf_seqops.transducer_simple_loss`. The losses are float32 by
    default.
    """
    settings, size = to_options(**options), to_window_size(window_size)
    scale = to_amount("predictor_scale", predictor_scale, 1)
    convert.refuse_unread_mask(framework, "encoder_logits", encoder_logits, logit_length)
    encoder = convert.to_floats(framework, "encoder_logits", encoder_logits)
    sides = [encoder, convert.to_floats(framework, "predictor_logits", predictor_logits, encoder)]
    rows = lattice.to_rows(framework, labels, label_length, logit_length, settings, encoder)
    if settings.from_logits is False:
        grid, _ = lattice.find_grid(framework, rows, sides, encoder.shape[-1], settings)
        frames, positions = lattice.used_steps(framework, grid, sides)
        sides = [
            lattice.to_log_probs(framework, sides[0], frames, settings),
            lattice.to_log_probs(framework, sides[1], positions, settings, of_positions=True),
        ]
    if sides[0].dtype != sides[1].dtype:
        sides = [framework.cast(x, framework.xp.float32) for x in sides]
    scores, grid = score_sums(framework, sides, rows, scale, settings)
    loss, occupancy = lattice.solve(framework, scores, grid, settings)
    arcs = lattice.lattice_of(framework, settings, scores)
    return loss, choose_windows(framework, occupancy, grid, size, arcs)


def score_sums(
    caller: Caller, sides: list[Array], rows: dict[str, Any], scale: float, options: Options
) -> tuple[Array, Grid]:
    """The ops and the product between them, as tf_ops/ops/transducer/simple/op.h has them."""
    shared = {"encoder_logits": sides[0], "predictor_logits": sides[1]}
    shared["duration_count"] = len(options.durations)
    found = caller.call(
        "TransducerSimpleSides", mark_probabilities=options.from_logits is None, **shared, **rows
    )
    grid = Grid(found.frames, found.sizes, found.targets)
    scored = caller.call(
        "TransducerSimpleScores",
        sums=caller.product(found.encoder_exps, found.predictor_exps, (False, True)),
        encoder_exps=found.encoder_exps,
        predictor_exps=found.predictor_exps,
        encoder_normalizers=found.encoder_normalizers,
        predictor_normalizers=found.predictor_normalizers,
        blank_index=options.blank_index,
        predictor_scale=scale,
        **shared,
        **by_name(grid),
    )
    return scored.scores, grid


def choose_windows(
    caller: Caller, occupancy: Array, grid: Grid, size: int, arcs: dict[str, Any]
) -> Array:
    """`arcs` is what the ops take for the lattice."""
    shape = {name: arcs[name] for name in ("durations", "modified", "fast_emit")}
    return caller.call(
        "TransducerWindows", occupancy=occupancy, window_size=size, **shape, **grid.lengths()
    )
