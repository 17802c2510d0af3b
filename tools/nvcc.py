"""How nvcc compiles the kernels, for Bazel and for tools/gpu_check alike."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

# The first of each major version, from the oldest that TensorFlow ships to the H100's. Its code
# also runs on the later GPUs of that version, and each more would add 5 MB to the wheel.
ARCHITECTURES = (60, 70, 80, 90)

HOST_FLAGS = ("--std=c++17", "-O2", "-DNDEBUG", "--compiler-options=-fPIC,-fvisibility=hidden")


def major_version(nvcc: Path) -> int:
    """Returns 12 for CUDA 12.6."""
    text = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=False).stdout
    match = re.search(r"release (\d+)\.", text)
    return int(match[1]) if match else 0


def toolkit_of(nvcc: Path) -> Path:
    """Returns the folder of nvcc's toolkit. It asks nvcc, since the path may be a mere wrapper."""
    command = [str(nvcc), "--dryrun", "--x=cu", "--compile", "/dev/null"]
    text = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    match = re.search(r"^#\$ _HERE_=(.+)$", text, re.MULTILINE)
    return (Path(match[1]) if match else nvcc.parent).parent


def all_architectures(nvcc: Path) -> list[int]:
    """Returns the architectures to ship. CUDA 13 starts at 75."""
    lowest = 75 if major_version(nvcc) >= 13 else 0
    return sorted({max(architecture, lowest) for architecture in ARCHITECTURES})


def flags(architectures: Sequence[int], strict: bool = True) -> list[str]:
    """Returns flags for machine code for each architecture, and PTX for later ones.

    With `strict`, a warning, a spilt register or any use of local memory is an error.
    """
    newest = max(architectures)
    return [
        "--x=cu",
        *HOST_FLAGS,
        "--expt-relaxed-constexpr",
        "--Wno-deprecated-gpu-targets",
        "--ptxas-options=--warn-on-spills,--warn-on-local-memory-usage",
        *(["--Werror=all-warnings", "--ptxas-options=--warning-as-error"] if strict else []),
        *(f"--generate-code=arch=compute_{a},code=sm_{a}" for a in architectures),
        f"--generate-code=arch=compute_{newest},code=compute_{newest}",
    ]
