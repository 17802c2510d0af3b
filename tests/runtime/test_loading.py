"""Loading the library, and choosing a path."""

import re
import threading
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

import tf_seqops
from tests.support.runner import copy_package, run_python
from tf_seqops._runtime import loader


def traces_our_ops(function=None):
    function = function or tf.function(lambda x: tf_seqops.masked_mean(x))
    graph = function.get_concrete_function(tf.TensorSpec([1, 2])).graph
    return any(op.type.startswith("SeqOps>") for op in graph.get_operations())


def test_runtime_info():
    info = tf_seqops.runtime_info()
    assert (info["native"], info["library"], info["tensorflow"]) == (True, "full", tf.__version__)
    flags = set(Path("/proc/cpuinfo").read_text().split())
    levels = {"avx512bw": "avx512", "avx2": "avx2", "sse4_2": "sse4"}
    assert info["simd"] == next((levels[flag] for flag in levels if flag in flags), "baseline")


def test_portable_nests_covers_all_threads_and_leaves_traces_alone():
    traced, seen = tf.function(lambda x: tf_seqops.masked_mean(x)), []
    assert traces_our_ops(traced)
    with tf_seqops.portable():
        with pytest.raises(KeyError), tf_seqops.portable():
            raise KeyError
        thread = threading.Thread(target=lambda: seen.append(traces_our_ops()))
        thread.start()
        thread.join()
        assert traces_our_ops(traced)
    assert seen == [False]
    assert traces_our_ops()


REPORT = """
import warnings
import tensorflow as tf
{before}
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    import tf_seqops
    mean = tf.function(lambda x: tf_seqops.masked_mean(x)).get_concrete_function(tf.zeros([1, 2]))
    assert mean(tf.constant([[1.0, 3.0]])) == 2
for warning in caught:
    if warning.category is RuntimeWarning:
        print("warning:", warning.message)
print(tf_seqops.runtime_info())
print("ours:", "SeqOps>" in str(mean.graph.as_graph_def()))
print("opened:", "libseqops" in open("/proc/self/maps").read())
"""


def report(before="", **environment):
    return run_python(code=REPORT.format(before=before), **environment).stdout


SERIES = ".".join(tf.__version__.split(".")[:2])


def assert_falls_back(text, message):
    assert text.count("warning:") == 1
    for fact in (message, "'native': False", "ours: False", "opened: False"):
        assert fact in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "message"),
    [
        ("tf.__version__ = '2.14.1'", "need TensorFlow 2.15 or later, but this is 2.14.1"),
        (
            "import platform; platform.system = lambda: 'Darwin'",
            "only for Linux, but this is Darwin",
        ),
    ],
    ids=["an old TensorFlow", "macOS"],
)
def test_where_no_library_can_load_there_is_one_warning(before, message):
    assert_falls_back(report(before), message)


def choices():
    return [folder.name for folder in loader._folders_that_fit()]


@pytest.mark.parametrize(
    "version", ["2.15.0", "2.99.0", "3.0.0", f"{SERIES}.0-dev20261201", f"{SERIES}.0+nv26.1"]
)
def test_any_other_version_gets_only_the_stable_library(version, monkeypatch):
    monkeypatch.setattr(tf, "__version__", version)
    assert choices() == ["stable"]


def test_a_patch_release_gets_the_full_library(monkeypatch):
    monkeypatch.setattr(tf, "__version__", f"{SERIES}.7")
    assert choices() == [f"tensorflow-{SERIES}", "stable"]


def test_a_build_with_other_headers_gets_only_the_stable_library(tmp_path, monkeypatch):
    monkeypatch.setattr(tf.sysconfig, "get_include", lambda: str(tmp_path))
    assert choices() == ["stable"]


def test_the_environment_selects_the_library(monkeypatch):
    monkeypatch.setenv("TF_SEQOPS_LIBRARY", "Stable")
    assert choices() == ["stable"]
    monkeypatch.setenv("TF_SEQOPS_LIBRARY", "fast")
    with pytest.warns(RuntimeWarning, match="Ignoring TF_SEQOPS_LIBRARY=fast"):
        assert len(choices()) == 2


