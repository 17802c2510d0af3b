"""These tests need no TensorFlow. Without it, run pytest with `--confcutdir=tests/frameworks`."""

import pytest

from tests.frameworks.support import DEVICE, HARNESSES


@pytest.fixture(params=["torch", "jax", "jit"] + ["tensorflow"] * (DEVICE == "cpu"))
def framework(request):
    """Runs a test under each framework. TensorFlow shows that all take the same arguments."""
    return HARNESSES[request.param]()


@pytest.fixture(params=["torch", "jax"])
def not_tensorflow(request):
    return HARNESSES[request.param]()
