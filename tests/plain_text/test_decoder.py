"""`seqops.TextDecoder` gives plain values, for the arrays of any framework."""

import dataclasses
import json
import math

import jiwer
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

import seqops
import tf_seqops
from tests.text.support import LETTERS, SENTENCES, doubtful, frames_of, plain, shared

MODEL = seqops.NGramModel.from_text(SENTENCES)
DECODER = seqops.TextDecoder(LETTERS)
CAT = frames_of("the_ cat")
VOCABULARIES = {
    "letters": {"vocabulary": [*LETTERS[:6], ","], "language_model": MODEL},
    "bytes": {"vocabulary": ["", "▁", "▁a", "<0xC3>", "<0xA9>", "伟", "."], "hotwords": ["aé"]},
    "wordpiece": {"vocabulary": ["[PAD]", "a", "b", "##a", "##b", "伟", "[UNK]"]},
    "classes": {"vocabulary": ["", "a", "ch", "é", "b", "c", "d"], "word_separator": None},
}


def as_columns(transcripts):
    """Returns a list of results as `plain` gives those of TensorFlow."""
    fields = (
        [[getattr(word, name) for word in x.words] for x in transcripts]
        for name in ("text", "start", "end", "confidence")
    )
    return [[x.text for x in transcripts], [x.score for x in transcripts], *fields]


@pytest.mark.parametrize("name", VOCABULARIES)
def test_it_gives_what_the_decoder_of_tensors_does(name):
    ours, theirs = (x.TextDecoder(**VOCABULARIES[name]) for x in (seqops, tf_seqops))
    logits = 4 * np.random.default_rng(0).standard_normal([6, 30, 7], np.float32)
    lengths = [30, 0, 1, 12, 30, 29]
    results = ours(logits, lengths)
    assert as_columns(results) == plain(theirs(logits, lengths))
    assert sum(len(x.words) for x in results) > 10
    texts = [x.text for x in results]
    assert ours.to_text([x.tokens for x in results]) == texts

    written = [f"* {text.replace(chr(0xFFFD), '')[3:9]}\n" for text in texts]
    aligned = ours.align(written, logits, lengths)
    assert as_columns(aligned) == plain(theirs.align(written, logits, lengths))

    best = ours.n_best(logits, lengths, top_paths=3)
    their_texts, scores = (x.numpy() for x in theirs.n_best(logits, lengths, top_paths=3))
    assert ours.n_best(logits, lengths, top_paths=1) == [[x] for x in results]
    assert [[(x.text.encode(), x.score) for x in row] for row in best] == [
        [pair for pair in zip(*row, strict=True) if pair[1] > -np.inf]
        for row in zip(their_texts, scores, strict=True)
    ]


def test_real_speech_and_its_results_are_plain():
    speech = np.load(shared("speech.npz"))
    results = seqops.TextDecoder(speech["vocabulary"])(speech["logits"], speech["logit_length"])
    assert [x.text for x in results] == speech["greedy_text"].tolist()
    for result in results:
        assert [word.text for word in result.words] == result.text.split()
        fields = dataclasses.asdict(result)
        assert json.loads(json.dumps(fields)) == fields


def test_the_models_share_of_a_score_leaves_out_the_logits_and_the_hotwords():
    decoder = DECODER.replace(language_model=MODEL, alpha=0.7, beta=2, hotwords={"sat": 3})
    logits = doubtful("the cot sat", "the cat sat")[0]
    result, stream = decoder(logits), decoder.stream()
    share = 0.7 * math.log(10) * MODEL.score("the cat sat") + 2 * 3
    assert (result.text, result.model_score) == ("the cat sat", pytest.approx(share))
    loss = tf.nn.ctc_loss([result.tokens], logits[None], [11], [11], False, blank_index=0)
    assert result.score == pytest.approx(share + 3 - float(loss[0]), abs=1e-3)
    assert DECODER.replace(hotwords=["sat"])(logits).model_score == 0

    pieces = [(stream.feed(frame[None]), stream.take())[1] for frame in logits] + [stream.finish()]
    assert sum(bool(x.words) for x in pieces) > 1
    assert sum(x.model_score for x in pieces) == pytest.approx(share)
    assert [token for x in pieces for token in x.tokens] == result.tokens
    assert [word for x in pieces for word in x.words] == result.words


def test_a_state_goes_on_in_either_package():
    tensors = tf_seqops.TextDecoder(DECODER)
    final, partial, state = DECODER.advance(DECODER.start(hotwords=["cat"]), frames_of("a b th"))
    assert (final.text, partial) == ("a b", "th")
    state = tensors.advance(state, frames_of("e"))[2].numpy()
    final, partial, state = DECODER.advance(state, doubtful(" cot", " cat")[0], last=True)
    assert (final.text, partial, state) == ("the cat", "", DECODER.start(hotwords=["cat"]))


