"""The transducer under `MirroredStrategy`. Logical devices need a process of their own."""

import keras
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.models.support import greedy_tokens, make_batch, make_model, padded
from tests.support.replicas import check, three_replicas
from tests.support.runner import only_path
from tf_seqops import metrics


def build():
    model = make_model(window_size=3, warm_up_steps=2, ctc_weight=0.2, max_tokens_per_frame=2)
    model.compile(keras.optimizers.SGD(0.01), metrics=[metrics.LabelErrorRate()])
    return model


if __name__ == "__main__":
    strategy, data = three_replicas(), make_batch([12, 7] * 7, [4, 2] * 7)
    with only_path("kernel"):
        model = check(strategy, build, data)
        found = model.predict(tf.data.Dataset.from_tensor_slices(data).batch(6), verbose=0)
    assert_array_equal(found, padded(greedy_tokens(model, data[0])))
