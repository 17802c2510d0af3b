"""Tells users what the package runs on."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime import library


def library_path() -> str:
    """Returns the library for the running TensorFlow, to give to `tf.load_op_library`.

    Raises:
        RuntimeError: If there is none that loads.
    """
    if library.loaded is None:
        raise RuntimeError(library.failure)
    return str(library.loaded.path)


def runtime_info() -> dict[str, Any]:
    """Describes what the package runs on.

    Returns:
        A dict with `native` (whether the kernels are loaded), `library` ("full" if they were built
        for this TensorFlow, "stable" if they run through its C API, or `None`), `tensorflow` (its
        version), `simd` (the instruction set in use, or `None` without kernels) and `cuda` (whether
        GPU kernels are compiled in).
    """
    return {
        "native": library.loaded is not None,
        "library": library.loaded.kind if library.loaded else None,
        "tensorflow": tf.__version__,
        "simd": library.loaded.functions.ask("simd") if library.loaded else None,
        "cuda": library.has_cuda,
    }
