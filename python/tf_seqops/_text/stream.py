"""Reads text from frames as they arrive."""

import codecs
import ctypes
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._ctc.frames import Frames, to_frames
from tf_seqops._runtime import c_api, interruptibly, library
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._runtime.tables import values_of
from tf_seqops._text.search import Search
from tf_seqops._text.transcripts import Transcripts


class TextStream:
    """One row that is read chunk by chunk. `TextDecoder.stream` makes it.

    >>> stream = tf_seqops.TextDecoder(["", " ", "a", "b"]).stream()
    >>> stream.feed(9 * tf.one_hot([2, 3], 4)), stream.feed(9 * tf.one_hot([3, 1, 2], 4))
    ('ab', 'ab a')
    >>> stream.finish().ends.to_list()
    [[3, 5]]

    It keeps all its frames for `finish`, at 4 bytes for each logit. A copy goes on by itself.
    """

    def __init__(
        self, search: Search, chunks: Iterable[np.ndarray] = (), is_open: bool = True
    ) -> None:
        self._search, self._is_open = search, is_open
        self._chunks = list(chunks) or [np.zeros([0, len(search.settings.vocabulary)], np.float32)]
        # The chunks are the stream's state. A beam is made from them whenever there is none.
        self._beam: _Beam | None = None
        self._lock = threading.Lock()

    def feed(self, logits: Any) -> str:
        """Adds frames, and returns the best text so far. Its last word may be unfinished.

        If it raises, or is interrupted, the stream goes on as if it had not been called.

        Args:
            logits: `[T, C]`, with any number of frames. A frame with NaN or `+inf`, or with only
                `-inf`, is an error.
        """
        chunk = self._to_chunk(logits)
        with self._lock:
            if not self._is_open:
                raise RuntimeError("This stream has finished. Begin another.")
            count = len(self._chunks)
            try:
                if self._beam is None:
                    self._beam = _Beam(self._search)
                    self._beam.feed(np.concatenate(self._chunks))
                self._chunks.append(chunk)
                return self._beam.feed(chunk)
            except BaseException:
                self._beam = None  # It may be in the middle of a frame.
                del self._chunks[count:]
                raise

    def finish(self) -> Transcripts:
        """Ends the stream, and returns what the decoder gives for all its frames as one row."""
        with self._lock, on_the_cpu():
            result = self._search.read(self._to_frames(np.concatenate(self._chunks)))
            self._is_open = False
            return result

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return TextStream, (self._search, tuple(self._chunks), self._is_open)

    def _to_chunk(self, logits: Any) -> np.ndarray:
        tensor, classes = convert.to_floats("logits", logits), self._chunks[0].shape[1]
        if tensor.shape.rank != 2 or tensor.shape[1] != classes:
            raise ValueError(f"logits must have shape [time, {classes}], but has {tensor.shape}.")
        if self._search.settings.from_logits is False:
            tensor = self._search.conform(self._to_frames(tensor)).logits[0]
        chunk = np.array(tensor.numpy(), np.float32, order="C")
        largest = chunk.max(1)
        if not np.isfinite(largest).all():
            frame = np.isfinite(largest).argmin()
            fault = "only -inf" if largest[frame] < 0 else "+inf" if largest[frame] > 0 else "NaN"
            raise ValueError(
                f"logits: frame {frame} holds {fault}, so no text could go through it. The stream "
                "goes on without this chunk."
            )
        return chunk

    def _to_frames(self, logits: Any) -> Frames:
        return to_frames(logits[None], None, False, self._search.pieces.blank)


class _Beam:
    """The library's search of one row, and its best text."""

    def __init__(self, search: Search) -> None:
        self._search, self._text, self._handle = search, "", ctypes.c_void_p()
        self._functions = library.require("TextStream")
        arguments = {
            name: values_of(x) if isinstance(x, tf.Variable) else x
            for name, x in search.arguments(1).items()
        }
        arguments["refuse_probabilities"] = search.settings.from_logits is None
        # The library reads its arrays for as long as the beam lives.
        self._call = c_api.Call("SeqOps>TextSearch", arguments)
        weakref.finalize(self, self._functions.call, "stream_free", self._handle).atexit = False
        self._functions.call("stream_begin", ctypes.byref(self._call), ctypes.byref(self._handle))

    def feed(self, chunk: np.ndarray) -> str:
        change = np.empty(3, np.int64)
        interruptibly(
            lambda: self._functions.call("stream_feed", self._handle, chunk, *chunk.shape, change),
            lambda: self._search.steps(len(chunk)),
        )
        kept, address, added = change.tolist()
        self._text = self._text[:kept] + ctypes.string_at(address, 4 * added).decode("utf-32-le")
        if not self._search.pieces.in_bytes:
            return self._text.rstrip(" ")
        # This leaves out a last character that is not yet whole.
        return codecs.utf_8_decode(self._text.encode("latin-1"), "replace")[0].rstrip(" ")
