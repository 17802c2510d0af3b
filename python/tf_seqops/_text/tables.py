"""Makes the tables of words and hotwords that tf_ops/ops/text/search/op.h describes."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tf_seqops._arguments.limits import LARGEST_WEIGHT
from tf_seqops._text.bonuses import BONUS_UNIT, hotword_bonus, unknown_word_costs
from tf_seqops._text.ngram import NGramModel
from tf_seqops._text.settings import LONGEST_ENTRY, Settings
from tf_seqops._text.trie import Trie, build_trie
from tf_seqops._text.vocabulary import NO_SEPARATOR, Vocabulary

_NO_WORD, _UNKNOWN_HOTWORD = -1, -2
_MARKERS = {"<s>", "</s>", "<unk>", "<S>", "</S>"}
# A vocabulary in the wrong case can still spell a few words, such as "I", but not this share.
_LEAST_SPELLABLE = 0.1

Phrase = tuple[str, ...]


class WordTables(NamedTuple):
    arrays: dict[str, np.ndarray]
    """The op's inputs from `words` to `phrase_progress`."""
    attributes: dict[str, float]
    """Its attributes for unknown words."""


def word_tables(settings: Settings, vocabulary: Vocabulary, model: NGramModel | None) -> WordTables:
    """Joins the words of the model, the lexicon and the hotwords in one trie."""
    ids, log_probs, attributes = _read_model(settings, vocabulary, model)
    hotwords = _read_hotwords(settings, vocabulary)
    phrases = {phrase: _worth_of(phrase, len(hotwords), settings) for phrase in hotwords}
    # The most of a hotword's worth that each of its words stands for.
    shares: dict[str, float] = {}
    for phrase, worth in phrases.items():
        for word, share in zip(phrase, _shares_of(phrase, worth), strict=True):
            shares[word] = max(shares.get(word, 0), share)
    allowed = ids if settings.lexicon is None else _read_lexicon(settings, vocabulary)
    words = sorted({*allowed, *shares})

    lengths = np.array([len(word) for word in words], np.int64)
    trie = build_trie(np.frombuffer("".join(words).encode("utf-32-le"), np.uint32), lengths)
    word_ids = np.array([ids.get(word, 0) for word in words], np.int64)
    word_shares = np.array([shares.get(word, 0.0) for word in words])
    word_column = np.full(len(trie.nodes), _NO_WORD)
    word_column[trie.ends] = np.where(
        (word_ids == 0) & (word_shares > 0), _UNKNOWN_HOTWORD, word_ids
    )
    known_log_probs = np.where(word_ids > 0, log_probs[word_ids], -LARGEST_WEIGHT)
    hot_column, hot_nodes = _hot_nodes(
        trie, lengths, word_shares, log_probs[word_ids], vocabulary.longest_piece_in(shares)
    )
    nodes = {words[i]: int(trie.ends[i]) for i in np.flatnonzero(word_shares)}
    phrase_nodes, phrase_progress = _phrase_nodes(phrases, nodes)
    child_bits = np.zeros(len(trie.nodes), np.int64)
    np.bitwise_or.at(child_bits, trie.parents[1:], 1 << trie.nodes[1:, 0] % 32)
    columns = [trie.nodes, word_column, hot_column, child_bits]
    arrays = {
        "words": np.column_stack(columns).astype(np.int32),
        "word_log_probs": _best_below(trie, np.repeat(known_log_probs, lengths)),
        "hot_nodes": hot_nodes,
        "phrases": phrase_nodes,
        "phrase_progress": phrase_progress,
    }
    return WordTables(arrays, attributes)


def _worth_of(phrase: Phrase, hotwords: int, settings: Settings) -> int:
    if settings.hotword_score is not None:
        return 1
    return round(hotword_bonus("".join(phrase), hotwords) / BONUS_UNIT)


def _shares_of(phrase: Phrase, worth: int) -> list[float]:
    letters = sum(map(len, phrase))
    return [worth * len(word) / letters for word in phrase]


def _read_model(
    settings: Settings, vocabulary: Vocabulary, model: NGramModel | None
) -> tuple[Mapping[str, int], np.ndarray, dict[str, float]]:
    """Reads what the search needs to know of the model's words.

    Returns:
        The id of each word that can be spelt, each id's log10 with no context, and the op's
        attributes for unknown words.
    """
    if model is None:
        return {}, np.zeros(1, np.float32), {}
    words, attributes = model._words(), {}
    log_probs = np.maximum(model._level(0).log_probs, np.float32(-LARGEST_WEIGHT))
    folded = list(map(vocabulary.fold, words))
    spellable = np.array(list(map(vocabulary.can_spell, folded)))
    real = np.array([word not in _MARKERS for word in words])
    if real.any():
        # Few of a Chinese model's words are one character, but those are the common ones.
        weights = 10.0 ** log_probs[real].astype(np.float64) + 1e-300
        share = max(np.mean(spellable[real]), np.average(spellable[real], weights=weights))
        if share < _LEAST_SPELLABLE:
            missing = [words[i] for i in np.flatnonzero(real & ~spellable)]
            raise _unspellable("language model", missing, int(real.sum()), settings, vocabulary)
        if settings.unknown_offset is None:
            attributes = unknown_word_costs(list(itertools.compress(words, real)), log_probs[real])
            log_probs[0] = attributes["rare_log_prob"]
        if vocabulary.class_is_word:
            is_long = np.array([len(word) > 1 for word in words])
            if np.average((is_long & ~spellable)[real], weights=weights) > _LEAST_SPELLABLE:
                _refuse_long_words(
                    settings,
                    "language model",
                    np.array(words, object)[is_long & ~spellable & real].tolist(),
                )
    if not vocabulary.ends_words and model.order > 1:
        pairs = model._level(1)
        if np.any(real[pairs.contexts] & real[pairs.words]):  # It is no model of single words.
            settings.refuse(NO_SEPARATOR)
    # Of words that differ only in case, the likeliest comes last, and so stays.
    order = np.argsort(log_probs, kind="stable")
    return {folded[i]: i for i in order[spellable[order]].tolist() if i > 0}, log_probs, attributes


