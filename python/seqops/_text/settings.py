"""Checks the arguments of a `TextDecoder`, and keeps them in a form that JSON can hold."""

import copy
import dataclasses
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from seqops import _stored
from seqops._arguments import limited, to_beam_width, to_index, to_plain, to_str
from seqops._native.limits import BONUS_UNIT, LARGEST_WEIGHT
from seqops._text.folding import all_punctuation
from seqops._vocabulary.vocabulary import (
    Vocabulary,
    check_blank,
    pieces_of,
    stored_vocabulary,
    with_changes,
)

_WEIGHTS = "alpha", "beta", "unknown_offset", "hotword_score"
# With `None`, their rule is in the op's tables and attributes.
_WEIGHTS_WITH_A_RULE = "unknown_offset", "hotword_score"
_LARGEST_OWN_BONUS, _NO_WORTH = 1000, -(2**31)
_MARKS_OF_SPELLING = set("'\u2019-")
# The tables do not depend on these.
_OF_THE_SEARCH = {*_WEIGHTS, "beam_width", "beam_threshold", "from_logits"}


@dataclasses.dataclass
class Settings:
    """All arguments but the language model."""

    vocabulary: Vocabulary
    blank_index: Any
    """As it was given, and likewise `word_separator`. They go on to any other list of classes."""
    punctuation: str | None
    alpha: float
    beta: float
    unknown_offset: float | None
    ignore_case: bool
    lexicon: tuple[str, ...] | None
    pattern: str | None
    hotwords: tuple[str, ...] | dict[str, float | None]
    hotword_score: float | None
    beam_width: int | None
    beam_threshold: float | None
    language_model_unit: str | None
    from_logits: bool | None
    word_separator: Any = ...
    pattern_syntax: str = "python"
    """Whose meaning the pattern has: that of Python's `re`, or with "rust" that of Rust's regex."""
    punctuation_takes_time: bool = False
    """Whether the punctuation at a word's edges is part of the word's time."""
    has_limits: dataclasses.InitVar[bool] = True
    """Whether a list may be refused for its size."""

    def __post_init__(self, has_limits: bool) -> None:
        self._read_vocabulary()
        if self.language_model_unit not in (None, "word", "token"):
            raise ValueError(
                f"language_model_unit is {self.language_model_unit!r}, but must be 'word', "
                "'token' or None."
            )
        self.pattern = None if self.pattern is None else to_str("pattern", self.pattern)
        if self.punctuation is not None:
            self.punctuation = to_str("punctuation", self.punctuation)
        self.ignore_case = bool(self.ignore_case)
        if self.lexicon is not None:
            self.lexicon = _to_strings("lexicon", self.lexicon, has_limits)
        self._check_the_search()
        self._read_hotwords(has_limits)

    @property
    def word_ends(self) -> str:
        """The punctuation that ends a word wherever it stands."""
        return self.punctuation or ""

    @property
    def edges(self) -> str:
        """The punctuation that is a letter inside a word, and may be left off at its edges."""
        marks, pieces = all_punctuation(), pieces_of(self.vocabulary)
        # A model that has no other marks writes no punctuation, so these are part of its spelling.
        only_spells = not pieces.in_bytes and pieces.alphabet & set(marks) <= _MARKS_OF_SPELLING
        return "" if self.punctuation is not None or only_spells else marks

    def as_dict(self) -> dict[str, Any]:
        """Returns what `stored_settings` takes."""
        kept = {name: x for name, x in vars(self).items() if x is not ...}
        return _stored.with_format(kept | {"vocabulary": self.vocabulary.__getstate__()})

    def beam(self, has_language_model: bool) -> tuple[int, float]:
        """Returns the beam's width and threshold.

        The heavier the language model's terms, the further the next words can overturn a lead. So
        by default both grow with them, up to the largest weights that `tune` can choose.
        """
        alpha, beta = (
            (min(abs(self.alpha), 3), min(abs(self.beta), 7)) if has_language_model else (0, 0)
        )
        width = round(100 * max(1, 2 * alpha, beta / 2) ** 2)
        threshold = float(max(9, 20 * alpha - 6) + max(0, beta - 3))
        return (
            width if self.beam_width is None else self.beam_width,
            threshold if self.beam_threshold is None else self.beam_threshold,
        )

    def weights(self, beam_threshold: float) -> np.ndarray:
        """Returns the op's input `weights`."""
        bonus = BONUS_UNIT if self._has_bonuses_in_tables() else self.hotword_score
        values = self.alpha, self.beta, self.unknown_offset or 0, bonus, beam_threshold
        return np.minimum(np.array(values, np.float64), LARGEST_WEIGHT)

    def worths(self) -> dict[str, np.ndarray]:
        """Returns the op's arguments that say how many times that bonus each hotword gets."""
        bonuses = self.hotwords.values() if isinstance(self.hotwords, dict) else ()
        own, usual = np.array(list(map(_to_worth, bonuses)), np.int32), self.hotword_score
        usual = _to_worth(usual) if self._has_bonuses_in_tables() else 1
        return {"own_worths": own, "usual_worth": np.array(usual)}

    def needs_other_tables(self, changes: Mapping[str, Any]) -> bool:
        """Returns whether some changes go further than `with_search` can."""
        if isinstance(self.hotwords, dict) and "hotword_score" in changes:
            return True
        return not changes.keys() <= _OF_THE_SEARCH or any(
            (changes[name] is None) != (getattr(self, name) is None)
            for name in changes.keys() & _WEIGHTS_WITH_A_RULE
        )

    def with_tables(self, **changes: Any) -> "Settings":
        """Changes any arguments, and checks all again."""
        if "pattern" in changes:
            changes["pattern_syntax"] = "python"
        if "punctuation" in changes:
            changes["punctuation_takes_time"] = False
        of_vocabulary = {x: changes[x] for x in ("blank_index", "word_separator") if x in changes}
        if isinstance(changes.get("vocabulary"), Vocabulary):
            changes = {"blank_index": None, "word_separator": ...} | changes
        elif of_vocabulary and "vocabulary" not in changes:
            changes["vocabulary"] = with_changes(self.vocabulary, **of_vocabulary)
        return dataclasses.replace(self, **changes)

    def with_search(self, **changes: Any) -> "Settings":
        """Changes how the tables are searched, without checking a long lexicon again."""
        result = copy.copy(self)
        vars(result).update(changes)
        result._check_the_search()  # noqa: SLF001
        return result

    def _check_the_search(self) -> None:
        self.from_logits = None if self.from_logits is None else bool(self.from_logits)
        if self.beam_width is not None:
            self.beam_width = to_beam_width(self.beam_width)
        for name in *_WEIGHTS, "beam_threshold":
            setattr(self, name, _to_weight(name, getattr(self, name)))

    def _has_bonuses_in_tables(self) -> bool:
        return self.hotword_score is None or isinstance(self.hotwords, dict)

    def _read_hotwords(self, has_limits: bool) -> None:
        given: Any = () if self.hotwords is None else self.hotwords
        if not isinstance(given, Mapping):
            self.hotwords = _to_strings("hotwords", given, has_limits)
            return
        pairs = zip(_to_strings("hotwords", given.keys(), has_limits), given.values(), strict=True)
        self.hotwords = {
            word: _to_weight(f"The bonus of {word!r}", x, _LARGEST_OWN_BONUS) for word, x in pairs
        }
        _to_weight("Beside a dict, hotword_score", self.hotword_score, _LARGEST_OWN_BONUS)

    def _read_vocabulary(self) -> None:
        if not isinstance(self.blank_index, str | None):
            self.blank_index = to_index("blank_index", self.blank_index)
        if self.word_separator is not None and self.word_separator is not ...:
            self.word_separator = to_str("word_separator", self.word_separator)
        if not isinstance(self.vocabulary, Vocabulary):
            self.vocabulary = Vocabulary(
                self.vocabulary, blank_index=self.blank_index, word_separator=self.word_separator
            )
        ends: dict[Any, int] = {"prepend": 0, "append": -1}
        check_blank(self.vocabulary, ends.get(self.blank_index, self.blank_index))
        if self.word_separator not in (..., self.vocabulary.word_separator):
            raise ValueError(
                "word_separator differs from the vocabulary's. Give it only to the Vocabulary."
            )


