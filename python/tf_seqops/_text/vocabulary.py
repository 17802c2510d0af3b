"""Turns a vocabulary into the pieces that tf_ops/ops/text/common/vocabulary.h describes."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from tf_seqops._text.settings import Settings

SPACES = " \t\n\v\f\r"
WILDCARD = "\uffff"
"""Stands for the wildcard in the texts that the ops take. It is no character."""

NO_SEPARATOR = (
    "No class ends a word, so each text would be one word. Set word_separator to the class that "
    "does, such as '|', or to None if each class is a word."
)

_STARTS_WORD, _CONTINUES_WORD = "▁", "##"


class Vocabulary:
    """What each class spells, and what follows from that about words."""

    def __init__(
        self,
        settings: Settings,
    ) -> None:
        classes = list(settings.vocabulary)
        self.blank = settings.blank_index % len(classes)
        others = classes[: self.blank] + classes[self.blank + 1 :]
        separator = settings.word_separator
        starts = any(name.startswith(_STARTS_WORD) and name != separator for name in others)
        continues = not starts and any(map(_continues_word, others))
        self.marks_words = starts or continues
        self.class_is_word = separator is None and not self.marks_words
        if separator not in (None, " ", *others):
            raise ValueError(f"word_separator is {separator!r}, which is not in the vocabulary.")
        if any(WILDCARD in name for name in others):
            raise ValueError("The vocabulary holds U+FFFF, which is no character.")

        def to_piece(name: str) -> str:
            if name == separator:
                return " "
            if starts:
                name = name.replace(_STARTS_WORD, " ")
            elif continues and name:
                name = name[2:] if _continues_word(name) else f" {name}"
            return re.sub(f"[{SPACES}]+", " ", name)

        self.pieces = [to_piece(name) if i != self.blank else "" for i, name in enumerate(classes)]
        letters = set("".join(self.pieces))
        self.ends_words = self.class_is_word or not letters.isdisjoint(" " + settings.punctuation)
        if not self.ends_words and "|" in others:
            settings.refuse(NO_SEPARATOR)
        self.alphabet = [" ", *sorted(letters - {" "})]
        self.fold: Callable[[str], str] = str.casefold if settings.ignore_case else str
        self._punctuation = settings.punctuation
        self._word_ends = re.compile(f"[{SPACES}{re.escape(settings.punctuation)}]+")
        # The parts of the pieces from which words are made.
        self._parts = {part for piece in self.pieces for part in self.split(piece)}
        self._single_parts = {part for part in self._parts if len(part) == 1}
        self._letters_of_parts = set("".join(self._parts))
        self._longest_part = max(map(len, self._parts), default=0)

    def tables(self) -> dict[str, np.ndarray]:
        """Returns the inputs `letters`, `piece_limits` and `piece_order` of the ops."""
        rows = {
            letter: [
                ord(letter),
                letter in self._punctuation,
                column,
                *map(ord, self.fold(letter).ljust(3, "\0")),
            ]
            for column, letter in enumerate(self.alphabet, 1)
        }
        letters = [rows[letter] for letter in "".join(self.pieces)]
        tokens = [i for i in range(len(self.pieces)) if i != self.blank]
        return {
            "letters": np.array(letters, np.int32).reshape(-1, 6),
            "piece_limits": np.cumsum([len(piece) for piece in self.pieces], dtype=np.int32),
            "piece_order": np.array(sorted(tokens, key=self.pieces.__getitem__), np.int32),
        }

    def split(self, text: str) -> list[str]:
        """Returns the runs of letters between spaces and punctuation, as they are looked up."""
        return [self.fold(word) for word in self._word_ends.split(text) if word]

    def words_of(self, text: str) -> list[str]:
        """Returns the words that the language model would see in a text."""
        runs = self.split(text)
        if not self.class_is_word:
            return runs
        return [part for run in runs for part in self._spell(run) or list(run)]

    def can_spell(self, word: str) -> bool:
        """Returns whether a folded word can appear in a text."""
        if self.class_is_word:
            return word in self._parts
        if self._single_parts.issuperset(word):
            return True
        return self._letters_of_parts.issuperset(word) and bool(self._spell(word))

    def longest_piece_in(self, words: Iterable[str]) -> int:
        """Returns the most letters of any of these folded words that one class spells."""
        most = 1
        for word in words:
            for size in range(min(len(word), self._longest_part), most, -1):
                if any(word[i : i + size] in self._parts for i in range(len(word) - size + 1)):
                    most = size
                    break
        return most

    def _spell(self, run: str) -> list[str] | None:
        """Cuts a run of letters into parts, each as long as the rest allows."""
        ends = {len(run): len(run)}
        for start in reversed(range(len(run))):
            for end in range(min(len(run), start + self._longest_part), start, -1):
                if end in ends and run[start:end] in self._parts:
                    ends[start] = end
                    break
        if 0 not in ends:
            return None
        parts, start = [], 0
        while start < len(run):
            parts.append(run[start : ends[start]])
            start = ends[start]
        return parts


def _continues_word(name: str) -> bool:
    return name.startswith(_CONTINUES_WORD) and name != _CONTINUES_WORD
