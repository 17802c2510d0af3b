"""Text in either normal form of Unicode gives the same result."""

import unicodedata

import numpy as np
import pytest
import tensorflow as tf

from tests.support.runner import bad_value
from tests.text.support import best, clean, texts
from tf_seqops import TextDecoder, Vocabulary, error_rate
from tf_seqops._vocabulary.normal_forms import to_nfc

FORMS = "NFC", "NFD"
# Arabic has a mark that composes past another, and NFC takes Hindi's U+0958 apart.
WORDS = ["café", "Việt", "한국", "が", "\u0623\u064e\u0628", "\u0958\u0932"]


def test_composing_is_unicodedatas():
    random = np.random.default_rng(0)
    letters = [*"aeoAuﬁ ", *"".join(WORDS), *"\u0300\u0301\u0302\u0308\u0313\u031b\u0323\u0345"]
    letters += "\u03b1\u1f82\u212b\u0344\u1112\u1161\u11ab\u0cc6\u0cc2\u0cd5\u0654\u0627\uf900"
    strings = ["".join(random.choice(letters, random.integers(7))) for _ in range(5000)]
    strings += [unicodedata.normalize("NFD", chr(code)) for code in range(0xD800)]
    for some in strings, [], [""], ["\u0301"]:
        codes = to_nfc(tf.strings.unicode_decode(tf.constant(some, tf.string), "UTF-8"))
        found = texts(tf.strings.unicode_encode(codes, "UTF-8"))
        assert found == [unicodedata.normalize("NFC", x) for x in some]


@pytest.mark.parametrize("own", FORMS)
@pytest.mark.parametrize("given", FORMS)
def test_encode(own, given):
    expected = [unicodedata.normalize(own, x) for x in [*WORDS, " ".join(WORDS), ""]]
    vocabulary = Vocabulary(["", *sorted(set("".join(expected)))])
    in_a_graph = tf.function(vocabulary.encode, [tf.TensorSpec([None], tf.string)])
    for encode in vocabulary.encode, in_a_graph:
        tokens = encode([unicodedata.normalize(given, x) for x in expected])
        assert texts(vocabulary.to_text(tokens)) == expected
    with bad_value("row 0 has 'ß'"):
        vocabulary.encode([unicodedata.normalize(given, "éß")])


@pytest.mark.parametrize("given", FORMS)
@pytest.mark.parametrize("classes", [["ê", "\u0323"], ["ẹ", "\u0302"], ["\u0958"]], ids=ascii)
def test_encode_with_classes_in_neither_form(classes, given):
    text = unicodedata.normalize(given, "".join(classes))
    tokens = Vocabulary(["", *classes]).encode([text])
    assert tokens.numpy().tolist() == [[1, 2][: len(classes)]]


def test_a_text_that_can_be_spelt_stays_as_it_is():
    vocabulary = Vocabulary(["", "e", "\u0301", "é", "a", "\u0300"])
    tokens = vocabulary.encode(["e\u0301", "é", "à"])
    assert tokens.numpy().tolist() == [[1, 2], [3, -1], [4, 5]]


@pytest.mark.parametrize(("own", "given"), [("NFC", "NFC"), ("NFC", "NFD"), ("NFD", "NFC")])
def test_a_pattern(own, given):
    allowed, others = ["caféé", "cafè", "한", "x"], ["cafe", "cafée", "ê"]
    said = [unicodedata.normalize(own, x) for x in allowed + others]
    pattern = unicodedata.normalize(given, "caf(é+|[àè])|[하-핳]|xê?")
    decoder = TextDecoder(["", *sorted(set("".join(said)))], pattern=pattern)
    found = best(decoder, *clean(decoder, said))[0]
    assert [x == y for x, y in zip(found, said, strict=True)] == [True] * 4 + [False] * 3


@pytest.mark.parametrize("others", ["", "é"])
@pytest.mark.parametrize("pattern", ["[cafe\u0301]+", "cafe\u0301?"])
def test_a_pattern_may_name_an_accent_that_is_a_class(pattern, others):
    decoder = TextDecoder(["", *"cafe\u0301", *others], pattern=pattern)
    assert best(decoder, *clean(decoder, ["cafe", "cafe\u0301"]))[0] == ["cafe", "cafe\u0301"]


def test_a_pattern_over_all_of_hanguls_syllables_and_classes_of_their_letters():
    letters = set(unicodedata.normalize("NFD", "".join(map(chr, range(0xAC00, 0xD7A4)))))
    decoder = TextDecoder(["", *sorted(letters)], pattern="[가-힣]{1,3}")
    found = best(decoder, *clean(decoder, ["한국어", "한국어다"]))[0]
    assert [len(unicodedata.normalize("NFC", x)) for x in found] == [3, 3]
    assert found[0] == unicodedata.normalize("NFD", "한국어")


def test_bytes_may_spell_a_pattern_in_either_form():
    said = ["café", "cafe\u0301"]
    classes = ["", "▁", *"cafe", *(f"<0x{x:02X}>" for x in "é\u0301".encode())]
    decoder = TextDecoder(classes, pattern=said[1])
    assert best(decoder, *clean(decoder, said))[0] == said


@pytest.mark.parametrize(("unit", "rate"), [("word", 1 / 6), ("character", 1 / 22)])
@pytest.mark.parametrize("read", FORMS)
@pytest.mark.parametrize("true", FORMS)
def test_error_rate(unit, rate, read, true, path):
    text = " ".join(WORDS)
    hypothesis = unicodedata.normalize(read, text.replace("ệ", "o"))
    assert error_rate(hypothesis, unicodedata.normalize(true, text), unit=unit) == rate
