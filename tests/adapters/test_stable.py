"""The stable library beside the full one. `make test-wheel` also runs the core tests with it."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

import tf_seqops
from tests.adapters import observe
from tests.support import calls
from tests.support.runner import run_python
from tf_seqops._runtime import dispatch, library
from tools import audit_wheel


def test_it_needs_only_the_c_api():
    full = Path(tf_seqops.library_path())
    audit_wheel.check_stable((full.parent.with_name("stable") / full.name).read_bytes())
    with pytest.raises(AssertionError):
        audit_wheel.check_stable(full.read_bytes())


def test_it_does_what_the_full_library_does_and_models_pass_between_them(tmp_path):
    observe.save(tmp_path / "full")
    arguments = "-m", observe.__name__, tmp_path / "full", tmp_path / "stable"
    theirs = json.loads(run_python(*arguments, TF_SEQOPS_LIBRARY="stable").stdout)
    assert theirs.pop("library") == "stable"
    ours = json.loads(json.dumps(observe.everything(tmp_path / "stable")))
    assert ours.pop("library") == "full"
    for name, observation in ours.items():
        assert theirs[name] == observation, name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "variable", "threads"),
    [(1, "5", 1), (3, "5", 3), (0, "4", 4), (0, "", len(os.sched_getaffinity(0)))],
)
def test_its_threads_follow_a_setting_made_after_the_import(setting, variable, threads):
    code = f"""
        import pathlib, tensorflow as tf, tf_seqops
        tf.config.threading.set_intra_op_parallelism_threads({setting})
        for _ in range(5):
            tf_seqops.ctc_greedy_decode(tf.zeros([500, 64, 500]), None)
        names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
        print(names.count("seqops\\n"))
    """
    process = run_python(code=code, TF_SEQOPS_LIBRARY="stable", TF_NUM_INTRAOP_THREADS=variable)
    assert min(threads, 4) <= 1 + int(process.stdout) <= threads


@pytest.mark.slow
def test_it_works_in_a_forked_child_and_no_kernel_calls_python():
    code = """
        import os, signal, sys, tensorflow as tf, tf_seqops
        tf.config.threading.set_intra_op_parallelism_threads(8)
        logits = tf.zeros([200, 64, 500])
        decode = lambda: tf_seqops.ctc_greedy_decode(logits, None).lengths.numpy().sum()
        from tf_seqops._runtime import library
        library.pass_on_threads()

        called = set()
        sys.setprofile(lambda frame, event, _: called.add(frame.f_code.co_name))
        library.ops.seq_ops_ctc_greedy_decode(logits, [], [])
        sys.setprofile(None)
        assert "get_intra_op_parallelism_threads" not in called
        for _ in range(6):
            decode()
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(sum(decode() for _ in range(20)))
            assert os.waitpid(child, 0)[1] == 0
    """
    run_python(code=code, TF_SEQOPS_LIBRARY="stable")


def test_beside_a_gpu_only_the_ops_of_one_pass_take_stock_ops():
    def has_kernel(name):
        function = tf.function(lambda *a: calls.FORWARD[name](*a), autograph=False)
        graph = function.get_concrete_function(*calls.arguments_of(name)).graph
        return calls.OPS_OF[name][0] in [op.type for op in graph.get_operations()]

    with (
        mock.patch.object(library, "is_stable", True),
        mock.patch.object(dispatch, "has_only_a_cpu", return_value=False),
    ):
        without = {ops[0] for name, ops in calls.OPS_OF.items() if not has_kernel(name)}
    reductions = "BeamStep", "CtcErrors", "CtcGreedyDecode", "MaskedMean", "RaggedMean"
    around_them = "BeamFollow", "BeamResults", "CtcConfidences", "CtcUsedFrames"
    of_arguments = "LengthMask", "LogProbabilities", "PadLabels"
    names = *reductions, *around_them, *of_arguments, "TransducerGrid", "TransducerSimpleSides"
    assert without == {f"SeqOps>{name}" for name in names}
