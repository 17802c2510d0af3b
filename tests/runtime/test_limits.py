"""What both languages have to know, they agree on."""

from seqops._native import limits
from tests.support.runner import INSTRUCTION_SETS
from tf_seqops._runtime import library


def test_python_and_the_kernels_have_the_same_limits():
    in_python = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert in_python == dict(library.loaded.functions.facts["limits"])


def test_the_tests_know_every_instruction_set():
    assert library.loaded.functions.facts["instruction_sets"] == INSTRUCTION_SETS
