"""Plain float64 versions of beam search and its parts, which share nothing with the package."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.ctc.reference import log_softmax


def beam_search(logits_after, end_token, width, max_length, penalty=0.0):
    """Returns `(score, tokens)`, best first, for a function from tokens to the next logits."""

    def score(beam):
        return beam[0] / ((5 + len(beam[1])) / 6) ** penalty

    beams = [(0.0, [])]
    for _ in range(max_length):
        candidates = []
        for total, tokens in beams:
            if tokens[-1:] == [end_token]:
                candidates.append((total, tokens))
            else:
                gains = enumerate(log_softmax(logits_after(tokens)))
                candidates += [(total + gain, [*tokens, c]) for c, gain in gains if gain > -np.inf]
        beams = sorted(candidates, key=lambda beam: -score(beam))[:width]
    return [(score(beam), beam[1]) for beam in beams]


@functools.lru_cache(maxsize=1024)
def _log_probs_after(logits_after, tokens):
    """Thousands of candidates share each prefix, and its softmax is most of their cost."""
    return log_softmax(logits_after(list(tokens)))


class Generation(NamedTuple):
    """A search with every option, told in terms of whole sequences."""

    logits_after: Callable
    end_token: list
    max_length: int
    length_penalty: float = 0.0
    keep_finished: bool = True
    min_length: int = 0
    no_repeat_ngram_size: int = 0
    prompt: tuple = ()
    length_formula: str = "gnmt"

    def has_ended(self, tokens):
        return len(tokens) > len(self.prompt) and tokens[-1] in self.end_token

    def continuations(self, tokens):
        if len(tokens) < len(self.prompt):
            return [[*tokens, self.prompt[len(tokens)]]]
        logits, n = self.logits_after(tokens), self.no_repeat_ngram_size
        runs = [tokens[i : i + n] for i in range(len(tokens) - n + 1)] if n else []
        longer = [[*tokens, c] for c, logit in enumerate(logits) if logit > -np.inf]
        return [
            x
            for x in longer
            if x[-n:] not in runs and not (self.has_ended(x) and len(x) < self.min_length)
        ]

    def score(self, tokens):
        steps = range(len(self.prompt), len(tokens))
        total = sum(
            _log_probs_after(self.logits_after, tuple(tokens[:i]))[tokens[i]] for i in steps
        )
        bases = {"gnmt": (5 + len(tokens)) / 6, "transformers": max(len(steps), 1)}
        return total / bases[self.length_formula] ** self.length_penalty

    def best(self, sequences, count=None):
        return sorted(sequences, key=self.score, reverse=True)[:count]

    def everything(self):
        """Returns `(score, tokens)` for every sequence that the options allow, best first."""

        def finish(tokens):
            if self.has_ended(tokens) or len(tokens) == self.max_length:
                return [tokens]
            return [whole for x in self.continuations(tokens) for whole in finish(x)]

        return [(self.score(x), x) for x in self.best(finish([]))]

    def search(self, width):
        """Likewise for those that a beam finds. It never stops early."""
        beams, pool = [[]], []
        for _ in range(self.max_length):
            ways = ([x] if self.has_ended(x) else self.continuations(x) for x in beams)
            candidates = self.best(itertools.chain(*ways))
            beams = candidates[:width]
            if self.keep_finished:
                pool += filter(self.has_ended, beams)
                beams = [x for x in candidates if not self.has_ended(x)][:width]
        return [(self.score(x), x) for x in self.best(pool + beams, width)]


def gather_tree(ids, parents, lengths, end_token):
    beams = np.full_like(ids, end_token)
    for row, beam in np.ndindex(ids.shape[1:]):
        tokens, slot = [], beam
        for step in reversed(range(min(len(ids), lengths[row]))):
            tokens.insert(0, ids[step, row, slot])
            slot = parents[step, row, slot]
        kept = list(itertools.takewhile(lambda token: token != end_token, tokens))
        beams[: len(kept), row, beam] = kept
    return beams


def gather_tree_from_array(values, parents, lengths):
    result = values.copy()
    for row, beam in np.ndindex(lengths.shape):
        slot = beam
        for step in reversed(range(lengths[row].max())):
            if step < lengths[row, beam]:
                result[step, row, beam] = values[step, row, slot]
            slot = parents[step, row, slot]
    return result
