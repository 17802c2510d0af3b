"""Brings the settings that any version stored into today's form, once, as they are loaded.

No other code knows of versions. Where an old one behaved differently, a setting that is named for
the behaviour keeps it.
"""

from typing import Any

FORMAT = 4
"""Stored settings state this under "format". Up to version 0.3.0, they stated none."""

Stored = dict[str, Any]


def with_format(settings: Stored) -> Stored:
    return settings | {"format": FORMAT}


def current_vocabulary(stored: Stored) -> Stored:
    """Returns the fields of a vocabulary's `Description`."""
    fields = dict(stored)
    check_format(fields, "vocabulary")
    if fields.pop("format", None) is None:
        is_new = not fields.pop("is_old", False)  # Version 0.3.0 marked those of 0.2.0 so.
        adds_a_space = fields["kind"] in ("sentencepiece", "wordpiece", "words")
        fields |= {"has_byte_pieces": is_new, "knows_scripts": is_new}
        fields["dummy_space"] = "start" if adds_a_space else None
    return fields | {name: tuple(fields[name]) for name in ("classes", "hidden")}


def current_decoder(stored: Stored) -> Stored:
    """Returns the fields of a decoder's `Settings`, with the vocabulary still as it is stored."""
    fields = dict(stored)
    check_format(fields, "decoder")
    if fields.pop("format", None) is not None:
        return fields
    if isinstance(fields["vocabulary"], list):
        fields = _from_0_2_0(fields)
    fields["pattern_syntax"] = "rust" if fields.pop("pattern_is_rusts") else "python"
    return fields | {"punctuation_takes_time": True}


def _from_0_2_0(fields: Stored) -> Stored:
    """Returns them as version 0.3.0 would have stored them."""
    classes, separator = fields["vocabulary"], fields["word_separator"]
    blank = fields["blank_index"] % len(classes)
    # One entry of the list decided its kind.
    shown = [*classes[:blank], *classes[blank + 1 :]]
    kind = "wordpiece" if any(x.startswith("##") and x[2:] for x in shown) else "characters"
    kind = "sentencepiece" if any(x.startswith("▁") and x != separator for x in shown) else kind
    facts = {"blank_index": blank, "kind": kind, "word_separator": separator, "hidden": ()}
    return fields | {
        "vocabulary": {"classes": classes, **facts, "is_old": True},
        "language_model_unit": "word",
        "from_logits": True,
        "pattern_is_rusts": True,
    }


def check_format(fields: Stored, owner: str) -> None:
    if (stated := fields.get("format", FORMAT)) != FORMAT:
        raise ValueError(
            f"This {owner} was stored in format {stated}, by a later version. Upgrade the package."
        )
