"""Tells a language model of tokens from one of words, and finds each class among its words."""

import re

import numpy as np

from seqops._ngram.table import MARKERS, Table
from seqops._text.folding import Folding
from seqops._text.settings import Settings
from seqops._vocabulary.kinds import MARKS
from seqops._vocabulary.pieces import Pieces
from seqops._vocabulary.scripts import IDEOGRAPHS

_NAMES_OF_THE_SPACE = "|", "<space>", "▁", "_", "<sp>"
_NEMOS_OFFSET = 100
# A model fits if this share of its words, by their probabilities, are classes.
_LEAST_FIT = 0.9
# No model of real words has this many, and each only one letter.
_FEWEST_LETTERS = 20


def token_arguments(
    settings: Settings, pieces: Pieces, folding: Folding, model: Table
) -> dict[str, np.ndarray] | None:
    """Returns the search's arguments for a model of tokens, or `None` for one of words."""
    if settings.language_model_unit == "word":
        return None
    words = {word: i for i, word in enumerate(model.words) if word not in MARKERS}
    log_probs = model.level(0).log_probs.astype(np.float64).clip(-99)
    weights = np.zeros(len(log_probs))
    weights[list(words.values())] = 10 ** log_probs[list(words.values())]

    def fit_of(ids: np.ndarray) -> float:
        return float(weights[np.unique(ids[ids > 0])].sum() / (weights.sum() or 1))

    ids = _by_name(words, pieces, folding)
    is_asked = settings.language_model_unit == "token"
    if fit_of(ids) < _LEAST_FIT and _is_nemos(words, pieces):
        ids = np.array([words.get(chr(_NEMOS_OFFSET + i), 0) for i in range(len(ids))], np.int32)
    elif not (is_asked or _looks_like_tokens(words, ids, pieces, fit_of(ids) >= _LEAST_FIT)):
        return None
    if fit_of(ids) < _LEAST_FIT:
        known = set(ids.tolist())
        others = sorted(
            (x for x in words if words[x] not in known), key=lambda x: -weights[words[x]]
        )
        raise ValueError(
            f"The language model is one of tokens, but {len(others)} of its {len(words)} are no "
            f"classes, such as {' or '.join(map(repr, others[:3]))}. It needs the vocabulary's "
            "tokenizer, or ignore_case=True. NeMo's need the blank last. If it is a model of "
            "words, set language_model_unit='word'."
        )
    # Its rarest token stands for one that it lacks.
    rare = log_probs[list(words.values())].min() if settings.unknown_offset is None else 0
    return {"token_ids": ids, "rare_log_prob": np.array(rare, np.float32)}


def _by_name(words: dict[str, int], pieces: Pieces, folding: Folding) -> np.ndarray:
    if len(words) > 2 * len(pieces.names) + 1000:  # It is one of words, and may have millions.
        return np.zeros(len(pieces.names), np.int32)
    folded = {folding.fold(word): i for word, i in words.items()}
    ids = [words.get(name) or folded.get(folding.fold(name), 0) for name in pieces.names]
    spaces = [i for i, spelling in enumerate(pieces.spellings) if spelling == b" "]
    names = [pieces.names[i] for i in spaces] + [
        x for x in _NAMES_OF_THE_SPACE if x not in pieces.names
    ]
    for i in spaces:  # A model without a name for the space was made from texts without it.
        ids[i] = next((words[name] for name in names if name in words), -1)
    ids[pieces.blank] = 0
    return np.array(ids, np.int32)


def _is_nemos(words: dict[str, int], pieces: Pieces) -> bool:
    """NeMo writes class i as `chr(100 + i)`. Chinese or Korean words must not pass for that."""
    if not words or pieces.blank != len(pieces.names) - 1 or any(len(word) > 1 for word in words):
        return False
    ids = np.array(list(map(ord, words))) - _NEMOS_OFFSET
    is_dense = 10 * len(ids) > ids.max() and np.median(ids) < 0x3000
    return bool(ids.min() >= 0 and ids.max() < pieces.blank and is_dense)


def _looks_like_tokens(words: dict[str, int], ids: np.ndarray, pieces: Pieces, fits: bool) -> bool:
    """Words that are also classes prove nothing. It takes names that no text has as words."""
    if pieces.class_is_word:
        return False
    run = re.compile(f"[{IDEOGRAPHS}]{{2}}")
    known = [(pieces.names[i], pieces.spellings[i]) for i in np.flatnonzero(ids > 0)]
    if fits and any(name.encode() != x.strip() or run.match(name) for name, x in known):
        return True
    if pieces.kind == "words":
        return False
    letters = sum(len(word) == 1 and word < "\u3000" for word in words)
    marked = sum(map(bool, map(MARKS.fullmatch, words)))
    return letters >= max(_FEWEST_LETTERS, 0.9 * len(words)) or 10 * marked > len(words)
