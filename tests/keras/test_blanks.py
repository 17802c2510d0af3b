"""Classes that share logits must agree on the blank."""

import gc

import keras
import numpy as np
import pytest
import tensorflow as tf
from packaging.version import Version

import tf_seqops
from tests.support import models
from tf_seqops import TextDecoder, layers, losses, metrics
from tf_seqops._arguments import notes

(FEATURES, LENGTHS), LABELS = models.reader_batch()
LABELS = np.clip(LABELS, 1, 3)  # Neither the first class nor the last.
# Keras 3.12 drops a mask where a layer casts its input.
LATER_TYPE = "float64" if Version(keras.__version__) >= Version("3.16") else "float32"


def first_step(eager, padding=None, metric=None, decoder=None):
    features, lengths = keras.Input([None, 4]), keras.Input([], dtype="int32")
    logits = keras.layers.Dense(models.CLASSES)(features)
    if padding:
        logits = keras.layers.Activation("linear", dtype=LATER_TYPE)(padding(logits, lengths))
    else:  # Keras 3.12 refuses an input that is not used.
        logits = layers.MaskFromLengths()(logits, lengths)
    model = keras.Model([features, lengths], [logits, decoder(logits)] if decoder else logits)
    loss = losses.CTC(blank_index=-1)
    model.compile(
        "sgd", [loss, None] if decoder else loss, metrics=metric and [metric], run_eagerly=eager
    )
    return model.train_on_batch([FEATURES, LENGTHS], [LABELS] * 2 if decoder else LABELS)


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize("role", ["padding", "metric"])
def test_the_first_step_raises(eager, role):
    kind = {"padding": layers.BlankPadding, "metric": metrics.LabelErrorRate}[role]
    with pytest.raises(ValueError, match=f"{kind.__name__} has blank_index=0"):
        first_step(eager, **{role: kind()})


def test_so_does_a_decoder_beside_the_loss():
    with pytest.raises(ValueError, match="CTCDecode has blank_index=0"):
        first_step(False, decoder=layers.CTCDecode())


def test_two_ways_to_name_the_last_class_agree():
    last = models.CLASSES - 1
    logs = first_step(False, layers.BlankPadding(last), metrics.NoAlignmentRate(blank_index=last))
    assert np.isfinite(logs).all()


def test_a_decoder_after_the_padding_must_agree_with_it():
    padded = layers.BlankPadding()(tf.zeros([1, 3, 2]), tf.constant([2]))
    for decode in layers.CTCDecode(-1), layers.TextDecode(TextDecoder(["a", ""], blank_index=1)):
        with pytest.raises(ValueError, match="BlankPadding has blank_index=0"):
            decode(layers.MaskFromLengths()(padded, tf.constant([2])))


def test_a_program_may_try_one_blank_after_another():
    logits = tf.zeros([1, 3, 4])
    for blank in 0, -1:
        assert np.isfinite(losses.CTC(blank_index=blank)([[1]], logits))
        assert np.isfinite(metrics.LabelErrorRate(blank_index=blank)([[1]], logits))


def test_another_head_may_have_another_blank():
    padded = layers.BlankPadding()(tf.zeros([1, 3, 5]), tf.constant([2]))
    other = keras.layers.Dense(7)(keras.layers.Activation("softmax")(padded))
    assert np.isfinite(losses.CTC(blank_index=-1, require_mask=True)([[1]], other))


def test_padding_that_is_written_in_needs_no_lengths():
    padded = layers.BlankPadding()(tf.zeros([1, 3, 5]), tf.constant([2]))
    without, given = (tf_seqops.ctc_loss([[1]], padded, None, n, False) for n in (None, [2]))
    np.testing.assert_allclose(without, given, 1e-6)


def test_what_is_noted_of_a_tensor_goes_with_it():
    before = set(notes._notes)
    logits = layers.BlankPadding()(tf.zeros([1, 3, 5]), tf.constant([2]))
    losses.CTC()([[1]], logits)
    assert set(notes._notes) - before
    del logits
    gc.collect()
    assert not set(notes._notes) - before
