"""A decoder's tables as variables, and its calls of the op that searches them."""

from typing import Any

import numpy as np
import tensorflow as tf

from seqops._text.search import FOR_HOTWORDS, Search
from seqops._vocabulary.vocabulary import check_classes
from tf_seqops._ctc.frames import Frames
from tf_seqops._ctc.used_frames import as_logits
from tf_seqops._ngram.model import as_module, variable_of
from tf_seqops._runtime import Op, interruptibly, library
from tf_seqops._runtime.tables import HoldsTables, to_table
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.transcripts import Transcripts, transcripts_of
from tf_seqops._vocabulary.texts import constant_tables, strings_of

_READ = Op("TextRead", batching=None, cpu_only=True)
# Only stored graphs hold this one, but a tape around them has to know that it has no gradient.
Op("TextSearch", batching=None, cpu_only=True)


class TensorSearch(HoldsTables):
    """A `Search` that an export stores. It never changes.

    Args:
        search: Its settings and tables.
        other: One whose variables it shares, if that has the same tables.
    """

    def __init__(self, search: Search, other: "TensorSearch | None" = None) -> None:
        library.require("TextDecoder")
        super().__init__(name="text_search")
        self.plain, self.settings, self.pieces = search, search.settings, search.pieces
        model = search.language_model
        self.language_model = None if model is None else as_module(model)
        self.tables: dict[str, Any] = (
            other.tables
            if other is not None and other.plain.tables is search.tables
            else {name: to_table(name, x) for name, x in search.tables.items()}
        )

    def beam(self) -> tuple[int, float]:
        """Returns the width and the threshold in use."""
        return self.plain.beam()

    def conform(self, frames: Frames, from_logits: bool | None = None) -> Frames:
        """Checks the static shapes, narrows float64, and applies `from_logits` or else our own."""
        logits = frames.logits
        if logits.shape.rank == 3:
            check_classes(self.settings.vocabulary, tuple(logits.shape))
        narrow = tf.cast(logits, tf.float32) if logits.dtype == tf.float64 else logits
        from_logits = self.settings.from_logits if from_logits is None else from_logits
        return as_logits(frames._replace(logits=narrow), from_logits)

    def arguments(self, top_paths: int, for_hotwords: bool) -> dict[str, Any]:
        """Returns all arguments of the search but the frames and the hotwords."""
        model = self.language_model
        return {
            **{x: y for x, y in self.tables.items() if for_hotwords or x not in FOR_HOTWORDS},
            **self.plain.small_arguments(),
            "language_model": np.zeros(0, np.int32) if model is None else variable_of(model),
            "top_paths": top_paths,
        }

    def run(self, op: Op, frames: Frames, **arguments: Any) -> Any:
        """Runs an op that searches frames and times words, so that Ctrl-C can stop it."""
        order = constant_tables(self.pieces)["piece_order"]
        classes, places = len(self.pieces.names), len(self.plain.tables["pattern"])
        return interruptibly(
            lambda: op(**frames._asdict() | arguments, piece_order=order),
            lambda: (
                frames.frame_count() * max(self.beam()[0] * min(classes, 128), places * classes)
            ),
        )

    def n_best(
        self, frames: Frames, top_paths: int, hotwords: Any = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        read = self._read(frames, top_paths, hotwords, finds_words=False)
        texts = tf.reshape(strings_of(read.text_codes, read.text_offsets), [-1, top_paths])
        texts.set_shape(read.scores.shape)
        return texts, read.scores

    def best(self, frames: Frames) -> tf.Tensor:
        """Returns each row's best text."""
        read = self._read(frames, 1, None, finds_words=False)
        return strings_of(read.text_codes, read.text_offsets)

    def read(self, frames: Frames, hotwords: Any = None) -> Transcripts:
        """Returns each row's best text, with its words."""
        read = self._read(frames, 1, hotwords, finds_words=True)
        return transcripts_of(read, tf.squeeze(read.scores, 1))

    def _read(self, frames: Frames, top_paths: int, hotwords: Any, finds_words: bool) -> Any:
        more = {} if hotwords is None else call_arguments(hotwords)
        arguments = self.arguments(top_paths, bool(more)) | self.plain.word_arguments() | more
        return self.run(_READ, frames, **arguments, finds_words=finds_words)


def tensors_of(decoder: Any) -> TensorSearch:
    """Gives the rest of the package what a `TextDecoder` keeps from its users."""
    search: TensorSearch = decoder._tensors  # noqa: SLF001
    return search


def require_eager(method: str) -> None:
    if not tf.executing_eagerly():
        raise RuntimeError(f"{method} works only eagerly, and not in a graph.")
