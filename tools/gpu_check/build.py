"""Builds the CUDA kernels and the XLA handler with nvcc and JAX's headers alone."""

import ctypes
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax

from tools import nvcc

_CODE = Path(__file__).resolve().parents[2] / "tf_ops"
# The kernels come first, since they take the longest.
_SOURCES = (
    "ops/**/*.cu.cc",
    "cuda/*.cu.cc",
    "../tools/gpu_check/canary.cu.cc",
    "adapters/xla/handler.cc",
    "adapters/c_api/*.cc",
    "adapters/threads/*.cc",
    "ops/**/*.cc",
    "core/*.cc",
    "core/host/*.cc",
    "simd/instruction_set.cc",
)


def architecture_of_gpu() -> int | None:
    """Returns 90 for an H100. It asks nvidia-smi, so that this process holds no GPU memory."""
    if shutil.which("nvidia-smi") is None:
        return None
    command = ["nvidia-smi", "--query-gpu=compute_cap,name,driver_version", "--format=csv,noheader"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode or not process.stdout:
        return None
    print(process.stdout, end="", flush=True)
    return int(process.stdout.split(",")[0].replace(".", ""))


def build(compiler: str, architecture: int, folder: Path) -> Path:
    """Returns a library that loads."""
    # The CPU's kernels would need Highway, and the ops of text have no others.
    sources = dict.fromkeys(
        path
        for pattern in _SOURCES
        for path in sorted(_CODE.glob(pattern))
        if {"cpu", "text"}.isdisjoint(path.relative_to(_CODE).parts)
        and not path.stem.endswith("_test")
    )

    def compile_one(number: int, source: Path) -> Path:
        output = folder / f"{number}.o"
        if source.name.endswith(".cu.cc"):
            # Another CUDA may spill a register or warn, and the visit should go on all the same.
            flags = [*nvcc.flags([architecture], strict=False), "--generate-line-info"]
        else:
            flags = [*nvcc.HOST_FLAGS, "-isystem", jax.ffi.include_dir()]
        subprocess.run(
            [compiler, *flags, f"-I{_CODE.parent}", "-c", source, "-o", output], check=True
        )
        return output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, range(len(sources)), sources))
    library = folder / "libseqops_gpu.so"
    linker = f"--linker-options=--no-undefined,--version-script={_CODE / 'exports.lds'}"
    subprocess.run(
        [compiler, "--shared", f"-arch=sm_{architecture}", linker, *objects, "-o", library],
        check=True,
    )
    ctypes.CDLL(str(library))
    return library
