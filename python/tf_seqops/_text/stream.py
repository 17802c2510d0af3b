"""Reads text from frames as they arrive, with tensors as results."""

from typing import Any

import tensorflow as tf

from seqops._text import hotwords as lists
from seqops._text.stream import CUT_SHORT, StreamBase, check_chunk
from seqops._text.transcript import Transcript
from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.frames import to_frames
from tf_seqops._runtime import Op
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.search import TensorSearch
from tf_seqops._text.transcripts import Transcripts, from_plain, to_transcripts
from tf_seqops._vocabulary.texts import strings_of

_ADVANCE = Op("TextAdvance", batching=None, cpu_only=True)


class TextStream(StreamBase[Transcripts]):
    """One row that is read chunk by chunk. A `stream` method makes it.

    >>> stream = tf_seqops.TextDecoder(["", " ", "a", "b"]).stream()
    >>> stream.feed(20 * tf.one_hot([2, 3], 4)), stream.feed(20 * tf.one_hot([3, 1, 2], 4))
    ('ab', 'ab a')
    >>> stream.take().ends.to_list(), stream.finish().ends.to_list()
    ([[3]], [[5]])

    Its results are `Transcripts` of one row.
    """

    def _present(self, transcript: Transcript) -> Transcripts:
        with tf.device("CPU:0"):
            return from_plain(transcript)


def start(hotwords: Any) -> tf.Tensor:
    """Does `TextDecoder.start`."""
    return _to_state(lists.first_state(call_arguments(() if hotwords is None else hotwords)))


def advance(
    search: TensorSearch, state: Any, logits: Any, last: Any
) -> tuple[Transcripts, tf.Tensor, tf.Tensor]:
    """Does `TextDecoder.advance`."""
    cells = to_cells(state)
    logits = convert.to_floats("logits", logits)
    if logits.shape.rank is not None:
        check_chunk(search.pieces, tuple(logits.shape))
    frames = search.conform(to_frames(tf.expand_dims(logits, 0), None, False, search.pieces.blank))
    outputs = search.run(
        _ADVANCE,
        frames,
        **search.arguments(1, for_hotwords=True),
        **search.plain.stream_arguments(),
        state=cells,
        last=to_last(last),
    )
    return results_of(outputs)


def to_cells(state: Any) -> tf.Tensor:
    """Converts the argument `state`."""
    (state,) = conform(Argument("state", convert.to_strings("state", state), ()))
    is_whole = tf.equal(tf.strings.length(state) % 4, 0)
    with tf.control_dependencies(checks.require(is_whole, lambda: [CUT_SHORT])):
        return tf.io.decode_raw(state, tf.int32)


def to_last(last: Any) -> tf.Tensor:
    return tf.cast(convert.to_tensor("last", last), tf.bool)


def results_of(outputs: Any) -> tuple[Transcripts, tf.Tensor, tf.Tensor]:
    """Returns what `advance` does, given the outputs of a stream's op."""
    cells, codes, offsets, *times, score = outputs
    text, partial, words = tf.split(strings_of(codes, offsets), [1, 1, -1])
    first_words = tf.pad(tf.shape(words, tf.int64), [[1, 0]])
    text, score = tf.reshape(tf.strings.strip(text), [1]), tf.cast(score, tf.float32)
    final = to_transcripts(text, score, first_words, words, *times)
    return final, tf.strings.strip(tf.reshape(partial, [])), _to_state(cells)


def _to_state(cells: Any) -> tf.Tensor:
    """Returns the cells' bytes. As one string they keep their shape, so nothing is traced again."""
    _, (content,) = tf.io.decode_proto(
        tf.io.serialize_tensor(cells), "tensorflow.TensorProto", ["tensor_content"], [tf.string]
    )
    return tf.reshape(content, [])
