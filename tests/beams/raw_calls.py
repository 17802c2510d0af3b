import numpy as np

from tests.support.raw_calls import OUTSIDE, Input, RawCall

TREE = {
    "step_ids": Input("TBW", np.int32, 0),
    # Only the last step's parents are always followed.
    "parent_ids": Input("TBW", np.int64, 0, OUTSIDE, read_at=(-1, 1, 0)),
    "max_sequence_lengths": Input("B", np.int64, 2**62, optional=True),
    "end_token": Input("", np.int64, 9, (2**31, -(2**31) - 1)),
}

# No value is an error in a step: a bad one marks its row.
STEP = {
    "logits": Input("BWC", np.float32, 0),
    "status": Input("BW", np.int64, 2),
    "lengths": Input("BW", np.int64, 1),
    "log_probs": Input("BW", np.float32, 0),
    "end_tokens": Input("E", np.int64, 1),
    "prompt": Input("BP", np.int32, -1, optional=True),
    "sequences": Input("BWL", np.int64, 0, optional=True),
    "min_length": Input("", np.int64, 0),
    "max_length": Input("", np.int64, 9),
    "length_penalty": Input("", np.float32, 1),
}

# With the default beam_width, there may be one slot or two.
SLOTS = Input("B2", np.int64, 0)
FOLLOW = dict.fromkeys(["tokens", "parents", "status"], SLOTS)
FOLLOW["sequences"] = Input("B1L", np.int64, 0, optional=True)
RESULTS = {
    "status": SLOTS._replace(value=1),
    "lengths": SLOTS._replace(value=1),
    "log_probs": Input("B2", np.float32, 0),
    "end_tokens": Input("E", np.int64, 1, OUTSIDE, read_at=(0,)),
    "prompt": Input("BP", np.int32, -1, (-2, 7), optional=True),
    "length_penalty": Input("", np.float32, 1, (np.nan, np.inf)),
    "history": Input("TB22", np.int64, 1),
    "steps": Input("", np.int32, 2),
    "vocabulary": Input("", np.int64, 7, (0, 1)),
}
WIDTH = {"beam_width": (0, -1, 3, 2**62)}

RAW_CALLS = {
    "beam_follow": RawCall("SeqOps>BeamFollow", FOLLOW, WIDTH),
    "beam_results": RawCall("SeqOps>BeamResults", RESULTS, WIDTH),
    "gather_tree": RawCall("SeqOps>GatherTree", TREE, {}),
    "beam_step": RawCall(
        "SeqOps>BeamStep", STEP, {"no_repeat_ngram_size": (-1,), "keep_finished": (True,)}
    ),
}
