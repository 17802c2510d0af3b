"""Makes a decoder's tables. The library does that for the words: see tf_ops/ops/text/tables."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from seqops import _native
from seqops._ngram.table import MARKERS, Table
from seqops._text.hotwords import to_list
from seqops._text.letters import folding_of, letter_tables
from seqops._text.model_unit import token_arguments
from seqops._text.settings import Settings
from seqops._vocabulary.pieces import Pieces, to_codes
from seqops._vocabulary.scripts import IDEOGRAPHS, NO_SPLITS, SPLITS_UNSPACED_SCRIPTS
from seqops._vocabulary.texts import WHITE_SPACE

Refuse = Callable[[str], None]


def make_tables(
    settings: Settings, pieces: Pieces, model: Table | None, is_strict: bool
) -> dict[str, np.ndarray]:
    """Returns the search's inputs and attributes, and the `word_splits` of its results.

    If `is_strict`, a setting that would not do what it says is an error.
    """

    def refuse(problem: str) -> None:
        if is_strict:
            raise ValueError(problem)

    folding = folding_of(settings, pieces)
    letters = set(folding.fold("".join(pieces.alphabet)))
    of_tokens = model and token_arguments(settings, pieces, folding, model)
    model = None if of_tokens else model
    words = model.words if model else []
    texts = {
        "model_words": folding.fold("\n".join(x.strip(settings.word_ends) or " " for x in words)),
        "lexicon": folding.to_words(" ".join(settings.lexicon or ()), settings.word_ends),
    }
    # Chinese that was cut into words with spaces stays so, where the vocabulary can write them.
    runs = len(re.findall(f"(?m)^[{IDEOGRAPHS}]{{2}}", texts["model_words"]))
    splits = NO_SPLITS if 10 * runs > len(words) and " " in pieces.alphabet else pieces.splits
    # A lexicon or a hotword must match any run of Thai letters, and so sees each as a word. But a
    # language model counts words, so beside one that is left to texts that can have no space.
    has_lists = settings.lexicon is not None or bool(settings.hotwords)
    matches_runs = not model and (not of_tokens or (has_lists and " " not in pieces.alphabet))
    tables = letter_tables(settings, pieces, folding, refuse) | {
        "splits": np.array(SPLITS_UNSPACED_SCRIPTS if splits and matches_runs else splits),
        "ignore_case": np.array(settings.ignore_case),
        "own_hotwords": to_list(settings.hotwords),
        **settings.worths(),
        "folding": folding.table(
            None if pieces.in_bytes else letters,
            "".join(WHITE_SPACE) + settings.word_ends,
            settings.edges,
        ),
    }
    arguments: dict[str, Any] = {
        **{name: to_codes(text) for name, text in texts.items()},
        **{name: table for name, table in tables.items() if name != "pattern"},
        "language_model": model.cells if model else np.zeros(0, np.int32),
        "class_is_word": pieces.class_is_word,
        "in_bytes": pieces.in_bytes,
        "has_lexicon": settings.lexicon is not None,
        "scores_unknown": settings.unknown_offset is None,
        "skips_unspellable": not is_strict,
    }
    call = _native.Call("WordTables", arguments)
    tables |= _native.functions().collect("word_tables", call)
    if not settings.ignore_case:
        _check_case(refuse, letters, "lexicon", set(texts["lexicon"].split()), most_lost=0)
        model_words = set(texts["model_words"].split()) - MARKERS
        _check_case(refuse, letters, "language model", model_words, len(model_words) // 20)
        _check_capitals(refuse, letters, "".join(model_words))
    return tables | (of_tokens or {}) | {"word_splits": np.array(splits)}


def _check_case(
    refuse: Refuse, letters: set[str], source: str, words: set[str], most_lost: int
) -> None:
    """Refuses to lose words only because the vocabulary has their letters in the other case."""
    wrong = {x for x in set("".join(words)) - letters if x.swapcase() in letters}
    candidates = (word for word in words if not wrong.isdisjoint(word)) if wrong else ()
    lost = sorted(word for word in candidates if not {word.lower(), word.upper()} - {word} & words)
    if len(lost) > most_lost:
        refuse(
            f"The vocabulary cannot spell {len(lost)} of the {source}'s {len(words)} words in "
            f"their case, such as {' or '.join(map(repr, lost[:3]))}. Set ignore_case=True."
        )


def _check_capitals(refuse: Refuse, letters: set[str], model_text: str) -> None:
    capitals = set(filter(str.isupper, set(model_text))) if model_text.isupper() else set()
    if 2 * sum(x.lower() in letters for x in capitals) > len(capitals):
        refuse(
            "The language model is all in capitals, but the vocabulary also has small letters, so "
            "the model would turn them into capitals. Set ignore_case=True."
        )
