import numpy as np

from tests.support.raw_calls import OUTSIDE, Input, RawCall

LOGITS = Input("TBC", np.float32, 0)
LENGTHS = Input("B", np.int64, 1, OUTSIDE, optional=True)
FRAMES = {
    "logits": LOGITS,
    "logit_length": LENGTHS,
    "frame_mask": Input("BT", bool, 1, optional=True),
}
LABELS = {"labels": Input("BL", np.int64, 1, (0, *OUTSIDE)), "label_length": LENGTHS}
SAVED = {
    "logits": LOGITS,
    "grad_loss": Input("B", np.float32, 1),
    "normalizers": Input("BT2", np.float32, 1),
    "classes": Input("BK", np.int32, -1, (7, 2**31 - 1)),
    "occupancy": Input("BTK", np.float32, 0),
}
ALIGNMENT = {
    "path": Input("BT", np.int32, 1),
    "starts": Input("BL", np.int64, 0),
    "ends": Input("BL", np.int32, 1),
}
BLANK = {"blank_index": (7, -8, 2**63 - 1, -(2**63))}
BEAM = {"beam_width": (0, -1, 2**31, 2**63 - 1), "top_paths": (0, -1, 17, 2**40)}

RAW_CALLS = {
    "ctc_loss": RawCall("SeqOps>CtcLoss", FRAMES | LABELS, BLANK),
    "ctc_loss_grad": RawCall("SeqOps>CtcLossGrad", SAVED, {}),
    "ctc_greedy_decode": RawCall("SeqOps>CtcGreedyDecode", FRAMES, BLANK),
    "ctc_beam_search_decode": RawCall("SeqOps>CtcBeamSearchDecode", FRAMES, BLANK | BEAM),
    "ctc_align": RawCall(
        "SeqOps>CtcAlign", FRAMES | LABELS, BLANK | {"wildcard_index": (0, 2**31)}
    ),
    "ctc_align_wildcards": RawCall(
        "SeqOps>CtcAlignWildcards", FRAMES | LABELS | {"wildcards": Input("BL", bool, 1)}, BLANK
    ),
    "ctc_confidences": RawCall("SeqOps>CtcConfidences", FRAMES | ALIGNMENT, BLANK),
    "ctc_used_frames": RawCall("SeqOps>CtcUsedFrames", FRAMES, BLANK),
    "ctc_errors": RawCall(
        "SeqOps>CtcErrors", FRAMES | LABELS | dict.fromkeys(["spellings", "spelling_limits"]), BLANK
    ),
}
