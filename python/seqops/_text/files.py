"""Writes a decoder as one file, and reads it back.

The file is a zip archive. `decoder.json` has the settings, which state their format and whether
there is a language model. `language_model.bin` is that model, as `NGramModel.save` would write it.
"""

import json
import zipfile
import zlib
from pathlib import Path

from seqops import _native, _stored
from seqops._ngram.files import write_whole
from seqops._ngram.model import NGramModel, read_table, table_of
from seqops._text.search import Search, stored_search

_SETTINGS, _MODEL = "decoder.json", "language_model.bin"
# What zipfile raises for wrong bytes, and then what settings of the wrong form lead to.
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
    *(LookupError, TypeError, AttributeError),
)


def write_search(search: Search, path: Path) -> None:
    model = search.language_model
    settings = search.settings.as_dict() | {"has_language_model": model is not None}
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_SETTINGS, json.dumps(settings, ensure_ascii=False))
        if model is not None:
            with archive.open(_MODEL, "w", force_zip64=True) as member:
                member.write(table_of(model).cells.data.cast("B"))


def read_search(path: Path) -> Search:
    _native.functions()  # Its failure is no sign of damage.
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                settings, model = json.loads(archive.read(_SETTINGS)), None
                _stored.check_format(settings, "decoder")
                if settings.pop("has_language_model"):
                    with archive.open(_MODEL) as member:
                        model = NGramModel(read_table(member, archive.getinfo(_MODEL).file_size))
            return stored_search(settings, model)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        except _SIGNS_OF_DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or was not written by TextDecoder.save ({error})."
            ) from None
