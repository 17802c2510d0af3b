"""From the logits of any framework to text."""

import math
from typing import Any

import numpy as np

from seqops._arguments import check_rows, to_index
from seqops._ngram.model import NGramModel
from seqops._text import stream, written
from seqops._text.base import DecoderBase, decoder_of
from seqops._text.stream import TextStream
from seqops._text.transcript import Transcript, transcripts_of
from seqops._text.tuning import tuned
from seqops._vocabulary import texts as strings
from seqops._vocabulary.vocabulary import Vocabulary, as_kind


class TextDecoder(DecoderBase):
    """Reads text from a CTC model's logits, with a time and a confidence for each word.

    >>> decoder = seqops.TextDecoder(["", " ", "a", "b"])
    >>> result = decoder(9 * np.eye(4)[[2, 2, 3, 1, 0, 2]])
    >>> result.text, [(word.text, word.start, word.end) for word in result.words]
    ('ab a', [('ab', 0, 3), ('a', 5, 6)])

    Any number of threads may call it at once, and it can be pickled or go through a fork.
    """

    @property
    def vocabulary(self) -> Vocabulary:
        """The `Vocabulary` in use."""
        return as_kind(self._search.settings.vocabulary, Vocabulary)

    @property
    def language_model(self) -> NGramModel | None:
        """The `NGramModel` in use, or `None`."""
        return self._search.language_model

    def __call__(self, logits: Any, logit_length: Any = None, *, hotwords: Any = None) -> Any:
        """Returns the best text as a `Transcript`, or a list of them for several rows.

        A row with no allowed text gives "" and `-inf`. NaN in a used frame gives "" and NaN.

        Args:
            logits: `[T, C]`, `[B, T, C]` or a list of `[T, C]`, from before any softmax. They may
                be arrays of NumPy, PyTorch or JAX, of any float type and on any device.
            logit_length: `[B]` frames in use, or `None` for all.
            hotwords: More hotwords, for this call alone: strings for all rows, or a list of them
                for each row.
        """
        frames = self._search.to_frames(logits, logit_length)
        return frames.unbatched(transcripts_of(self._search.read(frames, hotwords)))

    def n_best(
        self, logits: Any, logit_length: Any = None, *, top_paths: int, hotwords: Any = None
    ) -> Any:
        """Returns a list with a `Transcript` for each of the best texts, or a list for each row.

        The best comes first. If the beam ends with too few texts, the list is shorter.

        Args:
            logits: As for a call of the decoder.
            logit_length: `[B]` frames in use, or `None` for all.
            top_paths: How many texts to return for each row, from 1 to `beam_width`.
            hotwords: As for a call of the decoder.
        """
        paths = to_index("top_paths", top_paths)
        frames = self._search.to_frames(logits, logit_length)
        found = transcripts_of(self._search.read(frames, hotwords, top_paths=paths))
        rows = strings.cut(found, range(0, len(found) + 1, paths))
        return frames.unbatched(
            [[best, *(x for x in others if math.isfinite(x.score))] for best, *others in rows]
        )

    def align(
        self, texts: Any, logits: Any, logit_length: Any = None, *, wildcard: Any = ...
    ) -> Any:
        """Finds the frames of the words of known texts, with no language model or other aid.

        >>> decoder = seqops.TextDecoder(["", " ", "a", "b"])
        >>> result = decoder.align("A * a!", 9 * np.eye(4)[[2, 1, 3, 3, 1, 2]])
        >>> [(word.text, word.start, word.end) for word in result.words]
        [('A', 0, 1), ('*', 1, 5), ('a!', 5, 6)]

        Args:
            texts: A string for each row, as people write it. Case and punctuation need not be the
                vocabulary's. What it cannot spell, such as "25", takes the speech at its place.
            logits: As for a call of the decoder.
            logit_length: `[B]` frames in use, or `None` for all.
            wildcard: A word that stands for any number of whole words, or `None`. It gets all
                frames between its neighbours, and a confidence of -0.0. By default it is "*",
                unless a class spells that.

        Returns:
            A `Transcript` or a list of them, with the words as they were written, and the best
            path's log-probability as the score. A text that does not fit its frames gives "" and
            `-inf`.
        """
        search = self._search
        wildcard = written.to_wildcard(wildcard, search.pieces)
        frames = search.to_frames(logits, logit_length)
        texts = strings.with_plain_spaces(
            "texts", strings.to_strings("texts", texts)[0], search.pieces
        )
        check_rows("texts", len(texts), "logits", 1 if frames.rows is None else frames.rows)
        return frames.unbatched(written.align_written(texts, frames, search, wildcard))

    def encode(self, texts: Any) -> Any:
        """Turns each text into a list of labels, as the vocabulary's `encode` does.

        Args:
            texts: A list of strings, or one.
        """
        return strings.encode(texts, self._search.pieces)

    def to_text(self, tokens: Any) -> Any:
        """Returns what tokens spell, as the vocabulary's `to_text` does.

        Args:
            tokens: Integers in an array or in lists. Negative ones and blanks are padding.
        """
        return strings.to_text(tokens, self._search.pieces)

    def tune(self, logits: Any, logit_length: Any, references: Any) -> "TextDecoder":
        """Returns a decoder with the `alpha` and `beta` that make the fewest word errors.

        If there are hotwords, it also chooses `hotword_score`, but keeps the bonuses of a dict. It
        decodes the batch about fifty times. Use rows that the model was not trained on.

        Args:
            logits: As for a call of the decoder.
            logit_length: `[B]` frames in use, or `None` for all.
            references: The true text of each row.
        """
        frames = self._search.to_frames(logits, logit_length)
        return decoder_of(tuned(self._search, frames, references), TextDecoder)

    def stream(self, *, hotwords: Any = None) -> TextStream:
        """Returns a `TextStream`, which reads one row as its frames arrive.

        Args:
            hotwords: More hotwords, for this stream alone.
        """
        return TextStream(self._search, hotwords)

    def start(self, *, hotwords: Any = None) -> bytes:
        """Returns the state of a stream before any frames, for `advance`.

        Args:
            hotwords: More hotwords, for this stream alone. With none, the state is empty.
        """
        return stream.first_state(hotwords).tobytes()

    def advance(
        self, state: bytes, logits: Any, last: bool = False
    ) -> tuple[Transcript, str, bytes]:
        """Takes a stream through a chunk. Unlike with a `TextStream`, any process may do the next.

        >>> decoder = seqops.TextDecoder(["", " ", "a", "b"])
        >>> final, partial, state = decoder.advance(decoder.start(), 20 * np.eye(4)[[2, 1, 3]])
        >>> final.text, partial
        ('a', 'b')

        Args:
            state: What `start` or the last call gave.
            logits: `[T, C]`, as for `TextStream.feed`.
            last: Whether the text ends with these frames.

        Returns:
            The words that have become final, as `TextStream.take` gives them; the best text after
            those words; and the next state, which after the last chunk is a fresh one.
        """
        if not isinstance(state, bytes | bytearray | memoryview):
            raise TypeError(f"state must be bytes, but is {type(state).__name__}.")
        if len(state) % 4:
            raise ValueError(stream.CUT_SHORT)
        cells = np.frombuffer(state, np.int32)
        final, partial, cells = stream.advance(self._search, cells, logits, bool(last))
        final.text = final.text.lstrip(" ")
        return final, partial.lstrip(" "), cells.tobytes()
