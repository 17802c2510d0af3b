"""`align` on transcripts as people write them, and as long as they come."""

import itertools
import unicodedata
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from seqops._text import written
from tests.support.runner import bad_value
from tests.text.support import LETTERS, clean, frames_of, plain, shared, texts
from tests.text.test_real_logits import austen, noisy_speech, one_row
from tf_seqops import TextDecoder, Vocabulary

PAUSE = "_" * 1000


def spans(text, path, vocabulary=LETTERS, **settings):
    result = TextDecoder(vocabulary, **settings).align([text], frames_of(path, vocabulary)[None])
    (whole,), _, (words,), (starts,), (ends,), _ = plain(result)
    assert whole == " ".join(text.split())
    return list(zip(words, starts, ends, strict=True))


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("“Hello,” SAID he.", "hel_lo said he", [(0, 6), (7, 11), (12, 14)]),
        ("town. 5 were", f"town {PAUSE}five were", [(0, 4), (1005, 1009), (1010, 1014)]),
        ("town. 5 were", f"town five {PAUSE}were", [(0, 4), (5, 9), (1010, 1014)]),
        ("Hi. - Ok.", f"hi {PAUSE}ok", [(0, 2), (1003, 1003), (1003, 1005)]),
        ("Hi ... Ok !", f"hi {PAUSE}ok__", [(0, 2), (2, 2), (1003, 1005), (1005, 1005)]),
        ("Gate B27", "gate b twenty seven__", [(0, 4), (5, 19)]),
        ("5, 6", f"_five {PAUSE}six_", [(1, 5), (1006, 1009)]),
        ("(25) 1000 %", "_twenty thousand percent", [(1, 7), (8, 16), (17, 24)]),
        ("the 4th", "the fourth", [(0, 3), (4, 10)]),
        ("a 5 b", "a___b", [(0, 1), (1, 1), (4, 5)]),
        ("well-known", "wel_l known", [(0, 11)]),
        ("well-known", "wel_lknown", [(0, 10)]),
        ("Café STRAßE ﬁn", "cafe stras_se fin", [(0, 4), (5, 13), (14, 17)]),
        ("to Σοφία now", "to sofia now", [(0, 2), (3, 8), (9, 12)]),
        ("\ufeff— ¿Si?", "__si", [(2, 2), (2, 4)]),
        ("...", "___", [(0, 0)]),
    ],
)
def test_each_word_gets_the_frames_of_its_speech(text, path, expected):
    assert spans(text, path) == [(x, *y) for x, y in zip(text.split(), expected, strict=True)]


def test_what_is_written_and_not_spoken_costs_nothing():
    decoder, logits = (
        TextDecoder([*LETTERS, *",.'"]),
        frames_of("it's a dog", [*LETTERS, *",.'"])[None],
    )
    said = decoder.align(["it's a dog"], logits)
    result = decoder.align(["'It\u2019s - a, DOG...'"], logits)
    assert result.scores == said.scores
    assert result.ends.to_list() == [[4, 5, 6, 10]]
    assert min(result.confidences[0]) > 0.99


def test_punctuation_that_the_model_writes_belongs_to_its_word():
    vocabulary = [*LETTERS, *",.*23"]
    assert spans("Yes, no.", "yes__, no", vocabulary) == [("Yes,", 0, 3), ("no.", 7, 9)]
    assert spans("Yes, no.", "yes__, no", vocabulary, punctuation="")[0] == ("Yes,", 0, 6)
    assert spans("7, no", "seven__, no", vocabulary) == [("7,", 0, 5), ("no", 9, 11)]
    assert spans("2 * 3", "2 __*_ 3", vocabulary) == [("2", 0, 1), ("*", 4, 5), ("3", 7, 8)]
    decoder, logits = TextDecoder(vocabulary), frames_of("2 abc 3", vocabulary)[None]
    assert decoder.align(["2 * 3"], logits, wildcard="*").ends.to_list() == [[1, 6, 7]]


