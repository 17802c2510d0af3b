"""Reads a vocabulary from the files and the objects of tokenizers.

Each reader returns the arguments of a `Vocabulary`, as far as its source states them.
"""

import csv
import json
import re
from pathlib import Path
from typing import Any

from google.protobuf import empty_pb2, message, unknown_fields

from tf_seqops._vocabulary.kinds import SPECIAL

Arguments = dict[str, Any]

_MOST_BYTES = 2**28
_DECODERS = {
    **dict.fromkeys(["Metaspace", "ByteFallback", "Replace"], "sentencepiece"),
    **{"ByteLevel": "byte_level", "WordPiece": "wordpiece", "BPEDecoder": "suffix"},
    "CTC": "characters",
}
_STANDARD_MARKS = {"replacement": "▁", "prefix": "##", "suffix": "</w>"}


def read_file(path: Path) -> Arguments:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise ValueError(f"A vocabulary's file may have at most {_MOST_BYTES} bytes.")
    if path.suffix.lower() == ".model":
        return _of_sentencepiece(data)
    text = data.decode("utf-8-sig")
    if not text.strip():
        raise ValueError("The file is empty.")
    if "\0" in text[:2]:
        raise ValueError("The file is not in UTF-8.")
    if path.suffix.lower() != ".json" and not re.match(r'\s*[{\[]\s*".+"\s*[:,]', text):
        return {"classes": _of_lines(re.split("\r\n|\r|\n", text))}
    try:
        content = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"The file is not JSON: {error}.") from None
    is_tokenizer = isinstance(content, dict) and isinstance(content.get("model"), dict)
    return _of_tokenizer_json(content) if is_tokenizer else {"classes": content}


