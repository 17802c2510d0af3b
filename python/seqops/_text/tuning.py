"""Searches for the weights that make the fewest word errors."""

import itertools
from collections.abc import Callable, Iterable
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

Weights = tuple[float, float]


def tuned(search: Search, frames: Frames, references: Any) -> Search:
    """Returns the search that gives the best texts, which is never worse than this one."""
    hotwords = search.settings.hotwords
    has_bonus = None in hotwords.values() if isinstance(hotwords, dict) else bool(hotwords)
    if search.language_model is None and not has_bonus:
        raise ValueError(
            "Without a language_model or a list of hotwords, there is nothing to tune."
        )
    texts = with_plain_spaces("references", to_strings("references", references)[0], search.pieces)
    check_rows("references", len(texts), "logits", 1 if frames.rows is None else frames.rows)
    count = _error_counter(search, texts)
    with progress_bar("Tuning", " trials") as advance:

        def errors_of(trial: Search) -> int:
            advance(1)
            read = trial.read(frames, finds_words=False)
            return count(strings_of(read.text_codes, read.text_offsets))

        if search.language_model is not None:
            search = _with_best_weights(search, errors_of)
        if has_bonus:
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
