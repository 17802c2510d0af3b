"""Tells whether a library is whole, since loading half of one can crash the process.

`tools/library.py` runs this file by its path, so it must not import the package.
"""

import zlib
from pathlib import Path

LIBRARY = "libseqops.so"
_CHECKSUM = "crc32.txt"


def seal(folder: Path) -> None:
    """Writes the checksum of a folder's library beside it."""
    (folder / _CHECKSUM).write_bytes(_checksum_of(folder / LIBRARY))


def is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum_of(folder / LIBRARY)
    except OSError:
        return False


def _checksum_of(path: Path) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 18):
            checksum = zlib.crc32(piece, checksum)
    return b"%08x" % checksum
