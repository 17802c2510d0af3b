"""Runs the small checks under every tool of compute-sanitizer."""

import functools
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.gpu_check import stages
from tools.gpu_check.stages import Setup

_OUR_KERNELS = ("--kernel-name", "kns=seqops")
_TOOLS = {
    # The padding keeps an overrun from landing in the next array.
    "memcheck": (*_OUR_KERNELS, "--padding", "256"),
    "racecheck": _OUR_KERNELS,
    "synccheck": _OUR_KERNELS,
    # It has to watch every kernel, or it would miss what the others write.
    "initcheck": (),
}
_OPTIONS = (
    *("--error-exitcode", "1"),
    *("--print-limit", "100"),
    # Importing JAX takes long before its first CUDA call.
    *("--launch-timeout", "120"),
    # JAX makes calls that fail while it looks for features, and those are not our errors.
    *("--report-api-errors", "no"),
)
_VARIABLES = {
    # With JAX's own pool, the sanitiser would see one large allocation in place of each array.
    "XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async",
    # XLA's trials of matrix products read memory that nothing has written.
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
}


def sanitize(setup: Setup) -> list[str]:
    """Returns what failed. The tools run at the same time, each with a log of its own."""
    beside = [str(Path(setup.compiler).resolve().parent)] if setup.compiler else []
    folders = os.pathsep.join([*beside, os.environ.get("PATH", "")])
    program = shutil.which("compute-sanitizer", path=folders)
    if program is None:
        return ["There is no compute-sanitizer beside nvcc or on the path."]
    setup.logs.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(_TOOLS) + 1) as pool:
        canary = None if setup.emulated else pool.submit(_check_canary, program, setup)
        results = list(pool.map(functools.partial(_run_tool, program, setup), _TOOLS))
    return [failure for failures in results for failure in failures] + (
        canary.result() if canary else []
    )


def _command(program: str, tool: str) -> list[str]:
    return [program, "--tool", tool, *_OPTIONS, *_TOOLS[tool]]


def _run_tool(program: str, setup: Setup, tool: str) -> list[str]:
    path = setup.logs / f"{tool}.log"
    path.write_text("")
    with path.open("a") as log:
        small, command = setup._replace(small=True), _command(program, tool)
        failures = stages.run_cases(
            "checks", small, stages.SANITIZER_SECONDS, command, _VARIABLES, log
        )
    text = path.read_text(errors="replace")
    summaries = re.findall(r"^=+ \w+ SUMMARY.*", text, re.MULTILINE)
    if not summaries:
        failures.append("It printed no summary, so it may not have watched the process.")
    print(
        "",
        f"{tool}, with its log in {path}",
        *summaries,
        text.splitlines()[-1],
        sep="\n",
        flush=True,
    )
    return [f"{tool}: {failure}" for failure in failures]


def _check_canary(program: str, setup: Setup) -> list[str]:
    canary = [sys.executable, "-m", "tools.gpu_check.canary", str(setup.library)]
    process = subprocess.run(
        stages.within(stages.SANITIZER_SECONDS, _command(program, "memcheck") + canary),
        cwd=stages.ROOT,
        env=stages.environment(setup) | _VARIABLES,
        capture_output=True,
        text=True,
        check=False,
    )
    if "Invalid __global__ write" in process.stdout:
        return []
    (setup.logs / "canary.log").write_text(process.stdout + process.stderr)
    return ["memcheck missed a planted overrun, so it cannot see the arrays' bounds."]