@pytest.mark.parametrize(
    "convert",
    [
        np.float16,
        np.float64,
        np.longdouble,
        np.asfortranarray,
        np.ndarray.tolist,
        list,
        lambda x: x.astype(">f4"),
        lambda x: x.astype(ml_dtypes.bfloat16),
        lambda x: x.astype(ml_dtypes.float8_e4m3fn),
        lambda x: pytest.importorskip("jax.numpy").asarray(x, "bfloat16"),
        lambda x: pytest.importorskip("torch").tensor(x, requires_grad=True) * 1,
        lambda x: pytest.importorskip("torch").tensor(x).bfloat16().mT.contiguous().mT,
        lambda x: pytest.importorskip("torch").tensor(x).double(),
        tf.constant,
    ],
)
def test_logits_of_any_type_and_framework(convert):
    expected = DECODER(CAT)
    assert expected.text == "the cat"
    assert DECODER(convert(CAT)) == expected
    assert DECODER(convert(CAT[None])) == [expected]
    assert DECODER([convert(CAT), convert(CAT[:3])]) == [expected, DECODER(CAT, 3)]


def test_no_rows_no_frames_and_nan():
    assert DECODER([]) == DECODER(np.zeros([0, 5, 28])) == []
    assert DECODER(CAT[:0]) == seqops.Transcript("", 0, [], [], 0)
    (result,) = DECODER.n_best(CAT * np.nan, top_paths=2)
    assert (result.text, result.words, math.isnan(result.score)) == ("", [], True)
    assert DECODER.align("the cat", CAT[:2]) == seqops.Transcript("", -math.inf, [], [], 0)


def test_a_keras_mask_applies():
    logits = tf.constant(CAT[None])
    logits._keras_mask = tf.constant([[True] * 5 + [False, True, True]])
    assert DECODER(logits)[0].text == "the at"


def test_probabilities_are_read_only_if_it_is_told():
    probabilities = tf.nn.softmax(CAT[None]).numpy()
    probabilities[0, :, 27], probabilities[0, -1] = 0, -1
    ours, theirs = (x.TextDecoder(LETTERS, from_logits=False) for x in (seqops, tf_seqops))
    (result,), expected = ours(probabilities, [7]), theirs(probabilities, [7])
    assert (result.text, result.score) == (
        "the ca",
        pytest.approx(float(expected.scores[0]), abs=1e-6),
    )
    assert ours(0 * CAT).score == theirs(0 * CAT[None]).scores[0] == -np.inf


def test_hotwords_for_a_call_and_for_each_row():
    logits = np.repeat(doubtful("cot", "cat"), 2, 0)
    assert DECODER(logits[0], hotwords=iter(["cat"])).text == "cat"
    assert [x.text for x in DECODER(logits, hotwords=[[], np.array(["cat"])])] == ["cot", "cat"]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x(CAT[None, :, :27]),
        lambda x: x(CAT[None], [9]),
        lambda x: x(CAT[None], [1.5]),
        lambda x: x(CAT[None], [1, 2]),
        lambda x: x(CAT[None], ["1"]),
        lambda x: x(CAT[None].astype(np.int32)),
        lambda x: x([CAT, CAT[:2]], [2, 3]),
        lambda x: x([CAT, CAT[:2, :5]]),
        lambda x: x(tf.nn.softmax(CAT[None]).numpy()),
        lambda x: x.replace(from_logits=False)(-CAT[None]),
        lambda x: x(CAT[None], hotwords="cat"),
        lambda x: x(CAT[None], hotwords={"cat": 1}),
        lambda x: x(CAT[None], hotwords=["Kate"]),
        lambda x: x(CAT[None], hotwords=[[["cat"]]]),
        lambda x: x.n_best(CAT[None], top_paths=0),
        lambda x: x.align(["123"], CAT[None], wildcard="a b"),
        lambda x: x.align(["ñññ 猫猫猫猫猫猫"], CAT[None]),
        lambda x: x.encode(["a", "é"]),
        lambda x: x.to_text([[1, 2], [3, 28]]),
        lambda x: x.start(hotwords=[["cat"]]),
        lambda x: x.advance(b"abc", CAT),
        lambda x: x.advance(b"abcd", CAT),
        lambda x: x.advance(b"", CAT[:, :5]),
        lambda x: x.tune(CAT[None], None, ["the cat"]),
        lambda x: x.replace(width=3),
    ],
)
def test_bad_input_gets_the_same_message_in_both_packages(call):
    with pytest.raises((ValueError, TypeError)) as ours:
        call(DECODER)
    with pytest.raises((ours.type, tf.errors.InvalidArgumentError)) as theirs:
        call(tf_seqops.TextDecoder(DECODER))
    assert str(ours.value) in str(theirs.value)


