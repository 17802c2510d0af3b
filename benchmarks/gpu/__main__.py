"""Prints the GPU's table by the clock for docs/performance.md. It needs 60 GB on the GPU."""

import argparse
import json
import os
import subprocess
import sys
from typing import Any

import numpy as np

from benchmarks.report import milliseconds, table

_COLUMNS = {"graph": "TensorFlow's graph", "xla": "Under XLA", "torch": "PyTorch", "jax": "JAX"}
# Each framework would otherwise take nearly all of the GPU's memory.
_SHARING = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def _answer(worker: subprocess.Popen[str]) -> Any:
    assert worker.stdout
    if not (line := worker.stdout.readline()):
        raise RuntimeError(f"{worker.args!r} has failed.")
    return json.loads(line)


def _cell(seconds: dict[str, float]) -> str:
    if "peer" not in seconds:
        return milliseconds(seconds["ours"]) if seconds else ""
    return f"{milliseconds(seconds['ours'])} ({seconds['peer'] / seconds['ours']:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_COLUMNS, default=list(_COLUMNS))
    parser.add_argument("--match", default="", help="only the jobs with this text in their names")
    parser.add_argument("--small", action="store_true", help="tiny inputs, to rehearse on a CPU")
    options = parser.parse_args()
    size = "small" if options.small else "full"
    # The workers compile at the same time, and then take turns to measure.
    workers = {
        name: subprocess.Popen(
            [sys.executable, "-m", "benchmarks.gpu.worker", name, size, options.match],
            env=os.environ | _SHARING,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in options.only
    }
    totals = list(map(_answer, workers.values()))
    times = [json.loads(worker.communicate("\n")[0]) for worker in workers.values()]
    jobs = dict.fromkeys(job for seconds in times for job in seconds)
    rows = [[job, *(_cell(seconds.get(job, {})) for seconds in times)] for job in jobs]
    print(table(["Job", *(_COLUMNS[name] for name in workers)], rows), flush=True)
    for job, (first, *_) in totals[0].items():
        found = [x for results in totals for x in results[job]]
        np.testing.assert_allclose(found, first, 2e-3, err_msg=f"The results of {job} differ.")


if __name__ == "__main__":
    main()
