"""Reads text from frames as they arrive."""

import itertools
import re
import threading
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.frames import to_frames
from tf_seqops._runtime import Op, interruptibly
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.search import Search
from tf_seqops._text.transcripts import Transcripts, punctuation_argument
from tf_seqops._vocabulary.counts import explain_count
from tf_seqops._vocabulary.pieces import STAND_ALONE

_ADVANCE = Op("TextAdvance", batching=None, cpu_only=True)
# A longer word is handed out in parts, so that a text without spaces cannot fill the state. Where
# there may be spaces, a caller would put one between the parts, so the limit is past any real word.
_LONGEST_WORD, _LONGEST_WITHOUT_SPACES = 1024, 64


class _Piece(NamedTuple):
    """Some final words. The text begins with a space if one parts it from the piece before."""

    text: Any
    score: Any
    words: Any
    starts: Any
    ends: Any
    confidences: Any

    def to_transcripts(self) -> Transcripts:
        text, score, words, *others = map(tf.convert_to_tensor, self)
        splits = tf.pad(tf.shape(words, tf.int64), [[1, 0]])
        ragged = tf.RaggedTensor.from_row_splits(words, splits, validate=False)
        text = tf.reshape(tf.strings.strip(text), [1])
        return Transcripts(
            text, tf.cast(score, tf.float32), ragged, *map(ragged.with_values, others)
        )


def first_cells(hotwords: Any) -> tf.Tensor:
    """Returns the op's state before any frames."""
    arguments = call_arguments(() if hotwords is None else hotwords)
    if "hotword_limits" in arguments:
        raise ValueError("A stream has one row, so hotwords must have shape [hotwords].")
    return tf.convert_to_tensor(arguments["hotwords"])


def to_state(cells: tf.Tensor) -> tf.Tensor:
    """As one string, the state keeps its shape, so nothing is traced again as it changes."""
    whole, size = tf.io.serialize_tensor(cells), 4 * tf.size(cells)
    return tf.strings.substr(whole, tf.strings.length(whole) - size, size)  # The values come last.


def advance(
    search: Search, state: Any, logits: Any, last: Any
) -> tuple[Transcripts, tf.Tensor, tf.Tensor]:
    """Does `TextDecoder.advance`."""
    (state,) = conform(Argument("state", convert.to_strings("state", state), ()))
    is_whole = tf.equal(tf.strings.length(state) % 4, 0)
    with tf.control_dependencies(checks.require(is_whole, lambda: ["state has been cut short."])):
        cells = tf.io.decode_raw(state, tf.int32)
    piece, partial, cells = _advance(search, cells, logits, last, may_have_hotwords=True)
    return piece.to_transcripts(), tf.strings.strip(partial), to_state(cells)


def _advance(
    search: Search, cells: Any, logits: Any, last: Any, may_have_hotwords: bool
) -> tuple[_Piece, tf.Tensor, tf.Tensor]:
    logits, pieces = convert.to_floats("logits", logits), search.pieces
    if not logits.shape.is_compatible_with([None, len(pieces.names)]):
        is_count = logits.shape.rank == 2
        cause = f" {explain_count(pieces.names, pieces.blank, logits.shape[1])}" if is_count else ""
        raise ValueError(
            f"logits must have shape [time, {len(pieces.names)}], but has {logits.shape}.{cause}"
        )
    frames = search.conform(to_frames(tf.expand_dims(logits, 0), None, False, pieces.blank))
    last = tf.cast(convert.to_tensor("last", last), tf.bool)
    arguments = frames._asdict() | search.arguments(1, may_have_hotwords)
    arguments |= {name: pieces.arguments[name] for name in ("piece_order", "free_spaces")}
    arguments |= punctuation_argument(search.marks) | {
        "word_splits": search.splits,
        "longest_word": _LONGEST_WORD if " " in pieces.alphabet else _LONGEST_WITHOUT_SPACES,
    }
    cells, codes, splits, *others, score = interruptibly(
        lambda: _ADVANCE(state=cells, last=last, **arguments),
        lambda: search.steps(frames.frame_count()),
    )
    strings = tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding="UTF-8"
    )
    text, partial, words = tf.split(strings, [1, 1, -1])
    return _Piece(text, score, words, *others), tf.reshape(partial, []), cells


class _Held(NamedTuple):
    """All that a `TextStream` holds. One assignment replaces it, so no error leaves half of it."""

    cells: Any
    text: str = ""
    """That of the final words that have not been taken."""
    pieces: Any = ()
    """Those words, as a chain of pairs of the earlier pieces and the last."""
    is_open: bool = True


