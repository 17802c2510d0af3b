"""The frames and confidences of words, and the ways between text and tokens."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.support.models import masked
from tests.support.runner import bad_value
from tests.text import reference
from tests.text.support import LETTERS, frames_of, plain, texts
from tf_seqops import TextDecoder

VOCABULARIES = {
    "letters": ["", " ", "é", "한"],
    "SentencePiece": ["", "▁a", "▁", "a", "aa▁a"],
    "WordPiece": ["", "a", "ab", "##b"],
    "equal and empty classes": ["", " ", "a", "a", ""],
}


@pytest.mark.parametrize("scale", [2, 40])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_words_have_the_frames_of_the_best_of_all_paths(kind, scale):
    vocabulary = VOCABULARIES[kind]
    pieces = reference.pieces_of(vocabulary)
    logits = scale * np.random.default_rng(0).standard_normal([5, len(vocabulary)], "f")
    paths = sorted(reference.every_path(logits, pieces, 0), key=lambda entry: entry[2])
    best = {text: (path, score) for text, path, score in paths}
    decoder = TextDecoder(vocabulary)
    result = plain(decoder.align(list(best), np.stack([logits] * len(best))))
    for (text, (path, score)), *row in zip(best.items(), *result, strict=True):
        assert (row[0], row[2]) == (text, text.split())
        assert_allclose(row[1], score, 1e-6, 1e-6)
        expected = np.reshape(reference.words_of_path(logits, pieces, 0, path), [-1, 3])
        assert_allclose(np.transpose(row[3:]), expected, 1e-5, 1e-30)
    read = plain(decoder(logits[None]))
    assert read[2:] == [[field[list(best).index(read[0][0])]] for field in result[2:]]


@pytest.mark.parametrize("scale", [0.5, 6])
def test_a_long_row_has_the_times_of_ctc_align(scale, dtype):
    """Flat logits keep the band so wide that the trail has to be made again."""
    random = np.random.default_rng(0)
    vocabulary = ["", *"abcdefg"]
    logits = tf.cast(scale * random.standard_normal([1, 2500, 8]), dtype)
    text = "".join(random.choice(vocabulary[1:], 700))
    decoder = TextDecoder(vocabulary, word_separator=None)
    result = decoder.align([text], logits)
    options = {"logits_time_major": False}
    expected = tf_seqops.ctc_align(decoder.encode([text]), logits, None, None, **options)
    assert texts(result.words) == [list(text)]
    assert_allclose(result.scores, expected.log_probs, 1e-6)
    assert_array_equal(result.starts.to_tensor(), expected.starts)
    assert_array_equal(result.ends.to_tensor(), expected.ends)
    confidences = tf_seqops.ctc_confidences(expected, logits, **options)
    assert_allclose(result.confidences.to_tensor(), confidences, 1e-5, 1e-12)


def test_a_long_rows_own_text_gets_the_times_of_an_exact_alignment():
    random = np.random.default_rng(0)
    path = "".join(random.choice([*"___ abc"], 6000))
    logits = (frames_of(path, margin=9) + 2 * random.standard_normal([6000, 28], "f"))[None]
    decoder = TextDecoder(LETTERS, lexicon=["a", "b", "c", "ab", "ca", "bc"], beam_width=8)
    read = decoder(logits)
    assert read.words.values.shape[0] > 500
    assert plain(read)[2:] == plain(decoder.align(read.text, logits))[2:]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("ab * ef", [(1, 4), (4, 11), (11, 14)]),
        ("* cd *", [(0, 7), (7, 9), (9, 15)]),
        (" ab\t* *  * ef", [(1, 4), (4, 6), (6, 8), (8, 11), (11, 14)]),
        ("ab * cd ef", [(1, 4), (4, 7), (7, 9), (11, 14)]),
        ("*", [(0, 15)]),
    ],
)
def test_a_wildcard_has_the_frames_between_its_neighbours(text, spans):
    result = TextDecoder(LETTERS).align([text], frames_of("_abb_ _cd _eef_")[None])
    texts_, _, words, starts, ends, confidences = (field[0] for field in plain(result))
    assert (texts_, words) == (" ".join(text.split()), text.split())
    assert list(zip(starts, ends, strict=True)) == spans
    assert [c == 0 for c in confidences] == [word == "*" for word in words]


def test_wildcards_of_other_forms():
    vocabulary = ["", " ", "a", "b", "*"]
    logits, decoder = frames_of("a*ba", vocabulary)[None], TextDecoder(vocabulary)
    assert decoder.align(["a <gap> a"], logits, wildcard="<gap>").ends.to_list() == [[1, 3, 4]]
    assert decoder.align(["a*ba"], logits).confidences[0, 0] > 0.99
    assert decoder.align(["*"], logits, wildcard=None).confidences[0, 0] > 0.99
    chinese = TextDecoder(["", "_", "你", "好", "吗"], word_separator=None).align(["你*你"], logits)
    assert (texts(chinese.words), chinese.ends.to_list()) == ([["你", "*", "你"]], [[1, 3, 4]])


def test_times_count_masked_frames():
    logits = masked(frames_of("xaxxb_ cx")[None], [[0, 1, 0, 0, 1, 1, 1, 1, 1]])
    text, _, _, starts, ends, _ = plain(TextDecoder(LETTERS)(logits, [8]))
    assert (text, starts, ends) == (["ab c"], [[1, 7]], [[5, 8]])


def test_texts_that_do_not_fit_their_frames():
    logits = np.stack([frames_of("ab")] * 4)
    logits[3, 0, 0] = np.nan
    text, scores, words, *_ = plain(TextDecoder(LETTERS).align(["aa", "", "ab", "ab"], logits))
    assert (text, words) == (["", "", "ab", ""], [[], [], ["ab"], []])
    assert_allclose(scores, [-np.inf, -24, 0, np.nan], 0, 1e-3)


@pytest.mark.parametrize(
    ("vocabulary", "text", "pieces"),
    [
        (["|", "a", "é"], " a\t\néa  a ", "a | é a | a"),
        (["▁", "▁a", "▁ab", "a", "b", "bc"], "abc ab ba", "▁a bc ▁ab ▁ b a"),
        (["a", "ab", "##b", "##c", "c"], "abbc c b", None),
        (["a", "ab", "##b", "##c", "c"], "abbc c", "ab ##b ##c c"),
        (["a", " ", "<td>"], "a<td>", "a <td>"),
    ],
)
def test_encode_takes_the_longest_piece_that_fits(vocabulary, text, pieces):
    vocabulary = ["", *vocabulary]
    decoder = TextDecoder(vocabulary, word_separator="|" if "|" in vocabulary else " ")
    if pieces is None:
        with bad_value(r"row 1 has 'b' \(U\+0062\) at position 7, which the vocabulary cannot"):
            decoder.encode(["", text])
        return
    tokens = decoder.encode(["", text])
    expected = [vocabulary.index(piece) for piece in pieces.split()]
    assert_array_equal(tokens, np.array([[-1] * len(expected), expected], np.int32), strict=True)
    assert texts(decoder.to_text(tokens)) == ["", " ".join(text.split())]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a ЖЯ", r"row 0 has 'Ж' \(U\+0416\) at position 2"), (b"a\xff", "Invalid formatting")],
)
def test_text_that_cannot_be_spelt(text, message):
    decoder = TextDecoder(LETTERS)
    with bad_value(message):
        decoder.encode([text])
    with bad_value(message):
        decoder.align([text], tf.zeros([1, 9, 28]))


def test_to_text_takes_every_form_of_tokens():
    decoder, rows = (
        TextDecoder(LETTERS),
        tf.ragged.constant([[1, 2, 0, 2, 1, 1, 3, 1], [], [-7, 4]]),
    )
    for tokens in (
        rows,
        rows.to_sparse(),
        rows.to_tensor(-1),
        tf.cast(rows.to_tensor(0), tf.float32),
    ):
        assert texts(decoder.to_text(tokens)) == ["aa b", "", "c"]
    for tokens in [[[2], [3]]], tf.sparse.from_dense([[[2], [3]]]):
        assert texts(decoder.to_text(tokens)) == [["a", "b"]]
    with bad_value("tokens: row 1, position 0 is 28, but the vocabulary has only 28 classes"):
        decoder.to_text([[2], [28]])
