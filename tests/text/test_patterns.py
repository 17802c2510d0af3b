"""A pattern allows the texts that `re.fullmatch` does, or is refused by name."""

import pickle
import re
import sys
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from seqops._text import pattern as automata
from tests.text.support import LETTERS, as_0_2_0_stored, frames_of, texts
from tf_seqops import TextDecoder
from tf_seqops._text.decoder import stored_decoder

needs_possessives = pytest.mark.skipif(sys.version_info < (3, 11), reason="`re` lacks them.")


def assert_as_in_python(pattern, letters, frames):
    decoder = TextDecoder(["", *letters], beam_width=9999, beam_threshold=np.inf)
    logits = tf.zeros([1, frames, len(letters) + 1])
    every = set(texts(decoder.n_best(logits, top_paths=9999)[0][0]))
    found, scores = decoder.replace(pattern=pattern).n_best(logits, top_paths=9999)
    matches = {text for text in every if re.fullmatch(pattern, text)}
    assert set(texts(found[scores > -np.inf])) == matches != set()


@pytest.mark.parametrize(
    "pattern",
    [
        *("a|ab", "a(bb)?", "a*?b?", r"\Aa\Z", "(?i)^A.", r"[^\sa]+", r"\w\ \w", "", "^a$|^b"),
        *("a?^b", r"a\n?", r"[\\A]?b", "(?x) a b # Two letters.", "(ab){,2}", "(|a)b", "(a*)*b"),
        *("(?i:A)B?b?", "(?i)A(?-i:B)?b?", r"(?P<name>a)(?#comment)\x62"),
    ],
)
def test_the_syntax_is_pythons(pattern):
    assert_as_in_python(pattern, " ab", 4)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\w+", r"\W+", r"\d+", r"\s?\S", r"(?a)\w+", r"(?a:\w)\w", "(?i)[ik]+", "[0-9--/]+"),
        *("[a&&k]+", "[[:alpha:]]", "[^[]+"),
    ],
)
def test_so_are_the_sets(pattern):
    assert_as_in_python(pattern, "a1-./&]\xb2\u0301\u0663\x1c\u0130\u0131\u212a", 2)


def test_braces_that_are_no_count_are_letters():
    vocabulary = ["", *"a{1, 2}"]
    decoder = TextDecoder(vocabulary, pattern="a{1, 2}")
    assert texts(decoder(frames_of("a{1, 2}", vocabulary)[None]).text) == ["a{1, 2}"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("a)|(b", "no regular expression: unbalanced"),
        (r"(a)\1", "has a back-reference"),
        ("a(?!b)", "has a look-around"),
        (r"a\b", r"has \\b"),
        pytest.param(r"a{2}+", "has a possessive repeat", marks=needs_possessives),
        pytest.param("a?+b", "has a possessive repeat", marks=needs_possessives),
        pytest.param("(?>a|ab)c", "has an atomic group", marks=needs_possessives),
        ("[ab]*a[ab]{14}", "over 10000 states"),
    ],
)
def test_what_no_automaton_can_follow_is_named(pattern, message):
    with pytest.raises(ValueError, match=message):
        TextDecoder(LETTERS, pattern=pattern)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern", [r"\A[[:alpha:]]+", "[a-z&&[^z]]+", pytest.param(r"\w{2}+", marks=needs_possessives)]
)
def test_a_pattern_that_an_earlier_version_stored_reads_as_it_did(pattern):
    decoder = stored_decoder(as_0_2_0_stored(pattern=pattern), None)
    for same in decoder, pickle.loads(pickle.dumps(decoder)), decoder.replace(hotwords=["cat"]):
        assert texts(same(frames_of("abcd")[None]).text) == ["abcd"]


def test_without_its_extra_a_pattern_says_what_to_install():
    missing = mock.patch("importlib.util.find_spec", return_value=None)
    with missing, pytest.raises(ModuleNotFoundError, match="pip install outlines-core"):
        TextDecoder(LETTERS, pattern="a pattern of no other test")


def test_a_pattern_that_explodes_is_stopped():
    with (
        mock.patch.object(automata, "_MOST_SECONDS", 0.5),
        pytest.raises(ValueError, match="takes"),
    ):
        TextDecoder(LETTERS, pattern="[ab]*a[ab]{40}")
