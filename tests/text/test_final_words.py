"""The words that a stream hands out as it goes, and its state as a tensor."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.support.runner import bad_value, raises
from tests.text.support import (
    LETTERS,
    clean,
    doubtful,
    frames_of,
    full_decoder,
    joined,
    plain,
    texts,
)
from tests.text.test_real_logits import noisy_speech, one_row
from tf_seqops import NGramModel, TextDecoder, Vocabulary

BYTES = [f"<0x{byte:02X}>" for byte in sorted(set("éж伟".encode()))]
MANY = [f"▁x{i}" for i in range(300)]
# Each is a vocabulary, some words, what goes between them, and the decoder's settings.
KINDS = {
    "letters": (["", " ", *"abc"], "ab c ca abc", " ", {}),
    "a lexicon": (["", " ", *"abc"], "ab c ca abc", " ", {"lexicon": ["ab", "c", "ca", "abc"]}),
    "any case": (["", " ", *"abAB"], "ab Ab AB b", " ", {"ignore_case": True}),
    "SentencePiece": (["", "▁", "▁a", "▁ab", *"abc", "bc"], "abc ab c a", " ", {}),
    "a large vocabulary": (["", "▁", "▁a", "▁ab", *"abc", *MANY], "abc ab c x7", " ", {}),
    "WordPiece": (["", "a", "ab", "c", "##b", "##c"], "abc ab c a", " ", {}),
    "bytes": (["", "▁", "▁a", *BYTES], "aé éж a ж", " ", {}),
    "Chinese": (["", "▁a", *"张章伟好"], "张 伟 好 章", "", {"lexicon": ["张伟", *"张伟好章"]}),
    "classes": (Vocabulary(["", *"abc", "ab"], word_separator=None), "a b c ab", "", {}),
}


def made_up_speech(kind, seed):
    vocabulary, words, between, settings = KINDS[kind]
    random, words = np.random.default_rng(seed), words.split()
    model = NGramModel.from_text([" ".join(random.choice(words, 5)) for _ in range(30)])
    decoder = TextDecoder(vocabulary, language_model=model, hotwords=words[:1], **settings)
    logits = clean(decoder, [between.join(random.choice(words, 60))], 13)[0][0]
    return decoder, logits + random.normal(0, 2, logits.shape).astype(np.float32)


def advance_through(advance, state, chunks):
    pieces = []
    for i, chunk in enumerate(chunks, 1):
        final, partial, state = advance(state, chunk, i == len(chunks))
        pieces.append((final, partial.numpy().decode(), state))
    return zip(*pieces, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_the_pieces_together_are_one_call(kind):
    decoder, logits = made_up_speech(kind, seed=0)
    chunks = np.split(logits, np.sort(np.random.default_rng(0).integers(0, len(logits), 40)))
    finals, partials, states = advance_through(decoder.advance, decoder.start(), chunks)
    assert sum(x.words.values.shape[0] for x in finals[:-1]) >= 40
    (text,), scores, *fields = joined(finals)
    (whole,), expected_scores, *expected = plain(decoder(logits[None]))
    assert (text if KINDS[kind][2] else text.replace(" ", "")) == whole.replace(" ", KINDS[kind][2])
    assert fields == expected
    assert_allclose(scores, expected_scores, 1e-5)
    assert (partials[-1], states[-1]) == ("", decoder.start())

    stream, untaken = decoder.stream(), decoder.stream()
    for chunk, final, partial in zip(chunks[:-1], finals, partials, strict=False):
        untaken.feed(chunk)
        stream.feed(chunk)
        assert plain(stream.take()) == plain(final)
        assert stream.feed(chunk[:0]) == partial
    untaken.feed(chunks[-1])
    assert plain(untaken.finish()) == [[whole], expected_scores, *expected]


def test_a_word_waits_while_a_later_one_may_change_it():
    model = NGramModel.from_text(["a b e", "c d e"] * 3, 2)
    stream = TextDecoder(LETTERS, language_model=model, alpha=2, beam_threshold=9).stream()
    stream.feed(doubtful(" a ", " c ")[0])
    assert plain(stream.take()) == [[""], [0], *[[[]]] * 4]
    stream.feed(frames_of("d_ e_ e_", margin=30))
    assert texts(stream.take().text) == ["c d e"]
    assert stream.feed(frames_of(" b", margin=30)) == "e b"
    assert stream.finish().starts.to_list() == [[9, 12]]


@pytest.mark.parametrize("model", [{}, {"language_model": None}], ids=["a model", "none"])
def test_real_speech_is_final_within_two_seconds(model):
    decoder, logits = noisy_speech()[1].replace(**model), one_row()[0][:6000]
    finals, _, states = advance_through(decoder.advance, decoder.start(), np.split(logits, 600))
    assert joined(finals)[2:] == plain(decoder(logits[None]))[2:]
    delays = [10 * i - end for i, x in enumerate(finals, 1) for end in x.ends.values.numpy()]
    assert np.quantile(delays, 0.9) <= 100  # A second has 50 frames.
    assert max(len(state.numpy()) for state in states) < 100_000


@pytest.mark.parametrize("path", ["_", " ", "t"], ids=["silence", "spaces", "one long letter"])
def test_a_long_pause_takes_no_memory_and_moves_no_word(path):
    decoder, noise = full_decoder(pattern=None), np.random.default_rng(0).random([500, 28], "f")
    chunks = [
        frames_of("the cat"),
        *[frames_of(path * 500, margin=25) + noise] * 12,
        frames_of(" sat"),
    ]
    finals, _, states = advance_through(decoder.advance, decoder.start(), chunks)
    assert joined(finals)[2:] == plain(decoder(np.concatenate(chunks)[None]))[2:]
    assert max(len(state.numpy()) for state in states) < 70_000


@pytest.mark.parametrize(
    ("classes", "most_bytes"),
    [([*"0123456789"], 4000), ([*"0123456789 "], 4000), (["12", *"0123456789"], 9000)],
    ids=["digits", "an unused space", "pieces"],
)
def test_an_endless_word_is_handed_out_in_parts(classes, most_bytes):
    decoder, random = TextDecoder(["", *classes]), np.random.default_rng(0)
    logits = clean(decoder, ["".join(random.choice([*"0123456789"], 3000))])[0][0]
    logits += random.random(logits.shape, "f")
    chunks = np.array_split(logits, 60)
    finals, partials, states = advance_through(decoder.advance, decoder.start(), chunks)
    whole = plain(decoder(logits[None]))
    (text,), _, (words,), (starts,), (ends,), _ = joined(finals)
    assert text.replace(" ", "") == "".join(words) == whole[0][0]
    assert ([[starts[0]]], [[ends[-1]]]) == tuple(whole[3:5])
    assert all(end < start for end, start in zip(ends, starts[1:], strict=False))
    assert max(len(state.numpy()) for state in states[25:]) < most_bytes
    assert max(map(len, partials[25:])) < 9

    stream = decoder.stream()
    for chunk in chunks:
        stream.feed(chunk)
    found = plain(stream.finish())
    assert (found[0], found[2:]) == (whole[0], whole[2:])


def test_a_number_of_64_digits_stays_one_word():
    decoder = TextDecoder(["", *"0123456789"])
    chunks = np.split(clean(decoder, ["01234567" * 8], 20)[0][0], 8)
    finals, _, _ = advance_through(decoder.advance, decoder.start(), chunks)
    assert joined(finals)[2] == [["01234567" * 8]]


def test_it_is_traced_once_and_goes_round_a_loop():
    decoder, logits = made_up_speech("letters", seed=1)
    chunks = np.split(logits[:300], 10)
    advance = tf.function(lambda state, chunk, last: decoder.advance(state, chunk, last))
    finals, _, _ = advance_through(
        lambda s, x, last: advance(s, x, tf.constant(last)), decoder.start(), chunks
    )
    assert advance.experimental_get_tracing_count() == 1

    @tf.function
    def count_words(chunks):
        state, count = decoder.start(), 0
        for i in tf.range(10):
            final, _, state = decoder.advance(state, chunks[i], last=i == 9)
            count += tf.size(final.words.values)
        return count

    expected = plain(decoder(logits[None, :300]))
    assert joined(finals)[2:] == expected[2:]
    assert count_words(tf.stack(chunks)) == len(expected[2][0])


def test_a_stream_has_hotwords_of_its_own():
    decoder, logits = TextDecoder(LETTERS), doubtful("a cot ran", "a cat ran")[0]
    finals, _, states = advance_through(
        decoder.advance, decoder.start(hotwords=["cat"]), np.split(logits, 3)
    )
    assert joined(finals)[0] == ["a cat ran"]
    assert states[-1] == decoder.start(hotwords=["cat"]) != decoder.start() == ""
    assert decoder.stream(hotwords=["cat"]).feed(logits) == "a cat ran"
    with raises(ValueError, "cannot spell 1 of the hotwords, such as 'Cat'"):
        decoder.stream(hotwords=["Cat"])
    with raises(ValueError, "A stream has one row"):
        decoder.start(hotwords=[["cat"], []])


def test_under_a_pattern_words_are_final_after_a_long_wait():
    decoder, logits = full_decoder(), frames_of("the_ dog_ sat_ on_ _" * 150)
    finals, _, states = advance_through(decoder.advance, decoder.start(), np.split(logits, 30))
    assert joined(finals)[2:] == plain(decoder(logits[None]))[2:]
    assert max(len(state.numpy()) for state in states[11:]) < len(states[9].numpy()) / 10


def test_the_end_keeps_to_a_pattern_as_one_call_does():
    decoder = TextDecoder(LETTERS, pattern="a{9}|b{3}z", beam_width=1)
    for path in "a_a_a_a_", "a_":
        stream, logits = decoder.stream(), frames_of(path)
        for frame in logits:
            stream.feed(frame[None])
        assert plain(stream.finish()) == plain(decoder(logits[None]))
    assert texts(decoder(frames_of("a_a_a_a_")[None]).text) == ["bbbz"]


def test_a_state_that_is_not_this_decoders_is_refused():
    decoder, chunk = full_decoder(), frames_of("the c")
    state = decoder.advance("", chunk)[2].numpy()
    changed = state[:40] + bytes([state[40] ^ 1]) + state[41:]
    for reader, given in (
        (decoder.replace(alpha=1), state),
        (TextDecoder(LETTERS), state),
        *((decoder, x) for x in (changed, state[:-4], state[4:], state[:4], b"text")),
    ):
        with bad_value("state is not one that this decoder's start or advance gave"):
            reader.advance(given, chunk)
    with bad_value("state has been cut short"):
        decoder.advance(state[:-1], chunk)
    with raises(ValueError, "last must have shape"):
        decoder.advance(state, chunk, [True, False])
    with raises(TypeError, "state must be strings"):
        decoder.advance(chunk, state)
