"""`TextDecoder.transduce` against every path, and beside the CTC search."""

import collections

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_seqops
from tests.support.runner import raises, run_python
from tests.text import reference
from tests.text.support import LETTERS, SENTENCES, doubtful, frames_of, plain, read_arpa, texts
from tests.text.test_search import MODELS, OPTIONS, OTHER_SCRIPTS, VOCABULARIES
from tests.transducer.reference import every_label
from tests.transducer.support import Toy
from tf_seqops import NGramModel, TextDecoder, Vocabulary


def read(decoder, logits, lengths=None, **options):
    """Takes logits as the frames of a transducer whose predictor says nothing."""

    def predict(tokens, state):
        return tf.zeros([tf.size(tokens), 1]), state

    return decoder.transduce(logits, lengths, predict, tf.add, (), topology="modified", **options)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("letters", {"max_tokens_per_frame": 2}),
        ("SentencePiece", {"topology": "modified"}),
        ("blank last", {"durations": [2, 1]}),
    ],
    ids=["regular", "modified", "durations"],
)
@pytest.mark.parametrize("option", OPTIONS)
def test_a_wide_beam_is_exhaustive(kind, shape, option):
    (classes, settings), (model_name, options) = VOCABULARIES[kind], OPTIONS[option]
    model, options = MODELS[model_name], settings | options
    decoder = TextDecoder(
        classes, language_model=model and read_arpa(model.arpa()), beam_threshold=np.inf, **options
    )
    toy = Toy(len(classes), blank_index=decoder.blank_index, blank_bias=-1, **shape)
    lengths = [{"letters": 2, "SentencePiece": 3}.get(kind, 4), 2, 1, 0]
    encoded, pieces = toy.frames(lengths), reference.pieces_of(classes, **options)
    found = decoder.transduce(encoded, lengths, *toy.arguments(encoded), beam_width=170, **shape)
    for row, length in enumerate(lengths):
        totals = collections.defaultdict(list)
        for tokens, score in every_label(toy, encoded[row, :length], **shape).items():
            totals[reference.text_of(pieces[token] for token in tokens)].append(score)
        terms = {text: reference.text_terms(text, model, **options) for text in totals}
        scores = {
            x: np.logaddexp.reduce(totals[x]) + terms[x] for x in totals if terms[x] is not None
        }
        best = max(scores, key=scores.get, default="")
        assert texts(found.text[row]) == best
        assert_allclose(found.scores[row], scores.get(best, -np.inf), 1e-5, 1e-5)


KINDS = {name: (x, y) for name, (x, _, y) in OTHER_SCRIPTS.items()} | VOCABULARIES
EDGES = "\u0dff\u0e01\u109f\u10a0\u177f\u1780\u17ff"
EDGES += "\u3004\u3005\u3007\u3040\u3041\u30ff\u9fff\uff65\uff66"
KINDS["the edges of scripts"] = ["", "▁", *EDGES], {}
KINDS["Thai with no separator"] = ["", "▁", *EDGES], {"word_separator": None}


@pytest.mark.parametrize("kind", KINDS)
def test_words_times_and_confidences_are_those_of_ctc(kind):
    """With a blank after each token, the two models have the same best path."""
    classes, settings = KINDS[kind]
    of_vocabulary = {
        name: x for name, x in settings.items() if name not in ("ignore_case", "punctuation")
    }
    decoder, random = TextDecoder(Vocabulary(classes, **of_vocabulary)), np.random.default_rng(0)
    spoken = [
        i for i, name in enumerate(classes) if i != decoder.blank_index and name not in ("", "<s>")
    ]
    path = np.full([4, 24], decoder.blank_index % len(classes))
    path[:, ::2] = random.choice(spoken[: -1 if "equal" in kind else None], [4, 12])
    logits = np.float32(np.eye(len(classes))[path] * random.uniform(11, 12, [4, 24, 1]))
    ours, theirs = (
        plain(read(decoder, logits, [24, 11, 1, 0])),
        plain(decoder(logits, [24, 11, 1, 0])),
    )
    assert [ours[i] for i in (0, 2, 3, 4)] == [theirs[i] for i in (0, 2, 3, 4)]
    for own, other in zip(ours[5], theirs[5], strict=True):
        assert_allclose(own, other, 1e-5)


def test_each_help_settles_a_doubt_at_the_default_width():
    logits, decoder = doubtful("the cot sat", "the cat sat"), TextDecoder(LETTERS)
    assert texts(read(decoder, logits).text) == ["the cot sat"]
    for help in [
        {"language_model": NGramModel.from_text(SENTENCES)},
        {"language_model": NGramModel.from_text(["t h e | c a t | s a t"] * 3, order=6)},
        {"lexicon": ["the", "cat", "sat"]},
        {"hotwords": ["cat"]},
        {"pattern": r"the( .at)+"},
    ]:
        result = read(decoder.replace(**help), logits)
        assert texts(result.text) == ["the cat sat"]
        assert result.confidences[0, 1] < 0.5 < result.confidences[0, 0]
        assert_allclose(result.scores, decoder.replace(**help)(logits).scores, 0, 1e-2)


def test_a_calls_hotwords_equal_the_constructors():
    logits, decoder = (
        np.concatenate([doubtful("the cot sat", "the cat sat")] * 2),
        TextDecoder(LETTERS),
    )
    built = plain(read(decoder.replace(hotwords=["cat"]), logits))
    assert plain(read(decoder, logits, hotwords=["cat"])) == built
    assert texts(read(decoder, logits, hotwords=[[], ["cat"]]).text) == [
        "the cot sat",
        "the cat sat",
    ]
    with raises(tf.errors.InvalidArgumentError, "hotwords: row 1"):
        read(decoder, logits, hotwords=[[], ["c4t"]])


