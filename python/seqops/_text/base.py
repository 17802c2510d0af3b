"""What the decoders of all frameworks share."""

import copy
import functools
import inspect
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from seqops._ngram.model import NGramModel
from seqops._text import files
from seqops._text.search import Search
from seqops._text.settings import Settings
from seqops._vocabulary.vocabulary import Vocabulary

_Decoder = TypeVar("_Decoder", bound="DecoderBase")
_Init = TypeVar("_Init", bound=Callable[..., None])


def _setting(name: str) -> Any:
    return property(
        operator.attrgetter(f"_search.settings.{name}"), doc="The argument of that name."
    )


def _or_from_a_decoder(init: _Init) -> _Init:
    """Lets the constructor take a decoder. It could not tell a given default from none itself."""

    @functools.wraps(init)
    def either(self: "DecoderBase", vocabulary: Any, **settings: Any) -> None:
        if not isinstance(vocabulary, DecoderBase):
            init(self, vocabulary, **settings)
        elif settings:
            name = min(settings)
            raise TypeError(f"A decoder has its own {name}. Change that with its replace method.")
        else:
            self._hold(search_of(vocabulary), vocabulary)

    return cast(_Init, either)


class DecoderBase:
    """A decoder's arguments, whatever the form of its results.

    It looks for the text with the highest score, which is the natural logarithm of its probability
    under the logits, plus `alpha` times that under the language model, plus `beta` for each word
    and a bonus for each hotword. A decoder never changes: `replace` makes another.

    Args:
        vocabulary: A `Vocabulary`, or the list or dict of classes to make one from. Given a decoder
            of either package here, and no other argument, it shares that one's tables.
        blank_index: For a list or dict, as for a `Vocabulary`.
        word_separator: Likewise.
        punctuation: With `None`, "cat," is "cat" to the language model, the lexicon and the
            hotwords, unless they have "cat,". Inside a word, as in "don't", it is a letter. A
            string names characters that end a word anywhere, and makes all others letters.
        language_model: An `NGramModel`. Without one, `alpha` and `beta` have no effect.
        language_model_unit: "word", or "token" for a model over the classes. `None` tells them
            apart by the model's words.
        alpha: The language model's weight, as in pyctcdecode.
        beta: What each word adds to the score.
        unknown_offset: What is added to the model's log10 score for each word that it lacks. With
            `None`, such a word costs what suits the model and the word's length.
        ignore_case: Whether words match the model, the lexicon and the hotwords in any case.
        lexicon: The only words allowed, beside those of the hotwords.
        pattern: A regular expression that the whole text must match.
        hotwords: Words or phrases to favour, such as names. The vocabulary must spell them. A dict
            gives each its own bonus, from -1000 to 1000.
        hotword_score: What each occurrence of a hotword adds to the score. With `None`, that grows
            with the hotword's length, and shrinks with the length of the list.
        beam_width: The most hypotheses that the search keeps. `None` is 100, or more for a heavily
            weighted language model.
        beam_threshold: How far a hypothesis may fall behind the best one. `None` is 9, or likewise
            more. With `inf`, only the width limits the search.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.
    """

    @_or_from_a_decoder
    def __init__(
        self,
        vocabulary: "Vocabulary | Sequence[str] | Mapping[str, int] | DecoderBase",
        *,
        blank_index: int | str | None = None,
        word_separator: Any = ...,
        punctuation: str | None = None,
        language_model: NGramModel | None = None,
        language_model_unit: str | None = None,
        alpha: float = 0.5,
        beta: float = 1.5,
        unknown_offset: float | None = None,
        ignore_case: bool = False,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
        hotwords: Iterable[str] | Mapping[str, float] = (),
        hotword_score: float | None = None,
        beam_width: int | None = None,
        beam_threshold: float | None = None,
        from_logits: bool | None = None,
    ) -> None:
        settings = Settings(
            vocabulary,  # type: ignore[arg-type]
            blank_index=blank_index,
            word_separator=word_separator,
            punctuation=punctuation,
            language_model_unit=language_model_unit,
            alpha=alpha,
            beta=beta,
            unknown_offset=unknown_offset,
            ignore_case=ignore_case,
            lexicon=lexicon,  # type: ignore[arg-type]
            pattern=pattern,
            hotwords=hotwords,  # type: ignore[arg-type]
            hotword_score=hotword_score,
            beam_width=beam_width,
            beam_threshold=beam_threshold,
            from_logits=from_logits,
        )
        self._hold(Search(settings, language_model), None)

    word_separator = _setting("vocabulary.word_separator")
    language_model_unit = _setting("language_model_unit")
    punctuation = _setting("punctuation")
    alpha = _setting("alpha")
    beta = _setting("beta")
    unknown_offset = _setting("unknown_offset")
    ignore_case = _setting("ignore_case")
    lexicon = _setting("lexicon")
    pattern = _setting("pattern")
    hotword_score = _setting("hotword_score")
    from_logits = _setting("from_logits")

    @property
    def blank_index(self) -> int:
        """The blank's class, as it was given or else from 0 up."""
        given = self._search.settings.blank_index
        return given if isinstance(given, int) else self._search.pieces.blank

    @property
    def hotwords(self) -> Any:
        """The argument of that name."""
        return copy.copy(self._search.settings.hotwords)

    @property
    def beam_width(self) -> int:
        """The width in use."""
        return self._search.beam()[0]

    @property
    def beam_threshold(self) -> float:
        """The threshold in use."""
        return self._search.beam()[1]

    def replace(self: _Decoder, **settings: Any) -> _Decoder:
        """Returns a decoder with some other arguments, which shares this one's language model.

        Args:
            settings: Any arguments of the constructor. A change of only numbers is immediate.
        """
        if unknown := settings.keys() - inspect.signature(DecoderBase).parameters.keys():
            raise TypeError(f"TextDecoder has no argument {min(unknown)}.")
        return decoder_of(self._search.with_changes(**settings), type(self), self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole decoder, with its language model, as one file for either package.

        Args:
            path: The file. If writing fails, whatever was there before stays.
        """
        files.write_search(self._search, Path(path))

    @classmethod
    def load(cls: type[_Decoder], path: str | os.PathLike[str]) -> _Decoder:
        """Reads a file that `save` wrote. Unlike a pickle, such a file cannot run code.

        Args:
            path: The file.

        Raises:
            ValueError: If it is of another kind, damaged, or from a later version.
        """
        return decoder_of(files.read_search(Path(path)), cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return decoder_of, (self._search, type(self))

    def _hold(self, search: Search, source: "DecoderBase | None") -> None:
        """Completes a new decoder. `source` is one that may have the same tables."""
        self._search = search


def search_of(decoder: DecoderBase) -> Search:
    """Gives the rest of the packages what a decoder keeps from its users."""
    return decoder._search  # noqa: SLF001


def decoder_of(search: Search, kind: type[_Decoder], source: DecoderBase | None = None) -> _Decoder:
    """Undoes `search_of`. Pickles hold this name."""
    decoder = kind.__new__(kind)
    decoder._hold(search, source)  # noqa: SLF001
    return decoder
