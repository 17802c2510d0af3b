"""Two builds side by side: the times of both, and whether their results differ."""

import functools
import statistics
import subprocess
import sys
from pathlib import Path

import tensorflow as tf

from benchmarks import workloads
from benchmarks.remote import Remote
from benchmarks.report import Figures, milliseconds, span, table
from tools import toolchain
from tools.timing import race

LATEST = "dd36d57"

_ROOT = Path(__file__).resolve().parent.parent


def _build(commit: str, folder: Path) -> None:
    run = functools.partial(subprocess.run, check=True, stdout=sys.stderr)
    run(["git", "clone", "--quiet", "--no-checkout", _ROOT, folder])
    run(["git", "checkout", "--quiet", commit], cwd=folder)
    run([sys.executable, "configure.py"], cwd=folder)
    run(
        [Path(sys.prefix) / "bin" / "bazel", "--batch", "build", "//:all"],
        cwd=folder,
    )
    run([sys.executable, "-m", "tools.library"], cwd=folder)


def beside(commit: str) -> str:
    """Compares this code with a commit."""
    build = functools.partial(_build, commit)
    folder = toolchain.cached(f"commit-{commit}-{tf.__version__}", build)
    rows, ratios = [], []
    for name in workloads.EVERY_OP:
        now, then, same = _compare(Remote(name), Remote(name, package=folder / "python"))
        ratios.append(now / then)
        times = milliseconds(now), milliseconds(then)
        rows.append([name, *times, f"{now / then:.2f}", "same" if same else "DIFFERENT"])
    mean = f"Geometric mean: {statistics.geometric_mean(ratios):.2f} of the time."
    return f"{table(['Call', 'Now, ms', 'Then, ms', 'Ratio', 'Bits'], rows)}\n\n{mean}"


def stable_library() -> Figures:
    """Compares the stable library with the full one."""
    ratios = []
    for name in "CTC loss: OCR", "CTC loss: Speech, word pieces", "Greedy decoding", "Masked mean":
        stable, full, same = _compare(Remote(name, library="stable"), Remote(name))
        assert same, f"The libraries differ in {name}."
        ratios.append(stable / full)
    return {"ratios": span(ratios)}


def _compare(ours: Remote, theirs: Remote) -> tuple[float, float, bool]:
    """Returns the seconds of two processes that take turns, and whether their bits are the same."""
    same = ours.digest == theirs.digest
    seconds = race({"ours": ours, "theirs": theirs}, rounds=61, turn=0.03)
    ours.close()
    theirs.close()
    return seconds["ours"], seconds["theirs"], same
