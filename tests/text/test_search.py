"""The search against every path of small inputs, and what it finds with a narrow beam."""

import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_seqops
from tests.text import reference
from tests.text.support import LETTERS, SENTENCES, doubtful, frames_of, plain, read_arpa, texts
from tf_seqops import NGramModel, TextDecoder, Vocabulary

WORDS = ["a", "b", "ab", "ba", "aab", "bb", "ss"]
MODELS = {
    None: None,
    "unigrams": reference.random_model([*WORDS, "<unk>"], 1),
    "trigrams": reference.random_model([*WORDS, "<unk>"], 3, count=150),
    "no <unk>": reference.random_model(WORDS, 2),
}
VOCABULARIES = {
    "letters": (["", " ", "a", "b"], {}),
    "blank last": (["b", "|", "a", "<pad>"], {"blank_index": -1, "word_separator": "|"}),
    "punctuation": (["", " ", "a", "b", ","], {"punctuation": ",."}),
    "SentencePiece": (["", "▁a", "▁", "a", "b", "ab▁b"], {}),
    "WordPiece": (["", "a", "ab", "##b", "##a"], {}),
    "equal and empty classes": (["", " ", "a", "a", "", "b"], {}),
    "any case": (["", " ", "a", "A", "B", "ß"], {"ignore_case": True}),
    "each class a word": (["", "a", "b", "c"], {"word_separator": None}),
}
OPTIONS = {
    "plain": (None, {}),
    "unigrams": ("unigrams", {"alpha": 0.9, "beta": -0.5, "unknown_offset": -1}),
    "trigrams": ("trigrams", {}),
    "no <unk>": ("no <unk>", {"alpha": 0.01}),
    "lexicon": (None, {"lexicon": ["a", "ab", "bba", "b"]}),
    "hotwords": (
        None,
        {"hotwords": ["a a", "a", "b a a", "ba", "a  a", "a b"], "hotword_score": 1},
    ),
    "default bonuses": ("trigrams", {"hotwords": ["a b", "bab", "aabba"]}),
    "pattern": (None, {"pattern": "(?i)a+ ?b|b,?|[ab]{3}"}),
    "everything": (
        "trigrams",
        {
            "lexicon": ["a", "ab", "bab"],
            "hotwords": ["b a", "aa"],
            "hotword_score": -2,
            "pattern": r"\S*( \S+)?",
        },
    ),
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_a_wide_beam_is_exhaustive(kind, option):
    (vocabulary, settings), (model_name, options) = VOCABULARIES[kind], OPTIONS[option]
    model, options = MODELS[model_name], settings | options
    if kind == "each class a word":  # No word of a model may then be longer than a class.
        model = model and reference.random_model(["a", "b"], model.order)
    assert_exhaustive(vocabulary, model, options)


# For "a" and "b", these have two characters that take several bytes, or that are each a word.
OTHER_SCRIPTS = {
    "byte fallback": (["", "▁", "<0xC3>", "<0xA9>", "<0xA0>", "▁é"], "éà", {}),
    "bytes": (["", "Ġ", "Ã", "©Ã", "ī", "ł"], "éà", {"kind": "byte_level", "ignore_case": True}),
    "bytes of punctuation": (["", "a", "b", "<0xC2>", "<0xB7>"], "ab", {"punctuation": "·"}),
    "Chinese": (["", " ", "张", "伟", "x"], "张伟", {}),
    "Chinese pieces": (["", "▁张", "张伟", "伟x", "▁x"], "张伟", {}),
    "Chinese in WordPiece": (["", "张", "伟", "##伟", "x", "##x"], "张伟", {}),
    "Chinese in bytes": (["", "å¼", "ł", "łä¼", "Ł", "Ġx"], "张伟", {"kind": "byte_level"}),
    "suffix": (["", "a@@", "b@@", "a", "ab"], "ab", {"kind": "suffix"}),
    "words": (["", "a", "b", "ab", "<s>"], "ab", {"kind": "words"}),
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("kind", OTHER_SCRIPTS)
def test_a_wide_beam_is_exhaustive_for_every_kind(kind, option):
    (classes, letters, settings), (model_name, options) = OTHER_SCRIPTS[kind], OPTIONS[option]

    def respell(value):
        return value.translate(str.maketrans("ab", letters)) if isinstance(value, str) else value

    model, options = MODELS[model_name], tf.nest.map_structure(respell, options)
    if model:
        words = ["a", "b", "x"] if "Chinese" in kind else WORDS[:-1]
        words = [unicodedata.normalize("NFD", respell(word)) for word in words]
        model = reference.random_model([*words, *["<unk>"] * ("no" not in option)], model.order)
    assert_exhaustive(classes, model, settings | options)


def assert_exhaustive(vocabulary, model, options):
    others = {name: value for name, value in options.items() if name != "kind"}
    decoder = TextDecoder(
        Vocabulary(vocabulary, kind=options["kind"]) if "kind" in options else vocabulary,
        language_model=model and read_arpa(model.arpa()),
        beam_width=10**4,
        beam_threshold=np.inf,
        **others,
    )
    lengths = [6 if len(vocabulary) < 5 else 5 if len(vocabulary) < 6 else 4, 3, 0]
    logits = 2 * np.random.default_rng(0).standard_normal([3, lengths[0], len(vocabulary)], "f")
    logits[1, 1, decoder.blank_index], logits[1:, 3:] = -np.inf, np.nan
    found, scores = decoder.n_best(logits, lengths, top_paths=10**3)
    best = decoder(logits, lengths)
    for row, length in enumerate(lengths):
        expected = reference.scores_of_texts(logits[row, :length], vocabulary, model, **options)
        count = len(expected)
        actual = dict(zip(texts(found[row, :count]), scores[row, :count].numpy(), strict=True))
        assert actual.keys() == expected.keys()
        assert_allclose([actual[text] for text in expected], list(expected.values()), 1e-6, 1e-5)
        assert list(actual.values()) == sorted(actual.values(), reverse=True)
        assert (texts(found[row, count]), scores[row, count]) == ("", -np.inf)
        assert (best.text[row], best.scores[row]) == (found[row, 0], scores[row, 0])
        assert "".join(texts(best.words[row])) == texts(best.text[row]).replace(" ", "")
    # A threshold may lose paths, but none that are near the best.
    _, narrow = decoder.replace(beam_threshold=30).n_best(logits, lengths, top_paths=10**3)
    assert_allclose(narrow[:, 0], best.scores, 0, 1e-4)


def test_every_instruction_set_and_type(simd, dtype):
    vocabulary = ["", " ", *(chr(0x4E00 + i) for i in range(35))]
    logits = tf.cast(4 * np.random.default_rng(0).standard_normal([1, 2, 37]), dtype)
    expected = reference.scores_of_texts(tf.cast(logits[0], tf.float64).numpy(), vocabulary)
    decoder = TextDecoder(vocabulary, beam_width=2000, beam_threshold=np.inf)
    found, scores = decoder.n_best(logits, top_paths=50)
    assert_allclose(scores[0], sorted(expected.values())[::-1][:50], 1e-6, 1e-6)
    assert_allclose(scores[0], [expected[text] for text in texts(found[0])], 1e-6, 1e-6)


@pytest.mark.parametrize("width", [1, 3, 20])
def test_a_narrow_beam_loses_paths_but_invents_none(width):
    vocabulary, model = ["", " ", "a", "b"], MODELS["trigrams"]
    decoder = TextDecoder(vocabulary, language_model=read_arpa(model.arpa()), beam_width=width)
    logits = 3 * np.random.default_rng(1).standard_normal([12, 5, 4], "f")
    result, right = decoder(logits), 0
    for row, text, score in zip(logits, texts(result.text), result.scores, strict=True):
        expected = reference.scores_of_texts(row, vocabulary, model)
        assert score <= expected[text] + 1e-5
        right += text == max(expected, key=expected.get)
    assert right == 12 or width < 20


def test_rounding_shuts_no_token_out_of_a_threshold_of_zero():
    model = read_arpa(MODELS["trigrams"].arpa())
    decoder = TextDecoder(["", " ", "a", "b"], language_model=model, beam_threshold=0)
    logits = 3 * np.random.default_rng(0).standard_normal([200, 30, 4], "f")
    assert plain(decoder(logits)) == plain(decoder.replace(beam_threshold=1e-7)(logits))


def test_a_full_beam_still_adds_up_the_paths_of_its_best_text():
    logits = 3 * np.random.default_rng(0).standard_normal([8, 30, 50], "f")
    decoder = TextDecoder(["", *(chr(0x4E00 + i) for i in range(49))], beam_threshold=np.inf)
    plain_search = tf_seqops.ctc_beam_search_decode(
        logits, None, beam_width=100, logits_time_major=False
    )
    assert np.all(decoder(logits).scores >= plain_search.log_probs[:, 0] - 0.05)


def test_each_aid_settles_a_doubt():
    logits, decoder = doubtful("the_ cot", "the_ cat"), TextDecoder(LETTERS)
    assert texts(decoder(logits).text) == ["the cot"]
    for aid in (
        {"language_model": NGramModel.from_text(SENTENCES)},
        {"lexicon": ["the", "cat"]},
        {"hotwords": ["the cat"]},
        {"hotwords": ["cot"], "hotword_score": -3},
        {"pattern": ".*at"},
    ):
        assert texts(decoder.replace(**aid)(logits).text) == ["the cat"], aid


def test_a_word_that_the_model_lacks_is_still_read():
    decoder = TextDecoder(LETTERS, language_model=NGramModel.from_text(SENTENCES))
    assert texts(decoder(frames_of("the quixotic cat")[None]).text) == ["the quixotic cat"]


def test_a_strong_hotword_is_found_against_the_logits():
    decoder = TextDecoder(LETTERS, hotwords=["kate"], hotword_score=60)
    assert texts(decoder(frames_of("a cate")[None]).text) == ["a kate"]


def test_words_that_differ_only_in_case_add_up():
    model = NGramModel.from_text(["Bill", "BILL", "BILL", "BILL a", "a BILL"], 1)
    decoder = TextDecoder(LETTERS, language_model=model, ignore_case=True, alpha=1, beta=0)
    result = decoder(frames_of("bil_l", margin=50)[None])
    assert texts(result.text) == ["bill"]
    assert_allclose(
        result.scores, [np.log(10 ** model.score("BILL") + 10 ** model.score("Bill"))], 1e-6
    )


@pytest.mark.parametrize(
    "rules",
    [
        {"pattern": "aa b|bbb"},
        {"pattern": "(ab){2,}a"},
        {"pattern": "a?"},
        {"lexicon": ["aab", "bb"]},
        {"lexicon": ["ab", "ba", "a"], "pattern": ".. .+"},
    ],
    ids=str,
)
@pytest.mark.parametrize("width", [1, 2])
def test_a_text_is_found_wherever_the_frames_allow_one(rules, width):
    vocabulary, random = ["", " ", "a", "b"], np.random.default_rng(0)
    logits = 20 * random.standard_normal([150, 7, 4], "f")
    logits[random.random(logits.shape) < np.linspace(0, 0.6, 150)[:, None, None]] = -np.inf
    lengths = random.integers(4, 8, 150)
    result = TextDecoder(vocabulary, beam_width=width, **rules)(logits, lengths)
    possible = 0
    for row, length, text, score in zip(
        logits, lengths, texts(result.text), result.scores.numpy(), strict=True
    ):
        # The prefixes, each with its last class, that the frames so far can spell.
        prefixes = {("", 0)}
        for frame in row[:length]:
            prefixes = {
                (prefix + vocabulary[c] * int(c != last), c)
                for prefix, last in prefixes
                for c in np.flatnonzero(frame > -np.inf)
            }
        spelt = {" ".join(prefix.split()) for prefix, _ in prefixes}
        allowed = {text for text in spelt if reference.text_terms(text, **rules) is not None}
        assert text in allowed if allowed else (text, score) == ("", -np.inf)
        assert np.isfinite(score) == bool(allowed)
        possible += bool(allowed)
    assert 20 < possible < 150


def test_a_pattern_is_not_led_into_a_dead_end():
    """The logits are sure of each space, after which this pattern could take no more digits."""
    vocabulary = ["", " ", *"0123456789"]
    decoder = TextDecoder(vocabulary, pattern=r"\d+", beam_width=4)
    assert texts(decoder(frames_of("1234 5678 90", vocabulary)[None]).text) == ["1234567890"]


def test_a_pattern_drops_the_least_sure_letter_however_early():
    logits = frames_of("xabc", margin=40)
    logits[0, 0] = 25
    assert texts(TextDecoder(LETTERS, pattern="...")(logits[None]).text) == ["abc"]


def test_a_long_pattern_is_met_by_the_least_likely_of_many_classes():
    vocabulary = ["", *(chr(0x4E00 + i) for i in range(3000)), "!"]
    logits = frames_of(vocabulary[1:41], vocabulary)
    logits[:, -1] = np.linspace(-31, -30, 40)
    decoder = TextDecoder(vocabulary, word_separator=None, pattern=".{1,60}!")
    assert texts(decoder(logits[None]).text) == ["".join(vocabulary[1:40]) + "!"]


@pytest.mark.parametrize("pieces", ["▁kathryn", "▁a ▁kathryn", "▁a ▁c ryn"])
def test_a_hotword_counts_in_full_for_the_piece_that_spells_it(pieces):
    vocabulary = ["", "▁a", "▁kathryn", "▁catherine", "▁c", "ryn", "atherine"]
    logits = frames_of(pieces.split(), vocabulary, margin=60)
    logits[-1, [3, 6]] = 40
    logits[-1, 3 if pieces.endswith(" ryn") else 6] = 0
    (text,) = texts(
        TextDecoder(vocabulary, hotwords=["catherine"], hotword_score=25)(logits[None]).text
    )
    assert text.split()[-1] == "catherine"


def test_a_date_is_completed_where_it_costs_least():
    vocabulary = ["", *"0123456789/"]
    logits = frames_of("12/_3/2024______", vocabulary, margin=40)
    logits[3, 1] = 20
    result = TextDecoder(vocabulary, pattern=r"^\d\d/\d\d/\d{4}$", beam_width=2)(logits[None])
    assert texts(result.text) == ["12/03/2024"]


def test_old_doubts_do_not_crowd_out_a_late_word():
    """Each early doubt is smaller than the last, which only the word after it settles."""
    model = NGramModel.from_text(["a b b a a", "c c c", "d e"] * 3, 2)
    early = np.concatenate([doubtful("a ", "b ", 0.1)] * 30, 1)
    logits = np.concatenate([early, doubtful("c_ e", "d_ e", 3)], 1)
    result = TextDecoder(LETTERS, language_model=model, alpha=2, beam_width=12)(logits)
    assert texts(result.text)[0].endswith(" d e")


def test_rows_without_a_result():
    logits = np.stack([frames_of("ab")] * 5)
    logits[1, 1, 5], logits[2, 0, 5], logits[3, 1] = np.nan, np.inf, -np.inf
    text, scores, words, *_ = plain(TextDecoder(LETTERS, pattern="ab")(logits, [2, 2, 2, 2, 1]))
    assert (text, words) == (["ab", "", "", "", ""], [["ab"], [], [], [], []])
    assert_allclose(scores, [0, np.nan, np.nan, -np.inf, -np.inf], 0, 1e-3)


def test_extreme_logits_keep_a_finite_score():
    logits = np.where(frames_of("ab") > 0, tf.float32.max, tf.float32.min)[None]
    result = TextDecoder(LETTERS, pattern="ba")(logits)
    assert plain(result)[:2] == [["ba"], [tf.float32.min]]


def test_a_row_does_not_depend_on_its_batch():
    logits = 4 * np.random.default_rng(0).standard_normal([40, 25, len(LETTERS)], "f")
    decoder = TextDecoder(LETTERS, language_model=NGramModel.from_text(SENTENCES), beam_width=8)
    together = plain(decoder(logits))
    for row in 0, 17, 39:
        assert plain(decoder(logits[row : row + 1])) == [[field[row]] for field in together]


@pytest.mark.parametrize("option", ["plain", "trigrams", "default bonuses", "everything"])
@pytest.mark.parametrize("kind", ["byte fallback", "Chinese pieces", "Chinese in bytes"])
def test_a_large_vocabulary_reads_as_the_few_classes_in_use_do(simd, kind, option):
    """Its classes are looked at only on demand, and most frames are read only once."""
    (classes, letters, settings), (model, options) = OTHER_SCRIPTS[kind], OPTIONS[option]
    options = tf.nest.map_structure(
        lambda x: x.replace("a", letters[0]) if isinstance(x, str) else x, options
    )
    options = {name: x for name, x in options.items() if name != "hotwords"} | {
        "hotwords": [letters]
    }
    model = model and NGramModel.from_text([" ".join(letters), f"{letters[0]} x {letters[0]}"])
    logits = 4 * np.random.default_rng(0).standard_normal([6, 30, len(classes)], "f")
    unused = ["b", *(f"q{i}" for i in range(1003))]
    wide = np.pad(logits, [(0, 0), (0, 0), (0, len(unused))], constant_values=-np.inf)
    results = [
        plain(
            TextDecoder(
                Vocabulary(names, kind=settings.get("kind", "sentencepiece")),
                language_model=model,
                **options,
            )(x)
        )
        for names, x in (
            (classes + unused[:1], wide[..., : len(classes) + 1]),
            (classes + unused, wide),
        )
    ]
    for small, large in zip(*results, strict=True):
        small, large = tf.nest.flatten(small), tf.nest.flatten(large)
        assert large == (small if isinstance(small[0], str) else pytest.approx(small, 1e-4))
