"""Reads a SentencePiece model, which is a protocol buffer, without the libraries of either."""

from collections.abc import Iterator
from typing import Any

from seqops._arguments import limited
from seqops._vocabulary.byte_tables import are_icefalls
from seqops._vocabulary.kinds import SPECIAL
from seqops._vocabulary.readers.arguments import MOST_CLASSES, Arguments

# The numbers that sentencepiece_model.proto gives to fields and to the types of pieces.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_TEXT, _TYPE = 1, 3
_UNKNOWN, _CONTROL = 2, 3
_WHITESPACE_AS_SUFFIX, _ADD_DUMMY_PREFIX = 24, 3

# The wire types of a protocol buffer.
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def read_sentencepiece(data: bytes) -> Arguments:
    hidden: list[int] = []
    specs: dict[int, dict[int, Any]] = {_TRAINER: {}, _NORMALIZER: {}}

    def names() -> Iterator[str]:
        index = 0
        for number, value in _fields(data):
            if number in specs:
                specs[number].update(_fields(value))
            elif number == _PIECES:
                piece = dict(_fields(value))
                name = piece[_TEXT].decode()
                if piece.get(_TYPE) in (_UNKNOWN, _CONTROL) or SPECIAL.fullmatch(name):
                    hidden.append(index)
                index += 1
                yield name

    try:
        classes = limited("vocabulary", names())
    except (AttributeError, LookupError, TypeError, UnicodeDecodeError):
        classes = []
    # The normalizer comes after the pieces, so a file that was cut short lacks it.
    if not classes or not specs[_NORMALIZER]:
        raise ValueError("The file is no SentencePiece model, or it is damaged.")
    return {
        "classes": classes,
        # icefall trains on text that stands for bytes, of which its model says nothing.
        "kind": None if are_icefalls(classes) else "sentencepiece",
        "hidden": hidden,
        "dummy_space": _dummy_space(specs),
    }


def _dummy_space(specs: dict[int, dict[int, Any]]) -> str | None:
    adds_one = specs[_NORMALIZER].get(_ADD_DUMMY_PREFIX, True)
    if not specs[_TRAINER].get(_WHITESPACE_AS_SUFFIX):
        return "start" if adds_one else None
    if not adds_one:
        raise ValueError(
            "The model has treat_whitespace_as_suffix without add_dummy_prefix, which `encode` "
            "cannot follow. To decode, give a list of its pieces, with kind='sentencepiece'."
        )
    return "end"


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Yields each field's number, and its integer or its bytes. Damage is a `LookupError`."""
    position = 0
    for _ in range(MOST_CLASSES):
        if position == len(message):
            return
        key, position = _varint(message, position)
        number, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            value, position = _varint(message, position)
            yield number, value
            continue
        if wire_type == _BYTES:
            size, position = _varint(message, position)
        else:
            size = _FIXED_SIZES[wire_type]
        position += size
        if position > len(message):
            raise IndexError
        yield number, message[position - size : position]
    raise ValueError(f"The file is too large: it may have at most {MOST_CLASSES} values.")


def _varint(message: bytes, start: int) -> tuple[int, int]:
    """Returns an integer, which has 7 bits in each of up to 10 bytes, and the position after it."""
    value = 0
    for i in range(10):
        value |= (message[start + i] & 0x7F) << 7 * i
        if message[start + i] < 0x80:
            return value, start + i + 1
    raise IndexError
