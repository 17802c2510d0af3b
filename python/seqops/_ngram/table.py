"""A language model's table, which tf_ops/ngram builds and reads."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np

from seqops import _native
from seqops._native.shareable import empty_shareable, is_shareable
from seqops._ngram.arpa import Level

MARKERS = {"<s>", "</s>", "<unk>", "<S>", "</S>"}


class Table:
    """All that an `NGramModel` holds."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells
        if not is_shareable(cells):
            self.cells = empty_shareable([cells.size], "int32")
            self.cells[:] = cells
        facts = np.empty(3, np.int64)
        self.call("describe", facts)
        order, checksum, self._text_bytes = facts.tolist()
        self.fingerprint = f"{self.cells.size}-{checksum:08x}"
        # For each order, the entries, and how many of those are n-grams and not just contexts.
        self.sizes = np.empty([order, 2], np.uint32)
        self.call("sizes", self.sizes)

    def call(self, name: str, *arguments: Any) -> None:
        call(name, self.cells, self.cells.size, *arguments)

    @property
    def words(self) -> list[str]:
        """The words in the order of their ids. The first is `<unk>`."""
        text = np.empty(self._text_bytes + int(self.sizes[0, 0]), np.uint8)
        self.call("words", text)
        return text.tobytes().decode().split(" ")[:-1]

    def level(self, k: int) -> Level:
        """Returns the entries of k + 1 words, in the order of their ids."""
        size = int(self.sizes[k, 0])
        weights, keys = np.empty([size, 2], np.float32), np.zeros([size, 2], np.uint32)
        self.call("level", k, weights, keys)
        return Level(keys[:, 0], keys[:, 1] if k else np.arange(size), weights[:, 0], weights[:, 1])


def call(name: str, *arguments: Any) -> None:
    """Calls `seqops_ngram_NAME`."""
    _native.functions().call(f"ngram_{name}", *arguments)


def build_table(pieces: Iterator[bytes], kind: str, *settings: int) -> np.ndarray:
    """Feeds text to a source of that kind, and returns its cells."""
    source, tables = ctypes.c_void_p(), []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64)
    def allocate(cells: int) -> int | None:
        try:
            tables.append(empty_shareable([cells], "int32"))
        except MemoryError:
            return None
        return int(tables[0].ctypes.data)

    call(f"begin_{kind}", *settings, ctypes.byref(source))
    try:
        for piece in pieces:
            call("read", source, piece, len(piece))
        call("finish", source, allocate)
    finally:
        call("free", source)
    # The callback is in a cycle of references, which must not keep the table alive.
    return tables.pop()
