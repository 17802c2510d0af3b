"""Searches a transducer under a decoder's language model, lexicon, pattern and hotwords."""

from typing import Any

from seqops._text.search import punctuation_argument
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text.guide import guided_search
from tf_seqops._text.search import TensorSearch
from tf_seqops._text.transcripts import Transcripts, transcripts_of
from tf_seqops._transducer.model import Model
from tf_seqops._vocabulary.texts import spell


def transduce(search: TensorSearch, model: Model, width: int, hotwords: Any) -> Transcripts:
    found = guided_search(search, model, width, hotwords)
    with on_the_cpu():
        spelt = spell(
            found.tokens,
            search.pieces,
            token_starts=found.starts,
            token_ends=found.ends,
            token_probabilities=found.probabilities,
            splits=search.plain.splits,
            class_is_word=search.pieces.class_is_word,
            **punctuation_argument(search.plain.marks),
        )
        return transcripts_of(spelt, found.scores)
