"""Writes ARPA files. tf_ops/ngram/arpa.h reads them, and shows the format."""

from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from seqops._progress import progress_bar

_BATCH = 1 << 16


class Level(NamedTuple):
    """The entries of one order."""

    contexts: np.ndarray
    """The position, in the level below, of all words but the last."""
    words: np.ndarray
    log_probs: np.ndarray
    """NaN for an entry that is only a context."""
    backoffs: np.ndarray


def write_arpa(file: IO[bytes], words: Sequence[str], levels: Sequence[Level]) -> None:
    """Sorts each section by its words' ids, since some tools need a context's lines together."""
    counts = [int(np.count_nonzero(~np.isnan(level.log_probs))) for level in levels]
    header = "".join(f"ngram {k + 1}={count}\n" for k, count in enumerate(counts))
    file.write(f"\\data\\\n{header}".encode())
    spellings = np.array(words, object)
    ranks = np.zeros(1, np.int64)
    with progress_bar("Writing", " n-grams", sum(counts)) as advance:
        for k, level in enumerate(levels):
            file.write(f"\n\\{k + 1}-grams:\n".encode())
            order = np.lexsort([level.words, ranks[level.contexts]])
            ranks = np.argsort(order)
            listed = order[~np.isnan(level.log_probs[order])]
            for start in range(0, len(listed), _BATCH):
                ids = listed[start : start + _BATCH]
                file.write(_lines(spellings, levels[: k + 1], ids, k + 1 < len(levels)))
                advance(len(ids))
    file.write(b"\n\\end\\\n")


def _lines(spellings: np.ndarray, levels: Sequence[Level], ids: np.ndarray, backoff: bool) -> bytes:
    """Returns the lines of some entries of the last of the `levels`."""
    columns, entries = [], ids
    for level in reversed(levels):
        columns.append(spellings[level.words[entries]])
        entries = level.contexts[entries]
    # NumPy prints the fewest digits that give the same float32 back.
    fields = [
        levels[-1].log_probs[ids].astype(str).tolist(),
        map(" ".join, zip(*reversed(columns), strict=True)),
        *([levels[-1].backoffs[ids].astype(str).tolist()] if backoff else []),
    ]
    return "".join("\t".join(line) + "\n" for line in zip(*fields, strict=True)).encode()
