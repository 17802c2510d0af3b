"""The error rates of strings, against jiwer's."""

import jiwer
import numpy as np
import pytest
import tensorflow as tf

from tests.support.runner import raises
from tf_seqops import error_rate

UNITS = {"word": jiwer.wer, "character": jiwer.cer}


@pytest.mark.parametrize("unit", UNITS)
def test_it_is_jiwers(unit, path):
    random = np.random.default_rng(0)
    spec = tf.TensorSpec([None], tf.string)
    in_a_graph = tf.function(lambda x, y: error_rate(x, y, unit=unit), [spec, spec])
    for rows in [1] * 20 + [2, 3, 40]:
        letters = [*"aaAé伟,   \t\n\xa0\u3000"]
        sides = [
            ["".join(random.choice(letters, random.integers(9))) for _ in range(rows)] for _ in "hr"
        ]
        expected = UNITS[unit](sides[1], sides[0])
        assert error_rate(*sides, unit=unit) == in_a_graph(*sides) == expected


def test_one_string_none_and_bad_arguments():
    assert error_rate("a b", "a c") == 0.5
    assert error_rate(["a b"], [""]) == 2
    assert error_rate([], []) == 0
    with raises(ValueError, "differ in their batch axis: 2 and 1"):
        error_rate(["a"], ["a", "b"])
    with raises(ValueError, "unit is 'letter'"):
        error_rate(["a"], ["a"], unit="letter")
    with raises(TypeError, "hypotheses must be strings"):
        error_rate([[1]], ["a"])
