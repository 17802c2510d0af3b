"""Searches for the weights that make the fewest word errors."""

import contextlib
import functools
import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from seqops._arguments import check_rows
from seqops._progress import progress_bar
from seqops._text.error_rate import count_errors
from seqops._text.folding import all_punctuation
from seqops._text.frames import Frames
from seqops._text.letters import folding_of
from seqops._text.search import Search
from seqops._vocabulary.texts import split_words, strings_of, to_strings, with_plain_spaces

_ALPHAS = 0.0, 0.25, 0.5, 1.0
# These need a far wider beam, so each is tried only if the one before it was best.
_LARGE_ALPHAS = 1.5, 2.5
_BETAS = -2.0, 0.0, 1.5, 3.0, 5.0
# After that grid, a finer one is laid around the best point so far for each of these steps.
_STEPS = (0.25, 1.0), (0.125, 0.5), (0.0625, 0.25)
_BONUSES = 0.0, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 14.0
_PENALTIES = 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0

Weights = tuple[float, float]


def tuned(search: Search, frames: Frames, references: Any) -> Search:
    """Returns the search that gives the best texts, which is never worse than this one."""
    if search.language_model is None and not _has_a_bonus_to_tune(search):
        raise ValueError(
            "Without a language_model or a list of hotwords, there is nothing to tune."
        )

    def texts_of(trial: Search) -> list[str]:
        read = trial.read(frames, finds_words=False)
        return strings_of(read.text_codes, read.text_offsets)

    rows = 1 if frames.rows is None else frames.rows
    with _judging(search, references, "logits", rows) as errors_in:
        return _best_search(search, lambda trial: errors_in(texts_of(trial)))


def tuned_with_a_penalty(
    search: Search,
    penalty: float,
    texts_of: Callable[[Search, float], list[str]],
    references: Any,
    rows: int,
) -> tuple[Search, float]:
    """Likewise for a transducer, whose `blank_penalty` it chooses too."""
    with _judging(search, references, "encoded", rows) as errors_in:

        @functools.cache
        def errors_of(trial: Search, value: float) -> int:
            return errors_in(texts_of(trial, value))

        def best_penalty(trial: Search, start: float) -> float:
            least = min(errors_of(trial, value) for value in _PENALTIES)
            if errors_of(trial, start) <= least:
                return start
            # The middle of equally good values is the safest for other speech.
            return statistics.median_low(x for x in _PENALTIES if errors_of(trial, x) == least)

        first = best_penalty(search, penalty)
        search = _best_search(search, lambda trial: errors_of(trial, first))
        return search, best_penalty(search, first)


@contextlib.contextmanager
def _judging(
    search: Search, references: Any, source: str, rows: int
) -> Iterator[Callable[[list[str]], int]]:
    """Gives a function that counts the word errors of texts, and shows the progress."""
    texts = with_plain_spaces("references", to_strings("references", references)[0], search.pieces)
    check_rows("references", len(texts), source, rows)
    count = _error_counter(search, texts)
    with progress_bar("Tuning", " trials") as advance:

        def errors_in(read: list[str]) -> int:
            advance(1)
            return count(read)

        yield errors_in


def _has_a_bonus_to_tune(search: Search) -> bool:
    hotwords = search.settings.hotwords
    return None in hotwords.values() if isinstance(hotwords, dict) else bool(hotwords)


def _best_search(search: Search, errors_of: Callable[[Search], int]) -> Search:
    if search.language_model is not None:
        search = _with_best_weights(search, errors_of)
    if _has_a_bonus_to_tune(search):
        fixed = search.with_changes(hotword_score=0)
        trials = (fixed.with_changes(hotword_score=bonus) for bonus in _BONUSES)
        search = min(itertools.chain([search], trials), key=errors_of)
    return search


def _error_counter(search: Search, references: list[str]) -> Callable[[list[str]], int]:
    pieces, word_ends = search.pieces, search.settings.word_ends
    edges = all_punctuation() if search.settings.punctuation is None else ""
    folding = folding_of(search.settings, pieces)

    def words_of(texts: list[str]) -> list[list[str]]:
        folded = [folding.to_words(text, word_ends) for text in texts]
        # A reference does not show how its letters would be cut into classes.
        rows = map(list, folded) if pieces.class_is_word else split_words(folded, pieces.splits)
        return [[bare for word in row if (bare := word.strip(f" {edges}"))] for row in rows]

    truth = words_of(references)
    letters, words = set(folding.fold("".join(pieces.alphabet))), set().union(*truth)
    if 2 * sum(pieces.in_bytes or letters.issuperset(word) for word in words) <= len(words):
        raise ValueError(
            "references has no words, or the vocabulary cannot spell most of them. If they differ "
            "only in case, set ignore_case=True."
        )
    return lambda texts: count_errors(words_of(texts), truth)


def _with_best_weights(search: Search, errors_of: Callable[[Search], int]) -> Search:
    """Among equally good values of `alpha` and `beta`, it takes the nearest to the search's own."""
    start, errors = (search.settings.alpha, search.settings.beta), dict[Weights, int]()

    def best_with(points: Iterable[Weights]) -> Weights:
        for alpha, beta in points:
            if (alpha, beta) not in errors:
                errors[alpha, beta] = errors_of(search.with_changes(alpha=alpha, beta=beta))
        return min(
            errors, key=lambda p: (errors[p], 3 * abs(p[0] - start[0]) + abs(p[1] - start[1]))
        )

    alpha, beta = best_with([start, *itertools.product(_ALPHAS, _BETAS)])
    for tried, larger in itertools.pairwise([_ALPHAS[-1], *_LARGE_ALPHAS]):
        # With equal errors the start wins, which does not show that a larger alpha is worse.
        if min(errors[tried, b] for b in _BETAS) > errors[alpha, beta]:
            break
        alpha, beta = best_with(itertools.product([larger], _BETAS))
    for alpha_step, beta_step in _STEPS:
        alphas = max(alpha - alpha_step, 0.0), alpha, alpha + alpha_step
        alpha, beta = best_with(
            itertools.product(alphas, (beta - beta_step, beta, beta + beta_step))
        )
    return search.with_changes(alpha=alpha, beta=beta)
