"""A text decoder for a transducer."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from seqops._text.base import decoder_of
from seqops._text.search import Search
from seqops._text.tuning import tuned_with_a_penalty
from seqops._vocabulary.vocabulary import check_blank
from tf_seqops._arguments import scalars
from tf_seqops._runtime import public
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text import stream, transduce, transducer_stream, transducer_written
from tf_seqops._text.search import TensorSearch, require_eager, tensors_of
from tf_seqops._text.stream import TextStream
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._text.transduce import Transducer
from tf_seqops._transducer.decode import to_width
from tf_seqops._transducer.options import to_amount, to_options

_DEFAULTS = {
    "blank_index": None,
    "durations": None,
    "topology": "regular",
    "max_tokens_per_frame": 10,
}


class TransducerReader(tf.Module):
    """Reads text from an encoder's `[B, T, E]` frames. `TextDecoder.for_transducer` makes it.

    >>> def predict(tokens, state):
    ...     return tf.zeros([tf.size(tokens), 4]), state
    >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
    >>> reader = decoder.for_transducer(predict, tf.add, lambda batch: (), topology="modified")
    >>> reader(9 * tf.one_hot([[2, 3, 1, 0, 2]], 4)).text.numpy()
    array([b'ab a'], dtype=object)

    Each method is the decoder's own, with those frames in the place of logits. All but `tune` and
    `stream` also work in `tf.function` and a SavedModel. The model may run on any device.
    """

    def __init__(self, decoder: Any, transducer: Transducer, parts: list[Any]) -> None:
        super().__init__(name="transducer_reader")
        self._decoder, self._transducer = decoder, transducer
        self._parts = parts  # An export finds the model's variables through these.

    @property
    def decoder(self) -> Any:
        """The `TextDecoder` whose vocabulary and aids it uses."""
        return self._decoder

    @property
    def beam_width(self) -> int:
        """The width in use."""
        return self._transducer.width

    @property
    def blank_penalty(self) -> float:
        """The penalty in use."""
        return self._transducer.blank_penalty

    @public
    def __call__(
        self, encoded: Any, encoded_length: Any = None, *, hotwords: Any = None
    ) -> Transcripts:
        """Returns `Transcripts`: each row's best text, with its score and words.

        A row in which it finds no allowed text gives "" and `-inf`. NaN gives "" and NaN.

        Args:
            encoded: `[B, T, E]`, the encoder's frames. They may also be ragged, or a list of
                `[T, E]` arrays.
            encoded_length: `[B]` frames in use. With `None`, all that a Keras mask leaves.
            hotwords: As for a call of the decoder.
        """
        model = self._transducer.on(encoded, encoded_length)
        return transduce.read(tensors_of(self._decoder), model, self.beam_width, hotwords)

    @public
    def n_best(
        self, encoded: Any, encoded_length: Any = None, *, top_paths: int, hotwords: Any = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each row's best texts and their scores, both `[B, top_paths]`, the best first.

        If the beam ends with too few texts, the rest are "" with `-inf`.

        Args:
            encoded: As for a call.
            encoded_length: Likewise.
            top_paths: How many texts to return for each row, from 1 to `beam_width`.
            hotwords: As for a call of the decoder.
        """
        paths, search = scalars.to_index("top_paths", top_paths), tensors_of(self._decoder)
        model = self._transducer.on(encoded, encoded_length)
        return transduce.n_best(search, model, self.beam_width, hotwords, paths)

    @public
    def align(self, texts: Any, encoded: Any, encoded_length: Any = None) -> Transcripts:
        """Finds the frames of the words of known texts, with no language model or other aid.

        Args:
            texts: `[B]` strings as people write them, each of its whole row. Case and punctuation
                need not be the vocabulary's. What it cannot spell, such as "25", gets no frames.
            encoded: As for a call.
            encoded_length: Likewise.

        Returns:
            `Transcripts` with the words as they were written. A score is the sum of the tokens'
            log-probabilities. A text that does not fit its frames gives "" and `-inf`.
        """
        model = self._transducer.on(encoded, encoded_length)
        return transducer_written.align(texts, model, tensors_of(self._decoder).plain)

    def tune(self, encoded: Any, encoded_length: Any, references: Any) -> "TransducerReader":
        """Returns a reader with the `blank_penalty` that makes the fewest word errors.

        It also chooses all that the decoder's `tune` does. Use rows that the model was not trained
        on.

        Args:
            encoded: As for a call.
            encoded_length: Likewise.
            references: The `[B]` true texts.
        """
        require_eager("TransducerReader.tune")
        own = tensors_of(self._decoder)

        def with_penalty(value: float) -> Transducer:
            return dataclasses.replace(self._transducer, blank_penalty=value)

        def texts_of(trial: Search, value: float) -> list[str]:
            model = with_penalty(value).on(encoded, encoded_length)
            texts, _ = transduce.n_best(TensorSearch(trial, own), model, self.beam_width, None, 1)
            return [text.decode() for text in texts.numpy()[:, 0]]

        rows = self._transducer.on(encoded, encoded_length).batch
        search, penalty = tuned_with_a_penalty(
            own.plain, self.blank_penalty, texts_of, references, rows
        )
        decoder = decoder_of(search, type(self._decoder), self._decoder)
        return TransducerReader(decoder, with_penalty(penalty), list(self._parts))

    def stream(self, *, hotwords: Any = None) -> TextStream:
        """Returns a `TextStream`, which reads one row as its `[T, E]` frames arrive.

        Args:
            hotwords: More hotwords, for this stream alone.
        """
        require_eager("TransducerReader.stream")
        search = tensors_of(self._decoder)
        return transducer_stream.TransducerStream(search, self._transducer, hotwords)

    @public
    def start(self, *, hotwords: Any = None) -> tf.Tensor:
        """Returns the state of a stream before any frames, for `advance`. It is a scalar string.

        Args:
            hotwords: More hotwords, for this stream alone. With none, the state is "".
        """
        return self._decoder.start(hotwords=hotwords)

    @public
    def advance(
        self, state: Any, encoded: Any, last: Any = False
    ) -> tuple[Transcripts, tf.Tensor, tf.Tensor]:
        """Takes a stream through a chunk. Unlike a `TextStream`, it works in a SavedModel.

        Args:
            state: What `start` or the last call gave. It holds the predictor's state too.
            encoded: `[T, E]`, with any number of frames.
            last: Whether the text ends with these frames. It may be a tensor.

        Returns:
            What the decoder's `advance` does: the final words, the best text after them, and the
            next state.
        """
        with on_the_cpu():
            cells = stream.to_cells(state)
        search = tensors_of(self._decoder)
        outputs = transducer_stream.advance(search, self._transducer, cells, encoded, last)
        with on_the_cpu():
            return stream.results_of(outputs)


