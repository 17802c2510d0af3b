import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.ctc.reference import edit_distance as plain_distance
from tests.support.runner import bad_value, raises
from tf_seqops import edit_distance
from tf_seqops._edit_distance.edit_distance import compare, to_side

FORMS = {
    "padded": lambda rows: (tf.ragged.constant(rows, tf.int32).to_tensor(-1), None),
    "lengths": lambda rows: (tf.ragged.constant(rows, tf.int64).to_tensor(), [*map(len, rows)]),
    "ragged": lambda rows: (tf.ragged.constant(rows, tf.int64, row_splits_dtype=tf.int32), None),
    "sparse": lambda rows: (tf.ragged.constant(rows, tf.float32).to_sparse(), None),
}


def random_rows(seed, sizes, alphabet=3):
    random = np.random.default_rng(seed)
    return [random.integers(0, alphabet, size).tolist() for size in sizes]


@pytest.mark.parametrize(
    "forms", ["padded lengths", "lengths ragged", "ragged padded", "sparse sparse"]
)
def test_every_form(run, forms):
    rows = random_rows(0, [0, 0, 5, 9, 70, 1]), random_rows(1, [0, 4, 0, 13, 66, 1])
    (ours, our_sizes), (theirs, their_sizes) = (
        FORMS[form](side) for form, side in zip(forms.split(), rows, strict=True)
    )
    actual = run(lambda a, b: edit_distance(a, b, our_sizes, their_sizes), ours, theirs)
    assert_array_equal(actual, np.int32([*map(plain_distance, *rows)]), strict=True)


@pytest.mark.parametrize("alphabet", [2, 30, 2**62])
def test_long_rows_equal_rapidfuzz(path, alphabet):
    levenshtein = pytest.importorskip("rapidfuzz.distance.Levenshtein")
    references = random_rows(0, [63, 64, 65, 500, 1500], alphabet)
    noise = random_rows(1, [90, 1, 0, 60, 300], alphabet)
    hypotheses = [row[:40] + extra + row[70:] for row, extra in zip(references, noise, strict=True)]
    actual = edit_distance(*(tf.ragged.constant(x, tf.int64) for x in (hypotheses, references)))
    assert_array_equal(actual, [*map(levenshtein.distance, hypotheses, references)])


def test_negative_entries_are_padding_only_without_lengths(run):
    lowest = -(2**63)
    rows = (
        np.array([[-1, 5, -2, 6], [lowest, 2**32, 0, 0]]),
        np.array([[5, 6, -1], [lowest, 0, -3]]),
    )
    assert_array_equal(run(edit_distance, *rows), [0, 2])
    assert_array_equal(run(edit_distance, *rows, [4, 2], [3, 2]), [3, 1])


def test_words(run):
    def words(row):
        return "".join(map(str, row)).replace("0", " ").split()

    rows = random_rows(0, [0, 3, 40, 200, 9, 0]), random_rows(1, [0, 30, 0, 150, 9, 2])
    rows[0].append([1] * 37 + [0] + [1] * 37 + [2])
    rows[1].append([0, 0] + [1] * 37 + [0] + [1] * 38)

    def both(ours, theirs):
        return compare(
            to_side("hypotheses", "hypothesis", ours), to_side("references", "reference", theirs), 0
        )

    distances, sizes = run(both, FORMS["padded"](rows[0])[0], FORMS["ragged"](rows[1])[0])
    assert_array_equal(
        distances, [plain_distance(words(a), words(b)) for a, b in zip(*rows, strict=True)]
    )
    assert_array_equal(sizes, [len(words(row)) for row in rows[1]])


@pytest.mark.parametrize(("batch", "ours", "theirs"), [(0, 2, 3), (2, 0, 3), (2, 3, 0), (2, 0, 0)])
def test_empty_dimensions(run, batch, ours, theirs):
    actual = run(
        edit_distance, tf.ones([batch, ours], tf.int32), tf.ones([batch, theirs], tf.int32)
    )
    assert_array_equal(actual, [max(ours, theirs)] * batch)


def test_static_shapes(path):
    specs = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([7, None], tf.int32)
    assert tf.function(edit_distance).get_concrete_function(*specs).output_shapes == [7]


def test_ragged_rows_in_a_vectorized_map(path):
    rows = np.array(random_rows(0, [5, 5, 5]))

    def distance(values):
        ragged = tf.RaggedTensor.from_row_splits(values, [0, 2, 5], validate=False)
        return edit_distance(ragged, [[1, 2], [0, 0]])

    assert_array_equal(tf.vectorized_map(distance, rows), [distance(values) for values in rows])


def test_a_bad_length(run):
    arguments = edit_distance, [[1, 2]] * 2, [[1]] * 2, [2, 2], [1, 2]
    if run.can_raise:
        with bad_value("reference_length: row 1 is 2, but must be from 0 to 1"):
            run(*arguments)
    else:
        assert_array_equal(run(*arguments), [1, -1])


def test_bad_shapes(run):
    with run.bad_shape("differ in their batch axis"):
        run(edit_distance, [[1]], [[1], [2]])
    with raises(ValueError, "hypotheses must have shape batch, hypothesis"):
        run(edit_distance, [1], [[1]])
    with raises(ValueError, "Ragged and sparse references take no reference_length"):
        run(edit_distance, [[1]], tf.ragged.constant([[1]]), [1], [1])
