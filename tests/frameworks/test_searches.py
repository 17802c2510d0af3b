"""The two searches that only the Keras classes use."""

import importlib

import numpy as np
import pytest

from seqops._ops import search
from seqops._ops.options import to_options
from tests.ctc.reference import prefix_search
from tests.frameworks.support import draw_ctc, to_numpy
from tests.transducer import reference
from tests.transducer.support import Toy


def framework_of(harness):
    module = importlib.import_module(f"{harness.ops.__name__}._framework")
    return getattr(module, harness.ops.__name__.removeprefix("seqops.").upper())


def test_a_search_that_has_no_kernel_for_a_gpu_runs_on_the_cpu(not_tensorflow):
    logits, _, _, frames = draw_ctc()
    narrow = not_tensorflow.array(logits, "bfloat16")
    given = {"logits": narrow, "logit_length": not_tensorflow.array(frames), "beam_width": 3}
    call = framework_of(not_tensorflow).call
    found = to_numpy(call("CtcBeamSearchDecode", logits_time_major=False, **given))
    for row, time, tokens in zip(to_numpy(narrow), frames, found.tokens[:, 0], strict=True):
        assert list(tokens[tokens >= 0]) == prefix_search(row[:time], 3)[0][1]


@pytest.mark.parametrize(
    "options", [{}, {"topology": "modified", "blank_index": 2}, {"durations": [0, 1, 3]}], ids=str
)
def test_a_search_of_a_transducer(not_tensorflow, options):
    toy, lengths, array = Toy(5, **options), np.array([11, 0, 6]), not_tensorflow.array
    embedding, recurrence, head = map(array, (toy.embedding, toy.recurrence, toy.head))

    def predict(tokens, state):
        hidden = not_tensorflow.tanh(embedding[tokens] + state[0] @ recurrence)
        return hidden, [hidden]

    encoded, first = toy.frames(lengths), [array(np.zeros([3, toy.WIDTH], np.float32))]
    parts = predict, lambda x, y: not_tensorflow.tanh(x + y) @ head, first
    arguments = array(encoded), array(lengths), *parts, to_options(**options), 3
    found = to_numpy(search.greedy_tokens(framework_of(not_tensorflow), *arguments))
    assert (found >= 0).sum() > 5
    for tokens, frames, time in zip(found, encoded, lengths, strict=True):
        expected = reference.greedy(toy, frames[:time], max_tokens_per_frame=3, **options)[0]
        assert list(tokens[tokens >= 0]) == expected