def reader_for(
    decoder: Any,
    predict_fn: Any,
    join_fn: Any,
    initial_state: Any,
    beam_width: Any,
    blank_penalty: Any,
    options: dict[str, Any],
) -> TransducerReader:
    """Does `TextDecoder.for_transducer`."""
    if unknown := options.keys() - _DEFAULTS.keys():
        raise TypeError(f"for_transducer has no argument {min(unknown)}.")
    parts = [predict_fn, join_fn, initial_state]
    if hasattr(predict_fn, "search_options"):
        model = predict_fn
        if join_fn is not None or initial_state is not None:
            raise TypeError("A models.Transducer has its own join_fn and initial_state.")
        if (backend := keras.backend.backend()) != "tensorflow":
            raise RuntimeError(
                f"for_transducer searches in TensorFlow, but Keras is on {backend}. "
                "Use model.predict for greedy tokens, or save the model and load it with "
                "KERAS_BACKEND=tensorflow."
            )
        if model.vocabulary not in (None, decoder.vocabulary):
            raise ValueError("The model has another vocabulary than the decoder.")
        predict_fn, join_fn, initial_state = model.predict_fn, model.join_fn, model.initial_state
        options = model.search_options | options
    if not (callable(predict_fn) and callable(join_fn) and callable(initial_state)):
        raise TypeError(
            "Give a models.Transducer, or three functions: predict_fn, join_fn, and initial_state, "
            "which takes the size of a batch."
        )
    options = _DEFAULTS | options
    check_blank(decoder.vocabulary, options["blank_index"])
    from_logits = options.get("from_logits")
    checked = to_options(
        blank_index=decoder.vocabulary.blank_index,
        durations=options["durations"],
        topology=options["topology"],
        from_logits=decoder.from_logits if from_logits is None else from_logits,
    )
    transducer = Transducer(
        predict_fn,
        join_fn,
        initial_state,
        checked,
        to_width(beam_width),
        to_amount("blank_penalty", blank_penalty),
        options["max_tokens_per_frame"],
    )
    return TransducerReader(decoder, transducer, parts)
