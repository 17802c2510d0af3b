"""Writes constraints.txt, which pins every package of the development environment.

It keeps the versions that are pinned already. To take a package's newest, delete its lines first.
"""

import collections
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_SOURCES = "pyproject.toml", "requirements-dev.txt", "requirements-peers.txt"
CONSTRAINTS = _ROOT / "constraints.txt"
PYTHONS: list[str] = re.findall(r"Python :: (3\.\d+)", (_ROOT / "pyproject.toml").read_text())
"""The versions that the package claims, oldest first."""


def resolve(python: str, *arguments: str | Path, requirements: str = "") -> list[str]:
    """Returns the `name==version` of all that some requirements bring to a version of Python."""
    uv = [sys.executable, "-m", "uv", "pip", "compile", "--system-certs", "--only-binary=:all:"]
    uv += ["--no-header", "--no-annotate", "--no-python-downloads", f"--python-version={python}"]
    return subprocess.check_output(
        [*uv, *arguments], input=requirements, cwd=_ROOT, text=True
    ).split()


def pins_for(python: str) -> list[str]:
    """Returns the `name==version` of each line of constraints.txt that holds for a Python."""
    lines = (line.partition("; ") for line in CONSTRAINTS.read_text().splitlines())
    return [pin for pin, _, only in lines if "==" in pin and (not only or f'"{python}"' in only)]


def text_of_constraints() -> str:
    """Resolves each Python by itself, since TensorFlow's requirements differ between its wheels."""
    pythons_of = collections.defaultdict(list)
    for python in PYTHONS:
        # uv prefers the versions that its output has.
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as output:
            print(*pins_for(python), sep="\n", file=output, flush=True)
            for pin in resolve(python, *_SOURCES, f"--output-file={output.name}"):
                pythons_of[pin].append(python)
    lines = ["# Written by `make pins`."]
    for pin in sorted(pythons_of, key=lambda pin: pin.partition("==")[0]):
        only = " or ".join(f'python_version == "{python}"' for python in pythons_of[pin])
        lines.append(pin if pythons_of[pin] == PYTHONS else f"{pin}; {only}")
    return "".join(f"{line}\n" for line in lines)


if __name__ == "__main__":
    CONSTRAINTS.write_text(text_of_constraints())
