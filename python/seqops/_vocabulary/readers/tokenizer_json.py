"""Reads the tokenizer.json of Hugging Face's tokenizers."""

import re
from typing import Any

from seqops._arguments import limited
from seqops._vocabulary.blank import is_named_blank
from seqops._vocabulary.kinds import SPECIAL
from seqops._vocabulary.readers.arguments import Arguments, to_id

_Steps = list[dict[str, Any]]

# The first of these that a decoder has gives its kind. The last three only join the tokens.
_KINDS = {
    "ByteLevel": "byte_level",
    "Metaspace": "sentencepiece",
    "ByteFallback": "sentencepiece",
    "WordPiece": "wordpiece",
    "BPEDecoder": "suffix",
    "CTC": "characters",
    "Replace": "characters",
    "Fuse": "characters",
    "Strip": "characters",
}
_STANDARD_MARKS = {"replacement": "▁", "prefix": "##", "suffix": "</w>"}
_MARK = {"String": "▁"}


def read_tokenizer_json(content: dict[str, Any]) -> Arguments:
    model = content["model"]
    classes, hidden = _classes(model, content.get("added_tokens") or [])
    decoder = _steps(content.get("decoder"), "decoders")
    _refuse_unknown(decoder)
    # To replace the mark by a space is all that Metaspace does.
    decoder = [{"type": "Metaspace"} if _replaces_mark(step) else step for step in decoder]
    steps = {step["type"]: step for step in decoder}
    kind = next((kind for name, kind in _KINDS.items() if name in steps), None)
    if kind == "byte_level" and model.get("end_of_word_suffix") == "</w>":  # As CLIP's has.
        classes = [re.sub("</w>$", "Ġ", name) for name in classes]
    arguments = {
        "classes": classes,
        "kind": "words" if model.get("type") == "WordLevel" and kind is None else kind,
        "hidden": hidden,
        "tight_punctuation": steps.get("WordPiece", {}).get("cleanup", False),
    }
    if kind in ("characters", "sentencepiece", "byte_level"):
        arguments["dummy_space"] = "start" if _adds_a_prefix(content, kind) else None
    if kind == "characters":
        arguments["word_separator"] = " "
    if "Replace" in steps:
        arguments |= _replaced(classes, decoder, kind)
    if "CTC" in steps:
        arguments |= _of_ctc(steps["CTC"], classes, hidden)
    return arguments


def _classes(model: dict[str, Any], added: _Steps) -> tuple[list[str], list[int]]:
    """Returns the names, and the classes that spell nothing."""
    pieces = model.get("vocab")
    if not isinstance(pieces, dict | list):
        raise ValueError("The tokenizer's model has no vocab.")
    if isinstance(pieces, list):
        names = dict(enumerate(limited("vocabulary", (name for name, _ in pieces))))
    else:
        names = {to_id(name, pieces[name]): name for name in limited("vocabulary", pieces)}
    names |= {to_id(x["content"], x["id"]): x["content"] for x in added}
    if max(names, default=0) > 2 * len(names):
        raise ValueError(f"The tokenizer has {len(names)} tokens, but ids up to {max(names)}.")
    # An id that is left out gets a special token's name, since an empty one would be the blank's.
    classes = [names.get(i, f"<unused{i}>") for i in range(max(names, default=-1) + 1)]
    special = {token["id"] for token in added if token.get("special")} | {model.get("unk_id")}
    hidden = [
        i
        for i, name in enumerate(classes)
        if i in special or name == model.get("unk_token") or SPECIAL.fullmatch(name)
    ]
    return classes, hidden


def _steps(part: dict[str, Any] | None, key: str) -> _Steps:
    """Returns the steps of one part of the tokenizer, whose sequences may be nested."""
    if part and key in part:
        return [step for inner in part[key] for step in _steps(inner, key)]
    return [part] if part else []


def _refuse_unknown(decoder: _Steps) -> None:
    for step in decoder:
        marks = _STANDARD_MARKS | ({"content": " "} if step.get("type") == "Strip" else {})
        for name, mark in marks.items():
            if step.get(name, mark) != mark:
                raise ValueError(
                    f"The tokenizer's {name} is {step[name]!r}, and only {mark!r} is known."
                )
        if step.get("type") not in _KINDS:
            raise ValueError(f"The tokenizer's decoder {step.get('type')!r} is not known.")


def _replaces_mark(step: dict[str, Any]) -> bool:
    replacement = step.get("pattern", _MARK), step.get("content", " ")
    return step["type"] == "Replace" and replacement == (_MARK, " ")


def _replaced(classes: list[str], decoder: _Steps, kind: str | None) -> Arguments:
    """Follows the decoder's replacements, as far as each stays within one token."""
    is_joined, separator = False, " "
    for step in decoder:
        is_joined |= step["type"] == "Fuse"
        if step["type"] != "Replace":
            continue
        old, new = step["pattern"].get("String"), step["content"]
        if not old or (is_joined and old[1:]) or kind not in ("characters", "sentencepiece"):
            raise ValueError(
                f"The tokenizer's decoder replaces {step['pattern']}, which cannot be done for "
                "each token by itself. Give a list of what the classes spell."
            )
        if new == separator and [name for name in classes if old in name] == [old]:
            separator = old  # It keeps its name, by which a language model may know it.
        else:
            classes = limited("vocabulary", (name.replace(old, new) for name in classes))
    return {"classes": classes, "word_separator": separator}


def _of_ctc(step: dict[str, Any], classes: list[str], hidden: list[int]) -> Arguments:
    separator, pad = step.get("word_delimiter_token", "|"), step.get("pad_token")
    arguments: Arguments = {"word_separator": separator if separator in classes else " "}
    if pad in classes:
        arguments["hidden"] = [*hidden, classes.index(pad)]
        if not any(map(is_named_blank, classes)):
            arguments["blank_index"] = classes.index(pad)
    return arguments


def _adds_a_prefix(content: dict[str, Any], kind: str) -> bool:
    """Returns whether the tokenizer puts a space, or its mark, before a text."""
    normalizer = _steps(content.get("normalizer"), "normalizers")
    if any(step.get("prepend") for step in normalizer):
        return True
    steps = _steps(content.get("pre_tokenizer"), "pretokenizers")
    if kind == "byte_level":
        return any(step.get("add_prefix_space") for step in steps)
    # The decoder's Metaspace has the same settings, for a file that has no other.
    return next(
        (
            step.get("add_prefix_space", True) and step.get("prepend_scheme") != "never"
            for step in steps or _steps(content.get("decoder"), "decoders")
            if step.get("type") == "Metaspace"
        ),
        False,
    )
