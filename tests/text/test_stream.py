"""A stream reads what one call does, and survives what goes wrong with a chunk."""

import copy
import gc
import pickle
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests.text.support import LETTERS, doubtful, frames_of, full_decoder, plain
from tf_seqops import NGramModel, TextDecoder


@pytest.mark.parametrize("cuts", [[], [0, 0, 1, 30], range(60)], ids=["whole", "uneven", "1"])
def test_it_reads_the_same_however_the_frames_are_cut(cuts, dtype):
    noise = 3 * np.random.default_rng(0).standard_normal([60, 28])
    logits = tf.cast(frames_of("the_ dog_ sat_ on_ _" * 3) + noise, dtype).numpy()
    decoder = full_decoder()
    stream, end = decoder.stream(), 0
    for chunk in np.split(logits, cuts):
        end += len(chunk)
        assert stream.feed(chunk) == decoder.stream().feed(logits[:end])
    assert plain(stream.finish()) == plain(decoder(logits[None]))


def test_later_frames_may_change_an_earlier_word():
    model = NGramModel.from_text(["a b", "c d"] * 3, 2)
    stream = TextDecoder(LETTERS, language_model=model, alpha=2).stream()
    assert stream.feed(doubtful(" a ", " c ")[0]) == "a"
    assert stream.feed(frames_of("d_ ")) == "c d"


def test_it_outlives_its_decoder_and_ends_once():
    stream = TextDecoder(["", " ", "é", "😀"], lexicon=["é😀"]).stream()
    assert stream.feed(9 * np.eye(4)[[2, 3, 1, 2]]) == "é😀 é"
    with pytest.raises(ValueError, match=r"shape \[time, 4\], but has \(1, 1, 4\)"):
        stream.feed(np.zeros([1, 1, 4]))
    stream.finish()
    with pytest.raises(RuntimeError, match="has finished"):
        stream.feed(np.zeros([1, 4]))


def test_no_frames():
    assert plain(TextDecoder(LETTERS).stream().finish()) == [[""], [0], *[[[]]] * 4]


def assert_goes_on(stream):
    """For a stream that has been fed "the " and nothing else that counts."""
    assert stream.feed(frames_of("dog")) == "the dog"
    assert plain(stream.finish()) == plain(full_decoder()(frames_of("the dog")[None]))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((1, 5), np.nan, "frame 1 holds NaN"),
        ((2, 0), np.inf, r"frame 2 holds \+inf"),
        (1, -np.inf, "frame 1 holds only -inf"),
        (slice(None), 1 / 28, "softmax"),
    ],
)
def test_a_bad_chunk_raises_and_is_left_out(place, value, message):
    stream, chunk = full_decoder().stream(), frames_of("cat")
    stream.feed(frames_of("the "))
    chunk[place] = value
    with pytest.raises(ValueError, match=message):
        stream.feed(chunk)
    assert_goes_on(stream)


def test_an_interrupted_chunk_is_left_out():
    stream = full_decoder().stream()
    stream.feed(frames_of("the "))
    # Python acts on a signal as soon as the kernel returns.
    with (
        mock.patch("seqops._text.stream.strings_of", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        stream.feed(frames_of("cat"))
    assert_goes_on(stream)


@pytest.mark.parametrize(
    "make_copy", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_goes_on_by_itself(make_copy):
    stream = full_decoder().stream()
    stream.feed(frames_of("the "))
    twin = make_copy(stream)
    assert stream.feed(frames_of("cat")) == "the cat"
    del stream
    gc.collect()
    assert_goes_on(twin)
