"""How much memory the kernels take. Each test has a process of its own to measure."""

import pytest

from tests.support.runner import run_python

pytestmark = pytest.mark.slow

PRELUDE = """
import math, resource
import numpy as np, pytest, tensorflow as tf
import tf_seqops
from tests.support import calls
from tests.support.runner import only_path, with_gradient

def peak():
    # Not getrusage, whose peak starts at that of the parent process.
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

tf_seqops.masked_mean([[0.0]])
before = peak()
"""


def measure(code, path="kernel"):
    run_python(code=f"{PRELUDE}with only_path({path!r}):{code}", CUDA_VISIBLE_DEVICES="")


def test_a_portable_beam_past_its_limit_is_refused_before_it_starts():
    code = """
        @tf.function(input_signature=[tf.TensorSpec([1, None, 5000])])
        def decode(logits):
            return tf_seqops.ctc_beam_search_decode(logits, None, beam_width=2**12)

        with pytest.raises(tf.errors.InvalidArgumentError, match="its square times the batch"):
            decode(tf.zeros([1, 100, 5000]))
        assert peak() - before < 5e8, peak() - before
    """
    measure(code, "portable")


def test_the_gradient_of_90000_frames_and_20000_labels_takes_under_1_gb():
    measure("""
        frames, size, classes = 90_000, 20_000, 32
        labels = 1 + np.arange(size)[None] % 31
        loss, gradient = with_gradient(lambda x: tf_seqops.ctc_loss(labels, x, None, None))(
            tf.zeros([frames, 1, classes])
        )
        assert 1e8 < peak() - before < 1e9, peak() - before
        # With no repeats, this many paths spell the label, and all are equally likely.
        paths = math.comb(frames + size, 2 * size)
        assert loss[0].numpy() == pytest.approx(frames * math.log(classes) - math.log(paths), 1e-6)
        blank_first = (frames - size) / (frames + size)
        assert gradient[0, 0, 0].numpy() == pytest.approx(1 / classes - blank_first, abs=1e-6)
        np.testing.assert_allclose(np.sum(gradient, 2), 0, atol=1e-6)
        # Reversing time gives the reversed label, with the same blanks.
        np.testing.assert_allclose(gradient[:, 0, 0], gradient[::-1, 0, 0], atol=1e-6)
    """)


def test_an_hour_of_speech_aligns_in_under_2_gb():
    measure("""
        frames, size, random = 180_000, 50_000, np.random.default_rng(0)
        labels = random.integers(1, 32, size)
        starts = 2 * np.sort(random.choice(frames // 2, size, replace=False))
        logits = random.uniform(0, 1, [frames, 1, 32]).astype(np.float32)
        logits[:, 0, 0] += 2
        logits[starts, 0, labels] += 4
        alignment = tf_seqops.ctc_align(labels[None], logits, None, None)
        assert peak() < 2e9, peak()
        np.testing.assert_array_equal(alignment.starts[0], starts)
        np.testing.assert_array_equal(alignment.ends[0], starts + 1)
    """)


def test_a_request_that_cannot_fit_is_refused_before_it_takes_memory():
    measure("""
        logits = tf.zeros([1500, 1, 30])
        search = lambda x: tf_seqops.ctc_beam_search_decode(x, None, beam_width=500_000)
        compiled = tf.function(search, jit_compile=True)
        compiled(logits[:1])
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, -1))
        for function in search, compiled:
            message = r"needs 14\\d+ MiB of memory.*logits .1500, 1, 30.*beam_width 500000"
            with pytest.raises(tf.errors.ResourceExhaustedError, match=message):
                function(logits)
        with pytest.raises(ValueError, match="product must be below"):
            search(tf.zeros([5000, 1, 30]))
        with pytest.raises(tf.errors.ResourceExhaustedError, match="needs 16384 MiB"):
            tf_seqops.masked_mean(tf.zeros([2**16, 0, 2**16]))
        assert peak() - before < 5e8
    """)


def test_ten_thousand_calls_leak_nothing():
    measure("""
        import contextlib, ctypes, gc

        class Heap(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_uint * 10)]

        mallinfo = ctypes.CDLL(None).mallinfo
        mallinfo.restype = Heap

        def in_use():
            gc.collect()
            counts = mallinfo().counts
            tensors = 0
            with contextlib.suppress(ValueError):  # Without oneDNN there is no pool.
                tensors = tf.config.experimental.get_memory_info("CPU:0")["current"]
            return counts[4] + counts[7] + tensors  # Mapped, on the heap, and in TensorFlow's pool.

        arguments = [calls.arguments_of(name) for name in calls.WITH_LENGTHS]
        everything = lambda *a: [calls.WITH_GRADIENTS[x](*b) for x, b in zip(calls.WITH_LENGTHS, a)]

        def growth(function):
            for _ in range(300):
                function(*arguments)
            start = in_use()
            for _ in range(10_000):
                function(*arguments)
            return in_use() - start

        # Leaking malloc's smallest block, 32 bytes, in each call would come to 320,000 bytes.
        leaked = []
        assert growth(lambda *a: leaked.append(ctypes.CDLL(None).malloc(1))) > 200_000
        for function in tf.function(everything), tf.function(everything, jit_compile=True):
            assert growth(function) < 200_000, function
    """)
