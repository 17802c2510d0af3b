"""A decoder's tables, and its calls of the op that searches them."""

import functools
from typing import Any

import numpy as np

from seqops import _native
from seqops._ngram.model import NGramModel, table_of
from seqops._text import hotwords as lists
from seqops._text.frames import Frames, to_frames
from seqops._text.settings import Settings, stored_settings
from seqops._text.tables import make_tables
from seqops._vocabulary.pieces import to_codes
from seqops._vocabulary.vocabulary import pieces_of

FOR_HOTWORDS = "own_hotwords", "own_worths", "parts", "known_words", "folding"
"""Only a call that brings hotwords reads these tables."""

_READ, _ADVANCE = _native.Op("TextRead"), _native.Op("TextAdvance")
# A longer word is handed out in parts, so that a text without spaces cannot fill a stream's state.
# Where there may be spaces, a caller would put one between the parts, so the limit is past any real
# word.
_LONGEST_WORD, _LONGEST_WITHOUT_SPACES = 1024, 64


class Search:
    """All that a `TextDecoder` holds. It never changes.

    Args:
        settings: The decoder's arguments.
        language_model: The one that is not among them.
        is_strict: Whether a setting that would not do what it says is an error.
    """

    def __init__(
        self, settings: Settings, language_model: NGramModel | None, is_strict: bool = True
    ) -> None:
        if not isinstance(language_model, NGramModel | None):
            raise TypeError(
                f"language_model must be an NGramModel, but is {type(language_model).__name__}. "
                "Read a file with NGramModel.from_arpa or NGramModel.load."
            )
        self.settings, self.language_model = settings, language_model
        self.pieces = pieces = pieces_of(settings.vocabulary)
        table = None if language_model is None else table_of(language_model)
        arrays = make_tables(settings, pieces, table, is_strict)
        self.splits = int(arrays.pop("word_splits"))
        self.tables = {name: x for name, x in arrays.items() if x.ndim}
        self._attributes = {name: x.item() for name, x in arrays.items() if not x.ndim}
        marks = set("" if settings.punctuation_takes_time else settings.word_ends + settings.edges)
        self.marks = "".join(sorted(marks if pieces.in_bytes else marks & pieces.alphabet))
        """The punctuation that is no part of a word's time, where it stands at the word's edge."""

    def with_changes(self, **changes: Any) -> "Search":
        """Returns a search with other arguments, which shares all the tables that it can."""
        if self.settings.needs_other_tables(changes):
            model = changes.pop("language_model", self.language_model)
            return Search(self.settings.with_tables(**changes), model)
        search = object.__new__(Search)
        # What is cached holds the old weights. Another thread may add to that at any moment.
        vars(search).update({x: y for x, y in vars(self).copy().items() if not hasattr(Search, x)})
        search.settings = self.settings.with_search(**changes)
        return search

    def beam(self) -> tuple[int, float]:
        """Returns the width and the threshold in use."""
        return self.settings.beam(self.language_model is not None)

    def small_arguments(self) -> dict[str, Any]:
        """Returns the arguments that all ops of the search take, beside the tables."""
        width, threshold = self.beam()
        return self._attributes | {
            "weights": self.settings.weights(threshold),
            "blank_index": self.pieces.blank,
            "in_bytes": self.pieces.in_bytes,
            "beam_width": width,
            "has_lexicon": self.settings.lexicon is not None,
            "class_is_word": self.pieces.class_is_word,
        }

    def word_arguments(self) -> dict[str, Any]:
        """Returns what an op of the search needs to time words, beside `piece_order`."""
        attributes = {"free_spaces": self.pieces.free_spaces, "word_splits": self.splits}
        return attributes | punctuation_argument(self.marks)

    def stream_arguments(self) -> dict[str, Any]:
        """Likewise for the op of a stream."""
        return self.word_arguments() | {"longest_word": self.longest_word()}

    def longest_word(self) -> int:
        """Returns the characters after which a stream hands a word out in parts."""
        return _LONGEST_WORD if " " in self.pieces.alphabet else _LONGEST_WITHOUT_SPACES

    def to_frames(self, logits: Any, logit_length: Any) -> Frames:
        return to_frames(logits, logit_length, self.settings.vocabulary, self.settings.from_logits)

    def read(self, frames: Frames, hotwords: Any = None, **attributes: Any) -> Any:
        """Returns the outputs that tf_ops/ops/text/read/op.h describes."""
        if hotwords is not None:
            attributes |= lists.call_arguments(hotwords)
        return self._read(**frames.arguments, **attributes)

    def advance(self, state: np.ndarray, frames: Frames, last: bool) -> Any:
        """Returns the outputs that tf_ops/ops/text/stream/op.h describes."""
        return self._advance(state=state, last=np.array(last), **frames.arguments)

    @functools.cached_property
    def _read(self) -> _native.Op:
        return self._bound(_READ, **self.word_arguments())

    @functools.cached_property
    def _advance(self) -> _native.Op:
        return self._bound(_ADVANCE, **self.stream_arguments(), gives_details=True)

    def _bound(self, op: _native.Op, **more: Any) -> _native.Op:
        model = self.language_model
        return op.bind(
            **self.tables,
            **self.small_arguments(),
            **more,
            language_model=np.zeros(0, np.int32) if model is None else table_of(model).cells,
            piece_order=self.pieces.tables["piece_order"],
            logits_time_major=False,
            refuse_probabilities=self.settings.from_logits is None,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        model = self.language_model
        if model is not None and type(model) is not NGramModel:  # It would need its framework.
            model = NGramModel(table_of(model).cells)
        return stored_search, (self.settings.as_dict(), model)


def stored_search(settings: dict[str, Any], language_model: NGramModel | None) -> Search:
    """Returns the search whose settings this or an earlier version stored. Pickles hold this name.

    A check that is newer than those settings may not keep them from opening.
    """
    return Search(stored_settings(settings), language_model, is_strict=False)


def punctuation_argument(marks: str) -> dict[str, np.ndarray]:
    """Returns the input that keeps these characters out of the times of words."""
    return {"punctuation": to_codes("".join(sorted(set(marks))))} if marks else {}
