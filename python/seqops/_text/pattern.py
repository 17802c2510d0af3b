"""Turns a regular expression into the table `pattern` of tf_ops/ops/text/search/op.h."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from seqops._text.pattern_syntax import as_rust_reads_it, to_plain
from seqops._text.settings import Settings

_MOST_SECONDS = 10
_MOST_STATES = 10_000


def pattern_table(
    settings: Settings, alphabet: np.ndarray, refuse: Callable[[str], None]
) -> tuple[np.ndarray, np.ndarray]:
    """Takes sorted code points, among them the space. Returns the table, and each one's column."""
    pattern = settings.pattern
    if pattern is None:
        return np.zeros([0, 2], np.int32), np.ones_like(alphabet)
    read = as_rust_reads_it if settings.pattern_syntax == "rust" else to_plain
    expression, symbols = read(pattern, alphabet)
    kinds, columns = np.unique(symbols, return_inverse=True)
    table = _without_dead_ends(_automaton(pattern, expression, "".join(map(chr, kinds))))
    if not table[0, 0] and np.all(table[0, 1:] < 0):
        refuse(f"The vocabulary can spell no text that matches the pattern {pattern!r}.")
    # Column 0 says whether a state accepts, and column 1 is the space's.
    space = 1 + columns[np.searchsorted(alphabet, ord(" "))]
    return np.insert(table, 1, table[:, space], 1).astype(np.int32, order="C"), columns + 2


@functools.lru_cache(maxsize=8)
def _automaton(pattern: str, expression: str, symbols: str) -> np.ndarray:
    """A short pattern can have billions of states, and the library cannot be interrupted.

    So it runs in a process of its own, which can.
    """
    if importlib.util.find_spec("outlines_core") is None:
        raise ModuleNotFoundError(
            "A pattern needs `pip install outlines-core`, which the extra `pattern` brings."
        )
    remedy = "Shorten its counted repeats, or list the texts in a lexicon."
    try:
        process = subprocess.run(
            [sys.executable, Path(__file__).with_name("pattern_process.py")],
            input=json.dumps([expression, symbols, _MOST_STATES]),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            capture_output=True,
            text=True,
            timeout=_MOST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ValueError(
            f"pattern {pattern!r} has an automaton that takes over {_MOST_SECONDS} s to build. "
            f"{remedy}"
        ) from None
    if process.returncode:
        raise ValueError(f"pattern {pattern!r} has no automaton: {process.stderr.strip()[-300:]}.")
    rows = json.loads(process.stdout)
    if rows is None:
        raise ValueError(f"pattern {pattern!r} needs over {_MOST_STATES} states. {remedy}")
    return np.array(rows, np.int32)


def _without_dead_ends(table: np.ndarray) -> np.ndarray:
    """Cuts the moves after which this alphabet can no longer reach a match."""
    moves = table[:, 1:]
    sources: list[list[int]] = [[] for _ in table]
    for state, row in enumerate(moves):
        for target in np.unique(row[row >= 0]):
            sources[target].append(state)
    is_live = table[:, 0] != 0
    waiting = np.flatnonzero(is_live).tolist()
    while waiting:
        found = [state for state in sources[waiting.pop()] if not is_live[state]]
        is_live[found] = True
        waiting += found
    return np.column_stack([table[:, 0], np.where((moves >= 0) & is_live[moves], moves, -1)])
