"""`TextDecoder.for_transducer`: its n best, its alignment, its tuning and its streams."""

import collections
import copy

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.support.runner import raises
from tests.text import reference
from tests.text.support import LETTERS, SENTENCES, doubtful, frames_of, joined, plain, texts
from tests.transducer.reference import every_label
from tests.transducer.support import Toy
from tf_seqops import NGramModel, TextDecoder, Vocabulary

PIECES = ["", "▁a", "b", "▁the", "▁", "ca", "t", "."]
MODEL = NGramModel.from_text(SENTENCES)


def of_toy(decoder, toy, **options):
    predict, join, _ = toy.arguments(np.zeros([1, 1, 1]))
    return decoder.for_transducer(
        predict, join, lambda batch: toy.arguments(tf.zeros([batch]))[2], **options
    )


def of_logits(decoder, **options):
    """Takes logits as the frames of a transducer whose predictor says nothing."""

    def predict(tokens, state):
        return tf.zeros([tf.size(tokens), 1]), state

    return decoder.for_transducer(predict, tf.add, lambda _: (), topology="modified", **options)


def pieces_of(advance, state, chunks):
    """Returns what each chunk hands out, and the size of each state."""
    pieces, sizes = [], []
    for i, chunk in enumerate(chunks, 1):
        final, _, state = advance(state, chunk, tf.constant(i == len(chunks)))
        pieces.append(final)
        sizes.append(len(state.numpy()))
    return pieces, sizes


def traced(reader, width):
    spec = tf.TensorSpec
    return tf.function(
        reader.advance, [spec([], tf.string), spec([None, width]), spec([], tf.bool)]
    )


def assert_same(pieces, whole):
    text, score, *words = joined(pieces)
    expected = plain(whole)
    assert [text, *words[:3]] == [expected[0], *expected[2:5]]
    assert_allclose(score, expected[1], 1e-5)
    assert_allclose(words[3], expected[5], 1e-5)


def test_the_n_best_of_a_wide_beam_are_those_of_exhaustive_search():
    classes, lengths = ["", " ", "a", "b"], [3, 1, 0]
    toy, decoder = Toy(4, blank_bias=-1), TextDecoder(classes, beam_threshold=np.inf)
    encoded, spelt = toy.frames(lengths), reference.pieces_of(classes)
    reader = of_toy(decoder, toy, beam_width=50, topology="modified")
    found, scores = reader.n_best(encoded, lengths, top_paths=4)
    for row, length in enumerate(lengths):
        totals = collections.defaultdict(lambda: -np.inf)
        for tokens, score in every_label(toy, encoded[row, :length], topology="modified").items():
            text = reference.text_of(spelt[token] for token in tokens)
            totals[text] = np.logaddexp(totals[text], score)
        best = [*sorted(totals.items(), key=lambda x: -x[1]), *[("", -np.inf)] * 4][:4]
        assert texts(found[row]) == [text for text, _ in best]
        assert_allclose(scores[row], [score for _, score in best], 1e-5, 1e-6)
    assert np.isnan(reader.n_best(encoded, top_paths=2)[1][1]).all()
    with pytest.raises(ValueError, match="top_paths is 51"):
        reader.n_best(encoded, top_paths=51)


@pytest.mark.parametrize(
    ("aids", "options"),
    [
        ({}, {"max_tokens_per_frame": 2}),
        ({"language_model": MODEL, "hotwords": ["the cat"]}, {"topology": "modified"}),
        ({"lexicon": ["a", "ab", "the", "cat"]}, {"durations": [0, 1, 3], "blank_penalty": 1}),
        ({"pattern": r"(\S+ )*the"}, {"topology": "modified"}),
    ],
    ids=["plain", "model", "lexicon", "pattern"],
)
def test_a_streams_pieces_are_the_text_of_one_call(aids, options):
    toy = Toy(len(PIECES), blank_bias=2, **options)
    toy.recurrence *= 0.2  # As a real predictor does, it forgets.
    reader, encoded = of_toy(TextDecoder(PIECES, **aids), toy, **options), toy.frames([400])
    whole = tf.function(reader)(encoded)
    assert len(whole.words[0]) > 30
    chunks = np.split(encoded[0], [0, 1, 2, 2, *range(9, 400, 16)])
    pieces, _ = pieces_of(traced(reader, toy.WIDTH), reader.start(), chunks)
    assert_same(pieces, whole)
    assert "pattern" in aids or sum(len(x.words[0]) > 0 for x in pieces) > 8


