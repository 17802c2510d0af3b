"""Ragged and sparse labels become padded ones."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.support.runner import bad_value
from tf_seqops._arguments.labels import to_dense_labels


def padded(values, splits):
    labels = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    return to_dense_labels(labels, None, None, lambda: 2)[:2]


@pytest.mark.whole_matrix
@pytest.mark.parametrize("kind", [np.uint8, np.int64, np.float16])
def test_rows_are_padded_and_under_xla_cut_off(run, kind):
    labels, lengths = run(padded, np.array([1, 2, 3, 4, 5], kind), np.int32([0, 1, 1, 5]))
    width = 3 if run.mode == "xla" else 4
    assert labels.dtype == (tf.int32 if kind == np.uint8 else tf.int64)
    assert_array_equal(labels, np.array([[1, 0, 0, 0], [0, 0, 0, 0], [2, 3, 4, 5]])[:, :width])
    assert_array_equal(lengths, [1, 0, width])


@pytest.mark.parametrize("splits", [[1, 2, 3], [0, 2**40, 3], [0, -1, 3], [0, 1, 2]])
def test_splits_that_do_not_rise_to_the_end(path, splits):
    with bad_value("row_splits of labels must rise from 0 to 3"):
        padded(tf.constant([1, 2, 3]), np.int64(splits))


def test_a_float_that_is_not_whole_is_named_by_its_row(path):
    with bad_value("labels: row 1, position 0 is 2.5"):
        padded(tf.constant([1, 1, 2.5]), np.int64([0, 2, 3]))
