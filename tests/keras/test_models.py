"""Whole models, with and without XLA, over batches of changing width."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.beams import reference as beams_reference
from tests.ctc import reference as ctc_reference
from tests.pooling import reference as pooling_reference
from tests.support import models
from tests.support.runner import ROUNDING, to_numpy
from tf_seqops import layers

POLICIES = "float32", "mixed_float16", "mixed_bfloat16"
# Stock ops take long to trace and compile, so they meet each policy once.
each_setting = pytest.mark.parametrize(
    ("path", "policy", "jit"),
    [
        pytest.param(
            *setting, marks=[] if setting[:2] == ("kernel", "float32") else pytest.mark.slow
        )
        for setting in [
            *itertools.product(["kernel"], POLICIES, [False, True]),
            *zip(["portable"] * 3, POLICIES, [False, True, False], strict=True),
        ]
    ],
    indirect=["path", "policy"],
)


def batches(make):
    made = [make(6, 7, seed=1), make(4, 11, seed=2)]
    specs = tf.nest.map_structure(
        lambda x: tf.TensorSpec([None, None, *x.shape[2:]][: x.ndim], x.dtype), made[0]
    )
    return made, tf.data.Dataset.from_generator(lambda: iter(made), output_signature=specs)


def expected_losses(logits, lengths, labels):
    return ctc_reference.ctc_batch(logits, labels, (labels != 99).sum(1), lengths)[0]


@each_setting
@pytest.mark.exhaustive_for(policy=["mixed_bfloat16"])
def test_the_loss_and_the_metric(path, policy, jit):
    model = models.reader(jit_compile=jit)
    made, dataset = batches(models.reader_batch)
    history = model.fit(dataset, epochs=4, verbose=0).history["loss"]
    assert model.jit_compile == jit
    assert history[-1] < 0.9 * history[0]

    losses, errors, total = [], 0, 0
    for (features, lengths), labels in made:
        logits = to_numpy(model.predict((features, lengths), verbose=0))
        losses.extend(expected_losses(logits, lengths, labels))
        for row, length, label in zip(logits, lengths, labels, strict=True):
            errors += ctc_reference.edit_distance(
                ctc_reference.greedy(row[:length])[0], label[label != 99]
            )
            total += sum(label != 99)
    loss, rate = model.evaluate(dataset, verbose=0)
    # XLA may skip the rounding of narrow logits before the portable path.
    assert_allclose(loss, np.mean(losses), 1e-6 + ROUNDING[tf.as_dtype(policy.compute_dtype)])
    assert_allclose(rate, errors / total, 1e-6)


@each_setting
@pytest.mark.exhaustive_for(policy=["mixed_float16"])
def test_every_layer(path, policy, jit):
    model = models.every_layer(jit_compile=jit)
    made, dataset = batches(models.every_layer_batch)
    history = model.fit(dataset, epochs=4, verbose=0).history["loss"]
    # Beside a GPU, the beam search turns XLA off.
    assert model.jit_compile == (jit and not tf.config.get_visible_devices("GPU"))
    assert history[-1] < 0.9 * history[0]

    dense = next(layer for layer in model.layers if isinstance(layer, keras.layers.Dense))
    slack = 1e-6 + 4 * ROUNDING[tf.as_dtype(policy.compute_dtype)]
    losses = []
    for batch in made:
        logits, lengths = to_numpy(dense(batch["features"])), batch["lengths"]
        losses.extend(expected_losses(logits, lengths, batch["labels"]))
        outputs = to_numpy(model.predict(batch, verbose=0))
        mask = np.arange(logits.shape[1]) < lengths[:, None]
        pooled, _ = pooling_reference.masked_mean(logits, mask[..., None], 1)
        assert_allclose(outputs["pooled"], pooled, slack, slack)
        for tokens, row, length in zip(outputs["tokens"], logits, lengths, strict=True):
            assert tokens[tokens >= 0].tolist() == ctc_reference.greedy(row[:length])[0]
        if policy.name == "float32":  # Narrow logits tie.
            for tokens, row, length in zip(outputs["searched"], logits, lengths, strict=True):
                assert (
                    tokens[tokens >= 0].tolist()
                    == ctc_reference.prefix_search(row[:length], 4)[0][1]
                )
        tree = batch["tree"].swapaxes(0, 1)
        assert_array_equal(
            outputs["beams"].swapaxes(0, 1), beams_reference.gather_tree(tree, tree, lengths, 2)
        )
    assert_allclose(model.evaluate(dataset, verbose=0), np.mean(losses), slack)


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(models.CLASSES)
        self.mask, self.ctc = layers.MaskFromLengths(), layers.CTCLoss(padding_value=99)
        self.pool, self.decode = layers.MaskedMeanPooling(), layers.CTCDecode()
        self.search, self.trace = layers.CTCDecode(beam_width=4), layers.GatherTree(2)

    def call(self, x):
        logits = self.ctc(x["labels"], self.mask(self.dense(x["features"]), x["lengths"]))
        beams = self.trace(x["tree"], x["tree"], x["lengths"])
        return {
            "pooled": self.pool(logits),
            "tokens": self.decode(logits),
            "searched": self.search(logits),
            "beams": beams,
        }


@pytest.mark.slow
@pytest.mark.exhaustive_for(policy=["float32", "mixed_bfloat16"], jit=[True])
@pytest.mark.exhaustive_for(policy=["mixed_float16", "mixed_bfloat16"], jit=[False])
@pytest.mark.parametrize("jit", [False, True], ids=["graph", "xla"])
def test_a_subclassed_model_equals_the_functional_one(kernels, only_the_cpu, policy, jit):
    batch = models.every_layer_batch()
    functional, subclassed = models.every_layer(jit_compile=jit), Subclassed()
    subclassed.compile(keras.optimizers.SGD(0.05), jit_compile=jit)
    subclassed.predict(batch, verbose=0)
    subclassed.set_weights(functional.get_weights())
    results = [
        (
            model.fit(batch, shuffle=False, verbose=0).history,
            to_numpy(model.predict(batch, verbose=0)),
        )
        for model in (functional, subclassed)
    ]
    tf.nest.map_structure(lambda a, b: assert_allclose(a, b, 1e-6), *results)
