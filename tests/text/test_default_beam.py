"""The default beam finds what a wide one does, and the default scores do no harm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.text import reference
from tests.text.support import (
    LETTERS,
    SENTENCES,
    best,
    clean,
    doubtful,
    frames_of,
    joined,
    plain,
    read_arpa,
    texts,
)
from tests.text.test_transduce import read as transduce
from tf_seqops import NGramModel, TextDecoder

WIDE = {"beam_width": 3000, "beam_threshold": 70}
PIECES = ["", "▁", *"abcdef", *(f"▁{c}" for c in "abcdef"), "▁ab", "▁cde", "fa", "db", "e▁f"]


def test_a_rare_word_that_its_context_expects():
    ngrams = {"<s>": -99, "</s>": -1, "puerto": -5, "rico": -7, "is": -2, "<unk>": -7}
    ngrams |= {"puerto rico": -0.1}
    model = reference.Model({tuple(g.split()): (x, 0) for g, x in ngrams.items()}, 2)
    for offset in None, -10:
        decoder = TextDecoder(
            LETTERS, language_model=read_arpa(model.arpa()), unknown_offset=offset
        )
        text, score = best(decoder, *clean(decoder, ["puerto rico is"]))
        assert text == ["puerto rico is"]
        assert_allclose(score, reference.text_terms(text[0], model), 0, 0.01)


@pytest.mark.parametrize("vocabulary", [LETTERS[:8], PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("seed", range(8))
def test_the_default_beam_reads_what_a_wide_one_does(vocabulary, seed):
    """Each word has a few likely successors, so ending it gains far more than its 1-gram shows."""
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("abcdef"), random.integers(1, 7))) for _ in range(300)]
    successors = random.integers(len(words), size=[len(words), 2])

    def sentence():
        ids = [random.integers(len(words))]
        while len(ids) < 5:
            ids.append(random.choice(successors[ids[-1]]))
        return " ".join(words[i] for i in ids)

    decoder = TextDecoder(
        vocabulary,
        language_model=NGramModel.from_text([sentence() for _ in range(random.choice([20, 999]))]),
        alpha=[0.5, 0.5, 0, 1, 0.75, 1.5, 1, 2.5][seed],
        beta=[1.5, 1.5, 5, 3, -2, 0, 6.75, 1.5][seed],
        hotwords=["fade", "bead", "deaf cab", words[0]][: 4 * (seed % 2)],
    )
    logits, lengths = clean(decoder, [sentence() for _ in range(6)], 14)
    logits += random.uniform(-1, 1, logits.shape).astype(np.float32)
    (text, scores), (wide_text, wide_scores) = (
        best(x, logits, lengths) for x in (decoder, decoder.replace(**WIDE))
    )
    assert text == wide_text
    assert_allclose(scores, wide_scores, 0, 0.05)


@pytest.mark.parametrize(
    ("blank", "other", "lexicon", "score"),
    [
        (6, 8, ["planet", "plot"], -12),
        (6, 8, ["planet", "plot", "plo"], -12),
        (12, 4, ["planet"], -16),
    ],
)
def test_a_lexicon_mends_a_confident_misspelling(blank, other, lexicon, score):
    decoder = TextDecoder(LETTERS, lexicon=lexicon)
    logits = clean(decoder, ["plonet"], 20)[0]
    logits[0, ::2, 0], logits[0, 4, LETTERS.index("a")] = blank, other
    stream = decoder.stream()
    for frame in logits[0]:
        stream.feed(frame[None])
    for result in decoder(logits), stream.finish(), transduce(decoder, logits):
        assert texts(result.text) == ["planet"]
        assert_allclose(result.scores, score, 0, 0.05)


@pytest.mark.parametrize(
    ("said", "lexicon", "expected"),
    [("plo", ["pla", "plot"], "pla"), ("in side", ["in", "inside", "a"], "inside")],
    ids=["at the end", "in the word before"],
)
def test_a_lexicon_mends_what_only_later_frames_show_to_be_wrong(said, lexicon, expected):
    decoder = TextDecoder(LETTERS, lexicon=lexicon)
    logits = clean(decoder, [said], 20)[0]
    logits[0, :, LETTERS.index("t")] = -9
    assert best(decoder, logits)[0] == [expected]


@pytest.mark.parametrize(("before", "inside"), [(90, 110), (0, 210), (0, 1000)])
def test_a_lexicon_mends_a_word_with_a_pause_in_it(before, inside):
    decoder = TextDecoder(LETTERS, lexicon=["planet", "plot"])
    logits = frames_of("_" * before + "plo" + "_" * inside + "net", margin=20)
    logits[before + 2, LETTERS.index("a")] = 8
    stream = decoder.stream()
    for chunk in np.array_split(logits, 9):
        stream.feed(chunk)
    assert texts(decoder(logits[None]).text) == texts(stream.finish().text) == ["planet"]


@pytest.mark.parametrize("vocabulary", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("seed", range(6))
def test_the_default_beam_mends_the_misspellings_that_a_wide_one_does(vocabulary, seed):
    random = np.random.default_rng(seed)
    letters = [x for x in vocabulary if x.isalpha() and len(x) == 1]
    count = [10, 300, 3000][seed % 3]
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(count)]

    def misspell(word):
        """About half of the words lose a letter, gain one, or have one replaced."""
        place, lost, gained = random.integers([len(word), 2, 2])
        wrong = word[:place] + random.choice(letters)[:gained] + word[place + lost :]
        return wrong if random.random() < 2 / 3 else word

    sentences = [random.choice(words, 4) for _ in range(999)]
    model = NGramModel.from_text(map(" ".join, sentences)) if seed % 2 else None
    decoder = TextDecoder(vocabulary, lexicon=words, language_model=model)
    logits, lengths = clean(decoder, [" ".join(map(misspell, x)) for x in sentences[:4]], 20)
    logits += random.normal(0, 2, logits.shape).astype(np.float32)
    logits[..., 0] += np.where(logits[..., 0] < 10, random.uniform(0, 10), 0)
    (text, scores), (wide_text, wide_scores) = (
        best(x, logits, lengths)
        for x in (decoder, decoder.replace(beam_width=3000, beam_threshold=200))
    )
    assert text == wide_text
    assert_allclose(scores, wide_scores, 0, 0.05)

    row = np.concatenate([x[:length] for x, length in zip(logits, lengths, strict=True)])
    stream, pieces = decoder.stream(), []
    for chunk in np.array_split(row, 30):
        stream.feed(chunk)
        pieces.append(stream.take())
    assert joined([*pieces, stream.finish()])[2:] == plain(decoder(row[None]))[2:]


@pytest.mark.parametrize(
    "settings", [{"hotword_score": 40}, {"hotword_score": 40, "beam_width": 1}]
)
def test_a_bonus_that_is_only_promised_prunes_nothing(settings):
    logits = 5 * doubtful("maria rose", "mariannose", 0.5)
    decoder = TextDecoder(LETTERS, hotwords=["mariannex", "maria rosemary"], **settings)
    assert best(decoder, logits)[0] == ["maria rose"]


@pytest.mark.parametrize("width", [1, 2])
def test_a_narrow_beam_finds_a_text_wherever_the_frames_have_a_path(width):
    random = np.random.default_rng(0)
    logits = 9 * random.standard_normal([2000, 8, 4], "f")
    logits[random.random(logits.shape) < 0.45] = -np.inf
    model = read_arpa(reference.random_model(["a", "b", "ab", "bba"], 2).arpa())
    aids = {"language_model": model, "beta": 12, "hotwords": ["ab a"], "hotword_score": 15}
    decoder = TextDecoder(["", " ", "a", "b"], beam_width=width, beam_threshold=1, **aids)
    has_path = np.isfinite(logits).any(2).all(1)
    assert 1000 < has_path.sum() < 2000
    np.testing.assert_array_equal(np.isfinite(best(decoder, logits)[1]), has_path)


def test_only_a_beam_that_is_not_given_grows_with_the_weights():
    decoder = TextDecoder(LETTERS, language_model=NGramModel.from_text(SENTENCES))
    beams = [
        (x.beam_width, x.beam_threshold)
        for x in (
            decoder,
            decoder.replace(alpha=1),
            decoder.replace(alpha=1, beam_width=7, beam_threshold=2),
            decoder.replace(alpha=1, language_model=None),
        )
    ]
    assert beams == [(100, 9), (400, 14), (7, 2), (100, 9)]


@pytest.mark.parametrize("unknown", [None, "-100", "-inf", "-0.5"])
def test_unknown_words_stay_apart_whatever_the_model_says_of_them(unknown):
    """SRILM writes no <unk> by default, and with an open vocabulary a very likely one."""
    ngrams = reference.kneser_ney(SENTENCES, 2).ngrams
    del ngrams["<unk>",]
    ngrams |= {("<unk>",): (unknown, 0)} if unknown else {}
    model = read_arpa(reference.Model(ngrams, 2).arpa())
    decoder, truth = TextDecoder(LETTERS, language_model=model), "the zany yak of it ran"
    assert best(decoder, *clean(decoder, [truth], 8))[0] == [truth]


def test_a_context_that_expects_unknown_words_makes_none_up():
    ngrams = {"<s>": -99, "</s>": -1, "<unk>": -20, "call": -2, "me": -2, "now": -2}
    ngrams |= {"call <unk>": -0.3}
    model = reference.Model({tuple(g.split()): (x, 0) for g, x in ngrams.items()}, 2)
    decoder = TextDecoder(LETTERS, language_model=read_arpa(model.arpa()))
    truth = ["call bob now", "call me now"]
    for beam in decoder, decoder.replace(**WIDE):
        assert best(beam, *clean(beam, truth))[0] == truth


def test_a_long_hotword_mends_what_a_short_one_may_not():
    decoder = TextDecoder(LETTERS, hotwords=["al", "elinor"])
    logits = np.concatenate([doubtful("as____", "al____", 3), doubtful("eliner", "elinor", 5)])
    assert best(decoder, logits)[0] == ["as", "elinor"]


@pytest.mark.parametrize(
    ("word", "bonuses"),
    [
        ("ann", [2.4, 0.7, 0.1, 0.01]),
        ("lucy", [4, 2.4, 0.7, 0.1]),
        ("elinor", [6, 6, 4.6, 2.4]),
        ("willoughby", [6, 6, 4.6, 2.4]),
    ],
)
def test_the_default_bonuses_are_those_in_the_docs(word, bonuses):
    decoder = TextDecoder(LETTERS)
    frames = clean(decoder, [word], margins=30)
    others = [f"z{a}{b}{c}" for a in "abcdefghij" for b in "abcdefghij" for c in "abcdefghij"]
    for count, bonus in zip([1, 10, 100, 1000], bonuses, strict=True):
        favoured = decoder.replace(hotwords=[word, *others[: count - 1]])
        assert best(favoured, *frames)[1][0] == pytest.approx(bonus, rel=0.05)


def test_however_long_a_hotword_is_its_bonus_overturns_no_sure_letter():
    decoder = TextDecoder(LETTERS, hotwords=["internationale"])
    assert best(decoder, *clean(decoder, ["international"]))[0] == ["international"]