@pytest.mark.parametrize("aids", [{}, {"pattern": "[a-z ]*"}], ids=["plain", "pattern"])
def test_a_near_tie_about_an_early_word_does_not_hold_a_stream_up(aids):
    reader = of_logits(TextDecoder(LETTERS, **aids))
    chunks = [doubtful("the cot ", "the cat ", 0.01)[0], *[frames_of("a dog ran " * 10)] * 30]
    pieces, sizes = pieces_of(traced(reader, 28), reader.start(), chunks)
    assert_same(pieces, tf.function(reader)(np.concatenate(chunks)[None]))
    assert texts(pieces[-1].text)[0].count("dog") <= 11
    assert max(sizes[20:]) <= max(sizes[:10])


def test_an_endless_word_and_an_endless_pause_leave_the_state_flat():
    reader = of_logits(TextDecoder(["", *"0123456789"]))
    chunks = [12 * np.eye(11, dtype="float32")[np.arange(100) % 11 * (i < 20)] for i in range(40)]
    pieces, sizes = pieces_of(traced(reader, 11), reader.start(), chunks)
    assert "".join(texts(x.text)[0] for x in pieces) == "0123456789" * 9 * 20
    assert max(sizes[10:]) <= max(sizes[:10])


def test_a_stream_takes_hotwords_survives_a_bad_chunk_and_can_be_copied():
    reader = of_logits(TextDecoder(LETTERS))
    stream = reader.stream(hotwords=["cat"])
    assert stream.feed(frames_of("the_ c", margin=20)) == "the c"
    assert plain(stream.take())[0] == ["the"]
    for chunk, cause in (
        (np.nan * frames_of("a"), "The scores are NaN"),
        (frames_of("a")[0], r"encoded must have shape \[time, features\]"),
    ):
        with pytest.raises(ValueError, match=rf"^{cause}[^:]* goes on without this chunk"):
            stream.feed(chunk)
    other = copy.copy(stream)
    assert (stream.feed(doubtful("ot ", "at ")[0]), other.feed(frames_of("ow"))) == ("cat", "cow")
    assert plain(stream.finish())[2:5] == [[["cat"]], [[5]], [[8]]]
    assert plain(reader.stream().finish())[:2] == [[""], [0]]
    with pytest.raises(ValueError, match="cannot spell 1 of the hotwords"):
        reader.stream(hotwords=["猫"])


def test_a_state_is_refused_if_it_is_damaged_or_another_readers():
    decoder, chunk = TextDecoder(LETTERS), frames_of("the c")
    reader = of_logits(decoder)
    state = reader.advance("", chunk)[2].numpy()
    assert reader.advance(state, frames_of("at"))[1].numpy().endswith(b"cat")
    for other, given in [
        (reader, state[:-8] + state[-4:]),
        (reader, state[:20] + bytes([state[20] ^ 1]) + state[21:]),
        (reader, decoder.advance("", chunk)[2]),
        (of_logits(decoder, blank_penalty=1), state),
        (of_logits(decoder.replace(language_model=MODEL)), state),
    ]:
        with raises(tf.errors.InvalidArgumentError, "state is not one"):
            other.advance(given, chunk)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "bool"])
def test_the_state_keeps_a_predictors_values_of_any_type(dtype):
    """This predictor rules "a" out after every other token."""

    def predict(tokens, is_odd):
        following = tf.cast(~tf.cast(is_odd, tf.bool), dtype)
        return -20 * tf.cast(following, tf.float32) * tf.one_hot(2, 28), following

    reader = TextDecoder(LETTERS).for_transducer(
        predict, tf.add, lambda batch: tf.zeros([batch, 1], dtype), topology="modified"
    )
    stream = reader.stream()
    assert [stream.feed(x[None]) for x in doubtful("aaaa", "bbbb")[0]][-1] == "baba"


def test_a_saved_model_streams_with_hotwords_as_an_input(tmp_path):
    class Joiner(tf.Module):
        def __call__(self, frames, predicted):
            return self.scale * frames + predicted

    module, joiner = tf.Module(), Joiner()
    joiner.scale = tf.Variable(1.0)
    module.reader = reader = TextDecoder(LETTERS, language_model=MODEL, alpha=0).for_transducer(
        lambda y, s: (tf.zeros([tf.size(y), 1]), s), joiner, lambda _: (), topology="modified"
    )
    module.start = tf.function(
        lambda x: reader.start(hotwords=x), [tf.TensorSpec([None], tf.string)]
    )
    module.advance = traced(reader, 28)
    tf.saved_model.save(module, tmp_path)
    loaded, chunks = tf.saved_model.load(tmp_path), np.split(doubtful("a cot", "a cat")[0], [3])
    for hotwords, text in ([""], "a cot"), (["cat"], "a cat"):
        assert joined(pieces_of(loaded.advance, loaded.start(hotwords), chunks)[0])[0] == [text]


