"""Takes the headers and libraries that the build needs from other projects' wheels."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tools import toolchain
from tools.toolchain import SetupError

# A JAX refuses a handler that was built with newer headers than its own. These have version 0.1 of
# XLA's foreign function interface, which all accept.
OLDEST_JAX = "0.8.0"


def unpack(name: str, version: str, prefixes: tuple[str, ...], folder: Path) -> None:
    """Downloads a wheel, and unpacks the files whose paths start with one of the prefixes."""
    with tempfile.TemporaryDirectory() as scratch:
        # These files are the same for every Python, and each release has a wheel for 3.12.
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
        command = [sys.executable, "-m", "pip", "download", *options, f"{name}=={version}"]
        if subprocess.run([*command, "--dest", scratch], check=False).returncode:
            raise SetupError(f"Could not download {name} {version}.")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(folder, [x for x in wheel.namelist() if x.startswith(prefixes)])


def provide_jaxlib() -> Path:
    """Returns a folder with the headers of the oldest JAX that `seqops.jax` supports."""

    def fill(folder: Path) -> None:
        unpack("jaxlib", OLDEST_JAX, ("jaxlib/include/xla/ffi/",), folder)

    return toolchain.cached(f"jaxlib-{OLDEST_JAX}", fill) / "jaxlib"
