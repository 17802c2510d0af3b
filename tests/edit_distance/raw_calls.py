import numpy as np

from tests.support.raw_calls import OUTSIDE, Input, RawCall

DENSE = {
    "hypotheses": Input("BT", np.int32, 1),
    "hypothesis_length": Input("B", np.int64, 1, OUTSIDE, optional=True),
    "hypothesis_limits": None,
    "references": Input("BL", np.int64, 2),
    "reference_length": None,
    "reference_limits": None,
    "spellings": None,
    "spelling_limits": None,
}
RAGGED = DENSE | {
    "references": Input("3", np.int64, 2),
    "reference_limits": Input("B", np.int64, 3, OUTSIDE, optional=True),
}

RAW_CALLS = {
    "edit_distance": RawCall("SeqOps>EditDistance", DENSE, {}),
    "edit_distance with ragged rows": RawCall("SeqOps>EditDistance", RAGGED, {}),
}
