"""Ctrl-C stops a long eager call."""

from tests.support.runner import run_python


def test_the_kernels_stop():
    """Each call would take many minutes, and the alarm ends the process after one."""
    code = """
        import atexit, os, signal, threading, time
        import pytest, tensorflow as tf, tf_seqops

        decoder = tf_seqops.TextDecoder(["", " ", *"abcdefghijklmnopqrstuvwxyz"])
        wide = decoder.replace(beam_width=10**4, beam_threshold=float("inf"))
        row = tf.random.stateless_normal([1, 10**6, 28], [0, 0])
        rows, labels = tf.reshape(row, [1000, 1000, 28]), tf.range(500_000)[None] % 2 + 1
        calls = (
            lambda: wide.n_best(row[:, :50_000], top_paths=999),
            lambda: wide.advance("", row[0]),
            lambda: decoder.align(["ab " * 10**5], row),
            lambda: tf_seqops.ctc_align(labels, row, None, None, logits_time_major=False),
            lambda: tf_seqops.ctc_beam_search_decode(rows, None, beam_width=10**4),
        )

        def interrupt_the_kernel():
            while not any("ThreadPoolExecutor" in thread.name for thread in threading.enumerate()):
                time.sleep(0.01)
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(60)
        for call in calls:
            threading.Thread(target=interrupt_the_kernel).start()
            with pytest.raises(KeyboardInterrupt):
                call()
        assert decoder(9 * tf.one_hot([[2, 3]], 28)).text == "ab"
        atexit.register(lambda: print(decoder(row[:, :9999]).text.shape))
    """
    assert run_python(code=code, CUDA_VISIBLE_DEVICES="").stdout == "(1,)\n"
