"""Values that other libraries computed, under each framework."""

import json

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.frameworks.support import DATA, needs_data

pytestmark = needs_data


def cases(*names):
    found = [x for name in names for x in json.loads((DATA / f"{name}.json").read_text())["cases"]]
    assert found
    return found


def test_speech(framework):
    speech = np.load(DATA / "speech.npz")
    logits, lengths = speech["logits"], speech["logit_length"]
    loss, gradient = framework.with_gradients(
        lambda x, labels, *others: framework.ctc_loss(labels, x, *others),
        [logits],
        *(speech["labels"], speech["label_length"], lengths),
    )
    assert_allclose(loss, speech["loss"], 1e-6)
    assert_allclose(gradient, speech["grad"], 0, 1e-6)
    tokens = framework.run(framework.ops.ctc_greedy_decode, logits.swapaxes(0, 1), lengths).tokens
    texts = ["".join(speech["vocabulary"][x[x >= 0]]).replace("|", " ").strip() for x in tokens]
    assert texts == list(speech["greedy_text"])


def test_sentences_and_beams(framework):
    sentences, beams = np.load(DATA / "sentences.npz"), np.load(DATA / "beams.npz")
    inputs = sentences["token_embeddings"], sentences["attention_mask"]
    assert_allclose(framework.run(framework.ops.masked_mean, *inputs), sentences["pooled"], 0, 1e-6)
    names = "step_ids", "parent_ids", "max_sequence_lengths", "end_token"
    found = framework.run(framework.ops.gather_tree, *(beams[name] for name in names))
    assert_array_equal(found, beams["expected"])


def test_published_transducers(framework):
    for case in cases("transducer/warp_transducer", "transducer/nemo", "transducer/awni_simple"):
        options = {name: case[name] for name in ("durations", "sigma") if name in case}
        rows = [np.array(case[name]) for name in ("labels", "label_length", "logit_length")]
        names = ["am", "lm"] if "am" in case else ["logits"]

        def loss(*arrays, options=options | {"blank_index": case["blank"]}):
            *logits, labels, sizes, frames = arrays
            if len(logits) == 1:
                return framework.ops.transducer_loss(labels, *logits, sizes, frames, **options)
            return framework.ops.transducer_simple_loss(labels, *logits, sizes, frames, **options)[
                0
            ]

        found = framework.with_gradients(loss, [np.float32(case[name]) for name in names], *rows)
        for name, values in zip(["loss", *(f"grad_{x}" for x in names)], found, strict=True):
            assert_allclose(values, case["expected"][name], 0, case["atol"])
