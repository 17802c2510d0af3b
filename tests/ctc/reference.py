"""Plain float64 versions of the CTC ops, which share nothing with the package."""

import collections
import itertools

import numpy as np


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def spell(path, blank=0):
    return [int(c) for c, _ in itertools.groupby(path) if c != blank]


def ctc_by_enumeration(logits, label, blank=0):
    """The definition itself, for tiny `[T, C]` logits."""
    probs = np.exp(log_softmax(logits))
    time, classes = logits.shape
    paths = itertools.product(range(classes), repeat=time)
    return -np.log(sum(probs[range(time), p].prod() for p in paths if spell(p, blank) == label))


def ctc(logits, label, blank=0):
    """Returns the loss and gradient of one row's `[T, C]` logits."""
    if len(logits) == 0:
        return np.inf if len(label) else 0.0, np.zeros_like(logits)
    log_probs = log_softmax(logits)
    states = np.full(2 * len(label) + 1, blank)
    states[1::2] = label

    def arrivals(emissions, states):
        result = np.full(emissions.shape, -np.inf)
        result[0, :2] = 0
        skips = np.flatnonzero(states[2:] != states[:-2])
        for t in range(1, len(emissions)):
            previous = result[t - 1] + emissions[t - 1]
            result[t] = previous
            result[t, 1:] = np.logaddexp(previous[1:], previous[:-1])
            result[t, skips + 2] = np.logaddexp(result[t, skips + 2], previous[skips])
        return result

    emissions = log_probs[:, states]
    through = arrivals(emissions, states) + emissions
    through += arrivals(emissions[::-1, ::-1], states[::-1])[::-1, ::-1]
    total = np.logaddexp.reduce(through[0])
    if total == -np.inf:
        return np.inf, np.zeros_like(logits)
    gradient = np.exp(log_probs)
    np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


def ctc_batch(logits, labels, label_length, logit_length, blank=0):
    """Likewise for `[B, T, C]`."""
    losses, gradient = np.zeros(len(logits)), np.zeros(logits.shape)
    for row, (size, time) in enumerate(zip(label_length, logit_length, strict=True)):
        losses[row], gradient[row, :time] = ctc(logits[row, :time], labels[row][:size], blank)
    return losses, gradient


def greedy(logits, blank=0):
    """Returns the tokens and the log-probability for one row."""
    return spell(logits.argmax(1), blank), log_softmax(logits).max(1).sum()


def every_labelling(logits, blank=0):
    """Returns `(log-probability, tokens)` for all that tiny `[T, C]` logits spell, best first."""
    log_probs, totals = log_softmax(logits), collections.defaultdict(list)
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        totals[tuple(spell(path, blank))].append(log_probs[range(len(logits)), path].sum())
    found = [(np.logaddexp.reduce(scores), list(tokens)) for tokens, scores in totals.items()]
    return sorted((entry for entry in found if entry[0] > -np.inf), reverse=True)


def prefix_search(logits, width, blank=0):
    """Likewise for a beam. It tries every class with every prefix."""
    beam = {(): (0.0, -np.inf)}
    for frame in log_softmax(logits):
        scores = collections.defaultdict(lambda: np.full(2, -np.inf))
        for prefix, (in_blank, in_token) in beam.items():
            total = np.logaddexp(in_blank, in_token)
            for c, gain in enumerate(frame):
                if c == blank:
                    moves = [(prefix, 0, total)]
                elif prefix[-1:] == (c,):
                    moves = [(prefix, 1, in_token), ((*prefix, c), 1, in_blank)]
                else:
                    moves = [((*prefix, c), 1, total)]
                for target, ending, score in moves:
                    scores[target][ending] = np.logaddexp(scores[target][ending], score + gain)
        beam = dict(sorted(scores.items(), key=lambda item: -np.logaddexp(*item[1]))[:width])
    found = [(np.logaddexp(*scores), list(prefix)) for prefix, scores in beam.items()]
    return [entry for entry in found if entry[0] > -np.inf]


def best_path_score(logits, label, blank=0):
    """Returns the log-probability of the best path that spells the label."""
    states = np.full(2 * len(label) + 1, blank)
    states[1::2] = label
    skips = np.flatnonzero(states[2:] != states[:-2])
    scores = np.where(np.arange(len(states)) == 0, 0, -np.inf)
    for frame in log_softmax(logits):
        best = np.maximum(scores, np.append(-np.inf, scores[:-1]))
        best[skips + 2] = np.maximum(best[skips + 2], scores[skips])
        scores = best + frame[states]
    return scores[-2:].max()


def best_states(logits, label, wildcards):
    """Returns the states of the best path for blank 0, and its log-probability.

    State 2j is the blank before label j, which is a wildcard if `wildcards[j]`. Of equal states
    before one, the furthest along wins. Each frame's maximum counts as 0, so that ties are exact.
    """
    classes = np.insert(label, range(len(label) + 1), 0)
    least = np.full(len(classes), -np.inf)
    least[2 * np.flatnonzero(wildcards[: len(label) + 1])] = -np.log(2)
    may_skip = np.append([False, False], classes[2:] != classes[:-2])[: len(classes)]

    def options(scores):
        shifted = np.append([-np.inf, -np.inf], scores)
        return np.stack([scores, shifted[1:-1], np.where(may_skip, shifted[:-2], -np.inf)])

    scores, moves = np.where(np.arange(len(classes)) == 0, 0, -np.inf), []
    for frame in logits:
        before = options(scores)
        moves.append(before.argmax(0).astype(np.int8))
        scores = before.max(0) + np.maximum(frame[classes] - frame.max(), least)
    states = [len(classes) - 1 - int(options(scores)[:, -1].argmax())]
    for move in moves[:0:-1]:
        states.append(states[-1] - int(move[states[-1]]))
    return states[::-1], scores[states[0]] + log_softmax(logits).max(1).sum()


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a):
        previous, row = row, [i + 1]
        for j, y in enumerate(b):
            row.append(min(previous[j] + (x != y), previous[j + 1] + 1, row[j] + 1))
    return row[-1]
