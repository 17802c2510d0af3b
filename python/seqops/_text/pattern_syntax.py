"""Rewrites a Python regular expression in a form that no other engine can misread.

Engines differ over much: `\\w`, case, nested sets, `{1, 2}`. So Python's own parser reads the
pattern, and Python's own matcher says which letters each of its sets holds. What is left is
sequences, choices and repeats of plain sets.
"""

import collections
import contextlib
import importlib
import re
import sys
import unicodedata
from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from seqops._vocabulary.normal_forms import other_forms
from seqops._vocabulary.pieces import to_codes

# Python has no public name for the two halves of `re.compile`.
_MODULES = (
    ("re._parser", "re._compiler") if sys.version_info >= (3, 11) else ("sre_parse", "sre_compile")
)
_parser, _compiler = map(importlib.import_module, _MODULES)

_REFUSED = {
    "ASSERT": "a look-around",
    "ASSERT_NOT": "a look-around",
    "FAILURE": "a look-around",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat, such as ?+ or {2}+",
    "GROUPREF": "a back-reference",
    "GROUPREF_EXISTS": "a choice by a back-reference",
    "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B",
}
# No text has a line break, so the anchors of a line are those of the text.
_ANCHORS = {"AT_BEGINNING": "^", "AT_BEGINNING_STRING": "^", "AT_END": "$", "AT_END_STRING": "$"}
_FIRST_SYMBOL = 0x10000


class PlainPattern(NamedTuple):
    expression: str
    """Over the symbols, each of which stands for letters that the pattern cannot tell apart."""
    symbols: np.ndarray
    """The code point of the symbol of each letter of the alphabet."""


def to_plain(pattern: str, alphabet: np.ndarray) -> PlainPattern:
    """Raises `ValueError` for what an automaton cannot do.

    Args:
        pattern: In the syntax of Python's `re`.
        alphabet: The code points of all letters that a text can have.
    """
    letters = alphabet.tobytes().decode("utf-32-le")
    writer = _Writer(pattern, alphabet, letters, other_forms(set(letters)), {})
    try:
        trees = map(_parser.parse, _readings(pattern, letters))
        parts = _either([writer.write(tree, tree.state.flags) for tree in trees])
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"pattern {pattern!r} is no regular expression: {error}.") from None
    kinds = np.zeros(len(alphabet), np.int64)
    for holds in writer.sets.values():
        kinds = 2 * kinds + holds
        kinds = (np.cumsum(np.bincount(kinds) > 0) - 1)[kinds]
    # A set may not be empty, so each also has a symbol of no letter.
    written = {}
    for key, holds in writer.sets.items():
        symbols = _FIRST_SYMBOL + np.flatnonzero(np.bincount(kinds[holds]))
        written[key] = f"[\ufffe{''.join(map(chr, symbols))}]"
    return PlainPattern("".join(written.get(part, part) for part in parts), _FIRST_SYMBOL + kinds)


def as_rust_reads_it(pattern: str, alphabet: np.ndarray) -> PlainPattern:
    """Leaves the meaning of a pattern to Rust's engine, as a stored decoder may ask."""
    line = re.sub(r"\\.", lambda m: {r"\A": "^", r"\Z": "$"}.get(m[0], m[0]), pattern)
    ends_any_comment = "\n" * bool(re.compile(pattern).flags & re.VERBOSE)
    return PlainPattern(line + ends_any_comment, alphabet)


def _compile(node: Any, flags: int) -> Any:
    return _compiler.compile(_parser.SubPattern(_parser.State(), [node]), flags)


def _either(choices: list[list[str]]) -> list[str]:
    return ["(?:", *[part for choice in choices for part in ["|", *choice]][1:], ")"]


def _readings(pattern: str, letters: str) -> list[str]:
    """Joins each letter with its accents, unless the alphabet has them only apart."""
    joined = set(unicodedata.normalize("NFC", pattern)) - set(pattern)
    parts = {x: unicodedata.normalize("NFD", x) for x in joined}
    apart = {x for x in joined if all(letter in letters for letter in parts[x])}
    composed = pattern
    for character in sorted(parts, key=lambda x: -len(parts[x])):
        if character in letters or character not in apart:
            composed = composed.replace(parts[character], character)
    # If the alphabet also has them apart, the pattern may mean that too.
    if composed != pattern and apart == joined:
        with contextlib.suppress(re.error):
            return [composed, re.compile(pattern).pattern]
    return [composed]


class _Writer(NamedTuple):
    pattern: str
    alphabet: np.ndarray
    letters: str
    forms: dict[str, str]
    """Other spellings, which a set allows if it names their character."""
    sets: dict[str, np.ndarray]
    """For each set so far, which letters it holds."""

    def write(self, nodes: Any, flags: int) -> list[str]:
        """Returns the syntax of a sequence, with the key of each set in that set's place."""
        return [part for node in nodes for part in self._write_node(node, flags)]

    def _write_set(self, node: Any, flags: int) -> str:
        key = repr((node, flags))
        if key not in self.sets:
            others = to_codes(_compile(node, flags).sub("", self.letters))
            self.sets[key] = np.isin(self.alphabet, others, invert=True)
        return key

    def _other_forms(self, node: Any, flags: int) -> set[str]:
        """Returns those of the characters that a set names, or has in a range."""
        items = node[1] if node[0].name == "IN" else [node]
        named = [item for item in items if item[0].name in ("LITERAL", "RANGE")]
        if not named or items[0][0].name == "NEGATE":
            return set()
        characters = _compile((_parser.IN, named), flags).findall("".join(self.forms))
        return {self.forms[character] for character in characters}

    def _write_any_of(self, texts: Set[str], flags: int) -> list[str]:
        """Letters with the same continuations share a set, which keeps all of Hangul short."""
        rests, firsts = collections.defaultdict(set), collections.defaultdict(list)
        for text in sorted(filter(None, texts)):
            rests[text[0]].add(text[1:])
        for letter, rest in rests.items():
            firsts[frozenset(rest)].append((_parser.LITERAL, ord(letter)))
        choices = [
            [self._write_set((_parser.IN, letters), flags), *self._write_any_of(after, flags)]
            for after, letters in firsts.items()
        ]
        return _either(choices + [[]] * ("" in texts))

    def _write_node(self, node: Any, flags: int) -> list[str]:
        kind, value = node[0].name, node[1]
        kind = value.name if kind == "AT" else kind
        if kind in _ANCHORS:
            return [_ANCHORS[kind]]
        if kind in ("ANY", "IN", "LITERAL", "NOT_LITERAL"):
            own, others = [self._write_set(node, flags)], self._other_forms(node, flags)
            return _either([own, self._write_any_of(others, flags)]) if others else own
        if kind == "SUBPATTERN":
            _, added, removed, inner = value
            flags &= ~(re.ASCII | re.UNICODE) if added & (re.ASCII | re.UNICODE) else ~0
            return self.write(inner, (flags | added) & ~removed)
        if kind == "BRANCH":
            return _either([self.write(choice, flags) for choice in value[1]])
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, inner = value
            counts = f"{{{least},{'' if most == _parser.MAXREPEAT else most}}}"
            return ["(?:", *self.write(inner, flags), f"){counts}"]
        raise ValueError(
            f"pattern {self.pattern!r} has {_REFUSED.get(kind, kind)}, which the decoder cannot "
            "follow."
        )
