"""From logits to text."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.masks import frame_mask_of
from tf_seqops._arguments.shapes import Argument
from tf_seqops._ctc.frames import Frames, to_frames
from tf_seqops._ctc.probabilities import as_logits
from tf_seqops._runtime import tf_internals
from tf_seqops._runtime.dispatch import name_scope
from tf_seqops._runtime.interruption import interruptibly
from tf_seqops._runtime.library import ops
from tf_seqops._text import native, transcripts
from tf_seqops._text.ngram import NGramModel
from tf_seqops._text.pattern import pattern_table
from tf_seqops._text.settings import Settings
from tf_seqops._text.stream import TextStream
from tf_seqops._text.tables import word_tables
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._text.tuning import find_weights
from tf_seqops._text.vocabulary import Vocabulary

# How far behind the best a path may fall while a long row's own text is aligned.
_ALIGNMENT_MARGIN = 200.0


def _setting(name: str) -> Any:
    return property(operator.attrgetter(f"_settings.{name}"), doc=f"The argument `{name}`.")


class TextDecoder(native.HoldsTables):
    """Reads text from a CTC model's `[B, T, C]` logits, with a time and a confidence for each word.

    >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
    >>> result = decoder(9 * tf.one_hot([[2, 2, 3, 1, 0, 2]], 4))
    >>> result.text.numpy(), result.starts.to_list(), result.ends.to_list()
    (array([b'ab a'], dtype=object), [[0, 5]], [[3, 6]])

    It looks for the text with the highest score, which is the natural logarithm of its probability
    under the logits, plus `alpha` times that under the language model, plus `beta` for each word
    and a bonus for each hotword. A decoder never changes: `replace` makes another. All but
    `tune` and `stream` also work in `tf.function`, `tf.data` and a SavedModel, on the CPU.

    Args:
        vocabulary: A string for each class, or a dict from each string to its class. The blank's is
            ignored. With word pieces, "▁" begins a word, or "##" continues one.
        blank_index: The blank's class. A negative one counts from the end.
        word_separator: The class that ends a word. With `None` and no word pieces, as for Chinese,
            each class is a word and nothing is put between them.
        punctuation: Characters that end a word and stay in the text. The language model, the
            lexicon and the hotwords do not see them.
        language_model: An `NGramModel`. Without one, `alpha` and `beta` have no effect.
        alpha: The language model's weight, as in pyctcdecode.
        beta: What each word adds to the score.
        unknown_offset: What is added to the model's log10 score for each word that it lacks. With
            `None`, such a word costs what suits the model and the word's length.
        ignore_case: Whether words match the model, the lexicon and the hotwords in any case.
        lexicon: The only words allowed, beside those of the hotwords.
        pattern: A regular expression that the whole text must match.
        hotwords: Words or phrases to favour, such as names. The vocabulary must spell them.
        hotword_score: What each occurrence of a hotword adds to the score. With `None`, that grows
            with the hotword's length, and shrinks with the length of the list.
        beam_width: The most hypotheses that the search keeps. `None` is 100, or more for a heavily
            weighted language model.
        beam_threshold: How far a hypothesis may fall behind the best one. `None` is 9, or likewise
            more. With `inf`, only the width limits the search.
        from_logits: With `None`, probabilities are an error. `False` reads them, and `True` takes
            any values as logits.
    """

    def __init__(
        self,
        vocabulary: Sequence[str],
        *,
        blank_index: int = 0,
        word_separator: str | None = " ",
        punctuation: str = "",
        language_model: NGramModel | None = None,
        alpha: float = 0.5,
        beta: float = 1.5,
        unknown_offset: float | None = None,
        ignore_case: bool = False,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
        hotwords: Iterable[str] = (),
        hotword_score: float | None = None,
        beam_width: int | None = None,
        beam_threshold: float | None = None,
        from_logits: bool | None = None,
    ) -> None:
        given = {name: x for name, x in locals().items() if name in Settings.__annotations__}
        self._build(Settings(**given, pattern_is_rusts=False), language_model)

    def _build(self, settings: Settings, language_model: NGramModel | None) -> None:
        native.require_library("TextDecoder")
        if not isinstance(language_model, NGramModel | None):
            raise TypeError(
                f"language_model must be an NGramModel, but is {type(language_model).__name__}. "
                "Read a file with NGramModel.from_arpa or NGramModel.load."
            )
        pieces = Vocabulary(settings)
        words = word_tables(settings, pieces, language_model)
        arrays = {
            **pieces.tables(),
            **words.arrays,
            "pattern": pattern_table(settings, pieces.alphabet),
        }
        tables = {name: native.to_table(name, array) for name, array in arrays.items()}
        self._assemble(settings, pieces, language_model, tables, words.attributes)

    def _assemble(
        self,
        settings: Settings,
        pieces: Vocabulary,
        language_model: NGramModel | None,
        tables: dict[str, Any],
        attributes: dict[str, float],
    ) -> None:
        tf.Module.__init__(self, name="text_decoder")
        self._settings, self._vocabulary = settings, pieces
        self._language_model, self._tables = language_model, tables
        # A function that is traced gets these small arrays as constants.
        self._pieces = np.array([piece.encode() for piece in ("", *pieces.pieces)], object)
        self._beam_width, self._beam_threshold = settings.beam(language_model is not None)
        self._weights = settings.weights(self._beam_threshold)
        self._attributes = tuple(attributes.items())

    vocabulary = _setting("vocabulary")
    blank_index = _setting("blank_index")
    word_separator = _setting("word_separator")
    punctuation = _setting("punctuation")
    alpha = _setting("alpha")
    beta = _setting("beta")
    unknown_offset = _setting("unknown_offset")
    ignore_case = _setting("ignore_case")
    lexicon = _setting("lexicon")
    pattern = _setting("pattern")
    hotwords = _setting("hotwords")
    hotword_score = _setting("hotword_score")
    from_logits = _setting("from_logits")

    @property
    def beam_width(self) -> int:
        """The width in use."""
        return self._beam_width

    @property
    def beam_threshold(self) -> float:
        """The threshold in use."""
        return self._beam_threshold

    @property
    def language_model(self) -> NGramModel | None:
        """The `NGramModel` in use, or `None`."""
        return self._language_model

    @tf_internals.without_autograph
    def __call__(self, logits: Any, logit_length: Any = None) -> Transcripts:
        """Returns `Transcripts`: each row's best text, with its score and words.

        A row with no allowed text gives "" and `-inf`. NaN in a used frame gives "" and NaN.

        Args:
            logits: `[B, T, C]`, from before any softmax. If they have a Keras mask, it applies.
            logit_length: `[B]` frames in use, or `None` for all.
        """
        with name_scope("text_decoder"):
            frames = self._to_frames(logits, logit_length)
            with native.on_the_cpu():
                texts, scores = self._best(frames)
                frames = frames._replace(refuse_probabilities=False)  # The search has looked.
                words = transcripts.align(
                    texts, frames, self._vocabulary, self._tables, _ALIGNMENT_MARGIN
                )
            return words._replace(scores=scores)

    @tf_internals.without_autograph
    def n_best(
        self, logits: Any, logit_length: Any = None, *, top_paths: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each row's best texts and their scores, both `[B, top_paths]`, the best first.

        If the beam ends with too few texts, the rest are "" with `-inf`.

        Args:
            logits: `[B, T, C]`, from before any softmax. If they have a Keras mask, it applies.
            logit_length: `[B]` frames in use, or `None` for all.
            top_paths: How many texts to return for each row, from 1 to `beam_width`.
        """
        top_paths = convert.to_index("top_paths", top_paths)
        if not 1 <= top_paths <= self.beam_width:
            raise ValueError(
                f"top_paths is {top_paths}, but must be from 1 to beam_width, {self.beam_width}."
            )
        with name_scope("text_n_best"):
            frames = self._to_frames(logits, logit_length)
            with native.on_the_cpu():
                return self._search(frames, top_paths)

    @tf_internals.without_autograph
    def align(
        self, texts: Any, logits: Any, logit_length: Any = None, *, wildcard: str | None = "*"
    ) -> Transcripts:
        """Finds the frames of the words of known texts. It uses only the vocabulary.

        >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
        >>> result = decoder.align(["a * a"], 9 * tf.one_hot([[2, 1, 3, 3, 1, 2]], 4))
        >>> result.starts.to_list(), result.ends.to_list()
        ([[0, 1, 5]], [[1, 5, 6]])

        Args:
            texts: `[B]` strings that the vocabulary can spell.
            logits: `[B, T, C]`, from before any softmax. If they have a Keras mask, it applies.
            logit_length: `[B]` frames in use, or `None` for all.
            wildcard: A word that stands for any stretch of frames, or `None`. It gets all frames
                between its neighbours, and a confidence of 0.

        Returns:
            `Transcripts` whose scores are the best paths' log-probabilities. A text that does not
            fit its frames gives "" and `-inf`.
        """
        if wildcard is not None:
            wildcard = convert.to_str("wildcard", wildcard)
            if wildcard.split() != [wildcard]:
                raise ValueError(f"wildcard is {wildcard!r}, but must be one word or None.")
        with name_scope("text_align"):
            frames = self._to_frames(logits, logit_length)
            with native.on_the_cpu():
                texts = transcripts.to_texts("texts", texts)
                frames.check_shapes(Argument("texts", texts, ("batch",)))
                return transcripts.align_known(
                    texts, frames, self._vocabulary, self._tables, wildcard
                )

    @tf_internals.without_autograph
    def encode(self, texts: Any) -> tf.Tensor:
        """Turns texts into int32 labels `[B, L]`, padded with -1, by the longest piece that fits.

        >>> tf_seqops.TextDecoder(["", " ", "a", "b"]).encode(["ab a", "b"]).numpy()
        array([[ 2,  3,  1,  2],
               [ 3, -1, -1, -1]], dtype=int32)

        Args:
            texts: `[B]` strings. A character that the vocabulary cannot spell is an error.
        """
        with name_scope("text_encode"), native.on_the_cpu():
            texts = transcripts.to_texts("texts", texts)
            return transcripts.encode(texts, self._vocabulary, self._tables)

    @tf_internals.without_autograph
    def to_text(self, tokens: Any) -> tf.Tensor:
        """Returns the `[B]` strings that tokens spell.

        Args:
            tokens: `[B, L]` integers, as `encode` or a CTC decoder gives them. Negative ones and
                blanks are padding. They may be ragged or sparse, or have more leading axes.
        """
        with name_scope("to_text"), tf.device("CPU:0"):
            tokens = transcripts.to_tokens(tokens, len(self.vocabulary))
            return transcripts.join_tokens(self._pieces, tokens)

    def replace(self, **settings: Any) -> "TextDecoder":
        """Returns a decoder with some other arguments, which shares this one's language model.

        Args:
            settings: Any arguments of the constructor. A change of only numbers is immediate.
        """
        known = {**self._settings.as_dict(), "language_model": self._language_model}
        if unknown := settings.keys() - (known.keys() - {"pattern_is_rusts"}):
            raise TypeError(f"TextDecoder has no argument {min(unknown)}.")
        decoder = TextDecoder.__new__(TextDecoder)
        if self._settings.needs_other_tables(settings):
            known["pattern_is_rusts"] &= "pattern" not in settings
            known |= settings
            model = known.pop("language_model")
            decoder._build(Settings(**known), model)
            return decoder
        decoder._assemble(
            self._settings.with_search(**settings),
            self._vocabulary,
            self._language_model,
            dict(self._tables),
            dict(self._attributes),
        )
        return decoder

    def tune(self, logits: Any, logit_length: Any, references: Any) -> "TextDecoder":
        """Returns a decoder with the `alpha` and `beta` that make the fewest word errors.

        It decodes the batch about fifty times. Use rows that the model was not trained on.

        Args:
            logits: `[B, T, C]`, from before any softmax. If they have a Keras mask, it applies.
            logit_length: `[B]` frames in use, or `None` for all.
            references: The `[B]` true texts.
        """
        _require_eager("tune")
        if self._language_model is None:
            raise ValueError("Without a language_model, alpha and beta have no effect to tune.")
        frames = self._to_frames(logits, logit_length)
        with native.on_the_cpu():
            references = transcripts.to_texts("references", references)
            frames.check_shapes(Argument("references", references, ("batch",)))

            def read(alpha: float, beta: float) -> tf.Tensor:
                return self.replace(alpha=alpha, beta=beta)._best(frames)[0]

            alpha, beta = find_weights(read, references, self._vocabulary, (self.alpha, self.beta))
        return self.replace(alpha=alpha, beta=beta)

    def stream(self) -> TextStream:
        """Returns a `TextStream`, which reads one row as its frames arrive."""
        _require_eager("stream")
        with native.on_the_cpu():
            return TextStream(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_decoder, (self._settings.as_dict(), self._language_model)

    def _to_frames(self, logits: Any, logit_length: Any) -> Frames:
        frames = to_frames(logits, logit_length, False, self.blank_index, frame_mask_of(logits))
        return as_logits(self._conform(frames), self.from_logits)

    def _conform(self, frames: Frames) -> Frames:
        """Checks the static shapes, and narrows float64 logits."""
        logits = frames.logits
        if logits.shape.rank == 3:
            self._check_classes(tuple(logits.shape))
        frames.check_shapes()
        narrow = tf.cast(logits, tf.float32) if logits.dtype == tf.float64 else logits
        return frames._replace(logits=narrow)

    def _check_classes(self, shape: tuple[int | None, ...]) -> None:
        classes = len(self.vocabulary)
        if shape[2] not in (None, classes):
            raise ValueError(
                f"logits {shape} must have shape [batch, time, {classes}], since the "
                f"vocabulary has {classes} strings. It needs one for the blank too."
            )

    def _search_arguments(self, top_paths: int) -> dict[str, Any]:
        """Returns all arguments of the op but the frames."""
        model = self._language_model
        return {
            **{name: table for name, table in self._tables.items() if name != "piece_order"},
            "language_model": np.zeros(0, np.int32) if model is None else model._table,
            "weights": self._weights,
            **dict(self._attributes),
            "blank_index": self.blank_index,
            "beam_width": self.beam_width,
            "top_paths": top_paths,
            "has_lexicon": self.lexicon is not None,
            "class_is_word": self._vocabulary.class_is_word,
        }

    def _stream_arguments(self) -> dict[str, Any]:
        return self._search_arguments(1) | {"refuse_probabilities": self.from_logits is None}

    def _steps(self, frames: int) -> int:
        """Returns about how many extensions a search of so many frames makes at worst."""
        classes, places = len(self.vocabulary), int(self._tables["pattern"].shape[0])
        return frames * max(self.beam_width * min(classes, 128), places * classes)

    def _best(self, frames: Frames) -> tuple[tf.Tensor, tf.Tensor]:
        texts, scores = self._search(frames, top_paths=1)
        return tf.squeeze(texts, 1), tf.squeeze(scores, 1)

    def _search(self, frames: Frames, top_paths: int) -> tuple[tf.Tensor, tf.Tensor]:
        arguments = frames.op_arguments(**self._search_arguments(top_paths))
        tokens, scores = interruptibly(
            lambda: ops.seq_ops_text_search(**arguments), lambda: self._steps(frames.frame_count())
        )
        return transcripts.join_tokens(self._pieces, tokens), scores


def restore_decoder(settings: dict[str, Any], language_model: NGramModel | None) -> TextDecoder:
    """Returns the decoder whose settings this or an earlier version stored."""
    decoder = TextDecoder.__new__(TextDecoder)
    decoder._build(Settings(**settings, was_stored=True), language_model)
    return decoder


_unpickle = restore_decoder  # Its name in the pickles of version 0.2.0.


def _require_eager(method: str) -> None:
    if not tf.executing_eagerly():
        raise RuntimeError(f"TextDecoder.{method} works only eagerly, and not in a graph.")
