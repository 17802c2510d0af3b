"""Builds the CUDA kernels, checks them against float64, times them and sanitises them.

Run it from the repository's root. It needs nvcc, JAX and PyTorch, and no network. Every stage runs
whatever happened in the one before, and together they end within ten minutes.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools import machine_code, nvcc
from tools.gpu_check import build, sanitizer, stages

_STAGES = {"checks": stages.check, "timings": stages.time_kernels, "sanitizer": sanitizer.sanitize}


def _print_machine_code(library: Path, programs: Path) -> None:
    # A toolkit may lack the disassembler, or lay the code out differently. The visit must go on.
    try:
        machine_code.report(library, programs)
    except (
        OSError,
        StopIteration,
        RuntimeError,
        ValueError,
        subprocess.CalledProcessError,
    ) as error:
        print(f"The machine code was not read: {error!r}", flush=True)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_check", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="*",
        choices=_STAGES,
        default=list(_STAGES),
        help="the stages to run after the build",
    )
    parser.add_argument(
        "--match", default="", metavar="TEXT", help="only the cases with this text in their names"
    )
    parser.add_argument("--small", action="store_true", help="only small inputs")
    parser.add_argument(
        "--architecture", type=int, metavar="SM", help="as in 90; by default the GPU's"
    )
    parser.add_argument(
        "--emulated",
        type=Path,
        metavar="LIBRARY",
        help="rehearse on the CPU with this libseqops_for_jax.so",
    )
    parser.add_argument(
        "--logs",
        type=Path,
        default=Path("out/gpu_check"),
        metavar="FOLDER",
        help="for the sanitiser's logs and the table of times",
    )
    options = parser.parse_args()
    compiler = shutil.which(os.environ.get("NVCC", "nvcc"))
    with tempfile.TemporaryDirectory() as folder:
        library = options.emulated
        if library is None:
            if compiler is None:
                parser.error("There is no nvcc on the path. Name one in NVCC.")
            architecture = options.architecture or build.architecture_of_gpu()
            if architecture is None:
                parser.error(
                    "nvidia-smi sees no GPU. To only build, give --architecture and --only."
                )
            library = build.build(compiler, architecture, Path(folder))
            print(f"The kernels build and load, for sm_{architecture}.", flush=True)
            _print_machine_code(library, nvcc.toolkit_of(Path(compiler)) / "bin")
        setup = stages.Setup(
            library.absolute(),
            bool(options.emulated),
            options.small,
            options.match,
            compiler,
            options.logs,
        )
        failures = {name: _STAGES[name](setup) for name in options.only}
    # The verdicts come last, where they are seen even if the rest has scrolled away.
    for name, failed in failures.items():
        print(f"{name}: {'FAILED' if failed else 'ok'}", *failed[:20], sep="\n  ")
    return not any(failures.values())


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
