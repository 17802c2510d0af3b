import numpy as np

from tests.support.raw_calls import OUTSIDE, Input, RawCall

MASK = {"mask": Input("BT", bool, 1), "lengths": Input("B", np.int64, 1, OUTSIDE)}
# The limits must end at the number of values.
RAGGED = {
    "values": Input("3", np.int32, 1),
    "limits": Input("B", np.int64, 3, OUTSIDE),
    "positions": Input("L", bool, 0),
}
PROBABILITIES = {"probabilities": Input("BTC", np.float32, 1, (-1,)), "used": Input("BT", bool, 1)}

RAW_CALLS = {
    "length_mask": RawCall("SeqOps>LengthMask", MASK, {}),
    "pad_labels": RawCall("SeqOps>PadLabels", RAGGED, {}),
    "log_probabilities": RawCall("SeqOps>LogProbabilities", PROBABILITIES, {}),
}
