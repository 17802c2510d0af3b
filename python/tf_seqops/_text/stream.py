"""Reads text from frames as they arrive."""

import ctypes
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._runtime.interruption import interruptibly
from tf_seqops._text import native
from tf_seqops._text.transcripts import Transcripts

if TYPE_CHECKING:
    from tf_seqops._text.decoder import TextDecoder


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
        self, decoder: "TextDecoder", chunks: Iterable[np.ndarray] = (), is_open: bool = True
    ) -> None:
        self._decoder, self._is_open = decoder, is_open
        self._chunks = list(chunks) or [np.zeros([0, len(decoder.vocabulary)], np.float32)]
        # The chunks are the stream's state. A search is made from them whenever there is none.
        self._search: _Search | None = None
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
                if self._search is None:
                    self._search = _Search(self._decoder._stream_arguments())
                    self._advance(self._search, np.concatenate(self._chunks))
                self._chunks.append(chunk)
                return self._advance(self._search, chunk)
            except BaseException:
                self._search = None  # It may be in the middle of a frame.
                del self._chunks[count:]
                raise

    def finish(self) -> Transcripts:
        """Ends the stream, and returns what the decoder gives for all its frames as one row."""
        with self._lock:
            logits = tf.constant(np.concatenate(self._chunks)[None])
            result = self._decoder.replace(from_logits=True)(logits)
            self._is_open = False
            return result

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return TextStream, (self._decoder, tuple(self._chunks), self._is_open)

    def _to_chunk(self, logits: Any) -> np.ndarray:
        tensor, classes = convert.to_floats("logits", logits), self._chunks[0].shape[1]
        if tensor.shape.rank != 2 or tensor.shape[1] != classes:
            raise ValueError(f"logits must have shape [time, {classes}], but has {tensor.shape}.")
        if self._decoder.from_logits is False:
            tensor = self._decoder._to_frames(tensor[None], None).logits[0]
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

    def _advance(self, search: "_Search", chunk: np.ndarray) -> str:
        return interruptibly(lambda: search.feed(chunk), lambda: self._decoder._steps(len(chunk)))


class _Search:
    """The library's search of one row, and its best text."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._text = ""
        # The search reads these for as long as it lives.
        self._tables = []
        self._handle = handle = ctypes.c_void_p()
        native.call("stream_begin", ctypes.byref(handle))
        weakref.finalize(self, native.call, "stream_free", handle).atexit = False
        for name, value in arguments.items():
            if isinstance(value, int):
                native.call("stream_attr", handle, name.encode(), value, type(value) is bool)
            elif isinstance(value, float):
                native.call("stream_float", handle, name.encode(), ctypes.c_float(value))
            else:
                table = native.values_of(value)
                self._tables.append(table)
                layout = table.dtype.name.encode(), table.ndim, np.array(table.shape, np.int64)
                native.call("stream_input", handle, name.encode(), *layout, table)

    def feed(self, chunk: np.ndarray) -> str:
        change = np.empty(3, np.int64)
        native.call("stream_feed", self._handle, chunk, *chunk.shape, change)
        kept, address, added = change.tolist()
        self._text = self._text[:kept] + ctypes.string_at(address, 4 * added).decode("utf-32-le")
        return self._text.rstrip(" ")
