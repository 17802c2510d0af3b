"""Runs the checks or the timings that a progress file says are still to do. stages.py starts it."""

import argparse
import faulthandler
import json
from pathlib import Path

import jax

from tools.gpu_check import ops
from tools.gpu_check.kernels import Kernels
from tools.gpu_check.stages import EMULATOR_PATIENCE

# A kernel that hangs costs only this much of the stage's time.
_CASE_SECONDS = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["checks", "timings"])
    parser.add_argument("library", type=Path)
    parser.add_argument("progress", type=Path)
    parser.add_argument("--match", default="")
    parser.add_argument("--emulated", action="store_true")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--name-cases", action="store_true")
    options = parser.parse_args()

    jax.config.update("jax_enable_x64", True)  # Otherwise int64 would become int32.
    kernels = Kernels(
        options.library, *(("emulated_gpu", "cpu") if options.emulated else ("gpu", "CUDA"))
    )
    # If the device cannot start at all, that must not look like a fault in the first case.
    jax.device_put(0).block_until_ready()
    cases = [
        case
        for case in ops.cases(options.kind, kernels, options.small)
        if options.match in case.name
    ]
    progress = json.loads(options.progress.read_text()) | {"total": len(cases)}

    def save() -> None:
        # The process may be killed at any moment, and must not leave half a file.
        draft = options.progress.with_suffix(".new")
        draft.write_text(json.dumps(progress))
        draft.replace(options.progress)

    case_seconds = _CASE_SECONDS * (EMULATOR_PATIENCE if options.emulated else 1)
    save()
    for name, run in cases[len(progress["started"]) :]:
        progress["started"].append(name)
        save()
        if options.name_cases:
            print(name, flush=True)
        faulthandler.dump_traceback_later(case_seconds, exit=True)
        # Any other exception may be a fault on the GPU, so it ends the process.
        try:
            row = run()
        except AssertionError as error:
            print(f"FAILED {name}: {error}", flush=True)
        else:
            progress["passed"].append(name)
            progress["rows"] += [row] if row else []
            save()
    faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
