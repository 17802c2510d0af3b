"""What a service pays for text without TensorFlow: to start, and for each call."""

import collections
import subprocess
import sys

import numpy as np

from benchmarks.report import NO_DATA, Figures
from benchmarks.text import contender
from tools.shapes import SHARED_DATA
from tools.timing import race

_START = """
import time
start = time.perf_counter()
import {package}
{package}.TextDecoder(["", *" 'abcdefghijklmnopqrstuvwxyz"], hotwords=["elinor"])
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def starting() -> Figures:
    """Times a new process from its first import to its first decoder."""
    figures = {}
    for package, runs in ("seqops", 9), ("tf_seqops", 3):
        command = sys.executable, "-c", _START.format(package=package)
        outputs = (subprocess.check_output(command).split() for _ in range(runs))
        seconds, kilobytes = np.median(np.array(list(outputs), float), 0)
        figures[package] = f"{seconds:.2g} s and {kilobytes / 1e3:.0f} MB"
    return figures


def one_by_one() -> Figures:
    """Compares a call for each sentence with one call for all, under the language model."""
    if not SHARED_DATA.is_dir():
        return collections.defaultdict(lambda: NO_DATA)
    arpa, figures = str(SHARED_DATA / "austen.arpa.gz"), {}
    for package in "seqops", "tf_seqops":
        remotes = {x: contender(f"{package} {x}", arpa, "0") for x in ("rows", "batch")}
        assert remotes["rows"].digest == remotes["batch"].digest
        seconds = race(remotes, rounds=21)
        figures[package] = f"{seconds['rows'] / seconds['batch']:.2f}"
        for remote in remotes.values():
            remote.close()
    return figures
