"""Reads and writes the files of language models."""

import bz2
import contextlib
import errno
import gzip
import io
import lzma
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from seqops._progress import progress_bar

_PIECE_BYTES = 1 << 20
# Each takes the file's name, which goes into gzip's header. xopen would leave it out.
_COMPRESSORS: dict[str, Callable[[str, IO[bytes]], Any]] = {
    ".gz": lambda name, file: gzip.GzipFile(name, "wb", fileobj=file),
    ".bz2": lambda _, file: bz2.BZ2File(file, "wb"),
    ".xz": lambda _, file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115
}
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def read_pieces(path: Path) -> Iterator[bytes]:
    """Yields the contents of a file, decompressed if need be, and shows the progress."""
    with path.open("rb") as file, progress_bar(path.name, "B", path.stat().st_size) as advance:
        contents, line, position = _decompressed(file), 1, 0
        while True:
            try:
                piece = contents.read1(_PIECE_BYTES)
            except Exception as error:  # Each decompressor has errors of its own.
                if isinstance(error, MemoryError) or getattr(error, "errno", None):
                    raise  # The machine has failed, and not the contents.
                cause = "cut off" if isinstance(error, EOFError) else f"damaged ({error})"
                raise ValueError(f"line {line}: the compressed file is {cause}.") from None
            if not piece:
                return
            yield piece
            line += piece.count(b"\n") if contents is not file else 0
            done = file.tell() - position if file.seekable() else len(piece)
            advance(done)
            position += done


def _decompressed(file: io.BufferedReader) -> Any:
    """xopen reads gzip faster than Python's own module does, but this package needs only NumPy."""
    try:
        from xopen import xopen
    except ImportError:
        start = file.peek(8)
        return next((read(file) for x, read in _DECOMPRESSORS.items() if start.startswith(x)), file)
    return xopen(file, "rb", threads=0)


@contextlib.contextmanager
def write_whole(path: Path, compress: bool = False) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` only once it is complete and on the disk.

    With `compress`, the suffix of `path` may choose a compression.
    """
    # A pipe or a device is there to be written to, and holds nothing that could be lost.
    is_special = path.exists() and not path.is_file()
    with path.open("wb") if is_special else _replacement(path.resolve()) as file:
        compressor = _COMPRESSORS.get(path.suffix.lower()) if compress else None
        with (
            compressor(path.name, file) if compressor else contextlib.nullcontext(file) as contents
        ):
            yield contents


@contextlib.contextmanager
def _replacement(target: Path) -> Iterator[IO[bytes]]:
    """Keeps an old file's mode and, as far as this user may, its owner and group."""
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to write {target.name} in.")
    old = target.stat() if target.exists() else None
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
    unfinished = target.with_name(f".{uuid.uuid4().hex}.unfinished")
    try:
        # Nobody who could not open the old file may open this one meanwhile.
        unfinished.touch(0o600 if old else 0o666, exist_ok=False)
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            with contextlib.suppress(PermissionError):
                os.chown(unfinished, -1, old.st_gid)
                os.chown(unfinished, old.st_uid, -1)
            unfinished.chmod(stat.S_IMODE(old.st_mode))
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
