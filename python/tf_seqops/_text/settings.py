"""Checks the arguments of a `TextDecoder`, and keeps them in a form that JSON can hold."""

import copy
import dataclasses
import itertools
import math
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import tensorflow as tf

from tf_seqops._arguments import convert
from tf_seqops._arguments.limits import BONUS_UNIT, LARGEST_WEIGHT, LONGEST_ENTRY

# The characters of a whole list, counting one more for each entry.
_MOST_CHARACTERS = {"vocabulary": 2**22, "hotwords": 2**22, "lexicon": 2**25}

_WEIGHTS = "alpha", "beta", "unknown_offset", "hotword_score"
# What the op gets for `None`. The rule itself is then in its tables and attributes.
_WEIGHTS_WITH_A_RULE = {"unknown_offset": 0.0, "hotword_score": BONUS_UNIT}
# The tables do not depend on these.
_OF_THE_SEARCH = {*_WEIGHTS, "beam_width", "beam_threshold", "from_logits"}


@dataclasses.dataclass
class Settings:
    """All arguments but the language model."""

    vocabulary: tuple[str, ...]
    blank_index: int
    word_separator: str | None
    punctuation: str
    alpha: float
    beta: float
    unknown_offset: float | None
    ignore_case: bool
    lexicon: tuple[str, ...] | None
    pattern: str | None
    hotwords: tuple[str, ...]
    hotword_score: float | None
    beam_width: int | None
    beam_threshold: float | None
    # Version 0.2.0 stored neither of these, and behaved as their defaults do.
    from_logits: bool | None = True
    pattern_is_rusts: bool = True
    was_stored: bool = dataclasses.field(default=False, compare=False)

    def __post_init__(self) -> None:
        self.blank_index = convert.to_index("blank_index", self.blank_index)
        self.vocabulary = self._limited(
            "vocabulary", _to_vocabulary(self.vocabulary, self.blank_index)
        )
        for name in "word_separator", "pattern":
            if getattr(self, name) is not None:
                setattr(self, name, convert.to_str(name, getattr(self, name)))
        self.punctuation = convert.to_str("punctuation", self.punctuation)
        self.ignore_case = bool(self.ignore_case)
        if self.lexicon is not None:
            self.lexicon = self._limited("lexicon", _to_strings("lexicon", self.lexicon))
        hotwords = () if self.hotwords is None else _to_strings("hotwords", self.hotwords)
        self.hotwords = self._limited("hotwords", hotwords)
        self._check_the_search()

    def refuse(self, problem: str) -> None:
        """Raises for a setting that would not do what it says. What was stored still opens."""
        if not self.was_stored:
            raise ValueError(problem)

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "was_stored"}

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
        given = {name: getattr(self, name) for name in _WEIGHTS}
        values = [_WEIGHTS_WITH_A_RULE[name] if x is None else x for name, x in given.items()]
        return np.minimum([*values, beam_threshold], LARGEST_WEIGHT)

    def needs_other_tables(self, changes: Mapping[str, Any]) -> bool:
        """Returns whether some changes go further than `with_search` can."""
        return not changes.keys() <= _OF_THE_SEARCH or any(
            (changes[name] is None) != (getattr(self, name) is None)
            for name in changes.keys() & _WEIGHTS_WITH_A_RULE.keys()
        )

    def with_tables(self, **changes: Any) -> "Settings":
        """Changes any arguments, and checks all again."""
        if "pattern" in changes:
            changes["pattern_is_rusts"] = False
        return Settings(**self.as_dict() | changes)

    def with_search(self, **changes: Any) -> "Settings":
        """Changes how the tables are searched, without checking a long lexicon again."""
        result = copy.copy(self)
        vars(result).update(changes)
        result._check_the_search()  # noqa: SLF001
        return result

    def _check_the_search(self) -> None:
        self.from_logits = None if self.from_logits is None else bool(self.from_logits)
        if self.beam_width is not None:
            self.beam_width = convert.to_beam_width(self.beam_width)
        for name in *_WEIGHTS, "beam_threshold":
            setattr(self, name, _to_weight(name, getattr(self, name)))

    def _limited(self, name: str, entries: Iterable[str]) -> tuple[str, ...]:
        """Reads no further than the limit, so that even an endless list is refused quickly."""
        kept, room = [], _MOST_CHARACTERS[name]
        for entry in entries:
            room -= len(entry) + 1
            if room < 0:
                self.refuse(f"{name} may have at most {_MOST_CHARACTERS[name]} characters in all.")
            # A line of a lexicon may have any number of words.
            if len(entry) > LONGEST_ENTRY and name != "lexicon":
                self.refuse(
                    f"{name} has an entry of {len(entry)} characters, but the limit is "
                    f"{LONGEST_ENTRY}."
                )
            kept.append(entry)
        return tuple(kept)


def _to_vocabulary(value: Any, blank_index: int) -> Iterable[str]:
    if isinstance(value, Mapping):  # As a tokenizer gives it.
        if set(value.values()) != set(range(len(value))):
            raise ValueError("A dict as vocabulary must map its strings to 0, 1, 2 and so on.")
        value = sorted(value, key=value.__getitem__)
    if isinstance(value, Set | bytes) or not isinstance(value, Iterable):
        raise TypeError(
            f"vocabulary must list a string for each class, but is {type(value).__name__}."
        )
    entries = tf.get_static_value(value) if tf.is_tensor(value) else value
    names = list(itertools.islice(entries, _MOST_CHARACTERS["vocabulary"] + 1))
    if not -len(names) <= blank_index < len(names):
        raise ValueError(f"blank_index is {blank_index}, but vocabulary has {len(names)} classes.")
    names[blank_index] = names[blank_index] if isinstance(names[blank_index], str | bytes) else ""
    return (convert.to_str("Each entry of vocabulary", name) for name in names)


def _to_strings(name: str, value: Any) -> Iterable[str]:
    if isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable):
        raise TypeError(
            f"{name} must be an iterable of strings, such as a list or an open file, but is one "
            f"{type(value).__name__}."
        )
    if isinstance(value, Mapping):
        raise TypeError(f"{name} must list strings, but is a dict, whose values would be lost.")
    entries = tf.get_static_value(value) if tf.is_tensor(value) else value
    what = f"Each entry of {name}"
    # The first line of a file may have kept its byte-order mark.
    return (convert.to_str(what, entry).removeprefix("\ufeff") for entry in entries)


def _to_weight(name: str, value: Any) -> float | None:
    if value is None and name not in ("alpha", "beta"):
        return None
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, but is {value!r}.")
    number = float(value)
    if name == "beam_threshold":
        if math.isnan(number) or number < 0:
            raise ValueError(f"beam_threshold is {number}, but must be from 0 to inf.")
    elif not abs(number) <= LARGEST_WEIGHT:
        raise ValueError(f"{name} is {number}, but must lie within ±{LARGEST_WEIGHT:g}.")
    return number