class TextStream:
    """One row that is read chunk by chunk. `TextDecoder.stream` makes it.

    >>> stream = tf_seqops.TextDecoder(["", " ", "a", "b"]).stream()
    >>> stream.feed(20 * tf.one_hot([2, 3], 4)), stream.feed(20 * tf.one_hot([3, 1, 2], 4))
    ('ab', 'ab a')
    >>> stream.take().ends.to_list(), stream.finish().ends.to_list()
    ([[3]], [[5]])

    It keeps only the frames of the words that may still change. A copy goes on by itself.
    """

    def __init__(self, search: Search, cells: Any, has_hotwords: bool) -> None:
        self._search, self._has_hotwords, self._held = search, has_hotwords, _Held(cells)
        self._lock = threading.Lock()

    def feed(self, logits: Any) -> str:
        """Adds frames, and returns the best text since the last `take`. Its end may still change.

        If it raises, or is interrupted, the stream goes on as if it had not been called.

        Args:
            logits: `[T, C]`, with any number of frames. A frame with NaN or `+inf`, or with only
                `-inf`, is an error.
        """
        with self._lock:
            if not self._held.is_open:
                raise RuntimeError("This stream has finished. Begin another.")
            self._held, partial = self._after(logits, last=False)
            return (self._held.text + partial).lstrip(" ")

    def take(self) -> Transcripts:
        """Returns the words that no later frame can change, and that no earlier `take` gave.

        They are one row, and their frames count from the start of the stream.
        """
        with self._lock, on_the_cpu():
            result = self._join(self._held.pieces).to_transcripts()
            self._held = self._held._replace(text="", pieces=())
            return result

    def finish(self) -> Transcripts:
        """Ends the stream, and returns all words that no `take` gave.

        If the decoder allows no text that ends here, there are none, and the score is `-inf`.
        """
        with self._lock, on_the_cpu():
            if self._held.is_open:
                self._held = self._after(
                    np.zeros([0, len(self._search.pieces.names)], np.float32), last=True
                )[0]
            piece = self._join(self._held.pieces)
            if piece.score[0] == -np.inf:
                piece = self._join(())._replace(score=piece.score)
            return piece.to_transcripts()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            held = self._held._replace(pieces=((), self._join(self._held.pieces)))
            return vars(self) | {"_held": held, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _after(self, logits: Any, last: bool) -> tuple[_Held, str]:
        cells, text, pieces, _ = self._held
        try:
            with on_the_cpu():
                piece, partial, cells = _advance(
                    self._search, cells, logits, last, self._has_hotwords
                )
        except tf.errors.InvalidArgumentError as error:
            cause = error.message.split("}} ")[-1].split(" [Op:")[0]
            raise ValueError(f"{cause} The stream goes on without this chunk.") from None
        piece = _Piece(*(field.numpy() for field in piece))
        if last or len(piece.words):
            text, pieces = text + piece.text[0].decode(), (pieces, piece)
        return _Held(cells, text, pieces, not last), partial.numpy().decode()

    def _join(self, chain: Any) -> _Piece:
        times, floats = np.zeros(0, np.int32), np.zeros(0, np.float32)
        pieces = [_Piece(np.array([b""], object), [0.0], np.zeros(0, object), times, times, floats)]
        while chain:
            chain, piece = chain
            pieces.append(piece)
        pieces.reverse()
        texts, scores, *fields = (np.concatenate(x) for x in zip(*pieces, strict=True))
        words, starts, ends, confidences = fields
        # The parts of a long word become one again.
        is_first = np.ones(len(words), bool)
        places = itertools.accumulate(len(piece.words) for piece in pieces)
        for place, piece in zip(places, pieces[1:], strict=False):
            if 0 < place < len(words) and piece.text[0][:1] != b" ":
                is_first[place] = self._are_apart(words[place - 1], words[place])
        firsts = np.flatnonzero(is_first)
        parts = itertools.pairwise([*firsts, len(words)])
        return _Piece(
            np.array([b"".join(texts)], object),
            scores.sum(keepdims=True),
            tf.constant([b"".join(words[i:end]) for i, end in parts], tf.string),
            starts[firsts],
            np.maximum.reduceat(ends, firsts),
            np.minimum.reduceat(confidences, firsts),
        )

    def _are_apart(self, first: bytes, second: bytes) -> bool:
        """Returns whether two words with no space between them are two words all the same."""
        alone, border = STAND_ALONE[self._search.splits], first.decode()[-1] + second.decode()[0]
        return self._search.pieces.class_is_word or bool(alone and re.search(f"[{alone}]", border))
