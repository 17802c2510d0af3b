"""What each class of a model spells."""

import functools
import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Literal, TypeVar

from seqops import _stored
from seqops._arguments import limited, to_index, to_plain, to_str
from seqops._vocabulary import kinds
from seqops._vocabulary import texts as strings
from seqops._vocabulary.blank import ADDED_BLANK, find_blank
from seqops._vocabulary.counts import explain_count
from seqops._vocabulary.pieces import WILDCARD, Description, Pieces
from seqops._vocabulary.readers.arguments import in_order, overrule, to_id
from seqops._vocabulary.readers.files import read_file
from seqops._vocabulary.readers.objects import read_tokenizer

_Kind = TypeVar("_Kind", bound="Vocabulary")


class Vocabulary:
    """Says once what each class spells, and which is the blank.

    A `TextDecoder` takes it, and stores it. `len`, indexing and iteration give
    the classes' names. [Vocabularies](../vocabularies.md) has the rules behind each default.

    >>> vocabulary = seqops.Vocabulary(["▁the", "▁caf", "<0xC3>", "<0xA9>", "<blank>"])
    >>> vocabulary.kind, vocabulary.blank_index
    ('sentencepiece', 4)
    >>> vocabulary.to_text([0, 1, 2, 3])
    'the café'

    Args:
        classes: A name for each class, or a dict from each name to its class.
        blank_index: The blank's class, where a negative one counts from the end. "append" adds a
            blank after the last class, and "prepend" one before the first. `None` goes by names.
        kind: "characters", "sentencepiece", "wordpiece", "byte_level", "suffix", "words" or
            "icefall_bytes". With `None`, the list as a whole has to show it.
        word_separator: The class that ends a word: by default the space, or else "|". `None` is for
            scripts without spaces, where each character is a word.
        hidden: The names or indices of classes that spell nothing. `None` means the special tokens.
        tight_punctuation: Whether `.,!?` follow a word without a space, as BERT's decoder has them.
        dummy_space: Where `encode` gives a text one more space, so that its first or last word has
            a mark like the others: "start", "end" or `None`. By default, the pieces show it.
    """

    def __init__(
        self,
        classes: Sequence[str] | Mapping[str, int],
        *,
        blank_index: int | Literal["append", "prepend"] | None = None,
        kind: str | None = None,
        word_separator: Any = ...,
        hidden: Iterable[str | int] | None = None,
        tight_punctuation: bool = False,
        dummy_space: Any = ...,
    ) -> None:
        names = _to_names(classes)
        silent = _to_hidden(hidden, names)
        if isinstance(blank_index, str) and blank_index in ("append", "prepend"):
            blank = len(names) if blank_index == "append" else 0
            names.insert(blank, ADDED_BLANK)
            silent = {i + (i >= blank) for i in silent}
        else:
            blank = _to_blank(find_blank(names) if blank_index is None else blank_index, names)
        shown = [name for i, name in enumerate(names) if i != blank and i not in silent]
        if any(WILDCARD in name for name in shown):
            raise ValueError("The vocabulary holds U+FFFF, which is no character.")
        if kind is None:
            kind = kinds.infer_kind(shown, word_separator)
        elif kind not in kinds.KINDS:
            raise ValueError(f"kind is {kind!r}, but must be one of {', '.join(kinds.KINDS)}.")
        if word_separator is ...:
            word_separator = next(
                (x for x in kinds.SEPARATORS if x in shown and kind == "characters"), " "
            )
        elif word_separator is not None:
            word_separator = to_str("word_separator", word_separator)
            _check_separator(word_separator, names, blank)
        if dummy_space is ...:
            dummy_space = kinds.infer_dummy_space(kind, shown)
        elif dummy_space not in ("start", "end", None):
            raise ValueError(f"dummy_space is {dummy_space!r}, but must be 'start', 'end' or None.")
        silent = {i for i in silent if names[i] != word_separator} - {blank}
        self._description = Description(
            tuple(names),
            blank,
            kind,
            word_separator,
            tuple(sorted(silent)),
            bool(tight_punctuation),
            dummy_space=dummy_space,
        )

    @classmethod
    def from_file(
        cls: type[_Kind],
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        **settings: Any,
    ) -> _Kind:
        """Reads the vocabulary of a tokenizer's file, with what that file states about it.

        Args:
            path: A `tokenizer.json`, a `vocab.json`, a SentencePiece `.model`, or a text file in
                UTF-8 with a token on each line, with or without its id.
            format: The tool whose file it is: "paddleocr", "nemo", "fairseq", "sherpa" or
                "tensorflowasr". The classes are then those of that tool's model. With `None`, they
                are only those that the file lists.
            settings: Arguments of the constructor, which overrule the file.
        """
        try:
            return cls(**overrule(read_file(Path(path), format), settings))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            cause = (
                error
                if isinstance(error, ValueError | TypeError)
                else f"It is damaged ({error!r})."
            )
            raise ValueError(f"{path}: {cause}") from None

    @classmethod
    def from_tokenizer(cls: type[_Kind], tokenizer: Any, **settings: Any) -> _Kind:
        """Reads the vocabulary of a tokenizer, with what that states about it.

        Args:
            tokenizer: One of Transformers, tokenizers, SentencePiece or KerasHub.
            settings: Arguments of the constructor, which overrule the tokenizer.
        """
        return cls(**overrule(read_tokenizer(tokenizer), settings))

    @property
    def blank_index(self) -> int:
        """The blank's class, from 0 up."""
        return self._description.blank_index

    @property
    def kind(self) -> str:
        """The kind in use."""
        return self._description.kind

    @property
    def word_separator(self) -> str | None:
        """The separator in use."""
        return self._description.word_separator

    def encode(self, texts: Any) -> Any:
        """Turns each text into a list of labels, by the longest piece that fits.

        Args:
            texts: A list of strings, or one. A character that the vocabulary cannot spell is an
                error.
        """
        return strings.encode(texts, self._pieces)

    def to_text(self, tokens: Any) -> Any:
        """Returns the string that tokens spell, or a list of strings for rows of them.

        Args:
            tokens: Integers in an array or in lists, as `encode` or a CTC decoder gives them.
                Negative ones and blanks are padding.
        """
        return strings.to_text(tokens, self._pieces)

    def index(self, name: str) -> int:
        """Returns the first class of a name.

        Args:
            name: As it is in the list of classes.
        """
        return self._description.classes.index(name)

    def __len__(self) -> int:
        return len(self._description.classes)

    def __getitem__(self, index: Any) -> Any:
        return self._description.classes[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._description.classes)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Vocabulary):
            return self._description == other._description
        return self._description.classes == other

    def __hash__(self) -> int:
        return hash(self._description.classes)

    def __repr__(self) -> str:
        return f"<Vocabulary: {len(self)} classes, {self.kind}, blank {self.blank_index}>"

    def __getstate__(self) -> dict[str, Any]:
        return _stored.with_format(self._description._asdict())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._description = Description(**_stored.current_vocabulary(state))

    @functools.cached_property
    def _pieces(self) -> Pieces:
        return Pieces(self._description)


