"""The recipes in docs/migration.md. `make test-wheel` runs it where TensorFlowASR is installed."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.support.runner import ROOT

pytest.importorskip("tensorflow_asr")


def ctc_model():
    from tensorflow_asr.models.ctc.deepspeech2 import DeepSpeech2

    convolution = {"conv_kernels": [[5, 5]], "conv_strides": [[2, 2]], "conv_filters": [4]}
    return DeepSpeech2(0, 7, {}, rnn_nlayers=1, rnn_units=8, rnn_dropout=0, **convolution)


def transducer():
    from tensorflow_asr.models.transducer.rnnt import RnnTransducer

    encoder = {"reduction_positions": ["pre"], "reduction_factors": [3], "nlayers": 1}
    sizes = "encoder_dmodel encoder_rnn_units joint_dim prediction_embed_dim prediction_rnn_units"
    settings = {f"encoder_{name}": x for name, x in encoder.items()} | dict.fromkeys(
        sizes.split(), 8
    )
    return RnnTransducer(0, 7, {}, prediction_num_rnns=1, prediction_projection_units=0, **settings)


def history(make, loss=None, second_label=(5, 3, 0, 0), its_length=2):
    from tensorflow_asr import schemas

    keras.utils.set_random_seed(0)
    model = make()
    model.make(batch_size=2)
    model.compile(keras.optimizers.SGD(1e-2))
    model.tfasr_loss = loss or model.tfasr_loss
    audio = np.random.default_rng(0).standard_normal([2, 8000], np.float32)
    labels = tf.constant([[1, 2, 2, 6], second_label]), tf.constant([4, its_length])
    predictions = tf.pad(labels[0], [[0, 0], [1, 0]]), labels[1] + 1
    inputs = schemas.TrainInput(audio, tf.constant([8000, 5000]), *predictions)
    batches = tf.data.Dataset.from_tensors((inputs, schemas.TrainLabel(*labels)))
    return model.fit(batches, epochs=3, verbose=0).history["loss"]


@pytest.mark.parametrize(
    ("make", "name", "op"),
    [(ctc_model, "ctc_loss", "CtcLoss"), (transducer, "transducer_loss", "TransducerLoss")],
)
def test_its_model_trains_the_same_with_our_kernels(kernels, make, name, op):
    page = (ROOT / "docs" / "migration.md").read_text()
    names = {"tf": tf, "tf_seqops": tf_seqops}
    exec(re.search(r"## TensorFlowASR.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    graphs = []

    def loss(y_true, y_pred):
        result = names[name](y_true, y_pred)
        graphs.append(result.graph)
        return result

    ours = history(make, loss)
    assert {f"SeqOps>{op}", f"SeqOps>{op}Grad"} <= {x.type for x in graphs[-1].get_operations()}
    np.testing.assert_allclose(ours, history(make), 1e-4)
    if make is ctc_model:  # Its tokenizers give an unknown character the blank's id.
        np.testing.assert_allclose(history(make, loss, (5, 0, 3, 0), 3), ours, 1e-6)
    assert ours[-1] < 0.95 * ours[0]
