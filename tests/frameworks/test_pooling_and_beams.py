"""Masked mean-pooling and `gather_tree` under each framework, beside the references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.beams.reference import gather_tree
from tests.pooling.reference import masked_mean

RANDOM = np.random.default_rng(0)
LENGTHS = np.array([5, 0, 2])
KEPT = np.arange(5) < LENGTHS[:, None]


@pytest.mark.parametrize("given", ["mask", "uint8", "lengths", "nothing"])
@pytest.mark.parametrize("axis", [1, -1])
def test_the_mean_and_its_gradient(framework, given, axis):
    kept = KEPT | (given == "nothing")
    inputs = np.where(kept[..., None], RANDOM.standard_normal([3, 5, 4], np.float32), np.nan)
    mean, shares = masked_mean(inputs, kept[..., None], 1)
    mask = {"mask": KEPT, "uint8": 2 * np.uint8(KEPT)}.get(given)

    def pool(x, mask, lengths):
        return framework.ops.masked_mean(x, mask, lengths=lengths, axis=axis)

    others, weights = (mask, LENGTHS if given == "lengths" else None), RANDOM.random([3, 4])
    found = framework.with_gradients(pool, [inputs.swapaxes(1, axis)], *others, weights=weights)
    assert_allclose(found[0], mean, 0, 1e-6)
    assert_allclose(found[1].swapaxes(1, axis), shares * weights[:, None], 0, 1e-6)


@pytest.mark.parametrize(
    ("shape", "mask_shape", "axis"), [([3, 5, 4], [3, 5, 1], 1), ([2, 3, 5, 4], [2, 3, 5], 2)]
)
def test_weights_have_a_gradient(framework, shape, mask_shape, axis):
    weights = RANDOM.random([*shape[:-1], 1], np.float32) * KEPT[..., None]
    inputs = np.where(weights > 0, RANDOM.standard_normal(shape, np.float32), np.nan)

    def pool(x, mask):
        return framework.ops.masked_mean(x, mask, axis=axis, keepdims=True)

    found = framework.with_gradients(pool, [inputs, weights.reshape(mask_shape)])
    mean, shares = masked_mean(inputs, weights, axis)
    assert_allclose(found[0], np.expand_dims(mean, axis), 0, 1e-6)
    assert_allclose(found[1], shares, 0, 1e-6)
    for place in map(tuple, np.argwhere(weights > 0)):
        moved = np.float64(weights)
        moved[place] += 1e-7
        slope = (masked_mean(inputs, moved, axis)[0] - mean).sum() / 1e-7
        assert_allclose(found[2].reshape(weights.shape)[place], slope, 1e-4, 1e-5)
    assert not found[2].reshape(weights.shape)[weights == 0].any()


def test_bad_pooling_arguments(framework):
    inputs = np.ones([3, 5, 4], np.float32)
    with pytest.raises(ValueError, match="not both"):
        framework.ops.masked_mean(inputs, KEPT, lengths=LENGTHS)
    with framework.bad_value("row 0 is 6"):
        framework.run(lambda x, n: framework.ops.masked_mean(x, lengths=n), inputs, LENGTHS + 1)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_gather_tree(framework, dtype):
    ids, parents = (RANDOM.integers(0, top, [7, 3, 4], dtype) for top in (9, 4))
    beams = framework.run(framework.ops.gather_tree, ids, parents, LENGTHS, 8)
    assert_array_equal(beams, gather_tree(ids, parents, LENGTHS, 8))
    parents[3, 0] = 4
    with framework.bad_value("parent_ids"):
        framework.run(framework.ops.gather_tree, ids, parents, None, 8)
