"""The paths that PyTorch and JAX take on a GPU, with the emulator in its place."""

import pytest

from tests.frameworks.support import import_jax, import_torch, run_pytest
from tests.support.runner import needs_bazels_outputs

pytestmark = [pytest.mark.slow, needs_bazels_outputs]


@pytest.mark.parametrize("framework", ["torch", "jit"])
def test_the_shared_tests(framework):
    (import_torch if framework == "torch" else import_jax)()
    chosen = "torch" if framework == "torch" else "jit or test_a_search"
    options = "tests/frameworks", "-m", "not slow", "-k", chosen
    assert run_pytest(*options, SEQOPS_TEST_DEVICE="emulated") > 45
