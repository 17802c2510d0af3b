"""Checks second derivatives against central differences of a reference's gradient."""

import numpy as np
from numpy.testing import assert_allclose

from tests.support import calls
from tests.support.runner import with_gradient


def hessian_times(function, direction):
    """For the sum of the squared results. Squaring makes the incoming gradient vary too."""
    gradient = with_gradient(lambda *a: function(*a) ** 2)
    return with_gradient(lambda *a: gradient(*a)[1], direction)


def check_second_derivatives(run, name, reference_gradient):
    """`reference_gradient` takes a call's arguments in NumPy, and gives that sum's gradient."""
    floats, *others = calls.arguments_of(name)
    direction = np.random.default_rng(1).normal(size=floats.shape)
    actual = run(hessian_times(calls.DIFFERENTIABLE[name], direction), floats, *others)[1]
    x, others = floats.numpy().astype(np.float64), [tensor.numpy() for tensor in others]
    up, down = (reference_gradient(x + step * direction, *others) for step in (1e-6, -1e-6))
    assert_allclose(actual, (up - down) / 2e-6, 1e-4, 1e-5)