def _read_lexicon(settings: Settings, vocabulary: Vocabulary) -> Collection[str]:
    words = set(vocabulary.split(" ".join(settings.lexicon or ())))
    if not words and not settings.hotwords:
        raise ValueError("lexicon has no words. For any word to be allowed, it must be None.")
    if (longest := max(map(len, words), default=0)) > LONGEST_ENTRY:
        settings.refuse(
            f"lexicon has a word of {longest} characters, but the limit is {LONGEST_ENTRY}."
        )
    spellable = set(filter(vocabulary.can_spell, words))
    if len(spellable) < _LEAST_SPELLABLE * len(words):
        raise _unspellable("lexicon", sorted(words - spellable), len(words), settings, vocabulary)
    if vocabulary.class_is_word and (long := sorted(w for w in words - spellable if len(w) > 1)):
        _refuse_long_words(settings, "lexicon", long)
    return spellable


def _refuse_long_words(settings: Settings, source: str, words: Sequence[str]) -> None:
    settings.refuse(
        f"With word_separator=None, each class is a whole word. So {len(words)} of the {source}'s "
        f"words, such as {_examples(words)}, can never be read. Put spaces between their classes."
    )


def _read_hotwords(settings: Settings, vocabulary: Vocabulary) -> list[Phrase]:
    """Returns the different hotwords."""
    phrases = {tuple(vocabulary.words_of(hotword)): hotword for hotword in settings.hotwords}
    missing = {p: text for p, text in phrases.items() if not all(map(vocabulary.can_spell, p))}
    if missing:
        settings.refuse(
            f"The vocabulary cannot spell {len(missing)} of the hotwords, such as "
            f"{_examples(list(missing.values()))}.{_case_hint(settings)}"
        )
    return [phrase for phrase in phrases if phrase and phrase not in missing]


def _unspellable(
    source: str, missing: Sequence[str], total: int, settings: Settings, vocabulary: Vocabulary
) -> ValueError:
    cause = " With word_separator=None, each class is a whole word." * vocabulary.class_is_word
    return ValueError(
        f"The vocabulary can spell only {total - len(missing)} of the {source}'s {total} words, "
        f"and not {_examples(missing)}.{cause}{_case_hint(settings)}"
    )


def _examples(words: Sequence[str]) -> str:
    return " or ".join(map(repr, words[:3]))


def _case_hint(settings: Settings) -> str:
    return "" if settings.ignore_case else " If they differ only in case, set ignore_case=True."


def _best_below(trie: Trie, values: np.ndarray) -> np.ndarray:
    """Takes a value for each label of each key. Returns the largest that passes each node."""
    best = np.full(len(trie.nodes), -LARGEST_WEIGHT, np.float32)
    np.maximum.at(best, trie.paths, values.astype(np.float32))
    best[0] = best.max()
    return best


def _hot_nodes(
    trie: Trie, lengths: np.ndarray, shares: np.ndarray, log_probs: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each node's row in the table `hot_nodes` or -1, and that table.

    One piece spells at most `stride` letters of a hotword.
    """
    depths = 1 + np.arange(len(trie.paths)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    progress = _best_below(trie, depths * np.repeat(shares / lengths, lengths))
    is_hot = progress > 0
    progress[0] = 0
    next_progress = progress.copy()
    hot = np.flatnonzero(is_hot[1:]) + 1
    for _ in range(stride):
        np.maximum.at(next_progress, trie.parents[hot], next_progress[hot])
    best = _best_below(trie, np.repeat(np.where(shares > 0, log_probs, -LARGEST_WEIGHT), lengths))
    table = np.column_stack([best, progress, next_progress])[is_hot]
    return np.where(is_hot, np.cumsum(is_hot) - 1, -1), table


def _phrase_nodes(
    worths: Mapping[Phrase, int], nodes: Mapping[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Takes each hotword's worth and each word's node. Returns `phrases` and `phrase_progress`."""
    if not worths:
        return np.zeros([0, 5], np.int32), np.zeros(0, np.float32)
    keys = {phrase: [nodes[word] for word in phrase] for phrase in worths}
    phrases = sorted(worths, key=keys.__getitem__)
    trie = build_trie(
        np.concatenate([keys[phrase] for phrase in phrases]), np.array(list(map(len, phrases)))
    )
    # A finished hotword has already earned its bonus.
    spelt = [[*itertools.accumulate(_shares_of(p, worths[p])[:-1]), 0] for p in phrases]
    progress = _best_below(trie, np.concatenate(spelt))
    progress[0] = 0

    labels, parents = trie.nodes[:, 0].tolist(), trie.parents.tolist()
    children = {edge: node for node, edge in enumerate(zip(parents, labels, strict=True))}
    fallbacks, earned = [0] * len(labels), np.zeros(len(labels), np.int64)
    earned[trie.ends] = [worths[phrase] for phrase in phrases]
    for node in range(1, len(labels)):
        suffix = parents[node]
        while suffix and not fallbacks[node]:
            suffix = fallbacks[suffix]
            fallbacks[node] = children.get((suffix, labels[node]), 0)
        earned[node] += earned[fallbacks[node]]
        progress[node] = max(progress[node], progress[fallbacks[node]])
    return np.column_stack([trie.nodes, fallbacks, earned]).astype(np.int32), progress
