import numpy as np

from tests.pooling import reference
from tests.support.derivatives import check_second_derivatives


def test_with_lengths(run):
    def gradient(x, lengths):
        kept = np.arange(x.shape[1])[:, None] < lengths[:, None, None]
        mean, shares = reference.masked_mean(x, kept, 1)
        return 2 * mean[:, None] * shares

    check_second_derivatives(run, "masked_mean", gradient)


def test_with_weights_that_depend_on_the_inputs(run):
    def gradient(x, counts):
        sigmoid = 1 / (1 + np.exp(-x[..., :1]))
        mean, shares = reference.masked_mean(x, sigmoid * counts[..., None], 1)
        grad = 2 * mean[:, None] * shares
        grad[..., 0] += (grad * (x - mean[:, None]) * (1 - sigmoid)).sum(2)
        return grad

    check_second_derivatives(run, "weighted_mean", gradient)
