"""Runs the tests that suit any back end on JAX and on PyTorch, each in a process of its own."""

import re

import keras
import pytest

from tests.every_op import test_promises
from tests.frameworks.support import import_jax, import_torch
from tests.support.runner import ROOT, run_python

STORED = "tests/every_op/test_promises.py::test_a_stored_"
TESTS = [
    "tests/keras/test_every_backend.py",
    "tests/models",
    f"{STORED}keras_model_gives_its_outputs_and_trains_on",
    f"{STORED}transducer_gives_its_outputs_and_goes_on_warming_up",
]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_the_classes_and_their_files(backend, kernels, tmp_path):
    {"jax": import_jax, "torch": import_torch}[backend]()
    options = "-q", "-p", "no:cacheprovider", "-m", "not exhaustive", *(ROOT / x for x in TESTS)
    variables = {"KERAS_BACKEND": backend, "SEQOPS_TEST_FILES": str(tmp_path)}
    process = run_python("-m", "pytest", *options, **variables)
    assert int(re.search(r"(\d+) passed", process.stdout)[1]) > 70
    # On PyTorch, Keras stores a class of optimizer that can train nowhere else.
    optimizers = {"Adam": keras.optimizers.Adam} if backend == "torch" else {}
    with keras.saving.custom_object_scope(optimizers):
        test_promises.test_a_stored_keras_model_gives_its_outputs_and_trains_on("kernel", tmp_path)
        test_promises.test_a_stored_transducer_gives_its_outputs_and_goes_on_warming_up(
            None, tmp_path / "transducer"
        )
