"""Has the library make a decoder's tables of words. tf_ops/ops/text/tables says how."""

import ctypes
from typing import Any

import numpy as np

from tf_seqops._ngram.table import Table
from tf_seqops._runtime import c_api, library
from tf_seqops._runtime.tables import values_of
from tf_seqops._text.settings import Settings
from tf_seqops._vocabulary.pieces import Pieces


def word_tables(settings: Settings, pieces: Pieces, model: Table | None) -> dict[str, np.ndarray]:
    """Returns the inputs and attributes of the search that follow from the lists of words."""
    texts = {
        "model_words": pieces.fold(" ".join(model.words())) if model else "",
        "lexicon": pieces.to_words(" ".join(settings.lexicon or ())),
        "hotwords": "\n".join(map(pieces.to_words, settings.hotwords)),
    }
    arguments: dict[str, Any] = {
        **{name: np.frombuffer(text.encode("utf-32-le"), np.int32) for name, text in texts.items()},
        **{name: values_of(table) for name, table in pieces.tables.items()},
        "language_model": model.cells if model else np.zeros(0, np.int32),
        "class_is_word": pieces.class_is_word,
        "has_lexicon": settings.lexicon is not None,
        "scores_hotwords": settings.hotword_score is None,
        "scores_unknown": settings.unknown_offset is None,
        "ignore_case": settings.ignore_case,
        "was_stored": settings.was_stored,
    }
    call = c_api.Call("WordTables", arguments)
    return library.require("TextDecoder").collect("word_tables", ctypes.byref(call))