def test_hotwords_that_are_begun_and_never_finished_push_nothing_out():
    logits = frames_of("the cat sat", margin=4)[None]
    unspoken = [letter + "zzzzzzzzzzq"[:size] for letter in "abcdefghijkl" for size in (3, 10)]
    decoder = TextDecoder(LETTERS, hotword_score=12)
    assert texts(read(decoder, logits, hotwords=unspoken, beam_width=1).text) == ["the cat sat"]


@pytest.mark.parametrize("bonus", [20, 1e6])
@pytest.mark.parametrize("hotword", ["ed", "ed bo"])
def test_no_bonus_writes_a_hotword_that_was_not_spoken(hotword, bonus):
    """The blank is likeliest unless the frame shows a new letter, and any other letter costs 8."""

    def predict(tokens, state):
        said = tf.one_hot(tokens, len(LETTERS)) * (np.arange(len(LETTERS)) > 0)
        return -16 * said + 8 * tf.one_hot(0, len(LETTERS)), state

    def text_of(logits, **settings):
        decoder = TextDecoder(LETTERS, hotwords=[hotword], hotword_score=bonus, **settings)
        return texts(decoder.transduce(logits[None], None, predict, tf.add, ()).text)[0]

    spoken = f"a {hotword} sat"
    assert text_of(frames_of("a cat sat", margin=16)) == "a cat sat"
    doubt = np.maximum(frames_of(spoken.replace("d", "t"), margin=16), frames_of(spoken, margin=11))
    assert text_of(doubt) == spoken
    if hotword == "ed" and bonus > 100:  # A wide threshold lifts the limits.
        assert text_of(frames_of("a cat sat", margin=16), beam_threshold=99).count(hotword) > 1


def test_a_bonus_counts_as_at_most_18():
    logits = frames_of("the cat")[None]
    none, small, large = (
        read(TextDecoder(LETTERS, hotwords={"cat": bonus}), logits).scores for bonus in (0, 17, 99)
    )
    assert_allclose([small - none, large - none], [[17], [18]], 1e-4)


def test_a_hotword_without_its_bonus_is_an_ordinary_word():
    """The lexicon needs a letter that is too unlikely for the bonus."""
    logits, decoder = frames_of("the cot", margin=8)[None], TextDecoder(LETTERS, lexicon=["the"])
    hot = read(decoder.replace(hotwords={"cat": 50.0}), logits)
    assert texts(hot.text) == ["the cat"]
    assert_allclose(hot.scores, read(decoder.replace(lexicon=["the", "cat"]), logits).scores, 1e-6)


def test_a_blank_penalty_brings_back_a_dropped_word():
    logits = np.maximum(frames_of("a_____", margin=20), frames_of("a cats", margin=9))[None]
    decoder = TextDecoder(LETTERS)
    assert texts(read(decoder, logits).text) == ["a"]
    assert texts(read(decoder, logits, blank_penalty=14).text) == ["a cats"]


def test_frames_that_stop_within_a_word_of_the_lexicon():
    decoder = TextDecoder(LETTERS, lexicon=["the", "catalogue"])
    assert texts(read(decoder, frames_of("the catal")[None]).text) == ["the"]


def test_a_word_lasts_for_its_tokens_durations():
    decoder, classes = TextDecoder(["", " ", "a", "b"]), [2, 0, 3, 1, 2, 0]
    logits = 20 * np.concatenate([np.eye(4)[classes], np.eye(3)[[1, 0, 0, 0, 2, 0]]], 1)[None]

    def predict(tokens, state):
        return tf.zeros([tf.size(tokens), 1]), state

    result = decoder.transduce(np.float32(logits), None, predict, tf.add, (), durations=[1, 2, 4])
    assert plain(result)[2:5] == [[["ab", "a"]], [[0, 4]], [[3, 6]]]


def test_bad_input():
    decoder, logits = TextDecoder(LETTERS), np.stack([frames_of("cat")] * 2)
    logits[0, 1, 4] = np.nan
    result = read(decoder, logits)
    assert (texts(result.text), np.isnan(result.scores).tolist()) == (["", "cat"], [True, False])
    with raises(ValueError, "the vocabulary has 28 strings"):
        read(decoder, logits[..., :-1])
    with raises(ValueError, "blank_index is 3, but the vocabulary's is 0"):
        read(decoder, logits, blank_index=3)
    with raises(RuntimeError, "XLA cannot compile strings"):
        tf.function(lambda x: read(decoder, x), jit_compile=True, autograph=False)(logits)


@pytest.mark.slow
def test_a_saved_model_needs_only_the_library(tmp_path):
    module = tf.Module()
    module.decoder = TextDecoder(LETTERS, language_model=NGramModel.from_text(SENTENCES))

    def serve(logits, hotwords):
        result = read(module.decoder, logits, hotwords=hotwords)
        return result.text, result.starts.to_tensor()

    module.serve = tf.function(
        serve, [tf.TensorSpec([None, None, 28]), tf.TensorSpec([None], tf.string)]
    )
    tf.saved_model.save(module, tmp_path)
    np.save(tmp_path / "logits.npy", doubtful("a dag ran zod", "a dog ran zed"))
    code = """
        import sys, numpy as np, tensorflow as tf
        tf.load_op_library(sys.argv[2])
        model = tf.saved_model.load(sys.argv[1])
        text, starts = model.serve(np.load(sys.argv[1] + "/logits.npy"), ["zed"])
        print(text.numpy()[0].decode(), *starts.numpy()[0])
    """
    output = run_python(tmp_path, tf_seqops.library_path(), code=code).stdout
    assert output == "a dog ran zed 0 2 6 10\n"
