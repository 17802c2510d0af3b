"""Checks under `MirroredStrategy`. Logical devices need a process of their own."""

import sys

import keras
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.support import models
from tests.support.runner import only_path
from tf_seqops import layers


def pooling_model():
    keras.utils.set_random_seed(0)
    features, lengths = keras.Input([None, 4]), keras.Input([], dtype="int32")
    masked = layers.MaskFromLengths()(keras.layers.Dense(3)(features), lengths)
    model = keras.Model((features, lengths), layers.MaskedMeanPooling()(masked))
    model.compile(keras.optimizers.SGD(0.001), "mse")
    return model


def check(strategy, build, data):
    """Batches of 6, 6 and 2 rows: the last leaves one of three replicas empty."""
    dataset = tf.data.Dataset.from_tensor_slices(data).batch(6)
    *_, last = strategy.experimental_distribute_dataset(dataset)
    sizes = [len(rows) for rows in strategy.experimental_local_results(tf.nest.flatten(last)[0])]
    assert sizes == [1, 1, 0], sizes

    alone = build()
    with strategy.scope():
        mirrored = build()
    for model in (alone, mirrored):
        model.fit(dataset.take(2), verbose=0)
    for ours, theirs in zip(mirrored.get_weights(), alone.get_weights(), strict=True):
        assert_allclose(ours, theirs, 1e-5, 1e-6)

    scores = [model.evaluate(dataset, verbose=0, return_dict=True) for model in (alone, mirrored)]
    assert scores[0].keys() == scores[1].keys()
    for name in scores[0]:
        assert_allclose(scores[1][name], scores[0][name], 1e-5)

    before = mirrored.get_weights()
    history = mirrored.fit(dataset, epochs=2, verbose=0).history
    assert np.isfinite(list(history.values())).all(), history
    for old, new in zip(before, mirrored.get_weights(), strict=True):
        assert np.isfinite(new).all()
        assert (old != new).any()
    return mirrored


def three_replicas():
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 3
    )
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1", "CPU:2"])


if __name__ == "__main__":
    strategy = three_replicas()
    with only_path(sys.argv[1]):
        check(strategy, models.reader, models.reader_batch(14))
        check(strategy, pooling_model, models.reader_batch(14))
        if sys.argv[1] == "kernel":  # In stock ops, three replicas take minutes to trace.
            check(strategy, models.every_layer, models.every_layer_batch(14))
