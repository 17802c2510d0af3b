"""Loads the kernels: the full library if one was built for this TensorFlow, or else the stable."""

import os
import platform
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from packaging.version import Version

from seqops import _native
from tf_seqops._runtime import manifest, tf_internals

_FOLDER = Path(__file__).resolve().parent.parent / "lib"

_OLDEST_TENSORFLOW = 2, 15

ALWAYS_PORTABLE = os.environ.get("TF_SEQOPS_PORTABLE", "").lower() not in ("", "0", "false")


class Library(NamedTuple):
    path: Path
    ops: Any
    """TensorFlow's Python wrappers of the ops."""
    functions: _native.Functions
    """The library's C functions, whose names begin with `seqops_`."""
    facts: dict[str, Any]
    """What `seqops_describe` says of the build."""
    kind: str
    """Either `full` or `stable`."""
    has_xla: bool


def _warn(message: str) -> None:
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
        _warn(f"Ignoring TF_SEQOPS_LIBRARY={wanted}: it can only be {manifest.STABLE}.")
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
    """Checks the checksum first, since loading half of a library can crash the process."""
    path, found = folder / manifest.LIBRARY, manifest.read(folder / manifest.NAME)
    if found is None or manifest.checksum_of(path) != found.checksum:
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
    facts = functions.facts
    cap = os.environ.get("TF_SEQOPS_SIMD")
    if cap and not functions.seqops_limit_simd(os.fsencode(cap)):
        known = ", ".join(facts["instruction_sets"])
        _warn(f"Ignoring TF_SEQOPS_SIMD={cap}: it must be one of {known}.")
    if found.series == manifest.STABLE:
        tf_internals.on_thread_setting(functions.seqops_set_threads)
        return Library(path, ops, functions, facts, manifest.STABLE, has_xla=False)
    if xla_failure := functions.ask("xla_failure"):
        _warn(f"{xla_failure}. Under XLA, tf-seqops uses stock ops instead, which are slower.")
    return Library(path, ops, functions, facts, "full", has_xla=not xla_failure)


def _load() -> Library:
    faults: list[RuntimeError] = []
    for folder in _folders_that_fit():
        try:
            library = _open(folder)
        except RuntimeError as fault:
            faults.append(fault)
            continue
        if faults:
            _warn(f"{faults[0]} It uses its stable library instead, which is only for the CPU.")
        return library
    raise faults[0]


loaded: Library | None
try:
    loaded = _load()
except RuntimeError as _error:
    loaded = None
    _failure = str(_error)
    _warn(f"{_failure} It uses stock ops instead, which are slower.")

ops: Any = loaded and loaded.ops
is_stable: bool = loaded is not None and loaded.kind == manifest.STABLE
has_cuda: bool = loaded is not None and bool(loaded.facts["gpu_ops"])
has_xla: bool = loaded is not None and loaded.has_xla
schemas = loaded.facts["ops"] if loaded else {}


def require(user: str) -> _native.Functions:
    """Returns the C functions, for a `user` that has no portable path."""
    if loaded is None:
        raise RuntimeError(f"{user} needs the kernels, and has no portable path. {_failure}")
    return _native.functions()


def library_path() -> str:
    """Returns the library for the running TensorFlow, to give to `tf.load_op_library`.

    Raises:
        RuntimeError: If there is none that loads.
    """
    if loaded is None:
        raise RuntimeError(_failure)
    return str(loaded.path)


def runtime_info() -> dict[str, Any]:
    """Describes what the package runs on.

    Returns:
        A dict with `native` (whether the kernels are loaded), `library` ("full" if they were built
        for this TensorFlow, "stable" if they run through its C API, or `None`), `tensorflow` (its
        version), `simd` (the instruction set in use, or `None` without kernels) and `cuda` (whether
        GPU kernels are compiled in).
    """
    return {
        "native": loaded is not None,
        "library": loaded.kind if loaded else None,
        "tensorflow": tf.__version__,
        "simd": loaded.functions.ask("simd") if loaded else None,
        "cuda": has_cuda,
    }
