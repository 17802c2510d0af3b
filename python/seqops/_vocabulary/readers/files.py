"""Opens a vocabulary's file within its limits, and gives it to the reader of its kind."""

import json
import re
from pathlib import Path

from seqops._native.limits import LONGEST_ENTRY
from seqops._vocabulary.readers.arguments import MOST_CLASSES, Arguments
from seqops._vocabulary.readers.formats import FORMATS
from seqops._vocabulary.readers.lines import read_lines
from seqops._vocabulary.readers.sentencepiece_model import read_sentencepiece
from seqops._vocabulary.readers.tokenizer_json import read_tokenizer_json

# A tokenizer.json also holds its merges, so it has several values for each class.
_MOST_BYTES, _MOST_BYTES_OF_JSON, _MOST_VALUES_OF_A_TOKENIZER = 2**24, 2**26, 2**22
# Room for the longest name in quotes, and its id.
_LONGEST_LINE = 4 * LONGEST_ENTRY
_START_OF_JSON = re.compile(r'\s*[{\[]\s*".+"\s*[:,]')


def read_file(path: Path, format: str | None) -> Arguments:
    if format not in (None, *FORMATS):
        raise ValueError(f"format is {format!r}, but must be None or one of {', '.join(FORMATS)}.")
    suffix = path.suffix.lower()
    data = _read_bytes(path, _MOST_BYTES_OF_JSON if suffix == ".json" else _MOST_BYTES)
    text = "" if suffix == ".model" else _to_text(data)
    if suffix not in (".json", ".model") and not _START_OF_JSON.match(text[:_LONGEST_LINE]):
        return (read_lines if format is None else FORMATS[format].read)(_to_lines(text))
    if format is not None:
        raise ValueError(
            f'format="{format}" is for {FORMATS[format].file}, but this file needs no format.'
        )
    return read_sentencepiece(data) if suffix == ".model" else _read_json(text)


def _read_bytes(path: Path, most: int) -> bytes:
    with path.open("rb") as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise ValueError(f"The file is too large: a vocabulary may have at most {most} bytes.")
    return data


def _to_text(data: bytes) -> str:
    text = data.decode("utf-8-sig")
    if not text or text.isspace():
        raise ValueError("The file is empty.")
    if "\0" in text[:2]:
        raise ValueError("The file is not in UTF-8.")
    return text


def _to_lines(text: str) -> list[str]:
    # `splitlines` would also break at characters that may be classes, such as U+2028.
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    if text.count("\n") >= MOST_CLASSES:
        raise ValueError(f"The file is too large: it may have at most {MOST_CLASSES} lines.")
    lines = text.split("\n")
    if len(longest := max(lines, key=len)) > _LONGEST_LINE:
        raise ValueError(
            f"Line {lines.index(longest) + 1} has {len(longest)} characters, but a class may have "
            f"at most {LONGEST_ENTRY}."
        )
    return lines


def _read_json(text: str) -> Arguments:
    # Parsing takes many times the size of the text, so the values are counted before it.
    may_be_tokenizer = re.search(r'"model"\s*:\s*{', text)
    most = _MOST_VALUES_OF_A_TOKENIZER if may_be_tokenizer else MOST_CLASSES
    if sum(map(text.count, ",[{")) > most:
        raise ValueError(f"The file is too large: it may have at most {most} values.")
    if text.count('":') > MOST_CLASSES:
        raise ValueError(f"The file is too large: it may have at most {MOST_CLASSES} names.")
    try:
        content = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"The file is not JSON: {error}.") from None
    if isinstance(content, dict) and isinstance(content.get("model"), dict):
        return read_tokenizer_json(content)
    if not isinstance(content, dict | list):
        raise ValueError("The file holds neither a list nor an object.")
    return {"classes": content}