def pieces_of(vocabulary: Vocabulary) -> Pieces:
    """Gives the rest of the package what a vocabulary keeps from its users."""
    return vocabulary._pieces  # noqa: SLF001


def stored_vocabulary(state: dict[str, Any], kind: type[_Kind]) -> _Kind:
    """Undoes `__getstate__`, which JSON can hold. Nothing is guessed or refused again."""
    vocabulary = kind.__new__(kind)
    vocabulary.__setstate__(state)
    return vocabulary


def as_kind(vocabulary: Vocabulary, kind: type[_Kind]) -> _Kind:
    """Returns the vocabulary as one of this class, or of a framework's subclass."""
    if type(vocabulary) is kind:
        return vocabulary
    other = kind.__new__(kind)
    vars(other).update(vars(vocabulary), _pieces=pieces_of(vocabulary))
    return other


def with_changes(vocabulary: Vocabulary, **changes: Any) -> Vocabulary:
    """Makes a vocabulary again, with some other arguments of the constructor."""
    fields = vocabulary.__getstate__()
    names = inspect.signature(Vocabulary).parameters
    return Vocabulary(**{name: fields[name] for name in names} | changes)


def check_blank(vocabulary: Any, blank_index: Any) -> None:
    """Raises unless a class that was given both can take its blank from the vocabulary."""
    if not isinstance(vocabulary, Vocabulary):
        raise TypeError(f"vocabulary must be a Vocabulary, but is {type(vocabulary).__name__}.")
    if blank_index not in (None, vocabulary.blank_index, vocabulary.blank_index - len(vocabulary)):
        raise ValueError(
            f"blank_index is {blank_index!r}, but the vocabulary's is {vocabulary.blank_index}. "
            "Give it only to the Vocabulary."
        )


def check_classes(vocabulary: Vocabulary, shape: tuple[int | None, ...]) -> None:
    """Raises unless logits of this shape have a class for each name, and says what may be wrong."""
    classes, size = shape[-1], len(vocabulary)
    if classes is not None and classes != size:
        raise ValueError(
            f"logits {shape} must have shape [batch, time, {size}], since the vocabulary has "
            f"{size} strings. {explain_count(vocabulary[:], vocabulary.blank_index, classes)}"
        )


def _to_names(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        if nested := [repr(key) for key, x in value.items() if isinstance(x, Mapping)]:
            raise ValueError(
                f"This is a vocabulary for each of {len(nested)} languages or parts, such as "
                f"{', '.join(nested[:3])}. Give one of them."
            )
        value = in_order(_to_names(iter(value)), map(to_id, value, value.values()))
    if isinstance(value, Set | bytes) or not isinstance(value, Iterable):
        raise TypeError(
            f"vocabulary must list a name for each class, but is {type(value).__name__}."
        )
    entries = to_plain(value)
    names = (to_str("Each entry of vocabulary", "" if x is None else x) for x in entries)
    return limited("vocabulary", names)


def _to_blank(value: Any, names: Sequence[str]) -> int:
    index = to_index("blank_index", value)
    if not -len(names) <= index < len(names):
        raise ValueError(f"blank_index is {index}, but vocabulary has {len(names)} classes.")
    return index % len(names)


def _to_hidden(hidden: Iterable[str | int] | None, names: Sequence[str]) -> set[int]:
    if hidden is None:
        return {i for i, name in enumerate(names) if kinds.SPECIAL.fullmatch(name)}
    given = {hidden} if isinstance(hidden, str) else set(hidden)
    if unknown := given - {*names, *range(len(names))}:
        raise ValueError(f"hidden has {unknown.pop()!r}, which is not in the vocabulary.")
    return {i for i, name in enumerate(names) if i in given or name in given}


def _check_separator(separator: str, names: Sequence[str], blank: int) -> None:
    if separator != " " and separator not in [*names[:blank], *names[blank + 1 :]]:
        cause = (
            "is the blank: give blank_index"
            if names[blank] == separator
            else "is not in the vocabulary"
        )
        raise ValueError(f"word_separator is {separator!r}, which {cause}.")
