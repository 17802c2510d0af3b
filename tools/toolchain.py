"""Installs the pinned build tools from conda-forge into the user's cache folder."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent

BAZEL = (f"bazel =={(_ROOT / '.bazelversion').read_text().strip()}",)
# The newest GCC whose output runs on the C++ runtime of manylinux_2_27. Its own runtime is
# pinned too: linking with a newer one binds newer versions of the same symbols.
_X86_COMPILER = ("gxx_linux-64 ==10.4.0", "libstdcxx-ng 10.*", "sysroot_linux-64 ==2.17")
# This one runs on both kinds of machine. Its C++ runtime is too new for manylinux, so it is linked
# in, which suits the stable library.
_ARM_COMPILER = ("gxx_linux-aarch64 >=13.4,<15", "sysroot_linux-aarch64 ==2.17")
COMPILERS = {"x86_64": _X86_COMPILER, "aarch64": _ARM_COMPILER}
# Newer builds of GoogleTest need a newer C++ runtime than that compiler links.
LIBRARIES = ("libhwy ==1.3.0", "gtest ==1.11.0", "fast_float ==8.1.0")
# TensorFlow's wheels use CUDA 12, and CUDA 13 has dropped sm_60 and sm_70.
CUDA = ("cuda-nvcc-impl 12.6.*", "cuda-cuobjdump 12.6.*", "cuda-cudart-static 12.6.*")
BUILDIFIER = ("buildifier ==8.5.1",)


class SetupError(Exception):
    """The build cannot be set up, for a reason that the user can act on."""


def cache_dir() -> Path:
    """Returns the folder that all clones share. Bazel refuses a compiler's path that has ".."."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "tf-seqops"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns a folder of the cache, which `fill` creates once, even if builds run at once."""
    import fcntl  # Windows lacks it, and builds a wheel without any of these tools.

    folder = cache_dir() / name
    finished = folder / ".finished"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Installing {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            finished.touch()
    return folder


def provide(specs: Sequence[str], subdir: str = "") -> Path:
    """Returns a prefix that holds the packages, for this machine or a conda `subdir`."""

    def fill(prefix: Path) -> None:
        _install(specs, prefix, subdir)
        _drop_default_rpath(prefix)

    digest = hashlib.sha256((" ".join(specs) + subdir).encode()).hexdigest()[:8]
    return cached(f"{specs[0].split()[0]}-{digest}", fill)


def provide_compiler(machine: str) -> dict[str, Path]:
    """Returns the pinned compiler and archiver for a machine, by the names of their variables."""
    if machine not in COMPILERS:
        raise SetupError(f"The kernels are for {' and '.join(COMPILERS)}, and not for {machine}.")
    stem = provide(COMPILERS[machine]) / "bin" / f"{machine}-conda-linux-gnu"
    return {"CC": Path(f"{stem}-gcc"), "AR": Path(f"{stem}-ar")}


def _install(specs: Sequence[str], prefix: Path, subdir: str) -> None:
    if importlib.util.find_spec("rattler") is None:
        raise SetupError("Installing the toolchain needs `pip install py-rattler`.")
    places = [str(prefix), str(cache_dir() / "downloads"), subdir]
    command = [sys.executable, str(_ROOT / "tools" / "conda_install.py"), *places, *specs]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise SetupError(f"Could not install {', '.join(specs)}: {process.stderr.strip()}")


def _drop_default_rpath(prefix: Path) -> None:
    """Stops conda-forge's GCC from pointing all that it links at its own folder."""
    for specs_file in prefix.glob("lib/gcc/*/*/specs"):
        text = re.sub(rf"-rpath {re.escape(str(prefix))}/lib", "", specs_file.read_text())
        specs_file.unlink()  # It may be a hard link into the package cache.
        specs_file.write_text(text)
