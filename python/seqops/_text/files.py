"""Writes a decoder as one file, and reads it back.

The file is a zip archive. `decoder.json` has the settings, which state their format.
`language_model.bin` is there if the decoder has one, as `NGramModel.save` would write it.
"""

import json
import zipfile
from pathlib import Path

from seqops._ngram.files import write_whole
from seqops._ngram.model import NGramModel, read_table, table_of
from seqops._text.search import Search, stored_search

_SETTINGS, _MODEL = "decoder.json", "language_model.bin"


def write_search(search: Search, path: Path) -> None:
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_SETTINGS, json.dumps(search.settings.as_dict(), ensure_ascii=False))
        if search.language_model is not None:
            with archive.open(_MODEL, "w", force_zip64=True) as member:
                member.write(table_of(search.language_model).cells.data.cast("B"))


def read_search(path: Path) -> Search:
    try:
        with zipfile.ZipFile(path) as archive:
            settings, model = json.loads(archive.read(_SETTINGS)), None
            if _MODEL in archive.namelist():
                with archive.open(_MODEL) as member:
                    model = NGramModel(read_table(member, archive.getinfo(_MODEL).file_size))
        return stored_search(settings, model)
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is damaged, or was not written by TextDecoder.save ({error})."
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
