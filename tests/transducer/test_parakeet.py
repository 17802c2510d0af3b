"""A real token-and-duration transducer: nvidia/parakeet-tdt-0.6b-v3, by NVIDIA, under CC BY 4.0.

Its weights are a download of 2.5 GB, so these are among the large tests.
"""

import re

import jiwer
import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.text.support import joined, shared, texts
from tests.text.support import plain as to_lists

pytestmark = pytest.mark.large

NAME, BLANK, DURATIONS = "nvidia/parakeet-tdt-0.6b-v3", 8192, [0, 1, 2, 3, 4]


class Parakeet:
    def __init__(self):
        hf_hub_download = pytest.importorskip("huggingface_hub").hf_hub_download
        safe_open = pytest.importorskip("safetensors").safe_open

        self.data = dict(np.load(shared("transducer/parakeet.npz")))
        file = safe_open(hf_hub_download(NAME, "model.safetensors"), "np")
        names = [name for name in file.keys() if name.startswith(("decoder", "joint"))]  # noqa: SIM118
        self._weights = {x.split(".", 1)[1]: tf.Variable(file.get_tensor(x)) for x in names}
        self.vocabulary = tf_seqops.Vocabulary.from_file(hf_hub_download(NAME, "tokenizer.json"))
        frames = np.float32(self.data["encoded"]), self.data["encoded_length"]
        self.arguments = *frames, self.predict, self.join, [[tf.zeros([5, 640])] * 2] * 2

    def _dense(self, inputs, weight, bias):
        return tf.matmul(inputs, self._weights[weight], transpose_b=True) + self._weights[bias]

    def predict(self, tokens, state):
        hidden, following = tf.gather(self._weights["embedding.weight"], tokens), []
        for layer, (last, cell) in enumerate(state):
            gates = sum(
                self._dense(x, f"lstm.weight_{side}_l{layer}", f"lstm.bias_{side}_l{layer}")
                for x, side in [(hidden, "ih"), (last, "hh")]
            )
            enter, forget, value, leave = tf.split(gates, 4, 1)
            cell = tf.sigmoid(forget) * cell + tf.sigmoid(enter) * tf.tanh(value)
            hidden = tf.sigmoid(leave) * tf.tanh(cell)
            following.append([hidden, cell])
        return self._dense(hidden, "decoder_projector.weight", "decoder_projector.bias"), following

    def join(self, encoded, predicted):
        return self._dense(keras.ops.relu(encoded + predicted), "head.weight", "head.bias")

    def reader(self, **options):
        return tf_seqops.TextDecoder(self.vocabulary).for_transducer(
            self.predict,
            self.join,
            lambda batch: [[tf.zeros([batch, 640])] * 2] * 2,
            durations=DURATIONS,
            **options,
        )

    def read(self, encoded=None, bonus=None, **settings):
        decoder = tf_seqops.TextDecoder(self.vocabulary, hotword_score=bonus)
        arguments = self.arguments if encoded is None else (encoded, None, *self.arguments[2:])
        return texts(decoder.transduce(*arguments, durations=DURATIONS, **settings).text)


@pytest.fixture(scope="module")
def parakeet():
    return Parakeet()


def test_its_loss(kernels, parakeet):
    labels, (encoded, lengths, predict, join, state) = parakeet.data["tokens"], parakeet.arguments
    outputs = []
    for tokens in np.pad(np.maximum(labels, 0), [(0, 0), (1, 0)], constant_values=BLANK).T:
        output, state = predict(tokens, state)
        outputs.append(output)
    loss = tf_seqops.transducer_joint_loss(
        labels,
        encoded,
        tf.stack(outputs, 1),
        join,
        None,
        lengths,
        blank_index=-1,
        durations=DURATIONS,
    )
    assert_allclose(loss, parakeet.data["loss"], 0, 2e-3)


