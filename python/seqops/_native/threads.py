"""How many threads a call uses, and which one Ctrl-C can stop."""

import contextlib
import functools
import math
import os
import threading
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# The files that hold a quota and its period, in either version of cgroups.
_QUOTAS = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


@functools.cache
def thread_count() -> int:
    """Returns SEQOPS_NUM_THREADS, or else the processors that this process may use."""
    if wanted := os.environ.get("SEQOPS_NUM_THREADS", "").strip():
        if not wanted.isdecimal() or int(wanted) < 1:
            raise ValueError(f"SEQOPS_NUM_THREADS is {wanted!r}, but must be 1 or more.")
        return int(wanted)
    return math.ceil(min(len(os.sched_getaffinity(0)), _containers_quota()))


def gets_signals() -> bool:
    """Returns whether Ctrl-C would reach this thread. Python lets it reach only the main one."""
    return threading.get_ident() == threading.main_thread().ident


def _containers_quota() -> float:
    """A container often sees all the host's processors, but may use only the time of a few."""
    for names in _QUOTAS:
        # With no limit, the quota is "max" or -1.
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(x) for name in names for x in (_CGROUP / name).read_text().split())
            if quota > 0:
                return quota / period
    return math.inf


if hasattr(os, "register_at_fork"):  # A child may be given other processors.
    os.register_at_fork(after_in_child=thread_count.cache_clear)
