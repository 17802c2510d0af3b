"""Language models over the classes."""

import collections
import gzip
import math

import jiwer
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.ctc.reference import spell
from tests.support.runner import raises
from tests.text import reference
from tests.text.support import LETTERS, SENTENCES, clean, read_arpa, shared, texts
from tf_seqops import NGramModel, TextDecoder

PIECES = ["▁the", "▁c", "▁d", "▁s", "▁a", "at", "og", "ot", "▁ran", "▁on", "<blank>"]


def counted(classes, pieces, names):
    """The tokens that the model sees. A class of only a space counts between two letters."""
    seen, text, owed = [], "", None
    for c in filter(pieces.__getitem__, classes):
        if pieces[c] == " ":
            owed = names[c] if text[-1:].strip() else owed
        else:
            seen += [owed] * bool(owed and pieces[c][0] != " ") + [names[c]]
            owed = None
        text += pieces[c]
    return seen


@pytest.mark.parametrize("options", [{}, {"hotwords": ["ab"], "lexicon": ["a", "b"], "beta": -1}])
@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (["", " ", "a", "b", "<s>"], ["", "|", "a", "b", ""]),
        (["", "▁a", "▁", "a", "ab", "b"], None),
        (["", "a", "ab", "##b", "##a"], None),
        (["", "▁a", "<0xC3>", "<0xA9>", "b", "▁"], None),
    ],
)
def test_a_wide_beam_is_exhaustive(classes, names, options):
    names, pieces = names or classes, reference.pieces_of(classes)
    model = reference.random_model([*filter(None, names[:-2] + names[-1:]), "<unk>"], 3)
    logits = 2 * np.random.default_rng(0).standard_normal([5, len(classes)], "f")
    settings = options | {"unknown_offset": -1, "beam_width": 10**4, "beam_threshold": np.inf}
    decoder = TextDecoder(classes, language_model=read_arpa(model.arpa()), **settings)

    expected = collections.defaultdict(float)
    for text, path, score in reference.every_path(logits, pieces, 0):
        tokens = counted(spell(path, 0), pieces, names)
        log10 = model.score(tokens) - sum(token not in model for token in tokens)
        if (terms := reference.text_terms(text, **options)) is not None:
            terms += 0.5 * math.log(10) * log10 + decoder.beta * len(text.split())
            expected[text] += math.exp(score + terms)
    found, scores = (x[0, : len(expected)] for x in decoder.n_best(logits[None], top_paths=2000))
    assert sorted(texts(found)) == sorted(expected)
    assert_allclose(scores, np.log([expected[text] for text in texts(found)]), 1e-6, 1e-5)


def in_tokens(sentences, name_of):
    rows = TextDecoder(PIECES).encode(sentences).numpy()
    return NGramModel.from_text(" ".join(name_of(i) for i in row if i >= 0) for row in rows)


@pytest.mark.parametrize(
    "name_of", [PIECES.__getitem__, lambda i: chr(100 + i)], ids=["names", "NeMo"]
)
def test_a_model_over_pieces_settles_a_doubt(name_of):
    decoder = TextDecoder(PIECES, language_model=in_tokens(SENTENCES, name_of))
    tokens = decoder.encode(["the cot sat", "the cat sat"])
    logits = np.max(np.eye(len(PIECES))[tokens] * [[[12]], [[11]]], 0, keepdims=True)
    assert texts(decoder.replace(language_model=None)(logits).text) == ["the cot sat"]
    assert texts(decoder(logits).text) == ["the cat sat"]


def test_a_model_that_fits_neither_way():
    model = NGramModel.from_text(["▁t he ▁c at", "▁t he ▁do g"])
    with raises(ValueError, "one of tokens, but 4 of its 6 are no classes.*tokenizer"):
        TextDecoder(PIECES, language_model=model)
    with raises(ValueError, "can spell only 0"):
        TextDecoder(["", "▁x", "▁y"], language_model=in_tokens(SENTENCES, lambda i: chr(100 + i)))
    with raises(ValueError, "one of tokens, but"):
        TextDecoder(
            LETTERS, language_model=NGramModel.from_text(SENTENCES), language_model_unit="token"
        )
    with raises(ValueError, "language_model_unit is 'letter'"):
        TextDecoder(LETTERS, language_model_unit="letter")


def test_short_words_are_not_taken_for_tokens():
    decoder = TextDecoder(LETTERS, language_model=NGramModel.from_text(["a b", "b a a"]))
    logits, _ = clean(decoder, ["a b"], 2)
    scores = [
        decoder.replace(language_model_unit=x)(logits).scores[0] for x in (None, "word", "token")
    ]
    assert scores[0] == scores[1] != scores[2]


@pytest.mark.parametrize(("space", "gain"), [("|", 0.01), ("", 0)], ids=["with spaces", "without"])
def test_a_6_gram_over_letters_mends_noisy_speech(space, gain):
    """A model that never saw where words end can mend only their letters."""
    speech = np.load(shared("noisy_speech.npz"))
    with gzip.open(shared("austen.txt.gz"), "rt") as file:
        model = NGramModel.from_text((" ".join(space.join(line.split())) for line in file), 6)
    decoder = TextDecoder(speech["vocabulary"])

    def errors(decoder):
        read = texts(decoder(speech["logits"], speech["logit_length"]).text)
        return jiwer.wer(speech["transcripts"].tolist(), read)

    assert errors(decoder.replace(language_model=model)) < errors(decoder) - gain
