"""From logits to text, in tensors. Pickles name this file."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

import seqops
from seqops._text.base import DecoderBase, decoder_of
from seqops._text.frames import Frames as PlainFrames
from seqops._text.search import Search, stored_search
from seqops._text.tuning import tuned
from seqops._text.written import to_wildcard
from seqops._vocabulary.vocabulary import as_kind
from tf_seqops._arguments import scalars
from tf_seqops._ctc.frames import Frames, to_decoded_frames
from tf_seqops._ngram.model import NGramModel
from tf_seqops._runtime import public
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._runtime.tables import HoldsTables
from tf_seqops._text import stream, written
from tf_seqops._text.reader import TransducerReader, reader_for
from tf_seqops._text.search import TensorSearch, require_eager, tensors_of
from tf_seqops._text.stream import TextStream
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._vocabulary.texts import to_texts
from tf_seqops._vocabulary.vocabulary import Vocabulary


class TextDecoder(DecoderBase, HoldsTables):
    """Reads text from a CTC model's `[B, T, C]` logits, with a time and a confidence for each word.

    >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
    >>> result = decoder(9 * tf.one_hot([[2, 2, 3, 1, 0, 2]], 4))
    >>> result.text.numpy(), result.starts.to_list(), result.ends.to_list()
    (array([b'ab a'], dtype=object), [[0, 5]], [[3, 6]])

    All its methods but `tune`, `stream` and `save` also work in `tf.function`, `tf.data` and a
    SavedModel, on the CPU. `for_transducer` reads a transducer in the same way.
    """

    @property
    def vocabulary(self) -> Vocabulary:
        """The `Vocabulary` in use."""
        return as_kind(self._search.settings.vocabulary, Vocabulary)

    @property
    def language_model(self) -> NGramModel | None:
        """The `NGramModel` in use, or `None`."""
        return self._tensors.language_model

    @public
    def __call__(
        self, logits: Any, logit_length: Any = None, *, hotwords: Any = None
    ) -> Transcripts:
        """Returns `Transcripts`: each row's best text, with its score and words.

        A row with no allowed text gives "" and `-inf`. NaN in a used frame gives "" and NaN.

        Args:
            logits: `[B, T, C]`, from before any softmax. If they have a Keras mask, it applies.
                They may also be ragged, or a list of `[T, C]` arrays.
            logit_length: `[B]` frames in use, or `None` for all.
            hotwords: More hotwords, for this call alone: strings for all rows, or a list of them
                for each row. They may be dense or ragged tensors, in which "" is padding.
        """
        frames = self._to_frames(logits, logit_length)
        with on_the_cpu():
            return self._tensors.read(frames, hotwords)

    @public
    def n_best(
        self, logits: Any, logit_length: Any = None, *, top_paths: int, hotwords: Any = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each row's best texts and their scores, both `[B, top_paths]`, the best first.

        If the beam ends with too few texts, the rest are "" with `-inf`.

        Args:
            logits: As for a call of the decoder.
            logit_length: `[B]` frames in use, or `None` for all.
            top_paths: How many texts to return for each row, from 1 to `beam_width`.
            hotwords: As for a call of the decoder.
        """
        top_paths = scalars.to_index("top_paths", top_paths)
        frames = self._to_frames(logits, logit_length)
        with on_the_cpu():
            return self._tensors.n_best(frames, top_paths, hotwords)

    @public
    def transduce(
        self,
        encoded: Any,
        encoded_length: Any,
        predict_fn: Callable[[tf.Tensor, Any], tuple[Any, Any]],
        join_fn: Callable[[tf.Tensor, tf.Tensor], Any],
        initial_state: Any,
        *,
        beam_width: int = 4,
        blank_index: int | None = None,
        durations: Sequence[int] | None = None,
        topology: str = "regular",
        max_tokens_per_frame: int = 10,
        blank_penalty: float = 0.0,
        hotwords: Any = None,
    ) -> Transcripts:
        """Returns `Transcripts` of a transducer, under the same score as for CTC.

        It is the short form of a call of what `for_transducer` makes. Its search is the beam of
        `transducer_decode`, which explains the first arguments.

        >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
        >>> def predict(tokens, state):
        ...     return tf.zeros([tf.size(tokens), 4]), state
        >>> encoded = 9 * tf.one_hot([[2, 3, 1, 0, 2]], 4)
        >>> result = decoder.transduce(encoded, [5], predict, tf.add, (), topology="modified")
        >>> result.text.numpy(), result.starts.to_list()
        (array([b'ab a'], dtype=object), [[0, 4]])

        Args:
            encoded: `[B, T, E]`, the encoder's frames.
            encoded_length: `[B]` frames in use, or `None` for all.
            predict_fn: Takes `[N]` tokens and their state, and returns `[N, P]` and the next state.
            join_fn: Takes `[N, E]` and `[N, P]`, and returns `[N, C]` logits, or probabilities if
                the decoder has `from_logits=False`.
            initial_state: The predictor's first state: a nest of `[B, ...]` tensors.
            beam_width: The hypotheses that it keeps, in place of the decoder's own number. It keeps
                as many again that have begun a hotword.
            blank_index: If given, it must be the vocabulary's.
            durations: For a token-and-duration transducer, the frames that a step may take.
            topology: "regular", or "modified", where a token also takes a frame.
            max_tokens_per_frame: After so many tokens in one frame, a row takes the blank.
            blank_penalty: Is taken from the blank's logit, before the softmax.
            hotwords: As for a call of the decoder.
        """
        reader = self.for_transducer(
            predict_fn,
            join_fn,
            lambda _: initial_state,
            beam_width=beam_width,
            blank_penalty=blank_penalty,
            blank_index=blank_index,
            durations=durations,
            topology=topology,
            max_tokens_per_frame=max_tokens_per_frame,
        )
        return reader(encoded, encoded_length, hotwords=hotwords)

    def for_transducer(
        self,
        predict_fn: Any,
        join_fn: Callable[[tf.Tensor, tf.Tensor], Any] | None = None,
        initial_state: Callable[[Any], Any] | None = None,
        *,
        beam_width: int = 4,
        blank_penalty: float = 0.0,
        **options: Any,
    ) -> TransducerReader:
        """Returns a `TransducerReader`, which has this decoder's methods for a transducer.

        Args:
            predict_fn: As for `transduce`. Or it is a `models.Transducer`, which then gives the
                next two arguments and its own options.
            join_fn: As for `transduce`.
            initial_state: A function from the size of a batch to the predictor's first state.
            beam_width: As for `transduce`.
            blank_penalty: Likewise.
            options: Its `blank_index`, `durations`, `topology` and `max_tokens_per_frame`.
        """
        return reader_for(
            self, predict_fn, join_fn, initial_state, beam_width, blank_penalty, options
        )

    @public
    def align(
        self, texts: Any, logits: Any, logit_length: Any = None, *, wildcard: Any = ...
    ) -> Transcripts:
        """Finds the frames of the words of known texts, with no language model or other aid.

        >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
        >>> result = decoder.align(["a * a"], 9 * tf.one_hot([[2, 1, 3, 3, 1, 2]], 4))
        >>> result.starts.to_list(), result.ends.to_list()
        ([[0, 1, 5]], [[1, 5, 6]])

        Args:
            texts: `[B]` strings as people write them. Case and punctuation need not be the
                vocabulary's. What it cannot spell, such as "25", takes the speech at its place.
            logits: As for a call of the decoder.
            logit_length: `[B]` frames in use, or `None` for all.
            wildcard: A word that stands for any number of whole words, or `None`. It gets all
                frames between its neighbours, and a confidence of -0.0. By default it is "*",
                unless a class spells that.

        Returns:
            `Transcripts` with the words as they were written, and the best paths' log-probabilities
            as scores. A text that does not fit its frames gives "" and `-inf`.
        """
        wildcard = to_wildcard(wildcard, self._search.pieces)
        frames = self._to_frames(logits, logit_length)
        with on_the_cpu():
            texts = to_texts("texts", texts, self._search.pieces, frames.arguments()[0])
            return written.align_written(texts, frames, self._search, wildcard)

    @public
    def encode(self, texts: Any) -> tf.Tensor:
        """Turns texts into int32 labels `[B, L]`, padded with -1, by the longest piece that fits.

        >>> tf_seqops.TextDecoder(["", " ", "a", "b"]).encode(["ab a", "b"]).numpy()
        array([[ 2,  3,  1,  2],
               [ 3, -1, -1, -1]], dtype=int32)

        Args:
            texts: `[B]` strings. A character that the vocabulary cannot spell is an error.
        """
        return self.vocabulary.encode(texts)

    @public
    def to_text(self, tokens: Any) -> tf.Tensor:
        """Returns the `[B]` strings that tokens spell.

        Args:
            tokens: `[B, L]` integers, as `encode` or a CTC decoder gives them. Negative ones and
                blanks are padding. They may be ragged or sparse, or have more leading axes.
        """
        return self.vocabulary.to_text(tokens)

    def tune(self, logits: Any, logit_length: Any, references: Any) -> "TextDecoder":
        """Returns a decoder with the `alpha` and `beta` that make the fewest word errors.

        If there are hotwords, it also chooses `hotword_score`, but keeps the bonuses of a dict. It
        decodes the batch about fifty times. Use rows that the model was not trained on.

        Args:
            logits: As for a call of the decoder.
            logit_length: `[B]` frames in use, or `None` for all.
            references: The `[B]` true texts.
        """
        require_eager("TextDecoder.tune")
        frames = self._to_frames(logits, logit_length)
        arrays = {name: x.numpy() if tf.is_tensor(x) else x for name, x in frames._asdict().items()}
        search = tuned(self._search, PlainFrames(arrays, len(frames.logits)), references)
        return decoder_of(search, TextDecoder, self)

    def stream(self, *, hotwords: Any = None) -> TextStream:
        """Returns a `TextStream`, which reads one row as its frames arrive.

        Args:
            hotwords: More hotwords, for this stream alone.
        """
        require_eager("TextDecoder.stream")
        return TextStream(self._search, hotwords)

    @public
    def start(self, *, hotwords: Any = None) -> tf.Tensor:
        """Returns the state of a stream before any frames, for `advance`. It is a scalar string.

        Args:
            hotwords: More hotwords, for this stream alone. With none, the state is "".
        """
        with on_the_cpu():
            return stream.start(hotwords)

    @public
    def advance(
        self, state: Any, logits: Any, last: Any = False
    ) -> tuple[Transcripts, tf.Tensor, tf.Tensor]:
        """Takes a stream through a chunk. Unlike a `TextStream`, it works in a SavedModel.

        >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
        >>> final, partial, state = decoder.advance(decoder.start(), 20 * tf.one_hot([2, 1, 3], 4))
        >>> final.text.numpy(), partial.numpy()
        (array([b'a'], dtype=object), b'b')

        Args:
            state: What `start` or the last call gave.
            logits: `[T, C]`, as for `TextStream.feed`.
            last: Whether the text ends with these frames. It may be a tensor.

        Returns:
            `Transcripts` of one row, as `TextStream.take` gives them; a scalar string with the best
            text after those words; and the next state, which after the last chunk is a fresh one.
        """
        with on_the_cpu():
            return stream.advance(self._tensors, state, logits, last)

    def _to_frames(self, logits: Any, logit_length: Any) -> Frames:
        frames = to_decoded_frames(logits, logit_length, False, self.blank_index)
        return self._tensors.conform(frames)

    def _hold(self, search: Search, source: DecoderBase | None) -> None:
        tf.Module.__init__(self, name="text_decoder")
        super()._hold(search, source)
        others = tensors_of(source) if isinstance(source, TextDecoder) else None
        self._tensors = TensorSearch(search, others)


def stored_decoder(
    settings: dict[str, Any], language_model: seqops.NGramModel | None
) -> TextDecoder:
    """Returns the decoder whose settings this or an earlier version stored."""
    return decoder_of(stored_search(settings, language_model), TextDecoder)


_unpickle = stored_decoder  # The pickles of versions 0.2.0 and 0.3.0 hold this name.