def read_tokenizer(tokenizer: Any) -> Arguments:
    """Goes by what an object can do, since its library may not be installed here."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if hasattr(backend, "to_str"):
        return _of_tokenizer_json(json.loads(backend.to_str()))
    if hasattr(tokenizer, "serialized_model_proto"):
        return _of_sentencepiece(tokenizer.serialized_model_proto())
    if isinstance(getattr(tokenizer, "proto", None), bytes):  # KerasHub's SentencePiece.
        return _of_sentencepiece(tokenizer.proto)
    if hasattr(tokenizer, "get_vocab"):
        return _of_plain_transformers(tokenizer)
    if not hasattr(tokenizer, "id_to_token"):
        raise TypeError(
            "tokenizer must be one of Transformers, tokenizers, SentencePiece or KerasHub, but is "
            f"{type(tokenizer).__name__}. Of a processor, give its attribute `tokenizer`."
        )
    classes = [tokenizer.id_to_token(i) for i in range(tokenizer.vocabulary_size())]
    kinds = {"merges": "byte_level", "suffix_indicator": "wordpiece"}
    return {
        "classes": classes,
        "kind": next((kinds[x] for x in kinds if hasattr(tokenizer, x)), None),
    }


def _of_plain_transformers(tokenizer: Any) -> Arguments:
    ids, separator = tokenizer.get_vocab(), getattr(tokenizer, "word_delimiter_token", None)
    hidden = {*tokenizer.all_special_tokens, *filter(SPECIAL.fullmatch, ids)} & ids.keys()
    arguments = {"classes": ids, "hidden": [ids[name] for name in hidden]}
    if hasattr(tokenizer, "phone_delimiter_token"):
        return arguments | {"blank_index": tokenizer.pad_token_id, "kind": "words"}
    if separator not in ids:
        return arguments
    if getattr(tokenizer, "do_lower_case", False):
        arguments["classes"] = [name.lower() for name in sorted(ids, key=ids.get)]
    stated = {"blank_index": tokenizer.pad_token_id, "word_separator": separator}
    return arguments | stated | {"kind": "characters"}


def _of_tokenizer_json(content: dict[str, Any]) -> Arguments:
    model, added = content["model"], content.get("added_tokens") or []
    pieces = model.get("vocab")
    if not isinstance(pieces, dict | list):
        raise ValueError("The tokenizer's model has no vocab.")
    if isinstance(pieces, list):
        names = dict(enumerate(name for name, _ in pieces))
    else:
        names = {i: name for name, i in pieces.items()}
    names |= {token["id"]: token["content"] for token in added}
    if max(names, default=0) > 2 * len(names):
        raise ValueError(f"The tokenizer has {len(names)} tokens, but ids up to {max(names)}.")
    # An id that is left out spells nothing.
    classes = [names.get(i, "") for i in range(max(names, default=-1) + 1)]
    hidden = [x["id"] for x in added if x.get("special") or SPECIAL.fullmatch(x["content"])]
    hidden += [
        i for i, name in names.items() if name == model.get("unk_token") or i == model.get("unk_id")
    ]
    decoder = content.get("decoder") or {}
    steps = {step.get("type"): step for step in decoder.get("decoders", [decoder])}
    kind = next((kind for name, kind in _DECODERS.items() if name in steps), None)
    kind = "byte_level" if "ByteLevel" in steps else kind
    for name, mark in _STANDARD_MARKS.items():
        if other := {step.get(name, mark) for step in steps.values()} - {mark}:
            raise ValueError(
                f"The tokenizer's {name} is {other.pop()!r}, and only {mark!r} is known."
            )
    if kind == "byte_level" and model.get("end_of_word_suffix") == "</w>":  # As CLIP's has.
        classes = [re.sub("</w>$", "Ġ", name) for name in classes]
    return {
        "classes": classes,
        "kind": "words" if model.get("type") == "WordLevel" and kind is None else kind,
        "hidden": hidden,
        "tight_punctuation": steps.get("WordPiece", {}).get("cleanup", False),
        "word_separator": steps.get("CTC", {}).get("word_delimiter_token", ...),
    }


def _of_sentencepiece(data: bytes) -> Arguments:
    """Field 1 of the model holds the pieces. Their field 1 is the text, and 3 the type."""

    def fields_of(encoded: bytes) -> Any:
        return unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(encoded))

    try:
        entries = (field.data for field in fields_of(data) if field.field_number == 1)
        pieces = [{field.field_number: field.data for field in fields_of(x)} for x in entries]
        classes = [piece[1].decode() for piece in pieces]
    except (message.DecodeError, AttributeError, KeyError, TypeError):
        raise ValueError("The file is no SentencePiece model, or it is damaged.") from None
    unknown_or_control = 2, 3
    hidden = [
        i
        for i, piece in enumerate(pieces)
        if piece.get(3) in unknown_or_control or SPECIAL.fullmatch(classes[i])
    ]
    return {"classes": classes, "kind": "sentencepiece", "hidden": hidden}


def _of_lines(lines: list[str]) -> list[str] | dict[str, int]:
    """Each line has a token, and in all or none of them its id or SentencePiece's score follows."""
    filled = {
        number: line.rstrip(" \t") for number, line in enumerate(lines, 1) if line.strip(" \t")
    }

    def most_end_in(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, x)) for x in filled.values()) > len(filled)

    if most_end_in(r"\t-\d[\d.e+-]*$"):
        return [line.partition("\t")[0] for line in filled.values()]
    separator = next((x for x in ("[ \t]", ",", ";") if most_end_in(rf'{x}"?\d+"?$')), None)
    if separator is None:
        return _without_ids(lines)
    ids: dict[str, int] = {}
    for number, line in filled.items():
        if len(separator) > 1:
            token, index = line.rstrip("0123456789"), re.split(separator, line)[-1]
            token = token.strip(" \t") or " "
        else:
            *parts, index = next(csv.reader([line], delimiter=separator))
            token = separator.join(parts)
        if not (token and index.isascii() and index.isdigit()) or token in ids:
            raise ValueError(f"Line {number}, {line[:60]!r}, is not a new token and its id.")
        ids[token] = int(index)
    return ids


def _without_ids(lines: list[str]) -> list[str]:
    """A line's number is its id, so no line may be skipped on a guess."""
    tokens = [line if line == " " else line.strip(" \t") for line in lines]
    while not tokens[-1]:
        tokens.pop()
    for number, token in enumerate(tokens, 1):
        if not token or (token == " " and tokens.index(token) < number - 1):
            raise ValueError(
                f"Line {number} is empty, so the ids after it are unclear. Remove it, or if it is "
                "the blank, write <blank> there."
            )
        if token != " " and re.search("[ \t]", token):
            raise ValueError(f"Line {number}, {token[:60]!r}, is more than a token.")
    return tokens
