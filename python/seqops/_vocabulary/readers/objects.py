"""Reads the tokenizers of Transformers, tokenizers, SentencePiece and KerasHub."""

import json
from typing import Any

from seqops._vocabulary.kinds import SPECIAL
from seqops._vocabulary.readers.arguments import Arguments
from seqops._vocabulary.readers.sentencepiece_model import read_sentencepiece
from seqops._vocabulary.readers.tokenizer_json import read_tokenizer_json


def read_tokenizer(tokenizer: Any) -> Arguments:
    """Goes by what an object can do, since its library may not be installed here."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if hasattr(backend, "to_str"):
        return read_tokenizer_json(json.loads(backend.to_str()))
    if hasattr(tokenizer, "serialized_model_proto"):
        return read_sentencepiece(tokenizer.serialized_model_proto())
    if isinstance(getattr(tokenizer, "proto", None), bytes):  # KerasHub's SentencePiece.
        return read_sentencepiece(tokenizer.proto)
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
