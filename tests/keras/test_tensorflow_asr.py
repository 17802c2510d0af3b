"""The recipe in docs/migration.md. `make test-wheel` runs it where TensorFlowASR is installed."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.support.runner import ROOT

pytest.importorskip("tensorflow_asr")


def history(loss=None, second_label=(5, 3, 0, 0), its_length=2):
    from tensorflow_asr import schemas
    from tensorflow_asr.models.ctc.deepspeech2 import DeepSpeech2

    keras.utils.set_random_seed(0)
    convolution = {"conv_kernels": [[5, 5]], "conv_strides": [[2, 2]], "conv_filters": [4]}
    model = DeepSpeech2(0, 7, {}, rnn_nlayers=1, rnn_units=8, rnn_dropout=0, **convolution)
    model.make(batch_size=2)
    model.compile(keras.optimizers.SGD(1e-2))
    model.tfasr_loss = loss or model.tfasr_loss
    audio = np.random.default_rng(0).standard_normal([2, 8000], np.float32)
    labels = tf.constant([[1, 2, 2, 6], second_label]), tf.constant([4, its_length])
    inputs = schemas.TrainInput(audio, tf.constant([8000, 5000]), *labels)
    batches = tf.data.Dataset.from_tensors((inputs, schemas.TrainLabel(*labels)))
    return model.fit(batches, epochs=3, verbose=0).history["loss"]


def test_its_model_trains_the_same_with_our_kernels(kernels):
    page = (ROOT / "docs" / "migration.md").read_text()
    names = {"tf": tf, "tf_seqops": tf_seqops}
    exec(re.search(r"## TensorFlowASR.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    graphs = []

    def loss(y_true, y_pred):
        result = names["ctc_loss"](y_true, y_pred)
        graphs.append(result.graph)
        return result

    ours = history(loss)
    assert {"SeqOps>CtcLoss", "SeqOps>CtcLossGrad"} <= {
        op.type for op in graphs[-1].get_operations()
    }
    np.testing.assert_allclose(ours, history(), 1e-4)
    # Its tokenizers give an unknown character the blank's id.
    np.testing.assert_allclose(history(loss, (5, 0, 3, 0), 3), ours, 1e-6)
    assert ours[-1] < 0.95 * ours[0]
