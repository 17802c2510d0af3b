"""The transducer in float64 NumPy, one row at a time, from the papers' recurrences."""

import collections
import functools

import numpy as np


def log_softmax(logits):
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def arcs_of(topology="regular", durations=None):
    """Each is whether it emits a label, its frames, and the index of its duration."""
    if durations is None:
        return [(0, 1, None), (1, int(topology == "modified"), None)]
    return [(y, d, j) for j, d in enumerate(durations) for y in (0, 1) if y or d]


def occupancies(blank, label, of_durations=None, *, sigma=0.0, delay_penalty=0.0, **shape):
    """From `[T, U + 1]` log-probabilities to the loss, and the occupancy of each of them."""
    (time, positions), arcs = blank.shape, arcs_of(**shape)
    earliness = ((time - 1) / 2 - np.arange(time))[:, None]
    weights = []
    for y, d, j in arcs:
        weight = (label + delay_penalty * earliness if y else blank) - sigma
        weight = weight + (0 if j is None else of_durations[..., j])
        if y and shape.get("topology") != "modified":  # Only a blank ends a path.
            weight[max(time - d, 0) :] = -np.inf
        weights.append(weight)

    # Both have room for every arc's end. All cells with one t + u are computed at once.
    alpha, beta = np.full([2, time + 1 + max(d for _, d, _ in arcs), positions + 1], -np.inf)
    alpha[0, 0] = beta[time, positions - 1] = 0
    diagonals = [
        (n - u, u)
        for n in range(time + positions - 1)
        for u in [np.arange(max(0, n - time + 1), min(n + 1, positions))]
    ]
    for t, u in diagonals:
        for (y, d, _), weight in zip(arcs, weights, strict=True):
            alpha[t + d, u + y] = np.logaddexp(alpha[t + d, u + y], alpha[t, u] + weight[t, u])
    for t, u in reversed(diagonals):
        terms = [w[t, u] + beta[t + d, u + y] for (y, d, _), w in zip(arcs, weights, strict=True)]
        beta[t, u] = np.logaddexp.reduce(terms)

    total = alpha[time, positions - 1]
    tokens = np.zeros([2, time, positions])
    steps = np.zeros([time, positions, len(shape.get("durations") or ())])
    for (y, d, j), weight in zip(arcs, weights, strict=True) if np.isfinite(total) else ():
        after = beta[d : time + d, y : positions + y]
        flow = np.exp(alpha[:time, :positions] + weight + after - total)
        tokens[y] += flow
        if j is not None:
            steps[..., j] += flow
    return -total, *tokens, steps


def transducer(logits, label, blank_index=0, fast_emit=0.0, keep=None, **options):
    """Returns the loss of `[T, U + 1, C + D]` logits, and its gradient. `keep` marks cells."""
    classes = logits.shape[2] - len(options.get("durations") or ())
    tokens, steps = log_softmax(logits[..., :classes]), logits[..., classes:]
    steps = log_softmax(steps) if steps.shape[2] else steps
    blank, positions = blank_index % classes, np.arange(len(label))
    of_label = np.full(logits.shape[:2], -np.inf)
    of_label[:, :-1] = tokens[:, positions, np.asarray(label, int)]
    scores = [
        x if keep is None else np.where(keep, x, -np.inf) for x in (tokens[..., blank], of_label)
    ]
    loss, blanks, labels, of_steps = occupancies(*scores, steps, **options)
    labels *= 1 + fast_emit
    gradient = np.exp(tokens) * (blanks + labels)[..., None]
    gradient[..., blank] -= blanks
    gradient[:, positions, np.asarray(label, int)] -= labels[:, :-1]
    of_steps = np.exp(steps) * of_steps.sum(2, keepdims=True) - of_steps
    return loss, np.concatenate([gradient, of_steps], 2)


def batch(logits, labels, sizes, frames, keep=None, **options):
    """Likewise for padded rows."""
    losses, gradients = np.zeros(len(logits)), np.zeros(logits.shape)
    for row, (size, time) in enumerate(zip(sizes, frames, strict=True)):
        used = np.s_[row, :time, : size + 1]
        own = options | ({} if keep is None else {"keep": keep[used]})
        losses[row], gradients[used] = transducer(
            np.float64(logits[used]), labels[row][:size], **own
        )
    return losses, gradients


def by_every_path(logits, label, topology="regular", durations=None):
    """The loss as the definition has it: a sum over the steps that a model could take."""
    time, classes = len(logits), logits.shape[2] - len(durations or ())

    @functools.cache
    def probability(t, u, ends_well):
        if t >= time:
            return float(t == time and u == len(label) and ends_well)
        total, tokens = 0, np.exp(log_softmax(logits[t, u, :classes]))
        for y, d, j in arcs_of(topology, durations):
            if u + y <= len(label):
                step = 1 if j is None else np.exp(log_softmax(logits[t, u, classes:])[j])
                rest = probability(t + d, u + y, not y or topology == "modified")
                total += tokens[label[u] if y else 0] * step * rest
        return total

    return -np.log(probability(0, 0, True))


