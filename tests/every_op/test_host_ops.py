"""On the kernel path, a graph stays on a GPU. `tests/support/host_ops.py` has the rule."""

import pytest
import tensorflow as tf

import tf_seqops
from tests.support.host_ops import assert_stays_on_a_gpu, find_host_ops, trace_beside_a_gpu

B, T, C, L, W = 9, 20, 12, 10, 3


def in_a_loop(step, value):
    return tf.while_loop(lambda _: True, lambda x: [step(x)], [value], maximum_iterations=5)


@pytest.mark.parametrize(
    ("function", "outside", "inside"),
    [
        (lambda x: tf.cast(x, tf.int64) + 1, [], []),
        (lambda x: x + 1, ["AddV2"], []),
        (lambda x: tf.strings.as_string(x), ["AsString"], []),
        (lambda x: tf.shape(x) + 1, [], []),
        (lambda x: tf.raw_ops.Assert(condition=tf.size(x) > 0, data=[0]) and x, [], []),
        (
            lambda x: tf.raw_ops.Assert(condition=x[0] > 0, data=[0]) and x,
            ["StridedSlice", "Assert"],
            [],
        ),
        (lambda x: in_a_loop(lambda y: y + 1, tf.cast(x, tf.int64)), [], []),
        (lambda x: in_a_loop(lambda y: y + 1, x), [], ["StatelessWhile", "AddV2"]),
        (lambda x: tf.cond(tf.size(x) > 1, lambda: x * 2, lambda: x), ["Mul"], []),
    ],
)
def test_what_counts(function, outside, inside):
    found = find_host_ops(trace_beside_a_gpu(function, tf.range(B)))
    assert [[entry.split()[0] for entry in entries] for entries in found] == [outside, inside]


def test_the_portable_path_fails():
    arguments = tf.ones([B, L], tf.int32), tf.zeros([T, B, C]), None, tf.fill([B], T)
    assert_stays_on_a_gpu(tf_seqops.ctc_loss, *arguments)
    with tf_seqops.portable(), pytest.raises(AssertionError, match="These leave"):
        assert_stays_on_a_gpu(tf_seqops.ctc_loss, *arguments)
