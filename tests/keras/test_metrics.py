from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.ctc import reference
from tests.support import models
from tests.support.models import masked
from tests.support.runner import bad_value, only_path, raises
from tf_seqops import layers, losses, metrics
from tf_seqops._runtime import library

KINDS = {
    "LabelErrorRate": metrics.LabelErrorRate,
    "WordErrorRate": lambda **options: metrics.WordErrorRate(2, **options),
    "NoAlignmentRate": metrics.NoAlignmentRate,
}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


class TestLabelErrorRate:
    def test_random_rows(self, run):
        random = np.random.default_rng(0)
        logits, mask = random.normal(size=[40, 12, 4]), random.random([40, 12]) < 0.6
        rows = [random.integers(0, 3, random.integers(15)).tolist() for _ in range(40)]
        mask[0] = False
        # Padded on both sides.
        labels = [[9] * (i % 2) + row + [3] * (15 - len(row) - i % 2) for i, row in enumerate(rows)]
        weights = random.random(40)
        metric = metrics.LabelErrorRate(blank_index=-1, padding_value=9)

        def update(labels, logits, mask, weights):
            logits._keras_mask = mask
            metric.update_state(labels, logits, weights)

        for part in (slice(0, 20), slice(20, 40)):
            run(update, labels[part], logits[part], mask[part], weights[part])
        read = [reference.greedy(x[kept], 3)[0] for x, kept in zip(logits, mask, strict=True)]
        distances = list(map(reference.edit_distance, read, rows))
        assert_allclose(
            metric.result(), weights @ distances / (weights @ list(map(len, rows))), 1e-6
        )
        metric.reset_state()
        assert metric.result() == 0

    @pytest.mark.parametrize(
        ("labels", "time", "expected"), [([0, 2], 3, 0), ([2, 0], 3, 0), ([2, 2], 0, 1)]
    )
    def test_empty_dimensions(self, run, labels, time, expected):
        metric = metrics.LabelErrorRate()
        run(
            metric.update_state,
            tf.ones(labels, tf.int32),
            tf.one_hot(tf.ones([labels[0], time], tf.int32), 3),
        )
        assert metric.result() == expected

    def test_nan_shows_unless_its_row_is_dropped(self, path):
        arguments = [[1, 2], [1, 2]], [[[0, 1, 0]], [[np.nan] * 3]]
        assert np.isnan(metrics.LabelErrorRate()(*arguments))
        assert metrics.LabelErrorRate()(*arguments, sample_weight=[1, 0]) == 0.5

    def test_bad_labels(self, path):
        with bad_value("labels: row 0, position 1 is 0.*blank_index"):
            metrics.LabelErrorRate()([[1, 0, 2]], tf.zeros([1, 3, 3]))

    def test_totals_are_not_narrow(self, path):
        metric = metrics.LabelErrorRate(dtype="float16")
        assert metric(tf.ones([70000, 1], tf.int32), tf.zeros([70000, 1, 2])) == 1

    def test_callbacks_know_that_lower_is_better(self):
        stopper = keras.callbacks.EarlyStopping("label_error_rate")
        models.reader().fit(*models.reader_batch(), callbacks=[stopper], verbose=0)
        assert stopper.monitor_op(0.1, 0.2)


class TestWordErrorRate:
    @pytest.mark.parametrize("ragged", [False, True], ids=["dense", "ragged"])
    def test_it_equals_jiwer(self, run, ragged):
        jiwer = pytest.importorskip("jiwer")
        random, letters = np.random.default_rng(0), np.array(list("_ab "))
        logits = random.normal(size=[30, 25, 4]).astype(np.float32)
        rows = [[1, *random.integers(1, 4, random.integers(40))] for _ in range(30)]
        labels = tf.ragged.constant(rows)
        metric = metrics.WordErrorRate(separator_index=-1)

        def update(labels, logits):
            metric.update_state(labels, tf.ensure_shape(logits, [None, None, 4]))

        run(update, labels if ragged else labels.to_tensor(), logits)
        read = [reference.greedy(row)[0] for row in logits]
        texts = [["".join(letters[row]) for row in side] for side in (rows, read)]
        assert_allclose(metric.result(), jiwer.wer(*texts), 1e-6)

    def test_a_separator_that_is_no_class_of_its_own(self, path):
        with raises(ValueError, "separator_index is 0, which is also blank_index"):
            metrics.WordErrorRate(0)
        for separator, blank in (3, 0), (-4, 0), (-3, 0), (2, -1):
            with raises(
                ValueError, f"separator_index is {separator}, but must be one of the 3 classes"
            ):
                metrics.WordErrorRate(separator, blank_index=blank)([[1]], tf.zeros([1, 2, 3]))


