"""Rewrites a Python regular expression in a form that no other engine can misread.

Engines differ over much: `\\w`, case, nested sets, `{1, 2}`. So Python's own parser reads the
pattern, and Python's own matcher says which letters each of its sets holds. What is left is
sequences, choices and repeats of plain sets.
"""

import importlib
import re
import sys
from typing import Any, NamedTuple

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
    symbols: str
    """The symbol of each letter of the alphabet."""


def to_plain(pattern: str, alphabet: str) -> PlainPattern:
    """Raises `ValueError` for what an automaton cannot do.

    Args:
        pattern: In the syntax of Python's `re`.
        alphabet: All letters that a text can have.
    """
    try:
        tree = _parser.parse(pattern)
        writer = _Writer(pattern, alphabet)
        parts = writer.write(tree, tree.state.flags)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"pattern {pattern!r} is no regular expression: {error}.") from None
    sets = list({part for part in parts if isinstance(part, frozenset)})
    kinds: dict[tuple[bool, ...], str] = {}
    symbols = {
        letter: kinds.setdefault(tuple(letter in s for s in sets), chr(_FIRST_SYMBOL + len(kinds)))
        for letter in alphabet
    }
    # A set may not be empty, so each also has a symbol of no letter.
    written = {s: f"[\ufffe{''.join(sorted({symbols[letter] for letter in s}))}]" for s in sets}
    expression = "".join(part if isinstance(part, str) else written[part] for part in parts)
    return PlainPattern(expression, "".join(symbols.values()))


def as_rust_reads_it(pattern: str, alphabet: str) -> PlainPattern:
    """Version 0.2.0 gave a pattern to Rust's engine, so those that it stored keep that meaning."""
    line = re.sub(r"\\.", lambda m: {r"\A": "^", r"\Z": "$"}.get(m[0], m[0]), pattern)
    ends_any_comment = "\n" * bool(re.compile(pattern).flags & re.VERBOSE)
    return PlainPattern(line + ends_any_comment, alphabet)


class _Writer(NamedTuple):
    pattern: str
    alphabet: str

    def write(self, nodes: Any, flags: int) -> list[str | frozenset[str]]:
        """Returns the syntax of a sequence, with the letters of each set in that set's place."""
        return [part for node in nodes for part in self._write_node(node, flags)]

    def _write_node(self, node: Any, flags: int) -> list[str | frozenset[str]]:
        kind, value = node[0].name, node[1]
        kind = value.name if kind == "AT" else kind
        if kind in _ANCHORS:
            return [_ANCHORS[kind]]
        if kind in ("ANY", "IN", "LITERAL", "NOT_LITERAL"):
            alone = _parser.SubPattern(_parser.State(), [node])
            return [frozenset(filter(_compiler.compile(alone, flags).fullmatch, self.alphabet))]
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
