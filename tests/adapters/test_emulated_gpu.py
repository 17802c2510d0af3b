"""The GPU's kernels and TensorFlow adapters in the emulator. `bazel build //...` builds them."""

import re

import pytest

from tests.support.runner import EMULATOR, ROOT, copy_package, needs_bazels_outputs, run_python
from tools import library, tensorflows, wheel_environment

pytestmark = needs_bazels_outputs

# Only the CPU has CTC beam search.
FILES = [x for x in wheel_environment.core_tests(False) if x.stem != "test_beam"]
FILES += [ROOT / "tests" / "every_op" / f"test_{name}.py" for name in ("outside_values", "xla")]
LARGEST_LATTICES = "(long_rows and 4000)"  # Each takes the emulator a minute.


@pytest.fixture
def emulated(tmp_path):
    """The environment of a process whose package has the emulated library."""
    lib = copy_package(tmp_path).parent.parent
    library.install(EMULATOR / "libseqops_emulated.so", tensorflows.installed(), lib)
    return {"PYTHONPATH": str(tmp_path), "SEQOPS_TEST_EMULATED": "1", "CUDA_VISIBLE_DEVICES": ""}


def count_passed(options, environment):
    process = run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", *options, **environment)
    return int(re.search(r"(\d+) passed", process.stdout)[1])


def run_tests(chosen, files, environment):
    """Returns how many passed. A graph uses the same adapter as an eager call, so none runs."""
    others = "portable or graph or avx or sse4 or baseline or accelerator or enough_for_threads"
    return count_passed(["-k", f"{chosen} and not ({others})", *files], environment)


@pytest.mark.slow
def test_errors(emulated):
    """These count the emulator's waits, so they also fail if the CPU's kernels run."""
    assert count_passed([ROOT / "tests" / "adapters" / "test_gpu_errors.py"], emulated) == 13


@pytest.mark.slow
@pytest.mark.parametrize("files", [FILES[::2], FILES[1::2]], ids=["one half", "the other"])
def test_the_kernels_tests_pass_through_the_gpu_adapters(files, emulated):
    assert run_tests(f"not {LARGEST_LATTICES}", files, emulated) > 50


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_largest_lattices(emulated):
    assert run_tests(LARGEST_LATTICES, FILES, emulated) >= 4


def test_the_example_op_and_a_gpu_with_no_stream(emulated):
    """The example has an attribute of each kind, and only a CPU kernel."""
    run_python(
        code="""
        import numpy as np, pytest, tensorflow as tf, tf_seqops
        from tf_seqops._runtime.library import ops

        x, example = np.array([1, 8], np.float32), ops.seq_ops_example
        for jit in False, True:
            def run(function):
                return tf.function(function, jit_compile=jit, autograph=False)(tf.constant(x))

            np.testing.assert_array_equal(run(lambda x: example(x)), x * np.float32(0.1))
            for factor in 1e-30, -1 / 3, np.inf:
                result = run(lambda x: example(x, factor=factor, offset=-3, negate=True))
                np.testing.assert_array_equal(result, 3 - np.float32(factor) * x)
            with pytest.raises(tf.errors.OpError, match="no CUDA stream|platform stream"):
                run(lambda x: tf_seqops.masked_mean(x[None]))
        """,
        SEQOPS_TEST_WITHOUT_STREAM="1",
        **emulated,
    )
