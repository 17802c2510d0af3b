"""A decoder's arguments, its other methods, and its behaviour with damaged tables."""

import copy
import itertools
import pickle
import warnings
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from seqops._text.base import search_of
from tests.support.runner import raises, run_python
from tests.text.support import (
    LETTERS,
    SENTENCES,
    as_0_2_0_stored,
    doubtful,
    frames_of,
    full_decoder,
    plain,
    texts,
)
from tf_seqops import NGramModel, TextDecoder
from tf_seqops._runtime import library
from tf_seqops._text.decoder import stored_decoder

MODEL = NGramModel.from_text(SENTENCES)
CAPITALS = [name.upper() for name in LETTERS]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"vocabulary": []}, ValueError, "blank_index is 0, but vocabulary has 0 classes"),
        ({"vocabulary": {"", "a"}}, TypeError, "a name for each class, but is set"),
        ({"vocabulary": {"": 0, "a": 2}}, ValueError, "be 0, 1, 2 and so on"),
        ({"vocabulary": ["", 1]}, TypeError, "entry of vocabulary must be a string"),
        ({"word_separator": "|"}, ValueError, "'|', which is not in the vocabulary"),
        ({"language_model": "lm.arpa"}, TypeError, "NGramModel.from_arpa"),
        ({"lexicon": "words.txt"}, TypeError, "lexicon must be an iterable of strings"),
        ({"lexicon": []}, ValueError, "lexicon has no words"),
        ({"lexicon": {"cat": 3}}, TypeError, "dict, whose values would be lost"),
        ({"hotwords": {"cat": 1001}}, ValueError, "bonus of 'cat' is 1001.0, but must lie within"),
        ({"hotwords": {"cat": "3"}}, TypeError, "bonus of 'cat' must be a number"),
        ({"alpha": np.nan}, ValueError, "alpha is nan"),
        ({"beta": "1"}, TypeError, "beta must be a number"),
        ({"unknown_offset": -np.inf}, ValueError, "unknown_offset is -inf"),
        ({"beam_threshold": -10}, ValueError, "must be from 0 to inf"),
        ({"beam_width": 0}, ValueError, "beam_width is 0"),
        ({"hotwords": ["a" * 1025]}, ValueError, "hotwords has an entry of 1025 characters"),
        ({"lexicon": ["a " + "b" * 1025]}, ValueError, "lexicon has a word of 1025 characters"),
        ({"hotwords": itertools.repeat("a" * 999)}, ValueError, "at most 4194304 characters"),
        ({"lexicon": itertools.repeat("a " * 999)}, ValueError, "at most 33554432 characters"),
        ({"vocabulary": itertools.repeat("a" * 9)}, ValueError, "at most 4194304 characters"),
        (
            {"vocabulary": CAPITALS, "lexicon": ["cat"]},
            ValueError,
            "only 0 of .*'cat'.*ignore_case",
        ),
        (
            {
                "vocabulary": CAPITALS,
                "language_model": NGramModel.from_text([*SENTENCES, "I c d e"]),
            },
            ValueError,
            "only 1 of the language model's 11 words.*ignore_case",
        ),
    ],
)
def test_bad_settings(arguments, error, message):
    with pytest.raises(error, match=message):
        TextDecoder(**{"vocabulary": LETTERS} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"hotwords": ["cat", "Kate"]},
            "cannot spell 1 of the hotwords, such as 'Kate'.*ignore_case",
        ),
        ({"lexicon": ["a", "Cat"]}, "1 of the lexicon's 2 words in their case, such as 'Cat'"),
        (
            {"word_separator": None, "language_model": NGramModel.from_text(["a b cat"])},
            "1 of the language model's words, such as 'cat'",
        ),
        ({"pattern": "[0-9]+"}, "can spell no text that matches"),
        (
            {"vocabulary": ["", "|", "a"], "word_separator": " "},
            "No class ends a word.*word_separator",
        ),
        ({"vocabulary": ["", *LETTERS[2:]], "language_model": MODEL}, "No class ends a word"),
    ],
)
def test_settings_that_would_have_no_effect_are_refused_unless_they_were_stored(arguments, message):
    with pytest.raises(ValueError, match=message):
        TextDecoder(**{"vocabulary": LETTERS} | arguments)
    stored = as_0_2_0_stored(**arguments)
    model = stored.pop("language_model", None)
    decoder = stored_decoder(stored, model)
    assert search_of(pickle.loads(pickle.dumps(decoder))).settings == search_of(decoder).settings


