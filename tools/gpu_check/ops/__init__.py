"""The checks and timings of each op. Every module in this folder is found by itself, and has

- `OPS`, the names of the ops that it covers;
- `checks(kernels, small)` and `timings(kernels, small)`, which yield cases.

`small` asks for only what a sanitiser or the emulator can get through quickly.
"""

import functools
import importlib
import itertools
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from tools.gpu_check.kernels import Kernels
from tools.gpu_check.table import Row

# Half of the gap between 1 and the next value.
ROUNDING = {"float32": 2**-24, "float16": 2**-11, "bfloat16": 2**-8}


class Case(NamedTuple):
    name: str
    run: Callable[[], Row | None]
    """Raises `AssertionError` for a wrong result. A timing may return a row of the table."""


def case(
    function: Callable[..., Row | None], kernels: Kernels, *arguments: Any, **options: Any
) -> Case:
    """Makes a case that is named after its function and arguments."""
    parts = [*map(str, arguments), *(f"{name}={value}" for name, value in options.items())]
    name = f"{function.__name__.lstrip('_')}({', '.join(parts)})"
    return Case(name, functools.partial(function, kernels, *arguments, **options))


def cases(kind: str, kernels: Kernels, small: bool) -> list[Case]:
    """Returns all "checks" or "timings", after a case that fails if an op has none."""
    names = [found.name for found in pkgutil.iter_modules(__path__)]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]

    def coverage() -> None:
        missing = kernels.ops() - {op for module in modules for op in module.OPS}
        assert not missing, f"No module in tools/gpu_check/ops covers {sorted(missing)}."

    # The ops take turns, so that one whose every case faults cannot use up the others' time.
    turns = itertools.zip_longest(*(getattr(module, kind)(kernels, small) for module in modules))
    return [Case("coverage", coverage), *(case for turn in turns for case in turn if case)]
