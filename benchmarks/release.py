"""Two builds side by side: the times of both, and whether their results differ."""

import functools
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import tensorflow as tf

from benchmarks import workloads
from benchmarks.remote import Remote
from benchmarks.report import milliseconds, table
from benchmarks.timing import race
from tools import toolchain

LATEST = "984375f"

_ROOT = Path(__file__).resolve().parent.parent


def _build(commit: str, folder: Path) -> None:
    run = functools.partial(subprocess.run, check=True, stdout=sys.stderr)
    run(["git", "clone", "--quiet", "--no-checkout", _ROOT, folder])
    run(["git", "checkout", "--quiet", commit], cwd=folder)
    run([sys.executable, "configure.py"], cwd=folder)
    run(
        [Path(sys.prefix) / "bin" / "bazel", "--batch", "build", "//:library", "//:stable_library"],
        cwd=folder,
    )
    run([sys.executable, "-m", "tools.library"], cwd=folder)


def beside(commit: str) -> None:
    """Compares this code with a commit."""
    folder = toolchain.cached(
        f"commit-{commit}-{tf.__version__}", functools.partial(_build, commit)
    )
    then = functools.partial(Remote, package=folder / "python")
    _compare(f"Beside commit {commit}", workloads.EVERY_OP, {"Now": Remote, "Then": then})


def stable_library() -> None:
    """Compares the stable library with the full one."""
    names = [name for name in workloads.EVERY_OP if "XLA" not in name]
    stable = functools.partial(Remote, library="stable")
    _compare("The stable library", names, {"Stable": stable, "Full": Remote})


def _compare(title: str, names: Iterable[str], sides: dict[str, Callable[[str], Remote]]) -> None:
    """Runs each of the two sides in processes of its own, which take turns."""
    rows, ratios = [], []
    for name in names:
        ours, theirs = (start(name) for start in sides.values())
        same = ours.digest == theirs.digest
        seconds = race({"ours": ours, "theirs": theirs}, rounds=61, turn=0.03)
        ours.close()
        theirs.close()
        ratios.append(seconds["ours"] / seconds["theirs"])
        times = map(milliseconds, seconds.values())
        rows.append([name, *times, f"{ratios[-1]:.2f}", "same" if same else "DIFFERENT"])
    table(title, ["Call", *(f"{side}, ms" for side in sides), "Ratio", "Bits"], rows)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f} of the time.")