@pytest.mark.parametrize(
    ("vocabulary", "spoken"),
    [
        (
            ["", "▁", "▁the", "▁The", "▁caf", "é", "▁five", ".", "▁is", "s", "▁wel", "l"],
            "The café is five",
        ),
        (["", "the", "caf", "##e", "is", "five", ",", "."], "the cafe , is five ."),
        (["", "the", "caf", "##e\u0301", "is", "five", ",", "."], "the cafe\u0301 is five"),
        (Vocabulary(["", "THE", "CAFÉ", "IS", "FIVE"], kind="words"), "THE CAFÉ IS FIVE"),
        (["", "▁", "▁the", "▁caf", "<0xC3>", "<0xA9>", "▁is", "▁five"], "the café is five"),
    ],
    ids=["SentencePiece", "WordPiece", "accents apart", "words", "bytes"],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_every_kind_of_vocabulary(vocabulary, spoken, form):
    decoder, text = TextDecoder(vocabulary), unicodedata.normalize(form, '"THE CAFÉ, is 5."')
    logits = clean(decoder, [spoken])[0]
    result, read = decoder.align([text], logits), decoder(logits)
    assert texts(result.words) == [text.split()]
    heard = [x[0] not in ",." for x in texts(read.words)[0]]
    assert result.starts.to_list() == [read.starts[0].numpy()[heard].tolist()]
    assert result.scores[0] > -2


WHOLE_WORDS = {
    "letters": [*LETTERS, *",'\""],
    "SentencePiece": ["", "▁the", "▁wo", "▁man", "man", "kind", "▁saw", "▁go", ",", "'s", '▁"'],
    "WordPiece": ["", "the", "wo", "man", "##man", "##kind", "saw", "go", "##,", "##'s", '"'],
    "suffix": ["", "the", "wo@@", "man", "man@@", "kind", "saw", "go", ",", "'s", '"@@'],
}


@pytest.mark.parametrize("kind", WHOLE_WORDS)
@pytest.mark.parametrize("longer", ["woman", "mankind", "man's"])
@pytest.mark.parametrize("rest", ["the man go", "man", "the man, go", '"man go'])
@pytest.mark.parametrize("written", ["* man *", "25 man 7"])
def test_a_word_between_wildcards_is_not_found_inside_a_longer_one(kind, longer, rest, written):
    decoder = TextDecoder(WHOLE_WORDS[kind])
    logits = clean(decoder, [f"the {longer} saw {rest}"])[0]
    read, found = decoder(logits), decoder.align([written], logits)
    place = [x.strip('",') for x in texts(read.words)[0]].index("man")
    assert (found.starts[0, 1], found.ends[0, 1]) == (read.starts[0, place], read.ends[0, place])
    assert found.confidences[0, 1] > 0.99


def test_a_word_that_is_only_inside_a_longer_one_has_no_confidence():
    speech = np.load(shared("speech.npz"))
    row = next(i for i, text in enumerate(speech["transcripts"]) if "SELFISH" in text)
    decoder = TextDecoder(speech["vocabulary"])
    logits = speech["logits"][[row] * 3, : speech["logit_length"][row]]
    found = decoder.align(["* SELFISH *", "* FISH *", "* SELF *"], logits)
    whole, *parts = found.confidences.to_tensor()[:, 1]
    assert whole > 0.9
    assert max(parts) < 0.01


def test_a_word_that_no_pieces_spell_takes_its_speech():
    decoder = TextDecoder(Vocabulary(["", "the", "cat", "sat"], kind="words"))
    result = decoder.align(["The cats sat"], clean(decoder, ["the cat sat"])[0])
    assert (result.starts.to_list(), result.confidences[0, 1]) == ([[0, 2, 4]], 0)


@pytest.mark.parametrize("separator", [{}, {"word_separator": None}], ids=["pieces", "classes"])
def test_chinese(separator):
    vocabulary = ["", *"你好吗二十五"] if separator else ["", *"你好吗二十五", "▁ok"]
    found = spans("你好\uff0c 25 吗\uff1f", "你好___二十五_吗", vocabulary, **separator)
    assert found == [
        ("你", 0, 1),
        ("好", 1, 2),
        ("\uff0c", 2, 2),
        ("25", 5, 8),
        ("吗", 9, 10),
        ("\uff1f", 10, 10),
    ]


def test_a_transcript_in_the_wrong_script():
    with bad_value(r"row 1 has 'П' \(U\+041F\) at position 4.*most of its letters.*wrong script"):
        TextDecoder(LETTERS).align(["a", "OK, Привет"], np.stack([frames_of("ok privet")] * 2))


def spoilt(sentences, fault):
    others = austen()[1000:1100]
    return {
        "none": sentences,
        "wrong": [others[i] if i % 7 == 3 else x for i, x in enumerate(sentences)],
        "missing": [x for i, x in enumerate(sentences) if i % 7 != 3],
        "extra": [f"{x} {others[i]}" if i % 7 == 3 else x for i, x in enumerate(sentences)],
        "at the ends": [others[0], *sentences[1:-2]],
        "gaps": ["*" if 5 < i < 15 else x for i, x in enumerate(sentences)],
    }[fault]


@pytest.mark.parametrize("fault", ["none", "wrong", "missing", "extra", "at the ends", "gaps"])
def test_a_long_row_has_the_times_of_the_exact_alignment(fault):
    speech, decoder = noisy_speech()
    frames, sentences = one_row()
    logits, text = (
        frames[None, : speech["logit_length"][:30].sum()],
        " ".join(spoilt(sentences[:30], fault)),
    )
    result = decoder.align([text], logits)
    with mock.patch.object(written, "SLACK", 0):
        assert plain(result) == plain(decoder.align([text], logits))
    with mock.patch.object(written, "SLACK", 1):  # This shows that the row is not a small one.
        assert fault in ("none", "gaps") or plain(result) != plain(decoder.align([text], logits))


def test_speech_that_repeats_itself_keeps_its_copies_apart():
    decoder, (frames, sentences) = noisy_speech()[1], one_row()
    once = decoder.align([" ".join(sentences)], frames[None])
    result = decoder.align([" ".join(sentences * 10)], np.tile(frames, [1, 10, 1]))
    expected = once.starts.values.numpy() + len(frames) * np.arange(10)[:, None]
    assert result.starts.to_list() == [expected.ravel().tolist()]
    assert_allclose(result.scores, 10 * once.scores, 1e-2)


def test_a_long_row_finds_a_path_whenever_there_is_one():
    random = np.random.default_rng(0)
    text = " ".join("".join(random.choice([*"abcdefg"], 4)) for _ in range(500))
    decoder = TextDecoder(LETTERS)
    needed = len(text) + sum(a == b for a, b in itertools.pairwise(text))
    logits = random.standard_normal([3, 9000, 28], "f")
    logits[2, :6000, 1:] = -np.inf
    scores = decoder.align([text] * 3, logits, [needed, needed - 1, 9000]).scores
    assert np.isfinite(scores).tolist() == [True, False, True]
