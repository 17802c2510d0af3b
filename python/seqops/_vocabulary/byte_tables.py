"""The ways in which vocabularies write bytes as printable characters."""

import re
import unicodedata
from collections.abc import Sequence


def _table(printable: Sequence[int], stand_ins: Sequence[int]) -> dict[str, int]:
    """Maps characters to bytes: the printable bytes stand for themselves."""
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(x): x for x in printable} | dict(zip(map(chr, stand_ins), others, strict=True))


GPT2 = _table([*range(33, 127), *range(161, 173), *range(174, 256)], range(0x100, 0x144))

# SentencePiece normalises its text, so icefall skips the letters which that would change.
ICEFALL = _table(
    range(32, 127), [x for x in range(0x100, 0x1A7) if unicodedata.is_normalized("NFKC", chr(x))]
) | {"▁": ord(" ")}

_TO_GPT2 = {byte: letter for letter, byte in GPT2.items()}
# Whisper's empty token is a lone "=".
_BASE64 = re.compile("(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?|=")


def to_bytes(name: str, table: dict[str, int]) -> bytes:
    # A token that was added to the tokenizer later is plain text.
    return bytes(map(table.__getitem__, name)) if table.keys() >= set(name) else name.encode()


def to_gpt2(data: bytes) -> str:
    return data.decode("latin-1").translate(_TO_GPT2)


def is_base64(name: str) -> bool:
    return bool(_BASE64.fullmatch(name))


def are_base64(names: Sequence[str]) -> bool:
    """Words of four letters are Base64 too, so it takes a name that ends in its padding."""
    plain = [name for name in names if not name.startswith("<")]
    return all(map(is_base64, plain)) and any(name[1:].endswith("=") for name in plain)


def are_icefalls(names: Sequence[str]) -> bool:
    """Like sherpa-onnx, goes by the last letters of the table, which are rare in any language."""
    letters = set("".join(names))
    return "▁" in letters and ICEFALL.keys() >= letters and max(letters - {"▁"}, default="") >= "ƀ"
