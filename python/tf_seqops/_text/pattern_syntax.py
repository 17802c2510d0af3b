"""Rewrites a Python regular expression in a form that no other engine can misread.

Engines differ over much: `\\w`, case, nested sets, `{1, 2}`. So Python's own parser reads the
pattern, and Python's own matcher says which letters each of its sets holds. What is left is
sequences, choices and repeats of plain sets.
"""

import importlib
import re
import sys
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from tf_seqops._vocabulary.normal_forms import other_forms
from tf_seqops._vocabulary.pieces import to_codes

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
    composed, forms = _compose(pattern, letters)
    try:
        tree = _parser.parse(composed)
        writer = _Writer(pattern, alphabet, letters, forms, {})
        parts = writer.write(tree, tree.state.flags)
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
    """Version 0.2.0 gave a pattern to Rust's engine, so those that it stored keep that meaning."""
    line = re.sub(r"\\.", lambda m: {r"\A": "^", r"\Z": "$"}.get(m[0], m[0]), pattern)
    ends_any_comment = "\n" * bool(re.compile(pattern).flags & re.VERBOSE)
    return PlainPattern(line + ends_any_comment, alphabet)


def _compile(node: Any, flags: int) -> Any:
    return _compiler.compile(_parser.SubPattern(_parser.State(), [node]), flags)


def _compose(pattern: str, letters: str) -> tuple[str, dict[str, str]]:
    """Makes one character of each letter with accents, so that a set or a repeat takes it whole.

    Also returns how else the letters may spell such characters.
    """
    alphabet = set(letters)
    joined = set(unicodedata.normalize("NFC", pattern)) - set(pattern)
    parts = {x: unicodedata.normalize("NFD", x) for x in joined}
    for character in sorted(parts, key=lambda x: -len(parts[x])):
        pattern = pattern.replace(parts[character], character)
    return pattern, {x: y for x, y in parts.items() if alphabet >= set(y)} | other_forms(alphabet)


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

    def _write_other_forms(self, node: Any, flags: int) -> list[str]:
        """Returns a choice for each form of a character that a set names, or has in a range."""
        items = node[1] if node[0].name == "IN" else [node]
        named = [item for item in items if item[0].name in ("LITERAL", "RANGE")]
        if not (self.forms and named) or items[0][0].name == "NEGATE":
            return []
        parts = []
        for character in _compile((_parser.IN, named), flags).findall("".join(self.forms)):
            spelling = [(_parser.LITERAL, ord(letter)) for letter in self.forms[character]]
            parts += ["|", *(self._write_set(letter, flags) for letter in spelling)]
        return parts

    def _write_node(self, node: Any, flags: int) -> list[str]:
        kind, value = node[0].name, node[1]
        kind = value.name if kind == "AT" else kind
        if kind in _ANCHORS:
            return [_ANCHORS[kind]]
        if kind in ("ANY", "IN", "LITERAL", "NOT_LITERAL"):
            return ["(?:", self._write_set(node, flags), *self._write_other_forms(node, flags), ")"]
        if kind == "SUBPATTERN":
            _, added, removed, inner = value
            flags &= ~(re.ASCII | re.UNICODE) if added & (re.ASCII | re.UNICODE) else ~0
            return self.write(inner, (flags | added) & ~removed)
        if kind == "BRANCH":
            choices = [part for choice in value[1] for part in ["|", *self.write(choice, flags)]]
            return ["(?:", *choices[1:], ")"]
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, inner = value
            counts = f"{{{least},{'' if most == _parser.MAXREPEAT else most}}}"
            return ["(?:", *self.write(inner, flags), f"){counts}"]
        raise ValueError(
            f"pattern {self.pattern!r} has {_REFUSED.get(kind, kind)}, which the decoder cannot "
            "follow."
        )
