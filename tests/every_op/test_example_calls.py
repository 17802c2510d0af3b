"""The example calls are complete and true, since the other tests rely on them."""

from pathlib import Path

import pytest
import tensorflow as tf

import tf_seqops
from tests.support import calls
from tests.support.host_ops import walk
from tests.support.runner import ROOT, TWINS, only_path
from tf_seqops._runtime import library
from tf_seqops._runtime.op import OPS
from tools import wheel_environment

each_example = pytest.mark.parametrize("name", calls.EXAMPLES)


def test_every_op_of_the_library_has_one():
    listed = {op for ops in calls.OPS_OF.values() for op in ops}
    listed |= {*calls.TEXT_OPS, *calls.STORED_OPS}
    assert listed == set(OPS) == set(library.loaded.functions.facts["cpu_ops"])


def test_every_portable_twin_is_watched():
    files = {Path(module.__file__) for module, _ in TWINS}
    assert files == set(Path(tf_seqops.__file__).parent.glob("*/*_portable.py"))


@each_example
def test_a_twin_in_the_place_of_a_kernel_fails_a_test(name):
    with only_path("kernel"), tf_seqops.portable(), pytest.raises(AssertionError, match="in place"):
        calls.FORWARD[name](*calls.arguments_of(name))


@each_example
def test_each_call_runs_the_ops_that_it_names(kernels, name):
    function = tf.function(lambda *a: calls.WITH_GRADIENTS[name](*a), autograph=False)
    graph = function.get_concrete_function(*calls.arguments_of(name)).graph
    ours = [op.type for op, _ in walk(graph) if op.type.startswith("SeqOps>")]
    assert ours == calls.OPS_OF[name]


@each_example
def test_each_op_has_tests_of_its_own_which_the_wheel_runs(name):
    files = wheel_environment.tests_of(calls.EXAMPLES[name])
    assert files
    assert all(file.is_relative_to(ROOT / "tests") for file in files)
    assert set(files) <= set(wheel_environment.core_tests())