def simple(encoder, predictor, label, predictor_scale=0.0, **options):
    """k2's smoothed loss with `am_only_scale=0`, its gradients, and the two occupancies."""
    joint, alone = log_softmax(encoder[:, None] + predictor), log_softmax(predictor)[None]
    mixed = (1 - predictor_scale) * joint + predictor_scale * alone
    positions, label = np.arange(len(label)), np.asarray(label, int)
    of_label = np.pad(mixed[:, positions, label], [(0, 0), (0, 1)], constant_values=-np.inf)
    loss, blanks, labels, _ = occupancies(mixed[..., 0], of_label, **options)
    used = np.zeros_like(joint)
    used[..., 0], used[:, positions, label] = blanks, labels[:, :-1]
    of_joint, of_alone = (np.exp(x) * used.sum(2, keepdims=True) - used for x in (joint, alone))
    of_joint *= 1 - predictor_scale
    return loss, of_joint.sum(1), (of_joint + predictor_scale * of_alone).sum(0), blanks, labels


def window_starts(blanks, labels, size, topology="regular"):
    """k2's rule: the best start of each frame, then made to rise by steps that a path can take."""
    (time, positions), step = blanks.shape, 1 if topology == "modified" else size - 1
    last = max(positions - size, 0)
    starts = [
        max(range(last + 1), key=lambda s: sum(b[s : s + size]) - (y[s - 1] if s else 0))
        for b, y in zip(blanks[:-1], labels[:-1], strict=True)
    ] + [last]
    for t in reversed(range(time - 1)):
        starts[t] = min(starts[t], starts[t + 1])
    for t in reversed(range(time - 1)):
        starts[t] = max(starts[t], starts[t + 1] - step)
    return [min(start, step * t) for t, start in enumerate(starts)]


def _heads(model, frame, tokens):
    logits = model.logits(frame, tokens)
    steps = logits[model.classes :]
    return log_softmax(logits[: model.classes]), log_softmax(steps) if len(steps) else steps


def greedy(model, frames, topology="regular", durations=None, max_tokens_per_frame=10, **_):
    """Returns the tokens, their frames and the path's log-probability."""
    tokens, times, score, t, taken = [], [], 0, 0, 0
    while t < len(frames):
        of_tokens, of_steps = _heads(model, frames[t], tokens)
        token = np.argmax(of_tokens)
        if token != model.blank and taken == max_tokens_per_frame:
            score, t, taken = score + max(of_tokens[model.blank], -1e4), t + 1, 0
            continue
        score += of_tokens[token] + (max(of_steps) if durations else 0)
        move = durations[np.argmax(of_steps)] if durations else int(topology == "modified")
        if token == model.blank:
            move = max(move, 1)
        else:
            tokens, times = [*tokens, token], [*times, t]
        t, taken = t + move, 0 if move else taken + 1
    return tokens, times, score


def every_label(model, frames, topology="regular", durations=None, max_tokens_per_frame=10, **_):
    """Walks down every path. Returns the log-probability of each sequence of tokens."""
    found, heads = (
        collections.defaultdict(list),
        functools.cache(lambda t, y: _heads(model, frames[t], y)),
    )

    def walk(t, tokens, taken, score):
        if t >= len(frames):
            return found[tokens].append(score)
        of_tokens, of_steps = heads(t, tokens)
        for is_label, move, j in arcs_of(topology, durations):
            step = score + (0 if j is None else of_steps[j])
            if not is_label:
                walk(t + move, tokens, 0, step + of_tokens[model.blank])
            for token in range(model.classes * (is_label and taken < max_tokens_per_frame)):
                if token != model.blank:
                    walk(
                        t + move,
                        (*tokens, token),
                        0 if move else taken + 1,
                        step + of_tokens[token],
                    )

    walk(0, (), 0, 0.0)
    return {tokens: np.logaddexp.reduce(scores) for tokens, scores in found.items()}


def best_of_every_path(
    logits,
    label,
    blank_index=0,
    sigma=0.0,
    delay_penalty=0.0,
    topology="regular",
    durations=None,
    **_,
):
    """Walks down every path. Returns the best one's frame and log-probability for each label."""
    time, classes = len(logits), logits.shape[2] - len(durations or ())
    tokens = log_softmax(logits[..., :classes])
    steps = log_softmax(logits[..., classes:]) if durations else None

    def paths(t, u, weight, frames, ends_well):
        if t == time and u == len(label) and ends_well:
            yield weight, frames
        for y, d, j in arcs_of(topology, durations) if t < time else ():
            if u + y <= len(label):
                own = tokens[t, u, label[u] if y else blank_index] + (
                    steps[t, u, j] if durations else 0
                )
                own += y * delay_penalty * ((time - 1) / 2 - t) - sigma
                yield from paths(
                    t + d, u + y, weight + own, frames + [t] * y, not y or topology == "modified"
                )

    _, frames = max(paths(0, 0, 0, [], True), default=(0, None))
    if frames is None:
        return [-1] * len(label), [-np.inf] * len(label)
    return frames, [tokens[t, u, label[u]] for u, t in enumerate(frames)]
