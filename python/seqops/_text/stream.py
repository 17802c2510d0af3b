"""Reads text from frames as they arrive."""

import math
import re
import threading
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from seqops._text import hotwords as lists
from seqops._text.search import Search
from seqops._text.transcript import Transcript, Word, words_of
from seqops._vocabulary.counts import explain_count
from seqops._vocabulary.pieces import Pieces
from seqops._vocabulary.scripts import STAND_ALONE
from seqops._vocabulary.texts import strings_of

CUT_SHORT = "state has been cut short."

_Result = TypeVar("_Result")


def first_state(hotwords: Any) -> np.ndarray:
    """Returns the op's state before any frames."""
    state: np.ndarray = lists.first_state(
        lists.call_arguments(() if hotwords is None else hotwords)
    )
    return state


def check_chunk(pieces: Pieces, shape: tuple[int | None, ...]) -> None:
    """Raises unless logits of this shape can be one chunk."""
    classes = len(pieces.names)
    if len(shape) != 2 or shape[1] not in (None, classes):
        count = shape[1] if len(shape) == 2 else None
        cause = "" if count is None else f" {explain_count(pieces.names, pieces.blank, count)}"
        raise ValueError(f"logits must have shape [time, {classes}], but has {shape}.{cause}")


def advance(
    search: Search, state: np.ndarray, logits: Any, last: bool
) -> tuple[Transcript, str, np.ndarray]:
    """Returns the final words, the best text after them, and the next state.

    Either text begins with a space if one parts it from the text before.
    """
    check_chunk(search.pieces, tuple(np.shape(logits)))
    return results_of(search.advance(state, search.to_frames(logits, None), last))


def results_of(out: Any) -> tuple[Transcript, str, np.ndarray]:
    """Does the rest of `advance`, given the outputs of a stream's op with its details."""
    end_of_strings = out.code_splits[-2]
    text, partial, *words = strings_of(out.codes[:end_of_strings], out.code_splits[:-1])
    score, model_score = out.score.tolist()
    tokens = out.codes[end_of_strings:].tolist()
    return (
        Transcript(text, score, words_of(words, out), tokens, model_score),
        partial,
        out.next_state,
    )


class _Held(NamedTuple):
    """All that a stream holds. One assignment replaces it, so no error leaves half of it."""

    state: np.ndarray
    text: str = ""
    """That of the final words that have not been taken."""
    pieces: Any = ()
    """Those words, as a chain of pairs of the earlier pieces and the last."""
    is_open: bool = True


class StreamBase(Generic[_Result]):
    """A stream, whatever the form of its results.

    It keeps only the frames of the words that may still change. A copy goes on by itself.
    """

    def __init__(self, search: Search, hotwords: Any) -> None:
        self._search, self._held = search, _Held(first_state(hotwords))
        self._lock = threading.Lock()
        if hotwords is not None:  # This shows at once whether they can be spelt.
            self._advance(self._held.state, self._no_frames(), last=False)

    def feed(self, logits: Any) -> str:
        """Adds frames, and returns the best text since the last `take`. Its end may still change.

        If it raises, or is interrupted, the stream goes on as if it had not been called.

        Args:
            logits: `[T, C]`, with any number of frames. A frame with NaN or `+inf`, or with only
                `-inf`, is an error. For a transducer, these are the encoder's `[T, E]` frames.
        """
        with self._lock:
            if not self._held.is_open:
                raise RuntimeError("This stream has finished. Begin another.")
            self._held, partial = self._after(logits, last=False)
            return (self._held.text + partial).lstrip(" ")

    def take(self) -> _Result:
        """Returns the words that no later frame can change, and that no earlier `take` gave.

        Their frames count from the start of the stream.
        """
        with self._lock:
            result = self._hand_out(self._join(self._held.pieces))
            self._held = self._held._replace(text="", pieces=())
            return result

    def finish(self) -> _Result:
        """Ends the stream, and returns all words that no `take` gave.

        If the decoder allows no text that ends here, there are none, and the score is `-inf`.
        """
        with self._lock:
            if self._held.is_open:
                self._held = self._after(self._no_frames(), last=True)[0]
            whole = self._join(self._held.pieces)
            is_allowed = whole.score != -math.inf
            return self._hand_out(whole if is_allowed else Transcript("", whole.score, [], [], 0.0))

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            held = self._held._replace(pieces=((), self._join(self._held.pieces)))
            return vars(self) | {"_held": held, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _hand_out(self, transcript: Transcript) -> _Result:
        transcript.text = transcript.text.lstrip(" ")
        return self._present(transcript)

    def _present(self, transcript: Transcript) -> _Result:
        """Returns a result in the framework's form."""
        raise NotImplementedError

    def _advance(
        self, state: np.ndarray, chunk: Any, last: bool
    ) -> tuple[Transcript, str, np.ndarray]:
        return advance(self._search, state, chunk, last)

    def _no_frames(self) -> np.ndarray:
        return np.zeros([0, len(self._search.pieces.names)], np.float32)

    def _after(self, logits: Any, last: bool) -> tuple[_Held, str]:
        state, text, pieces, _ = self._held
        try:
            piece, partial, state = self._advance(state, logits, last)
        except ValueError as error:
            raise ValueError(f"{error} The stream goes on without this chunk.") from None
        if last or piece.words:
            text, pieces = text + piece.text, (pieces, piece)
        return _Held(state, text, pieces, not last), partial

    def _join(self, chain: Any) -> Transcript:
        pieces: list[Transcript] = []
        while chain:
            chain, piece = chain
            pieces.append(piece)
        pieces.reverse()
        parts: list[list[Word]] = []  # The parts of a long word become one again.
        for piece in pieces:
            words = [[word] for word in piece.words]
            if parts and words and not self._are_apart(parts[-1][-1], piece):
                parts[-1] += words.pop(0)
            parts += words
        return Transcript(
            "".join(piece.text for piece in pieces),
            math.fsum(piece.score for piece in pieces),
            list(map(_to_one_word, parts)),
            [token for piece in pieces for token in piece.tokens],
            math.fsum(piece.model_score for piece in pieces),
        )

    def _are_apart(self, last: Word, piece: Transcript) -> bool:
        """Returns whether a piece begins another word than the one before it."""
        if self._search.pieces.class_is_word:
            return True
        border = last.text[-1] + piece.text[0]
        return bool(re.search(f"[ {STAND_ALONE[self._search.splits]}]", border))


class TextStream(StreamBase[Transcript]):
    """One row that is read chunk by chunk. `TextDecoder.stream` makes it.

    >>> stream = seqops.TextDecoder(["", " ", "a", "b"]).stream()
    >>> stream.feed(20 * np.eye(4)[[2, 3]]), stream.feed(20 * np.eye(4)[[3, 1, 2]])
    ('ab', 'ab a')
    >>> stream.take().text, stream.finish().words[0].end
    ('ab', 5)
    """

    def _present(self, transcript: Transcript) -> Transcript:
        return transcript


def _to_one_word(parts: list[Word]) -> Word:
    text, end = "".join(x.text for x in parts), max(x.end for x in parts)
    return Word(text, parts[0].start, end, min(x.confidence for x in parts))
