"""Loads the library that needs no framework."""

import functools
import os
import platform
import warnings
from pathlib import Path

from seqops._native import checksum
from seqops._native.c_api import Functions

_FOLDER = Path(__file__).resolve().parent.parent / "lib"


@functools.cache
def functions() -> Functions:
    """Returns the library's C functions.

    Raises:
        RuntimeError: If there is no library that loads.
    """
    if platform.system() != "Linux":
        raise RuntimeError(f"seqops has kernels only for Linux, but this is {platform.system()}.")
    if not checksum.is_whole(_FOLDER):
        raise RuntimeError(
            "The kernels of seqops are missing or damaged. Reinstall tf-seqops or seqops, or run "
            "`make build` in the source folder."
        )
    try:
        loaded = Functions(str(_FOLDER / checksum.LIBRARY))
    except OSError as error:
        raise RuntimeError(f"The kernels of seqops did not load: {error}") from error
    if fault := cap_instruction_set(loaded, "SEQOPS_SIMD"):
        warnings.warn(fault, RuntimeWarning, stacklevel=2)
    return loaded


def cap_instruction_set(library: Functions, variable: str) -> str | None:
    """Applies an environment variable, if it is set. Returns what is wrong with its value."""
    cap = os.environ.get(variable)
    if not cap or library.seqops_limit_simd(os.fsencode(cap)):
        return None
    known = ", ".join(library.facts["instruction_sets"])
    return f"Ignoring {variable}={cap}: it must be one of {known}."
