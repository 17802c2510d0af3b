"""By default, punctuation at a word's edge costs it no match, and is no part of its time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.text import reference
from tests.text.support import LETTERS, best, clean, frames_of, plain, texts
from tests.text.test_real_logits import noisy_speech
from tests.text.test_search import assert_exhaustive
from tests.text.test_transduce import read as transduce
from tf_seqops import NGramModel, TextDecoder

VOCABULARIES = {
    "letters": ["", " ", "a", "b", ","],
    "pieces": ["", "▁a", "▁,b", "a,", ",▁", "b"],
    "bytes": ["", "▁", "a", "b", "<0xC2>", "<0xB7>"],
    "Chinese": ["", "张", "伟", "a", ","],
}
MODELS = {
    "none": None,
    "bare": ["a", "b", "ab", "<unk>"],
    "marked": ["a", "b", "a,", ",a", "b,a", ",", "<unk>"],
}
OPTIONS = {
    "nothing else": {"beta": -1},
    "hotwords": {"hotwords": ["a", "b a", "ab"]},
    "marked hotwords": {"hotwords": ["a, b", ",a", "ab,", "b , b"], "hotword_score": 2},
    "lexicon": {"lexicon": ["a", "ab", "b,"]},
    "both": {"lexicon": ["a", ",b", "a,b"], "hotwords": ["ab", "b b"]},
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_every_text_has_its_score(kind, model, option):
    def respell(words):
        table = {"bytes": (",", "·"), "Chinese": ("b", "张")}.get(kind, ("", ""))
        return [word.replace(*table) for word in words]

    options = {k: respell(x) if isinstance(x, list) else x for k, x in OPTIONS[option].items()}
    words = MODELS[model]
    if kind == "Chinese":
        words = words and [x for x in words if "b" not in x] + ["b"]
        if option in ("marked hotwords", "lexicon", "both"):
            options |= {"lexicon": ["a", "张伟"], "hotwords": ["伟张"][: option != "lexicon"]}
    if kind == "pieces" and option == "marked hotwords":
        options["hotwords"].remove("b , b")
    assert_exhaustive(
        VOCABULARIES[kind], words and reference.random_model(respell(words), 2), options
    )


@pytest.mark.parametrize("others", [0, 300], ids=["few classes", "many"])
@pytest.mark.parametrize(
    "aid",
    [
        {"hotwords": ["Marta"]},
        {"hotwords": ["Marta hello"], "hotword_score": 9},
        {"lexicon": ["Hi", "Marta", "hello"]},
        {"language_model": ["Hi Marta hello"] * 9},
    ],
    ids=["hotword", "phrase", "lexicon", "model"],
)
def test_no_aid_deletes_a_comma(aid, others):
    if "language_model" in aid:
        aid = {"language_model": NGramModel.from_text(aid["language_model"]), "alpha": 2}
    classes = ["", "▁Hi", "▁Marta", ",", "▁hello", *(f"▁x{i}" for i in range(others))]
    decoder = TextDecoder(classes, **aid)
    logits = 20 * np.eye(len(classes), dtype="f")[None, [1, 2, 3, 4]]
    logits[0, 2, 0] = 20 - np.log(20)
    for result in decoder(logits), transduce(decoder, logits):
        assert texts(result.text) == ["Hi Marta, hello"]
    assert best(decoder.replace(punctuation=""), logits)[0] == ["Hi Marta hello"]


@pytest.mark.parametrize("piece", ['▁"Marta', "▁Marta,", '▁"Marta,"'])
def test_a_large_vocabulary_finds_a_hotword_in_a_piece_with_punctuation(piece):
    classes = ["", "▁Mark", piece, *(f"▁x{i}" for i in range(300))]
    logits = np.zeros([1, 1, len(classes)], "f")
    logits[0, 0, 1:3] = 30, 18
    found = TextDecoder(classes)(logits, hotwords=["Marta"]).text
    assert texts(found) == ["Mark"]
    found = TextDecoder(classes, hotword_score=15)(logits, hotwords=["Marta"]).text
    assert texts(found) == [piece[1:]]


def test_the_apostrophe_of_a_model_without_punctuation_is_a_letter():
    speech, decoder = noisy_speech()
    found = decoder(speech["logits"], speech["logit_length"], hotwords=["EDWARD", "MOTHER"])
    words = texts(found.words.values)
    assert "EDWARD'S" in words
    assert not {"EDWARD'", "MOTHER'"} & set(words)


def test_inside_a_word_it_is_a_letter():
    decoder = TextDecoder([*LETTERS, *"'.35"], hotwords=["don", "3"], hotword_score=1)
    said = ["don't", "3.5", "'don'", "3..."]
    found, scores = best(decoder, *clean(decoder, said, 30))
    assert found == said
    assert_allclose(scores, [0, 0, 1, 1], 0, 1e-5)


@pytest.mark.parametrize(
    ("punctuation", "times"),
    [
        (None, [[[3, 46, 53]], [[6, 51, 54]]]),
        (".«", [[[3, 46, 53]], [[6, 51, 54]]]),
        (".", [[[0, 46, 53]], [[6, 51, 54]]]),
        ("", [[[0, 46, 53]], [[45, 52, 54]]]),
    ],
)
@pytest.mark.parametrize("in_bytes", [False, True])
def test_it_is_no_part_of_a_words_time(punctuation, times, in_bytes):
    quote = ["<0xC2>", "<0xAB>"] if in_bytes else ["«", "_"]
    classes = ["", "▁", *LETTERS[2:], ".", *quote[: 1 + in_bytes]]
    decoder = TextDecoder(
        classes, punctuation=punctuation, **{"word_separator": "▁"} if not in_bytes else {}
    )
    logits = frames_of([*quote, *"_yes", *"_" * 38, *".▁a._.b.▁."], classes, margin=30)[None]
    logits[0, 44, 0] = 29  # The full stop is unsure.
    stream = decoder.stream()
    stream.feed(logits[0])
    text = "«yes. a..b. ."
    results = decoder(logits), stream.finish(), transduce(decoder, logits)
    for result in *results, decoder.align([text], logits):
        assert plain(result)[2:5] == [[text.split()], *times]
        assert_allclose(result.confidences[0, 0], 1 / (1 + np.exp(-1)), 1e-6)


def test_tuning_does_not_count_it():
    model = NGramModel.from_text(["the cat sat"] * 9)
    decoder = TextDecoder(LETTERS, language_model=model, alpha=0)
    logits = clean(decoder, ["the cot sat", "the cat sat"], [[[12]], [[11]]])[0].max(0)[None]
    assert best(decoder.tune(logits, None, ['"the, cat." sat!']), logits)[0] == ["the cat sat"]
