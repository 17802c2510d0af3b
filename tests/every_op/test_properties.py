"""What holds for any input, on seeded random ones."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.support import calls
from tests.support.runner import only_path, to_numpy, with_gradient

each_op = pytest.mark.parametrize("name", calls.WITH_GRADIENTS)


def cases(name, count=8):
    """An example's arguments, with floats of any spread, and a generator for more."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        arguments = calls.arguments_of(name, random.integers(1, 7), random.integers(5, 70), seed)
        spread = 10 ** random.uniform(-1, 1)
        yield random, [x * spread if x.dtype.is_floating else x for x in arguments]


def outputs(name, *arguments):
    return to_numpy(tf.nest.flatten(calls.WITH_GRADIENTS[name](*map(tf.constant, arguments))))


@each_op
def test_the_kernels_equal_the_portable_path_and_float64(name):
    for _, arguments in cases(name):
        with only_path("kernel"):
            native = outputs(name, *arguments)
        with only_path("portable"):
            calls.assert_same(native, outputs(name, *arguments))
            calls.assert_same(native, outputs(name, *calls.cast_floats(arguments, tf.float64)))


@pytest.mark.parametrize("name", calls.WITH_LENGTHS)
def test_padding_never_matters(repeatable_path, name):
    def spoil(tensor, lengths, random):
        padding = np.arange(tensor.shape[1]) >= lengths.numpy()[:, None]
        nonsense = [np.nan, np.inf, -np.inf, 3e38] if tensor.dtype.is_floating else [-(2**30)]
        values = tensor.numpy()
        values[padding] = random.choice(nonsense, values[padding].shape)
        return values

    for random, arguments in cases(name):
        pairs = zip(arguments, calls.has_time(name), strict=True)
        spoilt = [spoil(x, arguments[-1], random) if has_time else x for x, has_time in pairs]
        for a, b in zip(outputs(name, *spoilt), outputs(name, *arguments), strict=True):
            assert_array_equal(a, b)


@each_op
def test_other_rows_never_matter(path, name):
    for random, arguments in cases(name):
        row = random.integers(len(arguments[0]))
        first = arguments[0].numpy()
        if first.dtype.kind == "f":  # NaN would be a bad weight.
            first[np.arange(len(first)) != row] = 1e30 if name == "weighted_mean" else np.nan
        together = [result[row : row + 1] for result in outputs(name, first, *arguments[1:])]
        alone = outputs(name, *(x[row : row + 1] for x in arguments))
        # Stock ops round differently with the size of the batch.
        check = (
            assert_array_equal
            if path == "kernel" and name != "weighted_mean"
            else calls.assert_same
        )
        for a, b in zip(together, alone, strict=True):
            check(a, b)


@pytest.mark.parametrize("name", [name for name in calls.WITH_GRADIENTS if "ctc" in name])
def test_adding_a_constant_to_a_frame_changes_nothing(path, name):
    for random, (floats, *others) in cases(name):
        floats = tf.round(floats * 2**14) / 2**14  # So that the sums are exact.
        shifts = random.integers(-900, 900, [*floats.shape[:2], 1]).astype(np.float32)
        calls.assert_same(outputs(name, floats + shifts, *others), outputs(name, floats, *others))


def test_the_gradient_of_each_frame_sums_to_zero(path):
    for _, arguments in cases("ctc_loss"):
        _, gradient = outputs("ctc_loss", *arguments)
        assert np.abs(gradient).max() > 0.1
        assert_allclose(gradient.sum(2), 0, atol=1e-6)


@pytest.mark.parametrize(("time", "classes"), [(1, 40), (4, 4), (7, 3), (30, 2)])
def test_the_probabilities_of_all_labels_sum_to_one(path, time, classes):
    logits = 3 * np.random.default_rng(time).standard_normal([time, 1, classes], np.float32)
    labels = [
        label
        for size in range(time + 1)
        for label in itertools.product(range(1, classes), repeat=size)
    ]
    rows = np.repeat(logits, len(labels), 1)
    losses = to_numpy(tf_seqops.ctc_loss(tf.ragged.constant(labels), rows, None, None))
    assert_allclose(np.exp(-losses).sum(), 1, 1e-6)
    everything = {"beam_width": len(labels), "top_paths": len(labels)}
    found = tf_seqops.ctc_beam_search_decode(logits, None, **everything).log_probs[0]
    assert_allclose(found, -np.sort(losses), 1e-6, 1e-6)


def test_aligning_the_greedy_tokens_gives_the_greedy_path(path):
    for _, (floats, lengths) in cases("ctc_greedy_decode"):
        logits = calls.swap(floats)
        greedy = tf_seqops.ctc_greedy_decode(logits, lengths)
        alignment = tf_seqops.ctc_align(greedy.tokens, logits, greedy.lengths, lengths)
        used = tf.sequence_mask(lengths, len(logits))
        assert_array_equal(alignment.path, np.where(used, np.argmax(floats, 2), -1))
        assert_allclose(alignment.log_probs, greedy.log_probs, 1e-5)


def test_eight_python_threads_get_the_same_bits(kernels):
    def everything(seed):
        frames = {x: 40 if x in calls.LOOPS else 400 for x in calls.EXAMPLES}
        results = (outputs(x, *calls.arguments_of(x, 16, frames[x], seed)) for x in frames)
        return [x.tobytes() for result in results for x in result]

    expected = [everything(seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(everything, [*range(8)] * 4)) == expected * 4


@pytest.mark.parametrize("width", [1000, 1024])
def test_gradients_too_large_for_the_cache(simd, dtype, width):
    """From 8 MB on, the kernels write a gradient with streaming stores."""
    floats = tf.cast(np.random.default_rng(0).standard_normal([33, 130, width], np.float32), dtype)
    lengths = np.arange(33) * 4

    def gradients(floats, lengths):
        functions = [
            lambda x: tf_seqops.ctc_loss([[3, width - 1]] * len(x), x, None, lengths, False),
            lambda x: tf_seqops.masked_mean(x, lengths=lengths),
            lambda x: tf_seqops.masked_mean(x, lengths=7 * lengths, axis=2),
        ]
        return [with_gradient(function)(floats)[1].numpy() for function in functions]

    small = gradients(floats[-3:], lengths[-3:])
    for whole, part in zip(gradients(floats, lengths), small, strict=True):
        assert whole[-3:].tobytes() == part.tobytes()
