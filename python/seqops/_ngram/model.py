"""N-gram language models."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from seqops._arguments import to_index, to_str
from seqops._native.shareable import empty_shareable
from seqops._ngram import files
from seqops._ngram.arpa import write_arpa
from seqops._ngram.table import Table, build_table, call
from seqops._progress import progress_bar

_Model = TypeVar("_Model", bound="NGramModel")

_MAGIC = b"SEQOPSLM"
_HEADER_CELLS = 128  # Enough for any order.
_CELLS_AT_ONCE = 1 << 22
_BATCH_BYTES = 1 << 18
# A no-break space or the like, unless it stands alone: NeMo has such tokens.
_WIDE_SPACE = re.compile(r"(?<=\S)[^\S\0-\x7f]+|[^\S\0-\x7f]+(?=\S)")


class NGramModel:
    """A back-off language model over words or tokens, for a `TextDecoder`.

    Make one with `from_arpa`, `from_text` or `load`. It never changes, so decoders and threads can
    share it. `word in model` tells whether it knows a word.

    >>> model = seqops.NGramModel.from_text(["the cat sat", "the cat ran", "a dog ran"])
    >>> model.order, model.counts, "cat" in model
    (3, (9, 9, 8), True)
    >>> model.score("the cat ran") > model.score("ran cat the")
    True
    """

    def __init__(self, table: np.ndarray) -> None:
        if not isinstance(table, np.ndarray) or table.dtype != np.int32 or table.ndim != 1:
            raise TypeError("Make an NGramModel with its from_arpa, from_text or load.")
        self._table = Table(table)

    @classmethod
    def from_arpa(cls: type[_Model], path: str | os.PathLike[str]) -> _Model:
        """Reads an ARPA file in UTF-8, which may be compressed with gzip, bzip2 or xz.

        `<UNK>` is `<unk>`, and a model with neither gives unknown words -100.

        Args:
            path: The file, as KenLM, SRILM, IRSTLM or the CMU toolkit write it.

        Raises:
            ValueError: If it cannot be read, with the line and the cause.
        """
        try:
            return cls(build_table(files.read_pieces(Path(path)), "arpa"))
        except ValueError as error:
            raise ValueError(f"{path}, {error}") from None

    @classmethod
    def from_text(cls: type[_Model], sentences: Iterable[str], order: int = 3) -> _Model:
        """Estimates a model by interpolated modified Kneser-Ney smoothing, as `lmplz` does.

        It works in memory, so it is for up to about 100 million words.

        Args:
            sentences: Strings, such as the lines of an open file. Words are split at white space,
                and a carriage return ends a sentence. Empty ones, `<s>` and `</s>` are skipped.
            order: The most words in an n-gram, from 1 to 32.
        """
        if isinstance(sentences, str | bytes | os.PathLike):
            raise TypeError(
                "sentences must be an iterable of strings, such as a list or an open file, but is "
                f"one {type(sentences).__name__}."
            )
        order = max(0, min(to_index("order", order), 2**31))
        return cls(build_table(_join(sentences), "text", order))

    @classmethod
    def load(cls: type[_Model], path: str | os.PathLike[str]) -> _Model:
        """Reads a file that `save` wrote.

        Args:
            path: The file.

        Raises:
            ValueError: If it is of another kind, damaged, or from a later version.
        """
        with open(path, "rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ValueError(
                    f"{path} was not written by NGramModel.save. Read an ARPA file with "
                    "NGramModel.from_arpa."
                )
            size = file.seek(0, os.SEEK_END)
            try:
                return cls(read_table(file, size))
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model in a form that `load` reads at the disk's speed.

        Args:
            path: The file. If writing fails, whatever was there before stays.
        """
        with files.write_whole(Path(path)) as file:
            file.write(self._table.cells.data)

    def to_arpa(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as an ARPA file, for other tools.

        Args:
            path: The file. It is compressed if it ends in `.gz`, `.bz2` or `.xz`.
        """
        levels = [self._table.level(k) for k in range(self.order)]
        with files.write_whole(Path(path), compress=True) as file:
            write_arpa(file, self._table.words, levels)

    def score(self, sentence: str, bos: bool = True, eos: bool = True) -> float:
        """Returns the log10 of a sentence's probability, as `kenlm.Model.score` does.

        Args:
            sentence: Words between ASCII white space.
            bos: Whether the first word follows `<s>`.
            eos: Whether the probability of `</s>` counts.
        """
        text, result = to_str("sentence", sentence).encode(), np.empty([], np.float64)
        self._table.call("score", text, len(text), bool(bos), bool(eos), result)
        return float(result)

    @property
    def order(self) -> int:
        """The most words in an n-gram."""
        return len(self._table.sizes)

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of 1-grams, of 2-grams, and so on."""
        return tuple(self._table.sizes[:, 1].tolist())

    def __contains__(self, word: str) -> bool:
        text, result = to_str("word", word).encode(), np.empty([], np.int64)
        self._table.call("find", text, len(text), result)
        return bool(result)

    def __repr__(self) -> str:
        return f"<NGramModel with the counts {self.counts}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._table.cells,)


def table_of(model: NGramModel) -> Table:
    """Gives the rest of the package what a model keeps from its users."""
    return model._table  # noqa: SLF001


def read_table(file: Any, size: int) -> np.ndarray:
    """Reads what `save` wrote, from an open file of so many bytes."""
    file.seek(0)
    start = file.read(4 * _HEADER_CELLS)
    header = np.frombuffer(start, np.int32, len(start) // 4)
    call("check_header", header, header.size, size)
    table = empty_shareable([size // 4], "int32")
    file.seek(0)
    # A member of an archive would otherwise be in memory twice.
    for first in range(0, table.size, _CELLS_AT_ONCE):
        file.readinto(table[first : first + _CELLS_AT_ONCE].data.cast("B"))
    return verified(table)


def verified(table: np.ndarray) -> np.ndarray:
    """Returns a table that was stored, unless it is damaged."""
    table = np.ascontiguousarray(table, np.int32).reshape(-1)
    call("verify", table, table.size)
    return table


def _join(sentences: Iterable[str]) -> Iterator[bytes]:
    """Yields batches of sentences, one on each line, and shows the progress."""
    lines: list[str] = []
    size = 0
    with progress_bar("Counting", " sentences") as advance:
        for sentence in sentences:
            line = to_str("Each sentence", sentence)
            line = line if line.isascii() else _WIDE_SPACE.sub(" ", line)
            # The first line of a file may have kept its byte-order mark.
            lines.append(line.replace("\n", " ").replace("\r", "\n").removeprefix("\ufeff"))
            size += len(line) + 1
            if size > _BATCH_BYTES:
                yield "\n".join(lines).encode()
                advance(len(lines))
                lines, size = [], 0
        yield "\n".join(lines).encode()
        advance(len(lines))