def stored_settings(stored: dict[str, Any]) -> Settings:
    """Returns the settings that this or an earlier version stored."""
    fields = _stored.current_decoder(stored)
    vocabulary = stored_vocabulary(fields.pop("vocabulary"), Vocabulary)
    return Settings(vocabulary, **fields, has_limits=False)


def _to_strings(name: str, value: Any, has_limits: bool) -> tuple[str, ...]:
    entries = to_plain(value)
    if isinstance(entries, str | bytes | os.PathLike) or not isinstance(entries, Iterable):
        raise TypeError(
            f"{name} must be an iterable of strings, such as a list or an open file, but is "
            f"one {type(entries).__name__}."
        )
    if isinstance(entries, Mapping):
        raise TypeError(f"{name} must list strings, but is a dict, whose values would be lost.")
    what = f"Each entry of {name}"
    # The first line of a file may have kept its byte-order mark.
    strings = (to_str(what, entry).removeprefix("\ufeff") for entry in entries)
    return tuple(limited(name, strings) if has_limits else strings)


def _to_worth(bonus: float | None) -> int:
    return _NO_WORTH if bonus is None else round(bonus / BONUS_UNIT)


def _to_weight(name: str, value: Any, largest: float = LARGEST_WEIGHT) -> float | None:
    if value is None and name not in ("alpha", "beta"):
        return None
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, but is {value!r}.")
    number = float(value)
    if name == "beam_threshold":
        if math.isnan(number) or number < 0:
            raise ValueError(f"beam_threshold is {number}, but must be from 0 to inf.")
    elif not abs(number) <= largest:
        raise ValueError(f"{name} is {number}, but must lie within ±{largest:g}.")
    return number
