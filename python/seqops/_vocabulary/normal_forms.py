"""Unicode's normal forms, in which "é" is one character or two."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterator, Set

import numpy as np

from seqops._vocabulary.pieces import Pieces, once_for_each

END_OF_FORMS = 0x30000
"""No later character has another form, or is an accent."""
_BLOCK = 128


def has_other_forms(pieces: Pieces) -> bool:
    """Returns whether a text that the vocabulary cannot spell might be spelt in another form."""
    return not pieces.in_bytes and not all(map(str.isascii, pieces.alphabet))


def in_the_vocabularys_form(text: str, pieces: Pieces) -> str:
    """Rewrites a text if it has a character that no class has."""
    if pieces.alphabet.issuperset(text.replace(" ", "")):
        return text
    forms, joins = rewriting_of(pieces)
    letters = "".join(forms.get(x, x) for x in unicodedata.normalize("NFC", text))
    runs = itertools.groupby(letters, lambda x: bool(unicodedata.combining(x)))
    text = "".join(x for _, run in runs for x in sorted(run, key=unicodedata.combining))
    for parts, letter in joins.items():
        text = text.replace(parts, letter)
    return text


@once_for_each
def rewriting_of(pieces: Pieces) -> tuple[dict[str, str], dict[str, str]]:
    """Returns what replaces the characters of NFC, and then the runs that become one letter again.

    Those are a few letters that NFC takes apart, such as Hindi's with a dot below.
    """
    joins = {unicodedata.normalize("NFC", x): x for x in sorted(pieces.alphabet)}
    needed = {x: y for x, y in joins.items() if len(x) > 1 and not pieces.alphabet >= set(x)}
    return other_forms(pieces.alphabet), needed


def other_forms(alphabet: Set[str]) -> dict[str, str]:
    """Returns how an alphabet can write the characters that it lacks, where it can."""
    parts = parts_of_characters()
    own = {parts[x]: x for x in sorted(alphabet & parts.keys())}
    forms = {}
    for character in sorted(parts.keys() - alphabet):
        base, marks = parts[character][0], parts[character][1:]
        # Any one mark may go with the base, as in Vietnamese alphabets that keep the tones apart.
        choices = [own.get(parts[character], character), base + marks]
        for i, mark in enumerate(marks):
            if base + mark in own:
                choices.insert(1, own[base + mark] + marks[:i] + marks[i + 1 :])
        for form in choices:
            if alphabet >= set(form) and unicodedata.normalize("NFD", form) == parts[character]:
                forms[character] = form
                break
    return forms


@functools.cache
def compositions() -> dict[tuple[str, str], str]:
    """Returns the pairs of characters that NFC makes one."""
    pairs = {}
    for character, parts in parts_of_characters().items():
        if len(parts) > 1 and unicodedata.is_normalized("NFC", character):
            pairs[unicodedata.normalize("NFC", parts[:-1]), parts[-1]] = character
    return pairs


@functools.cache
def parts_of_characters() -> dict[str, str]:
    """Returns the decomposed form of each character that has one."""
    decompose = functools.partial(unicodedata.normalize, "NFD")
    return {x: decompose(x) for x in changed_by(decompose, END_OF_FORMS)}


def changed_by(rule: Callable[[str], str], end: int) -> Iterator[str]:
    """Yields the characters before a code point that a rule changes.

    Most blocks have none, and one call of the rule shows that for a whole block.
    """
    for codes in np.arange(end, dtype=np.int32).reshape(-1, _BLOCK):
        block = codes.tobytes().decode("utf-32-le", "surrogatepass")
        if rule(block) != block:
            yield from (x for x in block if rule(x) != x)