@pytest.mark.slow
def test_a_truncated_library_is_not_opened(tmp_path):
    """Loading it would end the process with SIGBUS."""
    full = copy_package(tmp_path)
    full.write_bytes(full.read_bytes()[:100000])
    text = report(PYTHONPATH=str(tmp_path))
    assert text.count("warning:") == 1
    for fact in "missing or damaged. Reinstall", "'library': 'stable'", "ours: True":
        assert fact in text
    (full.parent.with_name("stable") / full.name).write_bytes(b"")
    assert_falls_back(report(PYTHONPATH=str(tmp_path)), "missing or damaged. Reinstall")


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.with_name("manifest.json").write_text("{")],
    ids=["missing", "manifest"],
)
def test_a_missing_library_or_a_damaged_manifest(damage, tmp_path):
    path = copy_package(tmp_path)
    damage(path)
    with pytest.raises(RuntimeError, match=r"missing or damaged\. Reinstall"):
        loader._open(path.parent)


@pytest.mark.slow
def test_it_works_when_every_private_name_has_moved():
    code = """
        import pkgutil, numpy as np, tensorflow as tf
        from unittest import mock
        with mock.patch.object(pkgutil, "resolve_name", side_effect=ImportError) as resolve:
            import tf_seqops
        assert resolve.call_count > 5
        from tests.ctc import reference

        x = tf.random.normal([1, 5, 3])
        def with_gradient(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = tf_seqops.ctc_loss([[1, 2]], x, None, None, False)
            return loss, tape.gradient(loss, x)
        expected = reference.ctc_batch(np.float64(x), np.array([[1, 2]]), [2], [5])
        with tf_seqops.portable():
            results = [with_gradient(x)]
        results += [with_gradient(x), tf.function(with_gradient, jit_compile=True)(x)]
        results.append([y[0] for y in tf.vectorized_map(with_gradient, x[None])])
        for result in results:
            for ours, theirs in zip(result, expected):
                np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6)
        step = lambda tokens, state: (state, state)
        assert tf_seqops.beam_search(step, x[0], [0] * 5, 0, beam_width=2, max_length=3)
    """
    run_python(code=code)


def test_the_package_reaches_nothing_private_directly():
    private = (
        r"(from|import) tensorflow\.|tf\.__internal__|(from |import |\")keras\.src\.(?!engine)"
    )
    for path in Path(tf_seqops.__file__).parent.rglob("*.py"):
        assert not re.search(private, path.read_text()), path


def test_an_old_keras_is_named():
    with mock.patch("keras.__version__", "2.15.0"), pytest.raises(RuntimeError, match="is Keras 2"):
        tf_seqops.losses.CTC()
    with (
        mock.patch("keras.__version__", "3.4.1"),
        pytest.raises(RuntimeError, match="upgrade keras"),
    ):
        tf_seqops.layers.CTCDecode()


def test_without_tensorflow():
    code = "import sys; sys.modules['tensorflow'] = None; import tf_seqops"
    assert "tf-seqops needs TensorFlow" in run_python(code=code, status=1).stderr


@pytest.mark.parametrize(
    "make", [tf_seqops.layers.CTCDecode, tf_seqops.losses.CTC, tf_seqops.metrics.LabelErrorRate]
)
def test_with_keras_on_another_backend(make):
    with (
        mock.patch("keras.backend.backend", return_value="numpy"),
        pytest.raises(RuntimeError, match=r"on numpy\. Set KERAS_BACKEND"),
    ):
        make()


@pytest.mark.slow
def test_the_environment_selects_the_path_and_instruction_set():
    text = report(TF_SEQOPS_PORTABLE="1", TF_SEQOPS_SIMD="baseline")
    for fact in ("'native': True", "'simd': 'baseline'", "ours: False"):
        assert fact in text
    assert "warning:" not in text
    text = report(TF_SEQOPS_PORTABLE="0", TF_SEQOPS_SIMD="avx3")
    assert "warning: Ignoring TF_SEQOPS_SIMD=avx3" in text
    assert "ours: True" in text


@pytest.mark.slow
def test_any_number_of_threads_gives_the_same_bits():
    code = """
        import hashlib, sys, tensorflow as tf, tf_seqops
        from tests.support import calls
        tf_seqops.runtime_info()  # Neither this nor the import may start the runtime.
        tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[1]))
        digest = hashlib.sha256()
        for batch in (3, 40):
            for name, function in calls.WITH_GRADIENTS.items():
                results = function(*calls.arguments_of(name, batch, 3000))
                for result in tf.nest.flatten(results):
                    digest.update(result.numpy().tobytes())
        print(digest.hexdigest())
    """
    digests = {run_python(n, code=code, CUDA_VISIBLE_DEVICES="").stdout for n in (1, 2, 7)}
    assert len(digests) == 1
