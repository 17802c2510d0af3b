"""The Keras classes with a vocabulary. The error rates are compared with jiwer's."""

import jiwer
import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.ctc import reference
from tests.support.runner import raises
from tests.text.reference import pieces_of, text_of
from tf_seqops import Vocabulary, layers, losses, metrics

BYTES = [f"<0x{byte:02X}>" for byte in b"\x80\x90\xa0\xbf\xc3\xe0\xed\xf0\xf4\xff"]
CLASSES = {
    "pieces": ["", "▁the", "▁cat", "s", "▁", "a▁é", "<s>", "张伟"],
    "bytes": ["", "▁a", "▁", "é", *BYTES],
    "letters": ["", " ", "a", "b"],
}


def rates_of(vocabulary):
    return metrics.WordErrorRate(vocabulary=vocabulary), metrics.CharacterErrorRate(vocabulary)


def jiwers(classes, labels, logits):
    pieces = pieces_of(classes)
    truth = [text_of(pieces[i] for i in row if i >= 0) for row in labels]
    read = [text_of(pieces[i] for i in reference.greedy(row)[0]) for row in logits]
    return jiwer.wer(truth, read), jiwer.cer(truth, read)


def batch_of(classes, rows=40):
    random = np.random.default_rng(0)
    labels = random.integers(1, len(classes), [rows, 9])
    logits = random.normal(size=[rows, 20, len(classes)]).astype(np.float32)
    logits[:, :18:2] += 3 * np.eye(len(classes))[labels]
    logits[:, 1::2, 0] += 3
    return np.where(np.arange(9) < random.integers(0, 10, [rows, 1]), labels, -1), logits


@pytest.mark.parametrize("ragged", [False, True], ids=["dense", "ragged"])
@pytest.mark.parametrize("kind", CLASSES)
def test_they_are_jiwers_rates_of_the_text(run, kind, ragged):
    (labels, logits), rates = batch_of(CLASSES[kind]), rates_of(Vocabulary(CLASSES[kind]))
    given = tf.RaggedTensor.from_tensor(labels, padding=-1) if ragged else labels
    actual = run(lambda y, x: [rate(y, x) for rate in rates], given, logits)
    assert_allclose(actual, jiwers(CLASSES[kind], labels, logits), 1e-6)


def test_one_wrong_word_of_three(path):
    words, _ = rates_of(Vocabulary(["", "▁the", "▁c", "▁d", "at", "og", "▁sat"]))
    assert_allclose(words([[1, 2, 4, 6]], tf.one_hot([[1, 3, 5, 6]], 7)), 1 / 3)


def test_nothing_to_spell(run):
    rates = rates_of(Vocabulary(CLASSES["pieces"]))
    for shape in (0, 3), (2, 0):
        arguments = tf.zeros(shape, tf.int32), tf.zeros([*shape, 8])
        assert_allclose(run(lambda y, x: [rate(y, x) for rate in rates], *arguments), 0)


@pytest.mark.parametrize("jit", [False, True], ids=["graph", "xla"])
def test_in_fit_and_in_a_file(kernels, jit, tmp_path):
    vocabulary = Vocabulary(CLASSES["pieces"])
    labels, logits = batch_of(CLASSES["pieces"])
    model = keras.Sequential(
        [keras.Input([None, 8]), keras.layers.Dense(8, kernel_initializer="identity")]
    )
    loss, optimizer = losses.CTC(vocabulary=vocabulary), keras.optimizers.SGD(0.0)
    model.compile(optimizer, loss, metrics=list(rates_of(vocabulary)), jit_compile=jit)
    history = model.fit(logits, labels, batch_size=20, verbose=0).history
    expected = jiwers(CLASSES["pieces"], labels, logits)
    assert_allclose(history["word_error_rate"] + history["character_error_rate"], expected, 1e-6)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.loss.vocabulary == vocabulary
    assert_allclose(loaded.evaluate(logits, labels, verbose=0)[1:], expected, 1e-6)


@pytest.mark.parametrize(
    "kind",
    [
        *(losses.CTC, layers.CTCLoss, layers.CTCDecode, layers.BlankPadding),
        *(getattr(metrics, name) for name in metrics.__all__),
    ],
)
def test_every_class_with_a_blank_takes_it_from_the_vocabulary(kind):
    vocabulary = Vocabulary(["a", " ", "<blank>"])
    made = kind.from_config(kind(vocabulary=vocabulary).get_config())
    assert (made.blank_index, made.vocabulary) == (2, vocabulary)
    with raises(ValueError, "blank_index is 0, but the vocabulary's is 2"):
        kind(vocabulary=vocabulary, blank_index=0)
    with raises(TypeError, "vocabulary must be a Vocabulary, but is list"):
        kind(vocabulary=["a", " ", "<blank>"])
    labels = () if kind in (layers.CTCDecode, layers.BlankPadding) else (tf.constant([[0]]),)
    with raises(ValueError, "vocabulary has 3 strings"):
        made(*labels, tf.zeros([1, 2, 4]))


def test_words_need_a_vocabulary_or_a_separator():
    with raises(ValueError, "either a vocabulary or a separator_index"):
        metrics.WordErrorRate()
