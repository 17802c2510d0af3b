"""A transducer's stream, around the ops of tf_ops/ops/text/transducer_stream/op.h."""

import zlib
from typing import Any

import numpy as np
import tensorflow as tf

from seqops._text import stream as plain
from seqops._text.transcript import Transcript
from tf_seqops._arguments import convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._runtime import Op
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text.guide import TextGuide, widths_of
from tf_seqops._text.search import TensorSearch
from tf_seqops._text.stream import TextStream, to_last
from tf_seqops._text.transduce import Transducer, wording_of
from tf_seqops._transducer import search as rounds
from tf_seqops._transducer.model import BEAM_CARRY, Memory
from tf_seqops._vocabulary.texts import constant_tables

_RESUME = Op("TextResume", batching=None, cpu_only=True)
_HAND_OUT = Op("TextHandOut", batching=None, cpu_only=True)
_CARRIED = *BEAM_CARRY, "notes"


class TransducerStream(TextStream):
    """A `TextStream` whose chunks are an encoder's frames."""

    def __init__(self, search: TensorSearch, transducer: Transducer, hotwords: Any) -> None:
        self._tensors, self._transducer = search, transducer
        super().__init__(search.plain, hotwords)

    def _advance(
        self, state: np.ndarray, chunk: Any, last: bool
    ) -> tuple[Transcript, str, np.ndarray]:
        try:
            outputs = advance(self._tensors, self._transducer, state, chunk, last, True)
        except tf.errors.InvalidArgumentError as error:
            # TensorFlow names the op's node before and after the cause.
            raise ValueError(error.message.split("}} ")[-1].split(" [Op:")[0]) from None
        return plain.results_of(outputs._make(x.numpy() for x in outputs))

    def _no_frames(self) -> np.ndarray:
        return np.zeros([0, 1], np.float32)  # With no frames, the joiner never sees their width.


def advance(
    search: TensorSearch,
    transducer: Transducer,
    cells: Any,
    encoded: Any,
    last: Any,
    gives_details: bool = False,
) -> Any:
    """Takes a state through a chunk, and returns the outputs of the last op."""
    chunk = Argument("encoded", convert.to_floats("encoded", encoded), ("time", "features"))
    model = transducer.on(tf.expand_dims(conform(chunk)[0], 0), None)
    slots = sum(widths_of(search, transducer.width, brings_hotwords=True))
    first_memory, _ = model.begin(slots, None, ())
    fingerprint = _fingerprint_of(search, transducer)
    with on_the_cpu():
        resumed = _RESUME(
            state=cells,
            first_memory=_to_cells(first_memory),
            slot_count=slots,
            fingerprint=fingerprint,
        )
        memory = [tf.expand_dims(x, 0) for x in _from_cells(resumed.memory, first_memory)]
    carry = model.to_carry(memory, **{name: getattr(resumed, name) for name in _CARRIED})

    guide = TextGuide(search, model, transducer.width, {"hotwords": resumed.hotwords})
    found, carry = rounds.search(model, slots, carry, guide)
    with on_the_cpu():
        return _HAND_OUT(
            **{name: carry.pop(name) for name in _CARRIED},
            memory=_to_cells(list(carry.values())),
            hotwords=resumed.hotwords,
            progress=resumed.progress,
            terms=guide.last_terms,
            results=found.results,
            last=to_last(last),
            **{name: constant_tables(search.pieces)[name] for name in ("letters", "piece_limits")},
            **wording_of(search),
            in_bytes=search.pieces.in_bytes,
            longest_word=search.plain.longest_word(),
            may_splice=search.settings.pattern is None,
            fingerprint=fingerprint,
            gives_details=gives_details,
        )


def _fingerprint_of(search: TensorSearch, transducer: Transducer) -> int:
    """It covers the settings and the sizes of the tables."""
    model = search.language_model
    facts = (
        [table.shape for table in search.plain.tables.values()],
        None if model is None else model.counts,
        search.plain.small_arguments()["weights"].tolist(),
        transducer.options,
        transducer.width,
        transducer.blank_penalty,
    )
    return zlib.crc32(repr(facts).encode())


def _cell_type(dtype: tf.DType) -> tf.DType:
    """Returns a type that fills whole cells, and that holds every value of this one."""
    return dtype if dtype.size >= 4 else tf.float32 if dtype.is_floating else tf.int32


def _to_cells(memory: Memory) -> tf.Tensor:
    wide = (tf.cast(x, _cell_type(x.dtype)) for x in memory)
    return tf.concat([tf.reshape(tf.bitcast(x, tf.int32), [-1]) for x in wide], 0)


def _from_cells(cells: tf.Tensor, like: Memory) -> Memory:
    counts = [_cell_type(x.dtype).size // 4 for x in like]
    parts = tf.split(cells, [tf.size(x) * n for x, n in zip(like, counts, strict=True)])
    memory = []
    for part, count, x in zip(parts, counts, like, strict=True):
        values = tf.bitcast(
            part if count == 1 else tf.reshape(part, [-1, count]), _cell_type(x.dtype)
        )
        memory.append(tf.ensure_shape(tf.reshape(tf.cast(values, x.dtype), tf.shape(x)), x.shape))
    return memory
