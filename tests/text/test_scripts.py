"""Scripts without spaces, normal forms and case."""

import collections
import itertools
import math
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.runner import raises
from tests.text import reference
from tests.text.support import LETTERS, clean, read_arpa, shared, texts
from tf_seqops import NGramModel, TextDecoder, Vocabulary


def read(decoder, likelier, other=None):
    """Reads logits in which the first text leads the second by 1, wherever they differ."""
    logits, _ = clean(decoder, [likelier, other or likelier], [[[12]], [[11]]])
    return texts(decoder(logits.max(0, keepdims=True)).text)[0]


def letters_of(*words):
    return ["", *sorted({" ", *"".join(words)})]


class TestWithoutSpaces:
    MIXED = ("", "▁call", "▁now", *"张章伟好")

    def test_chinese_beside_english_pieces(self):
        decoder = TextDecoder(self.MIXED)
        assert read(decoder, "call章伟 now", "call张伟 now") == "call章伟 now"
        assert (
            read(decoder.replace(hotwords=["张伟"]), "call章伟 now", "call张伟 now")
            == "call张伟 now"
        )
        logits, _ = clean(decoder, ["call张伟 now"])
        for result in decoder(logits), decoder.align(["call张伟 now"], logits):
            assert texts(result.words) == [["call", "张", "伟", "now"]]
            assert result.starts.to_list() == [[0, 2, 4, 6]]
        assert decoder.align(["call张* now"], logits).ends.to_list() == [[1, 3, 6, 7]]

    def test_a_model_of_chinese_words_needs_their_spaces(self):
        model = NGramModel.from_text(["张伟 好", "好 张伟"])
        decoder = TextDecoder(["", *" 张章伟好"], language_model=model)
        assert read(decoder, "章伟 好", "张伟 好") == "张伟 好"
        assert texts(decoder(clean(decoder, ["张伟 好"])[0]).words) == [["张伟", "好"]]
        with raises(ValueError, "such as '张伟', can never be read. Put spaces"):
            TextDecoder(["", *"张章伟好"], language_model=model)

    @pytest.mark.parametrize("classes", [[*"แมวกินปลา"], ["▁แม", "▁ก", "ว", "วก", "ิน", "ปลา", "ก"]])
    def test_a_thai_lexicon(self, classes):
        decoder = TextDecoder(["", *classes], word_separator=None, lexicon=["แมว", "กิน", "ปลา"])
        assert read(decoder, "แมวกินปลา") == "แมวกินปลา"
        assert read(decoder, "แมวก") == "แมว" or len(classes) == 7

    @pytest.mark.parametrize("others", [[], [" "], ["|"], ["▁", "▁แม", "▁ก", "วก", "ปลา"]], ids=str)
    def test_thai_words_match_any_run_by_default(self, others):
        decoder = TextDecoder(["", *"แมวกินปลา", *others])
        listed = decoder.replace(lexicon=["แมว", "กิน", "ปลา"])
        logits = clean(decoder, ["แมวกินปลา"])[0]
        stream = listed.stream()
        stream.feed(logits[0])
        for result in listed(logits), stream.finish():
            assert (texts(result.text), texts(result.words)) == (["แมวกินปลา"], [["แมวกินปลา"]])
        for helped in listed, decoder.replace(hotwords=["กิน"]):
            assert read(helped, "แมวกินปลา".replace("น", "ม"), "แมวกินปลา") == "แมวกินปลา"

    def test_latin_words_need_a_space_between_them(self):
        assert read(TextDecoder(["", *"catdog"], lexicon=["cat", "do"]), "catdo") == "cat"

    @pytest.mark.parametrize("settings", [{"word_separator": None}, {"kind": "words"}])
    @pytest.mark.parametrize("picked", [["t", "ʃ", "a"], ["tʃ", "a"]])
    def test_the_words_are_the_classes_that_were_picked(self, settings, picked):
        vocabulary = Vocabulary(["", "t", "ʃ", "tʃ", "a"], **settings)
        decoder = TextDecoder(
            vocabulary, language_model=NGramModel.from_text([" ".join(picked)] * 9)
        )
        assert [vocabulary[i] for i in decoder.encode([" ".join(picked)])[0]] == picked
        logits = np.float32([[[0, 9, 0, 9, 0], [9, 0, 9, 0, 0], [0, 0, 0, 0, 9]]])
        logits[0, :2] += 0.3 * np.eye(5)[[3, 0] if "t" in picked else [1, 2]]  # The other leads.
        assert texts(decoder(logits).words) == [picked]


