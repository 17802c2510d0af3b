"""The error rates of strings, against jiwer's."""

import re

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
        tidy = [[re.sub(r"\s*[^\S ]\s*", " ", text) for text in side] for side in sides]
        expected = UNITS[unit](tidy[1], tidy[0])
        assert error_rate(*sides, unit=unit) == in_a_graph(*sides) == expected


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("between", ["\n", "\r\n", " \n", "\t", "\u2028"])
def test_a_line_break_is_a_space(unit, between):
    assert error_rate(f"the cat{between}sat", "the cat sat", unit=unit) == 0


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
