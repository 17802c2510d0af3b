import numpy as np

from tests.support.raw_calls import OUTSIDE, Input, RawCall

LENGTHS = Input("B", np.int64, 1, OUTSIDE, optional=True)
ROWS = {"logit_length": LENGTHS, "label_length": LENGTHS, "durations": None}
BLANK = {"blank_index": (7, -8, 2**63 - 1, -(2**63))}
OPTIONS = dict.fromkeys(["sigma", "fast_emit", "delay_penalty"], (-1.0, 1e9, np.nan))
TARGETS = 7, 2**31 - 1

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
            "labels": Input("BL", np.int64, 1, (0, *OUTSIDE)),
            **ROWS,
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
        BLANK | {"duration_count": (-1, 7, 2**63 - 1)},
    ),
    "transducer_lattice": RawCall(
        "SeqOps>TransducerLattice", {"scores": Input("BTV2", np.float64, -1), **ROWS}, OPTIONS
    ),
}