def test_tune_finds_the_penalty_that_brings_back_lost_letters_and_the_weights():
    logits = doubtful("the_ cot_ sat", "the_ cat_ sat", 2)
    logits[0, [1, 11], 0] = 13.2
    logits[0, 3, 27] = 9.3
    reader = of_logits(TextDecoder(LETTERS))
    assert texts(reader(logits).text) == ["te cot st"]
    tuned = reader.tune(logits, None, ["the cot sat"])
    assert (texts(tuned(logits).text), tuned.blank_penalty) == (["the cot sat"], 2)
    assert tuned.tune(logits, None, ["the cot sat"]).blank_penalty == 2

    reader = of_logits(TextDecoder(LETTERS, language_model=MODEL, alpha=0, beta=0))
    tuned = reader.tune(logits, None, ["the cat sat"])
    assert (texts(tuned(logits).text), tuned.decoder.alpha > 0) == (["the cat sat"], True)


def test_a_keras_mask_gives_the_lengths():
    reader, logits = of_logits(TextDecoder(LETTERS)), tf.constant(frames_of("the cat")[None])
    logits._keras_mask = tf.constant([[True] * 3 + [False] * 4])
    assert texts(reader(logits).text) == ["the"]
    logits._keras_mask = ~logits._keras_mask
    with raises(tf.errors.InvalidArgumentError, "only the last frames"):
        reader(logits)


def test_rows_may_have_their_own_lengths():
    reader, rows = of_logits(TextDecoder(LETTERS)), [frames_of("the cat"), frames_of("a")]
    assert texts(reader(rows).text) == ["the cat", "a"]
    assert texts(reader(tf.ragged.stack(rows), [3, 1]).text) == ["the", "a"]


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_it_aligns_a_text_as_people_write_it(mode):
    reader = of_logits(TextDecoder(LETTERS))
    logits = np.stack([frames_of("__the _cafe___ is_ up"), frames_of("a" * 21)])
    logits[0, 8, 3] = 12
    specs = (
        tf.TensorSpec([None], tf.string),
        tf.TensorSpec([None, None, 28]),
        tf.TensorSpec([2], tf.int32),
    )
    align = reader.align if mode == "eager" else tf.function(reader.align, specs)
    text, scores, words, starts, ends, confidences = plain(
        align(["The  “Café”, 25 is-up!", "a cat"], logits, [21, 3])
    )
    assert (text, scores[1]) == (["The “Café”, 25 is-up!", ""], -np.inf)
    assert words == [["The", "“Café”,", "25", "is-up!"], []]
    assert (starts, ends) == ([[2, 7, 11, 15], []], [[5, 11, 11, 21], []])
    assert_allclose(confidences[0], [1, 0.5, 0, 1], atol=1e-3)
    assert_allclose(scores[0], np.log(0.5), atol=0.01)
    with raises(tf.errors.InvalidArgumentError, "only a whole transcript"):
        align(["the * up", ""], logits, [21, 3])


@pytest.mark.parametrize(
    ("classes", "kind", "text", "starts"),
    [
        (["你", "好", "吗"], None, "你 好-吗", [1, 3, 4, 5]),
        (["a", "b", "##c", ","], "wordpiece", "a, bc", [1, 3]),
        (["yes", "no", "stop"], "words", "yes, so no stop", [1, 2, 3, 5]),
        (["▁a", "▁b", "c", *(f"<0x{i:02X}>" for i in range(256))], None, "“A”, BC!", [1, 3]),
    ],
    ids=["no space", "a mark that begins words", "an unknown word", "bytes to fall back on"],
)
def test_it_aligns_a_text_whose_letters_the_model_does_not_write_there(classes, kind, text, starts):
    reader = of_logits(TextDecoder(Vocabulary(["", *classes], kind=kind)))
    aligned = reader.align([text], 20 * tf.one_hot([[0, 1, 0, 2, 0, 3]], len(classes) + 1))
    assert aligned.starts.to_list() == [starts]
    assert aligned.scores[0] > -0.01


def test_it_aligns_its_own_text_where_it_read_it():
    toy = Toy(len(LETTERS), blank_bias=1)
    toy.head *= 3
    reader = of_toy(
        TextDecoder(["", *(f"▁{x}" for x in range(100, 127))]), toy, topology="modified"
    )
    encoded, lengths = toy.frames([12, 7]), [12, 7]
    read = reader(encoded, lengths)
    aligned = reader.align(read.text, encoded, lengths)
    assert len(read.words.values) > 8
    assert plain(aligned)[2:5] == plain(read)[2:5]
    assert_allclose(aligned.confidences.values, read.confidences.values, 1e-4)


def test_arguments_that_do_not_fit_are_named():
    decoder = TextDecoder(LETTERS)
    with pytest.raises(TypeError, match="initial_state, which takes the size of a batch"):
        decoder.for_transducer(tf.add, tf.add, ())
    with pytest.raises(TypeError, match="has no argument sigma"):
        of_logits(decoder, sigma=1)
    with pytest.raises(ValueError, match="but the vocabulary's is 0"):
        of_logits(decoder, blank_index=3)
