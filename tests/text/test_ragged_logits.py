"""Rows of different lengths, as `predict` and users' own loops give them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_seqops
from tests.support.runner import bad_value, raises
from tests.text.support import LETTERS, frames_of, full_decoder, plain, texts

# The blank is last, so that padding with zeros would spell something.
CLASSES = [*LETTERS[:0:-1], "<blank>"]
TEXTS = ["the cat sat", "a", "", "the dog"]
ROWS = [frames_of(text)[:, ::-1].copy() for text in TEXTS]
LENGTHS = [len(text) for text in TEXTS]
RAGGED = tf.RaggedTensor.from_row_lengths(np.concatenate(ROWS), LENGTHS)
FORMS = {
    "ragged": RAGGED,
    "twice ragged": tf.ragged.constant([row.tolist() for row in ROWS]),
    "arrays": ROWS,
    "tensors": tuple(map(tf.constant, ROWS)),
    "an array of arrays": np.array(ROWS, object),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_decoder_takes_them(form):
    decoder, logits, dense = (
        full_decoder().replace(vocabulary=CLASSES),
        FORMS[form],
        RAGGED.to_tensor(),
    )
    assert (
        texts(decoder(logits).text) == texts(decoder.n_best(logits, top_paths=1)[0][:, 0]) == TEXTS
    )
    assert plain(decoder.align(TEXTS, logits)) == plain(decoder.align(TEXTS, dense, LENGTHS))
    labels = decoder.encode(TEXTS)
    for function in (
        tf_seqops.ctc_greedy_decode,
        tf_seqops.ctc_beam_search_decode,
        lambda x, n, **options: tf_seqops.ctc_align(labels, x, None, n, **options),
    ):
        expected = function(dense, LENGTHS, blank_index=-1, logits_time_major=False)
        tf.nest.map_structure(assert_array_equal, function(logits, None, blank_index=-1), expected)


def test_what_predict_gives_for_batches_of_different_lengths():
    decoder = full_decoder().replace(vocabulary=CLASSES)
    rows, spec = [row[None] for row in ROWS if len(row)], tf.TensorSpec([1, None, 28])
    dataset = tf.data.Dataset.from_generator(lambda: rows, output_signature=spec)
    model = keras.Sequential([keras.Input([None, 28]), keras.layers.Identity()])
    logits, expected = model.predict(dataset, verbose=0), list(filter(None, TEXTS))
    assert texts(decoder.tune(logits, None, expected)(logits).text) == expected
    assert texts(tf_seqops.layers.TextDecode(decoder)(logits)) == expected


def test_in_a_graph_and_with_shorter_lengths():
    decoder = tf_seqops.TextDecoder(CLASSES)
    specs = tf.RaggedTensorSpec([None, None, 28], ragged_rank=1), tf.TensorSpec([None], tf.int32)
    read = tf.function(lambda x, lengths: decoder(x, lengths).text, specs)
    assert texts(read(RAGGED, [7, 1, 0, 2])) == ["the cat", "a", "", "th"]
    with bad_value("logit_length: row 1 is 2, but that row has fewer frames"):
        decoder(RAGGED, [7, 2, 0, 2])
    with raises(ValueError, "same classes"):
        decoder([ROWS[0], ROWS[1][:, 1:]])
    with bad_value("differ in their classes"):
        decoder(tf.ragged.constant([[[0.0] * 28, [0.0] * 27]]))
