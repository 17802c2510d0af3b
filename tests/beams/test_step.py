"""The options of `beam_search`, which its step carries out."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.beams.reference import Generation
from tests.beams.support import END, assert_found, logits_after, search, table
from tests.ctc.reference import log_softmax
from tests.support.runner import bad_value, to_numpy, with_gradient

ROWS = [3, 4, 50]
PROMPTS = [(2, 1, 2), (), (3,)]
CHOICES = {
    "end_token": [[END], [3, END, 3], []],
    "length_penalty": [0.0, 1.5, -0.8],
    "keep_finished": [False, True],
    "min_length": [0, 4],
    "no_repeat_ngram_size": [0, 1, 2],
    "prompt": [False, True],
}
COMBINATIONS = [dict(zip(CHOICES, x, strict=True)) for x in itertools.product(*CHOICES.values())]
EVERY_OPTION = {name: values[1] for name, values in CHOICES.items()} | {"no_repeat_ngram_size": 2}


def padded(prompts):
    return tf.ragged.constant(prompts, tf.int32).to_tensor(-1)


def check(run, width, max_length, options, expect):
    logits, options = table(), dict(options)
    logits[::5, 2] = -np.inf
    ends, prompts = options.pop("end_token"), PROMPTS if options.pop("prompt") else [()] * 3

    def searched(logits, rows, prompt):
        return search(
            logits, rows, 0, ends or None, max_length, beam_width=width, prompt=prompt, **options
        )

    beams = run(searched, logits, ROWS, padded(prompts))
    for i, (row, prompt) in enumerate(zip(ROWS, prompts, strict=True)):
        model = Generation(logits_after(logits, row), ends, max_length, prompt=prompt, **options)
        assert_found(beams, i, expect(model), [*ends, -1][0])


def combinations_for(run):
    """Stock ops take far longer, so they get every fifth. Each pair of values is among those."""
    return COMBINATIONS if run.path == "kernel" else COMBINATIONS[::5]


@pytest.mark.slow
@pytest.mark.parametrize("run", ["eager"], indirect=True)
def test_with_a_wide_beam_every_combination_is_exhaustive(run):
    for options in combinations_for(run):
        check(run, 260, 4, options, Generation.everything)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["eager"], indirect=True)
def test_with_a_narrow_beam_every_combination_equals_a_plain_search(run):
    for i, options in enumerate(combinations_for(run)):
        width = 1 + i % 5
        check(run, width, 7, options, lambda model, width=width: model.search(width))


@pytest.mark.whole_matrix
def test_every_option_at_once(run):
    check(run, 3, 7, EVERY_OPTION, lambda model: model.search(3))


@pytest.mark.parametrize("penalty", [1.0, -0.8])
def test_the_length_penalty_of_transformers(run, penalty):
    options = EVERY_OPTION | {"length_formula": "transformers", "length_penalty": penalty}
    check(run, 3, 7, options, lambda model: model.search(3))


def test_no_end_token(run):
    check(run, 2, 5, EVERY_OPTION | {"end_token": []}, lambda model: model.search(2))


def from_table(probabilities, calls=None, **options):
    def step(tokens, state):
        if calls is not None:
            calls.assign_add(1)
        return tf.gather(tf.math.log(probabilities), tokens), state

    return tf_seqops.beam_search(step, (), [0], END, **options)


# Ending at once is third at the second step, and better than all that the two ahead can become.
DETOUR = [[0, 0.2, 0.8, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0.5, 0.5], *[[0, 0.1, 0, 0.45, 0.45]] * 2]


def test_a_finished_sequence_is_lost_only_without_the_pool(run):
    def best(**options):
        options |= {"beam_width": 2, "max_length": 9}
        return run(lambda x: from_table(x, **options), DETOUR).scores[0, 0]

    assert_allclose(np.exp([best(keep_finished=False), best()]), [0.4 * 0.45**7, 0.2], 1e-5)


def test_it_stops_once_no_live_beam_can_enter_the_pool(run):
    calls, options = tf.Variable(0.0), {"beam_width": 1, "max_length": 50, "keep_finished": True}
    beams = run(lambda x: from_table(x, calls, **options), [[0, 0.6, 0.4]] * 3)
    assert calls == 1
    assert_found(beams, 0, [(np.log(0.6), [END])])


def test_a_ban_leaves_the_other_scores_alone(run):
    options = {"beam_width": 2, "max_length": 2, "min_length": 2}
    beams = run(lambda x: from_table(x, **options), [[0, 0.6, 0.4]] * 3)
    assert_found(beams, 0, [(np.log(0.4 * 0.6), [2, END]), (np.log(0.4 * 0.4), [2, 2])])


def test_repeats_are_banned_over_many_steps(run):
    """Under XLA the sequences move in blocks of 64 steps."""
    logits = np.random.default_rng(0).standard_normal([20, 20], np.float32)
    options = {"max_length": 140, "no_repeat_ngram_size": 2}

    def searched(logits):
        def step(tokens, state):
            return tf.gather(logits, tokens), state

        return tf_seqops.beam_search(step, (), [0, 5], None, beam_width=3, **options)

    tokens = to_numpy(run(searched, logits).tokens).reshape([6, 140]).tolist()
    assert [len(set(itertools.pairwise(beam))) for beam in tokens] == [139] * 6
    assert min(map(min, tokens)) >= 0


def test_a_scalar_in_the_state_is_shared(run):
    def step(tokens, state):
        assert state["t"].shape == []
        logits = tf.math.log(tf.one_hot(state["t"] + state["first"], 9))
        return logits, state | {"t": state["t"] + 1}

    def searched(first):
        state = {"t": 0, "first": first}
        return tf_seqops.beam_search(step, state, 0 * first, None, beam_width=2, max_length=3)

    assert_array_equal(run(searched, [2, 5]).tokens[:, 0], [[2, 3, 4], [5, 6, 7]])


def test_ties_go_to_the_better_parent_and_then_the_lower_token(run, dtype):
    def searched(logits):
        return tf_seqops.beam_search(
            lambda *_: (logits, ()), (), [0], 2, beam_width=3, max_length=2, keep_finished=False
        )

    beams = run(searched, tf.ones([3, 2000], dtype))
    assert_array_equal(beams.tokens, [[[2, 2], [0, 0], [0, 1]]])


def test_a_large_vocabulary(run, dtype):
    """The kernel skips most blocks of these logits, and leaves the work to a pool's threads."""
    batch, width, vocabulary, steps, rows = 8, 4, 32_000, 3, 61
    logits = tf.cast(3 * np.random.default_rng(0).standard_normal([rows, vocabulary]), dtype)
    log_probs = log_softmax(logits.numpy().astype(np.float64))

    def searched(logits, start):
        def step(tokens, state):
            return tf.gather(logits, tokens % rows), state

        return tf_seqops.beam_search(step, (), start, None, beam_width=width, max_length=steps)

    beams = run(searched, logits, tf.range(batch))
    for row in range(batch):
        expected = [(0.0, [row])]
        for _ in range(steps):
            totals = np.concatenate([total + log_probs[x[-1] % rows] for total, x in expected])
            expected = [
                (totals[i], [*expected[i // vocabulary][1], i % vocabulary])
                for i in np.argsort(-totals, kind="stable")[:width]
            ]
        assert_found(beams, row, [(total, x[1:]) for total, x in expected])


def test_the_gradient_with_every_option(run):
    options = EVERY_OPTION | {"beam_width": 3, "prompt": [[2, 0]]}
    ends = options.pop("end_token")
    weights, logits = [[1.0, -2.0, 0.5]], table().astype(np.float64)
    both = with_gradient(lambda x: search(x, tf.constant([3]), 0, ends, **options).scores, weights)
    gradient = run(lambda x: tf.convert_to_tensor(both(x)[1]), table())

    def total(logits):
        settings = EVERY_OPTION | {"prompt": (2, 0)}
        found = Generation(logits_after(logits, 3), max_length=6, **settings).search(3)
        return np.dot(weights[0], [score for score, _ in found])

    nudges = 1e-6 * np.eye(logits.size).reshape([-1, *logits.shape])
    slopes = [(total(logits + nudge) - total(logits - nudge)) / 2e-6 for nudge in nudges]
    assert np.count_nonzero(slopes) > 10
    assert_allclose(gradient, np.reshape(slopes, logits.shape), atol=1e-6)


@pytest.mark.parametrize(("batch", "max_length"), [(0, 3), (2, 0)])
def test_empty_dimensions(run, batch, max_length):
    options = {"beam_width": 2, "keep_finished": True, "no_repeat_ngram_size": 2}

    def searched(logits, rows, prompt):
        return search(logits, rows, max_length=max_length, prompt=prompt, **options)

    beams = run(searched, table(), tf.zeros([batch], tf.int32), tf.zeros([batch, 0], tf.int32))
    assert beams.tokens.shape == [batch, 2, max_length]
    assert_array_equal(beams.scores, np.tile([0, -np.inf], [batch, 1]))


def test_a_ragged_prompt(path):
    dense, ragged = (
        search(table(), tf.constant(ROWS), beam_width=2, prompt=prompt)
        for prompt in (padded(PROMPTS), tf.ragged.constant(PROMPTS, tf.int32))
    )
    assert_array_equal(ragged.tokens, dense.tokens)
    assert_array_equal(dense.tokens[0, :, :3], [PROMPTS[0]] * 2)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([-1, 2, 2], "prompt: row 1, position 1 is 2, but follows padding"),
        ([2, -2, -1], "prompt: row 1, position 1 is -2, but must be a token"),
        ([2, 2, 2], "position 2 is 2, but max_length, which counts the prompt, is 2"),
        ([2, 4, -1], "prompt has 4, but step_fn gives 4 logits"),
    ],
)
def test_a_bad_prompt(run, bad, message):
    def searched(prompt):
        return search(table(), tf.constant([3, 4]), max_length=2, beam_width=2, prompt=prompt)

    if not run.can_raise:
        assert_array_equal(run(searched, [[2, -1, -1], bad]).lengths[:, 0], [2, -1])
    else:
        with bad_value(message):
            run(searched, [[2, -1, -1], bad])
