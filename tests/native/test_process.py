"""What the library does to its process: threads, forks and signals."""

import os
import textwrap
from unittest import mock

import pytest

from seqops._native import threads
from tests.support.runner import run_python

PRELUDE = """
import os, pathlib, signal, sys, threading, time
import numpy as np
from seqops import _native

signal.alarm(60)
signal.signal(signal.SIGINT, signal.default_int_handler)
logits = np.random.default_rng(0).standard_normal([1000, 16, 28], np.float32)
search = _native.Op("CtcBeamSearchDecode").bind(logits=logits)

def workers():
    names = pathlib.Path("/proc/self/task").glob("*/comm")
    return [name.read_text() for name in names].count("seqops\\n")

def interrupt_the_kernel():
    def wait_and_signal():
        while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "__call__":
            time.sleep(0.001)
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=wait_and_signal, daemon=True)
    thread.start()
    return thread
"""


def run(code, **environment):
    run_python(code=PRELUDE + textwrap.dedent(code), **environment)


def test_it_starts_its_threads_again_in_a_forked_child():
    code = """
        assert workers() == 0
        expected = search(beam_width=64).tokens
        assert workers() == 2
        if os.fork() == 0:
            signal.alarm(60)
            same = np.array_equal(search(beam_width=64).tokens, expected)
            os._exit(0 if same and workers() == 2 else 1)
        assert os.wait()[1] == 0
        assert not {"tensorflow", "keras", "tqdm", "xopen", "packaging"} & set(sys.modules)
    """
    run(code, SEQOPS_NUM_THREADS="3")


def test_ctrl_c_stops_a_call():
    """The call would take minutes, and the alarm ends the process after one.

    The other thread also needs the GIL meanwhile.
    """
    code = """
        interrupt_the_kernel()
        try:
            search(logits=np.tile(logits[:500], [1, 100, 1]), beam_width=10**4)
        except KeyboardInterrupt:
            assert search(beam_width=1).lengths.min() > 0
        else:
            sys.exit("It ran to the end.")
    """
    run(code, SEQOPS_NUM_THREADS="2")


def test_a_call_goes_on_if_the_program_handles_or_ignores_ctrl_c():
    run("""
        expected, seen = search(beam_width=1000).tokens, []
        for handler in lambda *_: seen.append(1), signal.SIG_IGN:
            signal.signal(signal.SIGINT, handler)
            thread = interrupt_the_kernel()
            assert np.array_equal(search(beam_width=1000).tokens, expected)
            thread.join()
        assert seen == [1]
    """)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "6400000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_limits_the_threads(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.delenv("SEQOPS_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    assert threads.thread_count.__wrapped__() == expected


@pytest.mark.parametrize("value", ["0", "-2", "many"])
def test_a_bad_number_of_threads_is_refused(value):
    with (
        mock.patch.dict(os.environ, SEQOPS_NUM_THREADS=value),
        pytest.raises(ValueError, match=f"SEQOPS_NUM_THREADS is '{value}', but must be 1 or more"),
    ):
        threads.thread_count.__wrapped__()