@pytest.mark.parametrize(("own", "given"), [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("aid", ["lexicon", "hotwords", "language_model"])
@pytest.mark.parametrize(("right", "wrong"), [("việt nam", "viện nam"), ("한국 말", "한굴 말")])
def test_either_normal_form(own, given, aid, right, wrong):
    words = [unicodedata.normalize(given, right)]
    right, wrong = (unicodedata.normalize(own, text) for text in (right, wrong))
    value = NGramModel.from_text(words * 3) if aid == "language_model" else words
    assert read(TextDecoder(letters_of(right, wrong), **{aid: value}), wrong, right) == right


class TestCase:
    def test_turkish(self):
        classes = letters_of("izmir demir \u0131l\u0131k")
        decoder = TextDecoder(classes, ignore_case=True, lexicon=["İzmir", "demir", "ILIK"])
        assert read(decoder, "izmir") == "izmir"
        assert read(decoder, "ilik", "\u0131l\u0131k") == "\u0131l\u0131k"

    def test_elsewhere_a_capital_i_has_a_dot(self):
        decoder = TextDecoder(LETTERS, ignore_case=True, lexicon=["IAN", "İzmir"])
        assert read(decoder, "ian izmir") == "ian izmir"

    def test_only_case_is_merged(self):
        classes = letters_of("Wasser ßς ΟΔΟΣ οδοσ")
        decoder = TextDecoder(classes, ignore_case=True, lexicon=["wasser", "οδος"])
        assert read(decoder, "Wasser ΟΔΟΣ") == "Wasser ΟΔΟΣ"
        logits, _ = clean(decoder, ["Waßer"])
        assert "ß" not in texts(decoder(logits).text)[0]

    def test_every_spelling_keeps_its_ngrams(self):
        corpus = ["in New York"] * 6 + ["a new work", "a new day", "a new cat"] * 3
        decoder = TextDecoder(
            LETTERS, language_model=NGramModel.from_text(corpus), ignore_case=True
        )
        assert read(decoder, "in new work", "in new york") == "in new york"
        assert read(decoder, "a new york", "a new work") == "a new work"

    def test_the_spellings_of_a_word_add_up(self):
        spellings = {"a": ["a", "A", "a."], "b": ["B"], "ab": ["Ab", "aB,"]}
        model = reference.random_model(sum(spellings.values(), ["<unk>"]), 3, count=200)
        options = {"ignore_case": True, "punctuation": ".,", "unknown_offset": 0}
        classes, logits = ["", " ", "a", "b"], np.random.default_rng(0).normal(size=[1, 6, 4])
        decoder = TextDecoder(classes, language_model=read_arpa(model.arpa()), **options)
        wide = decoder.replace(beam_width=9999, beam_threshold=np.inf)
        found, scores = wide.n_best(logits, top_paths=50)
        expected = collections.defaultdict(float)
        for text, _, score in reference.every_path(logits[0], classes, 0):
            expected[text] += math.exp(score)
        for text, score in zip(texts(found[0]), scores[0], strict=True):
            ways = itertools.product(*(spellings.get(word, ["<unk>"]) for word in text.split()))
            terms = 0.5 * math.log(sum(10 ** model.score(way) for way in ways))
            assert_allclose(
                score, math.log(expected[text]) + terms + 1.5 * len(text.split()), 0, 1e-5
            )

    def test_words_in_the_wrong_case_do_not_vanish(self):
        words = ["Paris", "London", *["to", "the", "a", "of", "and", "in", "it", "is", "was", "he"]]
        for aid in {"lexicon": words}, {"language_model": NGramModel.from_text(words)}:
            with raises(
                ValueError, "2 of the .* such as 'London' or 'Paris'. Set ignore_case=True"
            ):
                TextDecoder(LETTERS, **aid)
            assert read(TextDecoder(LETTERS, ignore_case=True, **aid), "to paris") == "to paris"
        assert read(TextDecoder(LETTERS, lexicon=["Paris", "paris"]), "paris") == "paris"

    def test_handwriting_under_a_model_in_capitals(self):
        line, model = (
            np.load(shared("handwriting.npz")),
            NGramModel.from_arpa(shared("austen.arpa.gz")),
        )
        with raises(ValueError, "all in capitals.*ignore_case=True"):
            TextDecoder(line["vocabulary"], blank_index=-1, language_model=model)
        decoder = TextDecoder(
            line["vocabulary"], blank_index=-1, language_model=model, ignore_case=True
        )
        assert " friend of the family " in texts(decoder(line["logits"]).text)[0]


def test_a_corpus_with_punctuation():
    model = NGramModel.from_text(["the cat.", '"a dog, the cat."', "- ..."])
    decoder = TextDecoder([*LETTERS, "."], language_model=model, punctuation='.,"')
    assert read(decoder, "the cot.", "the cat.") == "the cat."


def test_other_spaces_and_line_ends(tmp_path):
    def arpa(sentences):
        NGramModel.from_text(sentences).to_arpa(tmp_path / "model.arpa")
        return (tmp_path / "model.arpa").read_text()

    clean_one = arpa(["the cat sat", "a dog"])
    assert arpa(["the\xa0cat\u202f sat\n", "a\u3000dog\r\n"]) == clean_one
    assert arpa([b"the cat sat\ra dog\r"]) == clean_one
    assert read(TextDecoder(LETTERS, lexicon=["the\xa0cat"]), "the cot", "the cat") == "the cat"