def test_single_words_need_no_separator():
    vocabulary = ["", *LETTERS[2:]]
    decoder = TextDecoder(vocabulary, language_model=NGramModel.from_text(["cat", "dog"]))
    logits = np.maximum(frames_of("cot", vocabulary), frames_of("cat", vocabulary, 11.5))
    assert texts(decoder(logits[None]).text) == ["cat"]


@pytest.mark.slow
def test_too_much_text_is_refused_before_it_is_decoded():
    code = """
        import resource, pytest, tensorflow as tf, tf_seqops
        decoder, text = tf_seqops.TextDecoder(["", "a"]), tf.constant(["a" * (2**28 + 1)])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        align = lambda text: decoder.align(text, tf.zeros([1, 1, 2]))
        for method in decoder.encode, tf.function(decoder.encode), align:
            with pytest.raises(tf.errors.InvalidArgumentError, match="at most 268435456"):
                method(text)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < before + 2**19
    """
    run_python(code=code)


def test_arguments_as_users_have_them():
    logits = doubtful("the_ cot", "the_ cat")
    expected = plain(TextDecoder(LETTERS, lexicon=["the", "cat"])(logits))
    by_name = {name: i for i, name in reversed(list(enumerate(LETTERS)))}
    lines = iter(["\ufeffTHE\r\n", "\r\n", b"Cat"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for vocabulary in (
            by_name,
            "_" + "".join(LETTERS),
            [None, *LETTERS[1:]],
            tf.constant(LETTERS),
        ):
            decoder = TextDecoder(vocabulary, lexicon=np.array(["the", "cat"]))
            assert plain(decoder(logits.astype(np.float64), np.array([[8.0]]))) == expected
        assert plain(TextDecoder(LETTERS, lexicon=lines, ignore_case=True)(logits)) == expected


def test_bad_logits():
    decoder = TextDecoder(LETTERS)
    with raises(ValueError, "must have shape batch, time, 28.* a guess could shift every id"):
        decoder(tf.zeros([1, 2, 29]))
    with raises(ValueError, "logits must have shape batch, time, classes"):
        decoder(tf.zeros([2, 28]))
    with raises(ValueError, "texts .* and logits .* differ in their batch axis"):
        decoder.align(["a"], tf.zeros([2, 3, 28]))
    with raises(tf.errors.InvalidArgumentError, "logit_length: row 0 is 3"):
        decoder(tf.zeros([1, 2, 28]), [3])
    with raises(ValueError, "top_paths is 101"):
        decoder.n_best(tf.zeros([1, 2, 28]), top_paths=101)


def test_probabilities_are_refused_or_read():
    logits, decoder = doubtful("the_ cot", "the_ cat"), full_decoder()
    probabilities = tf.nn.softmax(logits)
    methods = (
        lambda d, x: d(x).scores,
        lambda d, x: d.n_best(x, top_paths=2)[1],
        lambda d, x: d.align(["the cat"], x).scores,
        lambda d, x: d.tune(x, None, ["the cat"]).alpha,
        lambda d, x: (stream := d.stream()).feed(x[0]) and stream.finish().scores,
    )
    for method in methods:
        with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match="softmax"):
            method(decoder, probabilities)
        read = method(decoder.replace(from_logits=False), probabilities)
        np.testing.assert_allclose(read, method(decoder, logits), 0, 1e-5)
    assert decoder.replace(from_logits=True)(probabilities).scores < -10


@pytest.mark.parametrize("shape", [[0, 3], [2, 0], [0, 0]])
def test_empty_dimensions(shape):
    batch, decoder, logits = shape[0], TextDecoder(LETTERS), tf.zeros([*shape, 28])
    nothing = [[""] * batch, [0] * batch, *[[[]] * batch] * 4]
    assert plain(decoder(logits)) == plain(decoder.align([""] * batch, logits)) == nothing
    assert decoder.n_best(logits, top_paths=3)[0].shape == [batch, 3]
    assert decoder.to_text(decoder.encode([""] * batch)).shape == [batch]


def test_replace_shares_the_model_and_leaves_the_original():
    decoder, logits = full_decoder(), doubtful("the_ cot", "the_ cat")
    before = plain(decoder(logits))
    for changes in (
        {"alpha": 0, "beam_width": 5},
        {"hotwords": ["cot"], "hotword_score": 20},
        {"unknown_offset": 9},
    ):
        other = decoder.replace(**changes)
        assert other.language_model is decoder.language_model
        assert plain(other(logits)) == plain(full_decoder(**changes)(logits)) != before
    for same in decoder, pickle.loads(pickle.dumps(decoder)), copy.deepcopy(decoder):
        assert plain(same(logits)) == before
    with pytest.raises(TypeError, match="no argument alfa"):
        decoder.replace(alfa=1)
    with pytest.raises(AttributeError):
        decoder.alpha = 1


def test_tune_finds_weights_without_errors():
    """The first row needs an alpha above about 0.2, and the second one below about 0.7."""
    logits = np.concatenate([doubtful("the cot", "the cat", 5), doubtful("the rat", "the cat", 11)])
    logits[1, 4, LETTERS.index("r")] = 19
    truth = ["the cat", "the rat"]
    decoder = TextDecoder(LETTERS, language_model=MODEL, alpha=2, unknown_offset=-10)
    assert texts(decoder(logits).text) != truth
    tuned = decoder.tune(logits, None, truth)
    assert texts(tuned(logits).text) == truth
    again = tuned.tune(logits, None, truth)
    assert (again.alpha, again.beta) == (tuned.alpha, tuned.beta)
    with pytest.raises(ValueError, match="cannot spell most of them"):
        decoder.tune(logits, None, ["THE CAT", "THE RAT"])
    with pytest.raises(ValueError, match="Without a language_model"):
        TextDecoder(LETTERS).tune(logits, None, truth)


def test_where_the_kernels_cannot_run_it_says_so():
    decoder, logits = TextDecoder(LETTERS), tf.zeros([1, 2, 28])
    with tf_seqops.portable(), pytest.raises(RuntimeError, match="has no portable path"):
        decoder(logits)
    with pytest.raises(RuntimeError, match="XLA cannot compile strings"):
        tf.function(lambda x: decoder(x).scores, jit_compile=True)(logits)
    with pytest.raises(RuntimeError, match="stream works only eagerly"):
        tf.function(lambda: decoder.stream() and None)()
    with (
        mock.patch.multiple(library, loaded=None, failure="Reinstall."),
        pytest.raises(RuntimeError, match=r"needs the kernels.* Reinstall\."),
    ):
        TextDecoder(LETTERS)


@pytest.mark.parametrize(
    ("table", "place", "value"),
    [
        ("language_model", 0, 7),
        ("language_model", slice(60, None), 2**30),
        ("letters", (slice(None), 2), 999),
        ("piece_limits", 3, 999),
        ("words", (slice(None), 2), 999),
        ("words", (slice(None), 3), 999),
        ("words", (slice(None), 4), 999),
        ("word_log_probs", slice(None), np.inf),
        ("phrases", (slice(None), 1), -5),
        ("phrases", (slice(None), 3), 999),
        ("pattern", 0, 999),
    ],
)
def test_a_damaged_table_is_an_error(table, place, value):
    decoder = copy.deepcopy(full_decoder())
    logits = frames_of("the dog zed")[None]
    assert texts(decoder(logits).text) == ["the dog zed"]
    (variable,) = (v for v in decoder.variables if v.name == f"{table}:0")
    values = variable.numpy().copy()
    values[place] = value
    variable.assign(values)
    with raises(
        tf.errors.InvalidArgumentError, f"{table.replace('_', '.')} is damaged|model is damaged"
    ):
        decoder(logits)
