"""Finds the TensorFlows to build for."""

import importlib.util
import platform
import sys
from pathlib import Path

from tools import other_wheels, toolchain
from tools.toolchain import SetupError

_ROOT = Path(__file__).resolve().parent.parent

# The wheel has a full library for each of these, oldest first.
VERSIONS = [
    "2.20.0",
    "2.21.0",
    "2.22.0",
]


def installed() -> Path:
    """Returns this Python's TensorFlow, without the seconds that importing it takes."""
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise SetupError(f"{sys.executable} has no TensorFlow. Install it, or run `make build`.")
    return Path(spec.origin).parent


def version_of(folder: Path) -> str:
    """Returns the version of the TensorFlow in `folder`, whatever its distribution's name."""
    for record in folder.parent.glob("*.dist-info/RECORD"):
        if "tensorflow/libtensorflow_framework" in record.read_text():
            return record.parent.name.removesuffix(".dist-info").split("-")[1]
    raise SetupError(f"The TensorFlow in {folder} is not from a wheel with its own C++ libraries.")


def check_buildable(folder: Path) -> None:
    """Raises `SetupError` if the TensorFlow in `folder` lacks something that the build needs."""
    version = version_of(folder)
    for needed in ("include/xla/ffi/api/ffi.h", "libtensorflow_cc.so.2"):
        if not (folder / needed).exists():
            raise SetupError(
                f"TensorFlow {version} ships no {needed}, which the kernels need for XLA. "
                f"Install TensorFlow {VERSIONS[0]} or later."
            )


def provide(wanted: str) -> Path:
    """Returns the folder for "installed", or for a version in VERSIONS such as "2.21"."""
    if wanted == "installed":
        return installed()
    version = next((v for v in VERSIONS if f"{v}.".startswith(f"{wanted}.")), None)
    if version is None:
        raise SetupError(f"TensorFlow {wanted} is not one of {', '.join(VERSIONS)} or 'installed'.")
    # `make` has installed the newest already.
    if Path(sys.prefix) == _ROOT / ".venv" and version_of(installed()) == version:
        return installed()
    return (
        toolchain.cached(f"tensorflow-{version}", lambda to: _download(version, to)) / "tensorflow"
    )


def _download(version: str, folder: Path) -> None:
    """Unpacks the headers and C++ libraries.

    It takes tensorflow-cpu's, since a library built against those also loads in tensorflow.
    """
    name = "tensorflow-cpu" if platform.machine() == "x86_64" else "tensorflow"
    kept = "tensorflow/include/", "tensorflow/libtensorflow_", f"{name.replace('-', '_')}-"
    other_wheels.unpack(name, version, kept, folder)
