import numpy as np

from tests.support.raw_calls import OUTSIDE, Input, RawCall

LENGTHS = Input("B", np.int64, 1, OUTSIDE, optional=True)
ROWS = {"logit_length": LENGTHS, "label_length": LENGTHS, "durations": None}
BLANK = {"blank_index": (7, -8, 2**63 - 1, -(2**63))}
OPTIONS = dict.fromkeys(["sigma", "fast_emit", "delay_penalty"], (-1.0, 1e9, np.nan))
TARGETS = 7, 2**31 - 1
# The later steps of the joint and the simple loss take any lengths, targets and lists.
GRID = dict.fromkeys(["logit_length", "label_length"], Input("B", np.int64, 1, optional=True))
LABELLED = {
    "labels": Input("BL", np.int64, 1, (0, *OUTSIDE)),
    "logit_length": LENGTHS,
    "label_length": LENGTHS,
}
SIDES = {"encoded": Input("BTE", np.float32, 1), "predicted": Input("BVP", np.float32, 1)}
ADDED = {
    "encoder_logits": Input("BTC", np.float32, 0),
    "predictor_logits": Input("BVC", np.float32, 0),
}
BY_FRAME, BY_POSITION = Input("BTC", np.float64, 1), Input("BVC", np.float64, 1)
SUM = (
    ADDED
    | GRID
    | {
        "encoder_exps": BY_FRAME,
        "predictor_exps": BY_POSITION,
        "predictor_normalizers": Input("BV4", np.float64, 0),
        "targets": Input("BV", np.int64, 1),
    }
)
CELLS = Input("N", np.int64, -1, (2**32, 2**63 - 1))
DURATION_COUNT = {"duration_count": (-1, 7, 2**63 - 1)}
SCALE = {"predictor_scale": (-1.0, 1.5, np.nan)}

STATE = {"rows": Input("B5", np.int64, 0), "slots": Input("BS5", np.int64, 0)}

RAW_CALLS = {
    "transducer_search_start": RawCall(
        "SeqOps>TransducerSearchStart",
        {
            "encoded": Input("BTE", np.float32, 0),
            "encoded_length": LENGTHS,
            **dict.fromkeys(["elapsed", "ahead", "scores", "keys", "past_steps"]),
        },
        {"slot_count": (0, 2**63 - 1), "greedy_window": (-1, 2**63 - 1)},
    ),
    "transducer_search_round": RawCall(
        "SeqOps>TransducerSearchRound",
        {
            **STATE,
            "logits": Input("MC", np.float32, 0),
            **dict.fromkeys(["durations", "choices", "terms"]),
        },
        BLANK | {"greedy_window": (-1, 4), "blank_penalty": (-1.0, np.nan)},
    ),
    "transducer_search_end": RawCall(
        "SeqOps>TransducerSearchEnd",
        {
            **STATE,
            "steps": Input("RBS3", np.int64, 0),
            "width": Input("AN", np.int64, 0),
            **dict.fromkeys(["past_steps", "result_keys", "endings"]),
        },
        {"columns": (-1, 5)},
    ),
    "transducer_loss": RawCall(
        "SeqOps>TransducerLoss",
        {
            "logits": Input("BT3C", np.float32, 0),
            **LABELLED,
            "durations": None,
        },
        BLANK | OPTIONS,
    ),
    "transducer_loss_grad": RawCall(
        "SeqOps>TransducerLossGrad",
        {
            "logits": Input("BTVC", np.float32, 0),
            "grad_loss": Input("B", np.float32, 1),
            "occupancy": Input("BTV2", np.float32, 1),
            "targets": Input("BV", np.int32, 1, TARGETS),
        },
        BLANK,
    ),
    "transducer_scores": RawCall(
        "SeqOps>TransducerScores",
        {"logits": Input("BC", np.float32, 0), "targets": Input("B", np.int32, 1, TARGETS)},
        BLANK | DURATION_COUNT,
    ),
    "transducer_lattice": RawCall(
        "SeqOps>TransducerLattice", {"scores": Input("BTV2", np.float64, -1), **ROWS}, OPTIONS
    ),
    "transducer_align": RawCall(
        "SeqOps>TransducerAlign", {"scores": Input("BTV2", np.float64, -1), **ROWS}, OPTIONS
    ),
    "transducer_grid": RawCall(
        "SeqOps>TransducerGrid",
        SIDES
        | LABELLED
        | {
            "logits": Input("NC", np.float32, 0),
            "frame_mask": Input("BT", np.bool_, 1, optional=True),
        },
        BLANK | DURATION_COUNT,
    ),
    "transducer_list": RawCall(
        "SeqOps>TransducerList",
        {
            "scores": Input("BTVK", np.float64, -1),
            **GRID,
            "windows": Input("BTS", np.int32, 1, optional=True),
        },
        {},
    ),
    "transducer_tile": RawCall(
        "SeqOps>TransducerTile",
        SIDES
        | {
            "targets": Input("BV", np.int64, 1),
            "listed": Input("L", np.int64, 1),
            "count": Input("", np.int64, 2),
            "slots": Input("N", np.int64, 1),
            "grad_scores": Input("BTVK", np.float64, 1, optional=True),
        },
        {},
    ),
    "transducer_tile_scores": RawCall(
        "SeqOps>TransducerTileScores",
        {
            "scores": Input("BTV2", np.float64, -1),
            "cells": CELLS,
            "logits": Input("NC", np.float32, 0),
            "targets": Input("N1", np.int32, 1),
        },
        BLANK,
    ),
    "transducer_tile_grad": RawCall(
        "SeqOps>TransducerTileGrad",
        {
            "frame_sums": Input("BTE", np.float32, 1),
            "position_sums": Input("BVP", np.float32, 1),
            "cells": CELLS,
            "grad_frames": Input("NE", np.float32, 1, optional=True),
            "grad_predictions": Input("NP", np.float32, 1, optional=True),
        },
        {},
    ),
    "transducer_simple_sides": RawCall(
        "SeqOps>TransducerSimpleSides", ADDED | LABELLED, BLANK | DURATION_COUNT
    ),
    "transducer_simple_scores": RawCall(
        "SeqOps>TransducerSimpleScores",
        SUM
        | {"encoder_normalizers": Input("BT4", np.float64, 0), "sums": Input("BTV", np.float64, 1)},
        BLANK | DURATION_COUNT | SCALE,
    ),
    "transducer_simple_grad": RawCall(
        "SeqOps>TransducerSimpleGrad",
        SUM
        | {"grad_scores": Input("BTV2", np.float64, 1), "inverse_sums": Input("BTV", np.float64, 1)}
        | {"encoder_products": BY_FRAME, "predictor_products": BY_POSITION},
        BLANK | SCALE,
    ),
    "transducer_windows": RawCall(
        "SeqOps>TransducerWindows",
        {"occupancy": Input("BTVK", np.float32, 1), **GRID, "durations": None},
        {"window_size": (0, -1, 2**63 - 1)},
    ),
}
