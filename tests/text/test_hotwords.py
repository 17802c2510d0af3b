"""Hotwords that a call brings, and those with bonuses of their own."""

import pickle
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.text_contenders import NAMES, hotwords
from tests.support.runner import bad_value, raises
from tests.text.support import LETTERS, best, clean, doubtful, frames_of, plain, read_arpa, texts
from tests.text.test_final_words import KINDS
from tests.text.test_real_logits import noisy_speech
from tests.text.test_search import MODELS, OPTIONS, VOCABULARIES
from tf_seqops import TextDecoder

COT = doubtful("a cot", "a cat")


def assert_same_as_in_the_constructor(decoder, more, logits):
    called = decoder.n_best(logits, top_paths=5, hotwords=more)
    made = decoder.replace(hotwords=[*decoder.hotwords, *more]).n_best(logits, top_paths=5)
    assert texts(called[0]) == texts(made[0])
    assert_array_equal(called[1], made[1])
    assert not np.array_equal(called[1], decoder.n_best(logits, top_paths=5)[1])


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("kind", ["letters", "punctuation", "SentencePiece", "any case"])
def test_they_equal_the_same_in_the_constructor(kind, option):
    (vocabulary, settings), (model, options) = VOCABULARIES[kind], OPTIONS[option]
    model = MODELS[model] and read_arpa(MODELS[model].arpa())
    decoder = TextDecoder(vocabulary, language_model=model, **settings | options)
    logits = 2 * np.random.default_rng(0).standard_normal([8, 12, len(vocabulary)], "f")
    assert_same_as_in_the_constructor(decoder, ["b", "a b", "abab", "bb  a", "", "ba"], logits)


@pytest.mark.parametrize("kind", KINDS)
def test_likewise_for_every_kind_of_vocabulary(kind):
    vocabulary, words, between, settings = KINDS[kind]
    decoder, words = TextDecoder(vocabulary, **settings), words.split()
    more = [words[1], between.join(words[2:]), words[0] + words[0][-1]]
    logits = clean(decoder, [between.join(words * 2)], 4)[0]
    assert_same_as_in_the_constructor(decoder, more, logits)


def test_likewise_on_real_speech():
    speech, decoder = noisy_speech()
    frames = speech["logits"], speech["logit_length"]
    expected = plain(decoder.replace(hotwords=hotwords(100))(*frames))
    assert plain(decoder.replace(hotwords=NAMES[:4])(*frames, hotwords=hotwords(100))) == expected


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("word", ["Café", "ΟΔΌΣ", "한글", "がぎ", "Việt", "Iş\u0131k", "Maß"])
def test_they_match_in_any_case_and_normal_form(word, form):
    spoken = word.replace("I", "\u0131").lower()
    decoder = TextDecoder(["", " ", *sorted(set(spoken))], ignore_case=True)
    logits = clean(decoder, [spoken])[0]
    scores = decoder(logits, hotwords=[unicodedata.normalize(form, word)]).scores
    assert scores[0] > 1 + decoder(logits).scores[0]


@pytest.mark.parametrize(
    ("given", "cats"),
    [
        (["cat"], [1, 1]),
        ({b"cat", "dog"}, [1, 1]),
        (np.array(["cat"]), [1, 1]),
        (tf.constant(["", "cat"]), [1, 1]),
        ([tf.constant("cat")], [1, 1]),
        ([], [0, 0]),
        (tf.constant([]), [0, 0]),
        ([["cat"], []], [1, 0]),
        ([[], []], [0, 0]),
        ([tf.constant(["dog"]), ("dog", "cat")], [0, 1]),
        (tf.constant([["", ""], ["cat", "dog"]]), [0, 1]),
        (tf.ragged.constant([["dog", "cat"], []]), [1, 0]),
        (tf.ragged.constant([[], []]), [0, 0]),
    ],
)
def test_every_form_of_them(given, cats):
    decoder, logits = TextDecoder(LETTERS), np.concatenate([COT, COT])
    expected = ["a cat" if x else "a cot" for x in cats]
    assert texts(decoder(logits, hotwords=given).text) == expected
    if tf.is_tensor(given) and given.dtype == tf.string:
        assert texts(tf.function(lambda x: decoder(logits, hotwords=x).text)(given)) == expected


def test_bad_ones():
    decoder = TextDecoder(LETTERS)
    for given, error, message in (
        ("cat", TypeError, "must list strings, but is one str"),
        ({"cat": 3}, TypeError, "give the dict to the decoder"),
        (["cat", ["dog"]], TypeError, "must list strings"),
        (tf.constant([1]), TypeError, "hotwords must be strings"),
        (tf.constant("cat"), ValueError, "must have shape hotwords or batch, hotwords"),
        ([[["cat"]]], ValueError, "must have shape"),
        ([["cat"], ["dog"]], ValueError, "differ in their batch axis: 2 and 1"),
    ):
        with raises(error, message):
            decoder(COT, hotwords=given)
    for given, message in (
        (["Cat"], "cannot spell 1 of the hotwords, such as 'Cat'.*ignore_case"),
        ([["b2"]], "row 0: The vocabulary cannot spell"),
        ([b"c\xc3"], "cannot spell"),
        (["a" * 1025], "an entry of 1025 characters"),
        (["a" * 1000] * 4200, "at most 4194304 characters"),
    ):
        with bad_value(message):
            decoder(COT, hotwords=given)


def test_a_dict_gives_each_its_own_bonus():
    plain_decoder, logits = TextDecoder(LETTERS), frames_of("a cat ran", margin=40)[None]
    decoder = plain_decoder.replace(hotwords={"cat": 4.0, "a": -1.5, "ran": None}, hotword_score=2)
    for reader in decoder, pickle.loads(pickle.dumps(decoder)):
        assert reader.hotwords == {"cat": 4, "a": -1.5, "ran": None}
        assert_allclose(reader(logits).scores, [4.5], 1e-6)
    assert_allclose(decoder.replace(hotword_score=3)(logits).scores, [5.5], 1e-6)
    assert_allclose(decoder(logits, hotwords=["cat", "a cat"]).scores, [6.5], 1e-6)
    assert best(plain_decoder.replace(hotwords={"cot": -2}), COT)[0] == ["a cat"]


def test_tune_chooses_the_bonus():
    """The hotword is 4 behind where it was spoken, and 6 behind where it was not."""
    logits = np.concatenate([doubtful("a cot", "a cat", lead) for lead in (4, 6)])
    decoder = TextDecoder(LETTERS, hotwords=["cat"])
    tuned = decoder.tune(logits, None, ["a cat", "a cot"])
    assert (tuned.hotword_score, texts(tuned(logits).text)) == (5, ["a cat", "a cot"])
    assert decoder.tune(logits, None, ["a cot"] * 2).hotword_score is None
    with raises(ValueError, "nothing to tune"):
        decoder.replace(hotwords={"cat": 1}).tune(logits, None, ["a cat", "a cot"])