class TestNoAlignmentRate:
    @pytest.mark.parametrize("ragged", [False, True], ids=["dense", "ragged"])
    def test_it_counts_the_rows_whose_loss_is_infinite(self, run, ragged):
        random = np.random.default_rng(0)
        logits, mask = random.normal(size=[60, 6, 3]), random.random([60, 6]) < 0.7
        rows = [random.integers(0, 2, random.integers(10)).tolist() for _ in range(60)]
        padded = [[9] * (i % 2) + row + [2] * (11 - len(row) - i % 2) for i, row in enumerate(rows)]
        weights = random.random(60)
        metric = metrics.NoAlignmentRate(blank_index=-1, padding_value=9)
        labels = tf.ragged.constant(rows) if ragged else padded
        run(
            lambda y, x, m, w: metric.update_state(y, masked(x, m), w),
            labels,
            logits,
            mask,
            weights,
        )
        infinite = [
            reference.ctc(x[kept], row, 2)[0] == np.inf
            for x, kept, row in zip(logits, mask, rows, strict=True)
        ]
        assert 10 < sum(infinite) < 50
        assert_allclose(metric.result(), np.average(infinite, weights=weights), 1e-6)

    @pytest.mark.parametrize(
        ("labels", "time", "expected"), [([0, 2], 3, 0), ([2, 0], 0, 0), ([2, 2], 0, 1)]
    )
    def test_empty_dimensions(self, run, labels, time, expected):
        metric = metrics.NoAlignmentRate()
        run(metric.update_state, tf.ones(labels, tf.int32), tf.zeros([labels[0], time, 3]))
        assert metric.result() == expected


@pytest.mark.parametrize("separator", [None, 2])
def test_beside_a_gpu_one_op_counts_what_stock_ops_do(separator):
    random = np.random.default_rng(0)
    logits = masked(random.normal(size=[20, 12, 4]), random.random([20, 12]) < 0.7)
    labels = tf.sequence_mask(random.integers(0, 9, 20), 8, tf.int64) * random.integers(
        1, 4, [20, 8]
    )

    def rate():
        metric = metrics.WordErrorRate(separator) if separator else metrics.LabelErrorRate()
        return metric(labels, logits)

    with only_path("portable"):
        expected = rate()
    devices = [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
    with (
        mock.patch.object(tf.config, "get_visible_devices", return_value=devices),
        only_path("kernel"),
        mock.patch.object(library.ops, "seq_ops_edit_distance", side_effect=AssertionError),
    ):
        assert rate() == expected
        with bad_value("labels: row 0, position 0 is 9, but logits has only 4 classes"):
            metrics.LabelErrorRate()([[9]], tf.zeros([1, 2, 4]))


@pytest.mark.parametrize("traced", [False, True])
def test_totals_stay_exact_inside_a_layer_of_mixed_precision(traced):
    class Endpoint(keras.layers.Layer):
        def __init__(self):
            super().__init__(dtype="mixed_float16")
            self.rate = metrics.LabelErrorRate()

        def call(self, logits):
            self.rate.update_state(tf.ones([2049, 1], tf.int32), logits)
            return logits

    layer = Endpoint()
    for _ in range(2):
        (tf.function(layer) if traced else layer)(tf.zeros([2049, 1, 2]))
    assert layer.rate.labels.numpy() == 4098


def test_one_made_under_a_strategy_can_be_updated_outside_it():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        metric = metrics.LabelErrorRate()
    assert metric([[1, 2]], tf.one_hot([[1]], 3)) == 0.5


def test_a_stateless_update_changes_no_variable():
    metric = metrics.LabelErrorRate()
    totals = metric.stateless_update_state(metric.variables, [[1, 2]], tf.one_hot([[1]], 3))
    assert [float(total) for total in totals] == [1, 2]
    assert metric.labels.numpy() == 0


@each_kind
def test_totals_stay_exact(kind):
    metric = kind()
    arguments = [[1, 2, 1]] * 41, tf.zeros([41, 1, 3])
    metric.update_state(*arguments)
    step = float(metric.labels.numpy())
    metric.update_state(*arguments, sample_weight=2.0**24)
    before = float(metric.labels.numpy())
    for _ in range(10):
        metric.update_state(*arguments)
    assert float(metric.labels.numpy()) - before == 10 * step
    assert metric.result() == 1


@each_kind
@pytest.mark.parametrize("jit", [False, True])
def test_a_bad_label_gets_the_message_of_the_loss(kernels, kind, jit):
    def message(function):
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            tf.function(lambda *a: function(*a), jit_compile=jit)(
                tf.constant([[1, 7]]), tf.zeros([1, 3, 3])
            )
        return caught.value.message

    sentence = (
        "labels: row 0, position 1 is 7, but logits has only 3 classes, and that count includes "
        "the blank. If it marks padding, give it as padding_value."
    )
    assert sentence in message(kind())
    assert sentence in message(losses.CTC())


@each_kind
def test_it_says_that_it_needs_y(kind):
    inner = models.every_layer()
    model = keras.Model(
        inner.input, next(x for x in inner.layers if isinstance(x, layers.CTCLoss)).output
    )
    model.compile("sgd", metrics=[kind(padding_value=99)])
    with raises(TypeError, "needs the labels as `y`"):
        model.fit(models.every_layer_batch(), verbose=0)


@each_kind
def test_configs_round_trip(kind):
    options = {"name": "mine", "dtype": "float64", "blank_index": -1, "padding_value": 9}
    metric = kind(**options, require_mask=True)
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(metric))
    assert type(copy) is type(metric)
    assert copy.get_config() == metric.get_config()
    assert {name: getattr(copy, name) for name in options} == options
    assert copy.require_mask


def test_no_alignment_rate_takes_logits_of_unknown_rank(kernels):
    metric = metrics.NoAlignmentRate(blank_index=-1)
    update = tf.function(lambda logits: metric([[1, 0], [1, 1]], logits), [tf.TensorSpec(None)])
    assert update(tf.zeros([2, 2, 3])) == 0.5
