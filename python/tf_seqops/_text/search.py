"""A decoder's tables, and its calls of the op that searches them."""

import copy
from typing import Any

import numpy as np
import tensorflow as tf

from seqops import NGramModel
from seqops._ngram.model import table_of
from tf_seqops._arguments.limits import MARGIN_FOR_OWN_TEXT
from tf_seqops._ctc.checks import as_logits
from tf_seqops._ctc.frames import Frames
from tf_seqops._ngram.model import as_module, variable_of
from tf_seqops._runtime import Op, interruptibly, library
from tf_seqops._runtime.tables import HoldsTables, to_table
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.settings import Settings, stored_settings
from tf_seqops._text.tables import make_tables
from tf_seqops._text.transcripts import Transcripts, align, punctuation_argument
from tf_seqops._vocabulary.pieces import SPACES_BETWEEN_PIECES
from tf_seqops._vocabulary.vocabulary import check_classes, pieces_of

# Only a call that brings hotwords reads these tables.
_FOR_HOTWORDS = "own_hotwords", "own_worths", "parts", "known_words", "folding"

_SEARCH = Op("TextSearch", batching=None, cpu_only=True)


class Search(HoldsTables):
    """All that a `TextDecoder` holds. It never changes."""

    def __init__(self, settings: Settings, language_model: NGramModel | None) -> None:
        library.require("TextDecoder")
        if not isinstance(language_model, NGramModel | None):
            raise TypeError(
                f"language_model must be an NGramModel, but is {type(language_model).__name__}. "
                "Read a file with NGramModel.from_arpa or NGramModel.load."
            )
        super().__init__(name="text_search")
        self.language_model = language_model and as_module(language_model)
        self.pieces = pieces_of(settings.vocabulary)
        arrays = make_tables(settings, self.pieces, language_model and table_of(language_model))
        self.splits = int(arrays.pop("word_splits"))
        marks = set("" if settings.punctuation_takes_time else settings.word_ends + settings.edges)
        self.marks = "".join(
            sorted(marks if self.pieces.in_bytes else marks & self.pieces.alphabet)
        )
        """The punctuation that is no part of a word's time, where it stands at the word's edge."""
        self.tables = {name: to_table(name, x) for name, x in arrays.items() if x.ndim}
        self._attributes = tuple((name, x.item()) for name, x in arrays.items() if not x.ndim)
        self.settings = settings

    def with_changes(self, **changes: Any) -> "Search":
        """Returns a search with other arguments, which shares all the tables that it can."""
        if self.settings.needs_other_tables(changes):
            model = changes.pop("language_model", self.language_model)
            return Search(self.settings.with_tables(**changes), model)
        search = copy.copy(self)
        search.settings = self.settings.with_search(**changes)
        return search

    def beam(self) -> tuple[int, float]:
        """Returns the width and the threshold in use."""
        return self.settings.beam(self.language_model is not None)

    def conform(self, frames: Frames, from_logits: bool | None = None) -> Frames:
        """Checks the static shapes, narrows float64, and applies `from_logits` or else our own."""
        logits = frames.logits
        if logits.shape.rank == 3:
            check_classes(self.settings.vocabulary, tuple(logits.shape))
        narrow = tf.cast(logits, tf.float32) if logits.dtype == tf.float64 else logits
        from_logits = self.settings.from_logits if from_logits is None else from_logits
        return as_logits(frames._replace(logits=narrow), from_logits)

    def arguments(self, top_paths: int, for_hotwords: bool) -> dict[str, Any]:
        """Returns all arguments of the op but the frames and the hotwords."""
        model, (width, threshold) = self.language_model, self.beam()
        return {
            **{x: y for x, y in self.tables.items() if for_hotwords or x not in _FOR_HOTWORDS},
            **dict(self._attributes),
            "language_model": np.zeros(0, np.int32) if model is None else variable_of(model),
            "weights": self.settings.weights(threshold),
            "blank_index": self.pieces.blank,
            "in_bytes": self.pieces.in_bytes,
            "beam_width": width,
            "top_paths": top_paths,
            "has_lexicon": self.settings.lexicon is not None,
            "class_is_word": self.pieces.class_is_word,
        }

    def steps(self, frames: int) -> int:
        """Returns about how many extensions a search of so many frames makes at worst."""
        classes, places = len(self.settings.vocabulary), int(self.tables["pattern"].shape[0])
        return frames * max(self.beam()[0] * min(classes, 128), places * classes)

    def n_best(
        self, frames: Frames, top_paths: int, hotwords: Any = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        tokens, scores = self._search(frames, top_paths, hotwords)
        return self.pieces.mend(self.pieces.join(tokens)), scores

    def best(self, frames: Frames) -> tuple[tf.Tensor, tf.Tensor]:
        texts, scores = self.n_best(frames, top_paths=1)
        return tf.squeeze(texts, 1), tf.squeeze(scores, 1)

    def read(self, frames: Frames, hotwords: Any = None) -> Transcripts:
        """Returns each row's best text, with its words."""
        tokens, scores = (tf.squeeze(result, 1) for result in self._search(frames, 1, hotwords))
        frames = frames._replace(refuse_probabilities=False)  # The search has looked.
        texts = cut = self.pieces.join(tokens)
        attributes = {
            "margin": MARGIN_FOR_OWN_TEXT,
            "splits": self.splits,
            "needs_log_probs": False,
            **punctuation_argument(self.marks),
        }
        if self.pieces.class_is_word:  # The text alone does not show which classes were picked.
            cut, attributes["free_spaces"] = self.pieces.join(tokens, " "), SPACES_BETWEEN_PIECES
        words = align(cut, frames, self.pieces, **attributes)
        return words._replace(text=self.pieces.mend(texts), scores=scores)

    def _search(self, frames: Frames, top_paths: int, hotwords: Any) -> Any:
        more = {} if hotwords is None else call_arguments(hotwords)
        tokens, scores = interruptibly(
            lambda: _SEARCH(**frames._asdict() | self.arguments(top_paths, bool(more)) | more),
            lambda: self.steps(frames.frame_count()),
        )
        # Most of the tokens are padding, and spelling that takes time too.
        longest = tf.reduce_sum(tf.cast(tf.reduce_max(tokens, (0, 1)) >= 0, tf.int32))
        return tokens[:, :, :longest], scores

    def __copy__(self) -> "Search":
        twin: Search = object.__new__(Search)
        twin.__dict__.update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return stored_search, (self.settings.as_dict(), self.language_model)


def stored_search(settings: dict[str, Any], language_model: NGramModel | None) -> Search:
    """Returns the search whose settings this or an earlier version stored."""
    return Search(stored_settings(settings), language_model)