def test_rows_and_texts_must_agree_in_number():
    with pytest.raises(ValueError, match="texts and logits differ in their batch axis: 2 and 1"):
        DECODER.align(["a", "b"], CAT)
    with pytest.raises(ValueError, match=r"\[time, classes\] or .* but has \(28,\)"):
        DECODER(CAT[0])


def test_an_argument_of_another_kind_is_named():
    with pytest.raises(
        TypeError, match="hypotheses must list a string for each row, but is a dict"
    ):
        seqops.error_rate({"first": "a"}, {"first": "b"})
    with pytest.raises(TypeError, match="texts must list a string for each row, but is a set"):
        DECODER.align({"a", "b"}, [CAT, CAT])
    with pytest.raises(TypeError, match="or float64, but is dict"):
        DECODER({"logits": CAT})
    with pytest.raises(ValueError, match=r"\[time, classes\], but one has \(1, 8, 28\)"):
        DECODER([CAT[None], CAT[None, :3]])
    with pytest.raises(TypeError, match="state must be bytes, but is NoneType"):
        DECODER.advance(None, CAT)


def test_tuning_and_subtitles():
    logits = np.repeat(doubtful("the cot sat", "the cat sat", lead=4), 2, 0)
    decoder = DECODER.replace(language_model=MODEL, alpha=0)
    tuned = decoder.tune(logits, None, ["the cat sat"] * 2)
    assert (decoder(logits[0]).text, tuned(logits[0]).text) == ("the cot sat", "the cat sat")
    cue = "1\n00:00:00,000 --> 00:00:01,100\nthe cat sat\n"
    assert seqops.subtitles(tuned(logits[0]), 0.1) == cue
    assert seqops.subtitles(tuned(logits), 0.1, row=1) == cue
    with pytest.raises(TypeError, match="must be a Transcript"):
        seqops.subtitles("the cat", 0.1)


def test_the_decoder_of_tensors_takes_one_whole():
    decoder = DECODER.replace(language_model=MODEL, alpha=2)
    tensors = tf_seqops.TextDecoder(decoder)
    assert (tensors.alpha, tensors(doubtful("a cot", "a cat")).text[0]) == (2, "a cat")
    assert isinstance(tensors.language_model, tf_seqops.NGramModel)
    assert tensors.vocabulary.encode(["a"]).numpy().tolist() == [[2]]
    assert seqops.TextDecoder(tensors).vocabulary.encode("a") == [2]
    with pytest.raises(TypeError, match="has its own language_model"):
        tf_seqops.TextDecoder(decoder, language_model=None)


def test_a_vocabulary_goes_between_strings_and_lists():
    vocabulary = seqops.Vocabulary(["", " ", "e", "\u0301", "ê", "\u0323", "\u0958"])
    texts = ["é e", "", "e\u0323\u0302", "\u0915\u093c"]
    labels = [[2, 3, 1, 2], [], [4, 5], [6]]
    assert vocabulary.encode(texts) == labels
    assert vocabulary.encode(texts[0]) == labels[0]
    assert vocabulary.to_text(labels) == ["e\u0301 e", "", "ê\u0323", "\u0958"]
    assert vocabulary.to_text(np.array([[[2, -1]], [[0, 4]]])) == [["e"], ["ê"]]
    assert vocabulary.to_text(np.zeros([0, 3], int)) == []


@pytest.mark.parametrize(("unit", "rate"), [("word", jiwer.wer), ("character", jiwer.cer)])
def test_the_error_rate_is_jiwers_and_that_of_tensors(unit, rate):
    random = np.random.default_rng(0)

    def texts_of(letters):
        return ["".join(random.choice([*letters], random.integers(9))) for _ in range(50)]

    read, truth = texts_of("aAé伟,  "), texts_of("aAé伟,  ")
    assert seqops.error_rate(read, truth, unit=unit) == rate(truth, read)
    read = texts_of("ae\u0301  \n\xa0")
    assert seqops.error_rate(read, truth, unit=unit) == tf_seqops.error_rate(read, truth, unit=unit)
    assert (seqops.error_rate("a b", "a c"), seqops.error_rate([], [])) == (0.5, 0)
