"""Loads the kernels: the full library if one was built for this TensorFlow, or else the stable."""

import os
import platform
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from packaging.version import Version

from seqops import _native
from seqops._native import checksum
from seqops._native.library import cap_instruction_set
from tf_seqops._runtime import manifest

_FOLDER = Path(__file__).resolve().parent.parent / "lib"

_OLDEST_TENSORFLOW = 2, 15

ALWAYS_PORTABLE = os.environ.get("TF_SEQOPS_PORTABLE", "").lower() not in ("", "0", "false")


class Library(NamedTuple):
    path: Path
    ops: Any
    """TensorFlow's Python wrappers of the ops."""
    functions: _native.Functions
    """The library's C functions, whose names begin with `seqops_`."""
    kind: str
    """Either `full` or `stable`."""
    has_xla: bool


def warn(message: str) -> None:
    if not ALWAYS_PORTABLE:
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _folders_that_fit() -> list[Path]:
    """Returns where the libraries for this TensorFlow belong, the best first."""
    if platform.system() != "Linux":
        raise RuntimeError(
            f"tf-seqops has kernels only for Linux, but this is {platform.system()}."
        )
    if Version(tf.__version__).release < _OLDEST_TENSORFLOW:
        raise RuntimeError(
            f"The kernels of tf-seqops need TensorFlow {'.'.join(map(str, _OLDEST_TENSORFLOW))} or "
            f"later, but this is {tf.__version__}."
        )
    wanted = os.environ.get("TF_SEQOPS_LIBRARY", "")
    if wanted.lower() not in ("", manifest.STABLE):
        warn(f"Ignoring TF_SEQOPS_LIBRARY={wanted}: it can only be {manifest.STABLE}.")
    full = _FOLDER / manifest.folder_name(manifest.series_of(tf.__version__))
    use_full = (
        wanted.lower() != manifest.STABLE and full.is_dir() and not _is_for_another_build(full)
    )
    return [full] * use_full + [_FOLDER / manifest.STABLE]


def _is_for_another_build(folder: Path) -> bool:
    """Loading a full library into a TensorFlow that lays its objects out otherwise can crash."""
    # A build for ROCm, or for the old C++ ABI, has the same headers as the builds that we serve.
    if tf.test.is_built_with_rocm() or not tf.sysconfig.CXX11_ABI_FLAG:
        return True
    found = manifest.read(folder / manifest.NAME)
    return found is not None and found.abi != manifest.abi_of(Path(tf.sysconfig.get_include()))


def _open(folder: Path) -> Library:
    path, found = folder / checksum.LIBRARY, manifest.read(folder / manifest.NAME)
    if found is None or not checksum.is_whole(folder):
        raise RuntimeError(
            f"The kernels of tf-seqops for TensorFlow {tf.__version__} are missing or damaged. "
            "Reinstall tf-seqops, or run `make build` in its source folder."
        )
    try:
        ops = tf.load_op_library(str(path))
    except tf.errors.OpError as error:
        raise RuntimeError(
            f"The kernels of tf-seqops did not load in TensorFlow {tf.__version__}: "
            f"{error.message}. Reinstall tf-seqops."
        ) from error
    functions = _native.Functions(str(path))
    if fault := cap_instruction_set(functions, "TF_SEQOPS_SIMD"):
        warn(fault)
    if found.series == manifest.STABLE:
        return Library(path, ops, functions, manifest.STABLE, has_xla=False)
    if xla_failure := functions.ask("xla_failure"):
        warn(f"{xla_failure}. Under XLA, tf-seqops uses stock ops instead, which are slower.")
    return Library(path, ops, functions, "full", has_xla=not xla_failure)


def load() -> Library:
    """Raises `RuntimeError` with the cause if no library loads."""
    faults: list[RuntimeError] = []
    for folder in _folders_that_fit():
        try:
            library = _open(folder)
        except RuntimeError as fault:
            faults.append(fault)
            continue
        if faults:
            warn(f"{faults[0]} It uses its stable library instead, which is only for the CPU.")
        return library
    raise faults[0]
