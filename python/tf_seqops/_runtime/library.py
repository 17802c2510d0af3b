"""The library that TensorFlow has loaded, and what it can do. Importing this file loads it."""

from typing import Any

import tensorflow as tf

from tf_seqops._runtime import loader, manifest

loaded: loader.Library | None = None
failure = ""
"""Why none is loaded."""
try:
    loaded = loader.load()
except RuntimeError as _error:
    failure = str(_error)
    loader.warn(f"{failure} It uses stock ops instead, which are slower.")

ops: Any = loaded and loaded.ops
is_stable: bool = loaded is not None and loaded.kind == manifest.STABLE
has_cuda: bool = loaded is not None and bool(loaded.functions.facts["gpu_ops"])
has_xla: bool = loaded is not None and loaded.has_xla
schemas: dict[str, Any] = loaded.functions.facts["ops"] if loaded else {}


def require(user: str) -> loader.Library:
    """Returns the library, for a `user` that has no portable path."""
    if loaded is None:
        raise RuntimeError(f"{user} needs the kernels, and has no portable path. {failure}")
    return loaded


def pass_on_threads() -> None:
    """Gives the stable library TensorFlow's number of threads, which its C API does not show.

    A program may set that until its first op, so the import and each call of an op do this.
    """
    if loaded is not None and loaded.kind == manifest.STABLE:
        loaded.functions.seqops_set_threads(tf.config.threading.get_intra_op_parallelism_threads())


pass_on_threads()
