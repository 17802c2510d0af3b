"""Runs checks or timings in processes of their own.

A fault on a GPU leaves the whole process unable to use it. So after a fault, a new process goes on
from the next case.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from tools.gpu_check import table

ROOT = Path(__file__).resolve().parents[2]

# With a minute for the build, these add up to under ten minutes.
CHECK_SECONDS, TIMING_SECONDS, SANITIZER_SECONDS = 130, 160, 220
# The emulator is slow and may share its cores, so its stages and cases get this many times as long.
EMULATOR_PATIENCE = 5


class Setup(NamedTuple):
    library: Path
    emulated: bool
    small: bool
    match: str
    compiler: str | None
    logs: Path


def check(setup: Setup) -> list[str]:
    """Compares the kernels with float64, and returns what failed."""
    print("\nChecks against float64", flush=True)
    return run_cases("checks", setup, CHECK_SECONDS)


def time_kernels(setup: Setup) -> list[str]:
    """Prints the times, writes the transducer's table, and returns what failed."""
    print("\nTimings, in microseconds for a call", flush=True)
    return run_cases("timings", setup, TIMING_SECONDS)


def _write_table(rows: list[table.Row], path: Path) -> None:
    text = table.to_markdown(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    print(f"\n{text}\nThis table is also in {path}.", flush=True)


def environment(setup: Setup) -> dict[str, str]:
    return {
        **os.environ,
        # JAX would otherwise take most of the memory that PyTorch and other workers need.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Naming the platform stops JAX from falling back to the CPU.
        "JAX_PLATFORMS": "cpu" if setup.emulated else "cuda",
    }


def within(seconds: float, command: list[str]) -> list[str]:
    """Limits a command's time. `timeout` ends its children too, as the sanitiser needs."""
    return ["timeout", "--signal=KILL", f"{max(seconds, 1):.0f}", *command]


def run_cases(
    kind: str,
    setup: Setup,
    seconds: float,
    wrapper: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    log: IO[str] | None = None,
) -> list[str]:
    """Starts workers until every case has had its turn or the time is up. Returns what failed."""
    if setup.emulated:
        seconds *= EMULATOR_PATIENCE
    deadline, failures = time.monotonic() + seconds, []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "progress.json"
        progress: dict[str, Any] = {"total": 0, "started": [], "passed": [], "rows": []}
        file.write_text(json.dumps(progress))
        command = [*wrapper, sys.executable, "-m", "tools.gpu_check.worker", kind]
        command += [str(setup.library), str(file), f"--match={setup.match}"]
        command += ["--emulated"] * setup.emulated + ["--small"] * setup.small
        # In a log, the cases' names tell which one the sanitiser is reporting on.
        command += ["--name-cases"] * (log is not None)
        while True:
            status = subprocess.run(
                within(deadline - time.monotonic(), command),
                cwd=ROOT,
                env=environment(setup) | dict(variables or {}),
                stdout=log,
                stderr=log,
                check=False,
            ).returncode
            before, progress = len(progress["started"]), json.loads(file.read_text())
            started, out_of_time = len(progress["started"]), time.monotonic() >= deadline - 1
            if status:
                cause = "ran out of time" if out_of_time else f"ended with status {status}"
                failures.append(f"A process {cause}, after starting {started} cases.")
            if out_of_time or started in (before, progress["total"]):
                break
    total, passed = progress["total"], len(progress["passed"])
    print(
        f"{passed} of {total} {kind} passed, and {total - started} did not run.",
        file=log,
        flush=True,
    )
    if progress["rows"]:
        _write_table(progress["rows"], setup.logs / "transducer.md")
    failures += [name for name in progress["started"] if name not in progress["passed"]]
    return failures or ["No case ran."] * (passed == 0)
