"""The forms that the arguments of the CTC loss may take, and those that they may not."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc import reference
from tests.support import calls
from tests.support.runner import ROUNDING, VARIABLES, bad_value, raises, to_numpy, with_gradient
from tf_seqops import ctc_loss

ONE_LABEL = 1.504077  # For three frames of three equal classes.
LOGITS = np.zeros([3, 1, 3], np.float32)


@pytest.mark.parametrize("wrap", [np.ndarray.tolist, np.asarray, tf.constant, *VARIABLES])
@pytest.mark.parametrize("call", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_containers(path, wrap, call):
    arguments = [wrap(np.array(value)) for value in ([[1]], LOGITS, [1], [3])]
    loss = call(lambda: ctc_loss(*arguments))()
    assert loss.dtype == tf.float32
    assert_allclose(loss, [ONE_LABEL], 1e-6)


def test_a_variable_gets_its_gradient(path):
    logits = VARIABLES[-1](LOGITS)
    with tf.GradientTape() as tape:
        loss = ctc_loss([[1]], logits, None, None)
    expected = reference.ctc(np.zeros([3, 3]), [1])[1]
    assert_allclose(tape.gradient(loss, logits)[:, 0], expected, atol=1e-6)


def test_lists_take_the_type_that_they_need(path):
    loss = ctc_loss([[]], [[[0, 0, 0]]] * 2, [0], [2], unique=object())
    assert loss.dtype == tf.float32
    assert_allclose(loss, [2.197225], 1e-6)
    assert ctc_loss(np.zeros([0, 2], np.int32), tf.zeros([5, 0, 3]), [], []).shape == [0]
    assert_allclose(ctc_loss(tf.ragged.constant([[]]), LOGITS, None, [2]), [2.197225], 1e-6)


def test_integer_types_mix(path):
    mixes = [*itertools.product(["int32", "int64"], repeat=3), ("uint8", "int16", "uint32")]
    for labels, label_length, logit_length in mixes:
        loss = ctc_loss(
            np.array([[1]], labels),
            LOGITS,
            np.array([1], label_length),
            np.array([3], logit_length),
        )
        assert_allclose(loss, [ONE_LABEL], 1e-6)


def test_lengths_may_be_columns(run):
    assert_allclose(run(ctc_loss, [[1, 2]], LOGITS, [[1]], [[3]]), [ONE_LABEL], 1e-6)


def test_dense_labels_without_lengths(run):
    labels = [[1, -1, -1], [0, 1, 0], [-5, 0, 1], [0, -1, 0]]
    loss = run(lambda y, x: ctc_loss(y, x, None, None), labels, tf.zeros([3, 4, 3]))
    assert_allclose(loss, [ONE_LABEL] * 3 + [3 * np.log(3)], 1e-6)
    loss = run(lambda y, x: ctc_loss(y, x, None, None, blank_index=2), [[0, 1, -1]], LOGITS)
    assert_allclose(loss, [1.686399], 1e-6)


def unordered_sparse(ragged):
    sparse = ragged.to_sparse()
    return tf.SparseTensor(sparse.indices[::-1], sparse.values[::-1], sparse.dense_shape)


@pytest.mark.parametrize("form", [lambda r: r, unordered_sparse], ids=["ragged", "sparse"])
def test_ragged_and_sparse_labels(run, form, dtype):
    rows = [[0, 1, 1], [], [1, 0], [0], []]
    logits = tf.cast(np.random.default_rng(0).normal(size=[5, 6, 3]), dtype)
    both = with_gradient(lambda x, y: ctc_loss(y, x, "ignored", None, False, blank_index=2))
    loss, gradient = to_numpy(run(both, logits, form(tf.ragged.constant(rows))))
    expected = reference.ctc_batch(to_numpy(logits), rows, map(len, rows), [6] * 5, 2)
    assert_allclose(loss, expected[0], ROUNDING[dtype] + 1e-6)
    assert_allclose(gradient, expected[1], ROUNDING[dtype], 1e-6)


@pytest.mark.parametrize("form", [lambda r: r, unordered_sparse], ids=["ragged", "sparse"])
def test_a_blank_in_ragged_or_sparse_labels(path, form):
    with bad_value("row 0, position 1 is 2.*blank_index"):
        ctc_loss(form(tf.ragged.constant([[0, 2, 2]])), LOGITS, None, None, blank_index=2)


@pytest.mark.parametrize(
    ("label", "label_length", "logit_length", "message"),
    [
        ([1, 0, 0], 3, 3, "labels: row 1, position 1 is 0.*inside.*blank_index"),
        ([1, 2, -1], 3, 3, "labels: row 1, position 2 is -1.*negative.*inside"),
        ([1, -1, 2], None, 3, "labels: row 1, position 1 is -1.*negative.*between"),
        (
            [0, 3, 0],
            None,
            3,
            "labels: row 1, position 1 is 3.*only 3 classes.*the blank.*padding_value",
        ),
        ([2**32 + 1, 0, 0], 1, 3, "labels: row 1, position 0 is 4294967297"),
        ([1, 2, 7], 3, 1, "labels: row 1, position 2 is 7"),
        ([1, 2, 1], 4, 3, "label_length: row 1 is 4, but must be from 0 to 3"),
        ([1, 2, 1], -1, 3, "label_length: row 1 is -1"),
        ([1, 2, 1], 1, 2**32 + 1, "logit_length: row 1 is 4294967297, but must be from 0 to 3"),
        ([1, 2, 1], 1, -1, "logit_length: row 1 is -1"),
    ],
)
def test_bad_values(run, label, label_length, logit_length, message):
    def loss(logits, labels, sizes, times):
        return ctc_loss(labels, logits, None if label_length is None else sizes, times, False)

    arguments = tf.zeros([2, 3, 3]), [[1, 0, 0], label], [1, label_length or 0], [3, logit_length]
    if run.can_raise:
        with bad_value(message):
            run(loss, *arguments)
    else:
        losses, gradient = run(with_gradient(loss), *arguments)
        assert_allclose(losses, [ONE_LABEL, np.nan], 1e-6)
        assert_allclose(gradient[0], reference.ctc(np.zeros([3, 3]), [1])[1], atol=1e-6)
        assert_array_equal(gradient[1], 0)


@pytest.mark.parametrize(
    ("labels", "label_length", "logit_length", "message"),
    [
        ([[1]] * 3, [1] * 3, [1] * 3, "logit_length.*logits.*batch.*logits_time_major"),
        ([[1]], [1] * 2, [1] * 2, "labels.*logits.*batch axis: 1 and 2"),
        ([[1]] * 2, [1], [1] * 2, "label_length.*logits.*batch"),
        ([[1]] * 2, [1] * 2, [[1, 1]] * 2, "logit_length must have shape batch, 1"),
    ],
)
def test_bad_shapes(run, labels, label_length, logit_length, message):
    with run.bad_shape(message):
        run(ctc_loss, labels, tf.zeros([3, 2, 4]), label_length, logit_length)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"logits": tf.zeros([3, 3])}, ValueError, "logits must have shape time, batch, classes"),
        ({"labels": [1]}, ValueError, "labels must have shape batch, label"),
        ({"labels": tf.ragged.constant([[[1]]])}, ValueError, "labels must have shape"),
        ({"logit_length": 3}, ValueError, "logit_length must have shape batch"),
        ({"blank_index": 3}, ValueError, "blank_index is 3, but logits has 3 classes"),
        ({"blank_index": -4}, ValueError, "blank_index is -4"),
        ({"labels": tf.sparse.from_dense([[1]])}, ValueError, "blank_index must be given"),
        ({"blank_index": 1.5}, TypeError, "blank_index must be an integer"),
        ({"labels": [["a"]]}, TypeError, "labels must be integers"),
        ({"label_length": np.uint64([1])}, TypeError, "label_length must be integers"),
        ({"logits": tf.zeros([3, 1, 3], tf.int32)}, TypeError, "logits must be float16"),
        ({"logits": None}, TypeError, "logits must be a dense tensor"),
        ({"loss_dtype": tf.int32}, TypeError, "loss_dtype"),
    ],
)
def test_errors_while_tracing(path, changes, error, message):
    arguments = {"labels": [[1]], "logits": LOGITS, "label_length": [1], "logit_length": [3]}
    with raises(error, message):
        tf.function(lambda: ctc_loss(**arguments | changes)).get_concrete_function()


def test_unknown_ranks(path):
    specs = [tf.TensorSpec(None, dtype) for dtype in (tf.float32, tf.int32, tf.int32, tf.int32)]
    both = tf.function(with_gradient(lambda x, y, *n: ctc_loss(y, x, *n, blank_index=-3)), specs)
    loss, gradient = both(LOGITS, [[1]], [[1]], [3])
    assert_allclose(loss, [ONE_LABEL], 1e-6)
    assert gradient.shape == LOGITS.shape
    with bad_value("logits must have shape time, batch, classes"):
        both(LOGITS[0], [[1]], [1], [3])
    with bad_value("logit_length must have shape batch"):
        both(LOGITS, [[1]], [1], 3)
    with bad_value("blank_index is -3, but logits has 2 classes"):
        both(LOGITS[..., :2], [[1]], [1], [3])


@pytest.mark.parametrize("known", range(4))
def test_the_batch_size_comes_from_any_argument(path, known):
    shapes = [[None, None], [None, None, 7], [None], [None]]
    shapes[known][known == 1] = 5
    dtypes = tf.int32, tf.float32, tf.int32, tf.int32
    both = tf.function(lambda y, x, *n: with_gradient(lambda x: ctc_loss(y, x, *n))(x))
    loss, gradient = both.get_concrete_function(*map(tf.TensorSpec, shapes, dtypes)).outputs
    assert loss.shape == [5]
    assert gradient.shape[2] == 7


@pytest.mark.parametrize("function", [ctc_loss, tf_seqops.ctc_align])
def test_padding_value(run, function):
    def call(labels, **options):
        logits = tf.constant(np.random.default_rng(0).normal(size=[4, 2, 4]), tf.float32)
        return function(labels, logits, None, None, blank_index=-1, **options)

    padded = run(lambda y: call(y, padding_value=0), [[1, 2, 0], [0, 2, 0]])
    calls.assert_same(padded, call([[1, 2, -1], [2, -1, -1]]))
    if run.can_raise:
        with bad_value("row 1, position 1 is 0, which is padding_value, between two labels"):
            run(lambda y: call(y, padding_value=0), [[1, 2, 0], [1, 0, 2]])


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([[0, 5], [1, 0]], "index 0,? 5, which is outside its shape 2,? 2"),
        ([[-1, 0], [1, 0]], "index -1,? 0, which is outside"),
        ([[0, 0], [2, 0]], "index 2,? 0, which is outside"),
        ([[1, 1], [1, 1]], "index 1,? 1, .* occurs more than once"),
    ],
)
def test_bad_sparse_indices(run, indices, message):
    def loss(labels):
        return ctc_loss(labels, tf.zeros([3, 2, 3]), None, None, blank_index=0)

    labels = tf.SparseTensor(indices, [1, 2], [2, 2])
    if run.mode != "xla":
        with bad_value(f"labels has the sparse {message}"):
            run(loss, labels)
    elif run.can_raise:  # XLA drops our assertion, and the kernel refuses the spoilt rows.
        with bad_value("row_splits of labels must rise"):
            run(loss, labels)
    else:
        assert np.isnan(run(loss, labels)).all()


def test_ragged_labels_that_are_longer_than_the_frames(run):
    labels = tf.ragged.constant([[1, 2] * 5, [2, 1], [1, 2, 1], [1]])
    losses = run(lambda y: ctc_loss(y, tf.zeros([2, 4, 3]), None, None), labels)
    assert_allclose(losses, [np.inf, np.log(9), np.inf, np.log(3)], 1e-6)