def test_its_tokens_frames_and_text(kernels, parakeet):
    found = tf_seqops.transducer_decode(*parakeet.arguments, blank_index=-1, durations=DURATIONS)
    assert_array_equal(found.tokens, parakeet.data["tokens"])
    assert_array_equal(found.frames, parakeet.data["frames"])
    assert texts(parakeet.vocabulary.to_text(found.tokens)) == parakeet.data["text"].tolist()


def test_a_hotword_mends_a_name(parakeet):
    """The model reads the clean name right, so its frames get five draws of noise."""
    encoded = np.repeat(parakeet.arguments[0][:1, :24], 5, 0)
    noise = np.random.default_rng(0).standard_normal(encoded[:, 9:17].shape, np.float32)
    encoded[:, 9:17] += 1.5 * parakeet.arguments[0][0].std() * noise
    plain, mended = parakeet.read(encoded), parakeet.read(encoded, hotwords=["Dashwood"])
    assert [x.count("and mister John Dashwood had") for x in (plain, mended)] == [1, 4]


def test_a_hotword_keeps_the_punctuation_after_it(parakeet):
    plain = parakeet.read()
    assert "woman," in " ".join(plain)
    assert "himself." in " ".join(plain)
    assert parakeet.read(hotwords=["woman", "himself"]) == plain


def test_unspoken_hotwords_do_no_harm(parakeet):
    plain = parakeet.read()
    assert plain == parakeet.data["text"].tolist()
    names = "Barton Brandon Elinor Ferrars Jennings Lucy Marianne Middleton Norland Willoughby"
    near = ["Dashford", "amicable", "prudence", "respectful", "selfless", "cold harbour"]
    assert parakeet.read(hotwords=[*names.split(), *near]) == plain
    for alone in near:
        assert parakeet.read(hotwords=[alone]) == plain


@pytest.mark.parametrize("bonus", [20, 1000])
def test_no_bonus_repeats_a_hotword(parakeet, bonus):
    for name in "Anne", "Ed", "Dashwood", "Willoughby":
        assert parakeet.read(bonus=bonus, hotwords=[name]) == parakeet.data["text"].tolist()


def test_chunks_of_8_frames_give_the_text_of_one_call(parakeet):
    reader, (encoded, lengths, *_) = parakeet.reader(), parakeet.arguments
    whole = to_lists(reader(encoded, lengths))
    for row, length in enumerate(lengths):
        stream, pieces = reader.stream(), []
        for first in range(0, length, 8):
            stream.feed(encoded[row, first : min(first + 8, length)])
            pieces.append(stream.take())
        text, _, *words, _ = joined([*pieces, stream.finish()])
        assert [text, *words] == [[whole[field][row]] for field in (0, 2, 3, 4)]


@pytest.mark.parametrize(("tuned_on", "judged_on"), [([0, 1], [2, 3, 4]), ([2, 3, 4], [0, 1])])
def test_tuning_halves_the_word_errors_of_other_noisy_sentences(parakeet, tuned_on, judged_on):
    encoded, lengths, *_ = parakeet.arguments

    def noisy(rows, seed):
        """Returns four draws of each row, their lengths and their clean texts."""
        rows = rows * 4
        noise = np.random.default_rng(seed).standard_normal(encoded[rows].shape, np.float32)
        return (
            encoded[rows] + 1.2 * encoded[0].std() * noise,
            lengths[rows],
            parakeet.data["text"][rows],
        )

    def bare(sentences):
        return [re.sub("[^a-z' ]", "", x.lower().replace("-", " ")) for x in sentences]

    reader, (*frames, truth) = parakeet.reader(), noisy(judged_on, 1)
    tuned = reader.tune(*noisy(tuned_on, 0))
    before, after = (jiwer.wer(bare(truth), bare(texts(x(*frames).text))) for x in (reader, tuned))
    print(
        f"With a penalty of {tuned.blank_penalty}, word errors go from {before:.1%} to {after:.1%}."
    )
    assert before > 0.15
    assert after <= before / 2
