import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.beams import reference as beams_reference
from tests.beams.support import (
    END,
    HASHES,
    VOCABULARY,
    assert_found,
    logits_after,
    search,
    table,
)
from tests.ctc import reference as ctc_reference
from tests.support.calls import assert_same
from tests.support.runner import bad_value, raises, to_numpy, with_gradient


@pytest.mark.parametrize(("width", "penalty"), [(1, 0.0), (3, 0.0), (3, 1.5), (9, -0.5)])
def test_against_a_plain_search(run, width, penalty):
    logits = table()
    logits[::5, 2] = -np.inf
    options = {"beam_width": width, "length_penalty": penalty, "keep_finished": False}
    beams = run(lambda *a: search(*a, **options), logits, [3, 4, 50])
    assert [part.dtype for part in beams] == [tf.int64, tf.int32, tf.float32]
    for i, row in enumerate([3, 4, 50]):
        assert_found(
            beams, i, beams_reference.beam_search(logits_after(logits, row), END, width, 6, penalty)
        )


def test_a_wide_beam_is_exhaustive(run):
    logits, scores = logits_after(table(), 3), {}
    for whole in itertools.product(range(VOCABULARY), repeat=4):
        tokens = whole[: whole.index(END) + 1] if END in whole else whole
        total = sum(ctc_reference.log_softmax(logits(tokens[:i]))[c] for i, c in enumerate(tokens))
        scores[tokens] = total / ((5 + len(tokens)) / 6) ** 0.7
    options = {"beam_width": len(scores) + 5, "max_length": 4, "length_penalty": 0.7}
    beams = run(lambda *a: search(*a, **options), table(), [3])
    assert_found(beams, 0, sorted(((s, list(x)) for x, s in scores.items()), reverse=True))


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float64])
def test_logits_of_other_types(run, dtype):
    if (dtype, run.path) == (tf.float64, "kernel"):
        pytest.skip("No kernel takes float64.")
    logits = tf.cast(table(), dtype)
    beams = run(
        lambda *a: search(*a, start=np.int32(0), beam_width=3, keep_finished=False), logits, [3]
    )
    assert beams.tokens.dtype == tf.int32
    assert beams.scores.dtype == (tf.float64 if dtype == tf.float64 else tf.float32)
    assert_found(
        beams, 0, beams_reference.beam_search(logits_after(to_numpy(logits), 3), END, 3, 6)
    )


def test_the_limits_may_be_tensors(run):
    beams = run(
        lambda x, end, limit, penalty: search(
            x,
            tf.constant([3]),
            0,
            end,
            limit,
            beam_width=2,
            length_penalty=penalty,
            keep_finished=False,
        ),
        *(table(), END, 5, 0.5),
    )
    assert_found(beams, 0, beams_reference.beam_search(logits_after(table(), 3), END, 2, 5, 0.5))


def test_it_stops_once_all_beams_have_ended(run):
    calls = tf.Variable(0.0)

    def step(tokens, count):
        calls.assign_add(1)
        # What follows an end token, or fills a missing beam, is ignored.
        logits = tf.math.log(tf.one_hot(tf.where(count < 2, 2, END), 3))
        return tf.where(tf.equal(tokens, END)[:, None], np.nan, logits), count + 1

    beams = run(
        lambda x: tf_seqops.beam_search(step, x, 0 * x, END, beam_width=2, max_length=50), [0, 2]
    )
    assert calls == 3
    assert_found(beams, 0, [(0, [2, 2, END])])
    assert_found(beams, 1, [(0, [END])])


def test_logits_that_are_not_finite(run):
    logits = table()
    logits[7 * 2, 0], logits[7 * 3, 0], logits[7 * 4] = np.nan, np.inf, -np.inf
    beams = run(lambda *a: search(*a, beam_width=2, max_length=2), logits, [1, 2, 3, 4])
    assert_found(beams, 0, beams_reference.beam_search(logits_after(logits, 1), END, 2, 2))
    assert_array_equal(beams.scores[1:3], np.nan)
    assert_array_equal(beams.tokens[1:3], -1)
    assert_array_equal(beams.lengths[1:3], -1)
    assert_found(beams, 3, [])


@pytest.mark.parametrize(("batch", "max_length"), [(0, 3), (2, 0)])
def test_empty_dimensions(run, batch, max_length):
    rows = tf.zeros([batch], tf.int32)
    beams = run(lambda *a: search(*a, beam_width=2, max_length=max_length), table(), rows)
    assert beams.tokens.shape == [batch, 2, max_length]
    assert_array_equal(beams.scores, np.tile([0, -np.inf], [batch, 1]))


@pytest.mark.parametrize("batch", [None, 2])
def test_static_shapes(path, batch):
    traced = tf.function(lambda rows: search(table(), rows, beam_width=3))
    outputs = traced.get_concrete_function(tf.TensorSpec([batch], tf.int32)).outputs
    assert [x.shape.as_list() for x in outputs] == [[batch, 3, 6], [batch, 3], [batch, 3]]


def test_the_scores_have_a_gradient(run):
    def best_score(logits):
        return search(logits, tf.constant([3]), beam_width=5).scores[0, 0]

    tokens = beams_reference.beam_search(logits_after(table(), 3), END, 5, 6)[0][1]
    expected, value = np.zeros([HASHES, VOCABULARY]), 3
    for previous, token in itertools.pairwise([0, *tokens]):
        value = (value * 7 + previous) % HASHES
        expected[value] += np.eye(4)[token] - np.exp(ctc_reference.log_softmax(table()[value]))
    gradient = run(lambda x: tf.convert_to_tensor(with_gradient(best_score)(x)[1]), table())
    assert_allclose(gradient, expected, atol=1e-6)


def test_the_length_penalty_has_a_gradient(run):
    def scores(penalty):
        return search(table(), tf.constant([3]), beam_width=3, length_penalty=penalty).scores

    def total(penalty):
        found = beams_reference.Generation(
            logits_after(table(), 3), [END], 6, length_penalty=penalty, keep_finished=True
        ).search(3)
        return sum(score for score, _ in found)

    _, gradient = run(with_gradient(scores), 0.5)
    assert_allclose(gradient, (total(0.5 + 1e-6) - total(0.5 - 1e-6)) / 2e-6, 1e-5)


def test_a_step_with_python_control_flow(kernels):
    def step(tokens, count):
        if count[0] < 2:  # noqa: SIM108
            logits = tf.constant([[0.0, 0.0, 9.0]])
        else:
            logits = tf.constant([[0.0, 9.0, 0.0]])
        return logits, count + 1

    traced = tf.function(
        lambda x: tf_seqops.beam_search(step, x, x, END, beam_width=1, max_length=4)
    )
    assert_array_equal(traced(tf.constant([0])).tokens, [[[2, 2, END, END]]])


class Speller(keras.Model):
    def __init__(self):
        super().__init__()
        self.embed, self.cell = keras.layers.Embedding(5, 4), keras.layers.LSTMCell(6)
        self.project = keras.layers.Dense(5)

    def build(self, _):
        self.embed.build([None])
        self.cell.build([None, 4])
        self.project.build([None, 6])

    def step(self, tokens, state):
        outputs, state = self.cell(self.embed(tokens), state)
        return 9 * self.project(outputs), state

    def call(self, code):
        start = tf.zeros(tf.shape(code)[:1], tf.int32)
        beams = tf_seqops.beam_search(
            self.step, (code, code), start, END, beam_width=3, max_length=7
        )
        return beams._asdict()


@pytest.mark.slow
@pytest.mark.parametrize("jit", [False, True])
def test_in_a_keras_model_and_its_export(path, jit, tmp_path):
    keras.utils.set_random_seed(0)
    model, code = Speller(), np.random.default_rng(0).standard_normal([5, 6], np.float32)
    expected = model(code)
    assert len(np.unique(expected["tokens"], axis=0)) > 1
    model.compile(jit_compile=jit)
    assert_same(model.predict(code, batch_size=3, verbose=0), expected)
    model.export(tmp_path, verbose=False, input_signature=[tf.TensorSpec([None, 6])])
    assert (b"SeqOps>" in (tmp_path / "saved_model.pb").read_bytes()) == (path == "kernel")
    loaded = tf.saved_model.load(tmp_path)
    assert_same(loaded.serve(code), expected)


def uniform(tokens, state):
    return tf.zeros([tf.size(tokens), 3]), state


def call(step=uniform, state=(), start=(0, 0), end=END, **options):
    options = {"beam_width": 2, "max_length": 3} | options
    return tf_seqops.beam_search(step, state, start, end, **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"beam_width": 0}, ValueError, "beam_width is 0"),
        ({"beam_width": 2**40}, ValueError, "from 1 to 1048576"),
        ({"max_length": -1}, ValueError, "max_length is -1"),
        ({"length_penalty": np.nan}, ValueError, "length_penalty must be finite"),
        ({"length_penalty": np.float32("inf")}, ValueError, "length_penalty must be finite"),
        ({"length_penalty": tf.constant(np.nan)}, tf.errors.InvalidArgumentError, "must be finite"),
        (
            {
                "state": {"h": np.zeros(2), "c": np.ones(2)},
                "step": lambda x, s: uniform(x, (s["h"], s["c"])),
            },
            ValueError,
            "structure of initial_state",
        ),
        ({"start": 0}, ValueError, "start_tokens must have shape batch"),
        ({"start": [True]}, TypeError, "start_tokens must be integers"),
        ({"end": [[1]]}, ValueError, "end_token must be a scalar or a list"),
        ({"min_length": -1}, ValueError, "min_length is -1"),
        ({"no_repeat_ngram_size": -1}, ValueError, "no_repeat_ngram_size is -1"),
        ({"prompt": [1, 2]}, ValueError, "prompt must have shape batch, prompt"),
        ({"prompt": [[1]]}, ValueError, "prompt.*differ in their batch axis"),
        ({"state": 0, "step": lambda x, _: uniform(x, x)}, ValueError, "must keep the shapes"),
        ({"step": lambda x, s: (uniform(x, s)[0], [x])}, ValueError, "structure of initial_state"),
        (
            {"state": np.zeros(2), "step": lambda x, _: uniform(x, x)},
            TypeError,
            "float64 became int32",
        ),
    ],
)
def test_bad_arguments(path, options, error, message):
    with raises(error, message):
        call(**options)


@pytest.mark.parametrize(
    ("step", "rows", "message"),
    [
        (uniform, 3, "initial_state and start_tokens differ in their batch axis: 3 and 2"),
        (lambda x, s: uniform(x, tf.concat([s, s], 1)), 2, "must keep the shapes of its state"),
        (lambda x, s: uniform(x[:2], s), 2, "logits of step_fn.*batch . beams"),
    ],
)
def test_bad_shapes(run, step, rows, message):
    with run.bad_shape("" if run.mode == "xla" else message):
        run(lambda state, start: call(step, state, start), tf.zeros([rows, 1]), [0, 0])


@pytest.mark.parametrize("end", [-1, 3, 2**32 + 1])
def test_an_end_token_outside_the_vocabulary(run, end):
    if not run.can_raise:
        assert_array_equal(run(lambda x: call(end=x), end).scores, np.nan)
    else:
        with bad_value(f"end_token is {end}, but step_fn gives 3 logits"):
            run(lambda x: call(end=x), end)


@pytest.mark.parametrize("result", [tf.zeros([2, 3]), (tf.zeros([2, 3]), (), ())])
def test_a_step_function_must_return_a_pair(result):
    with raises(ValueError, r"step_fn must return a pair, \(logits, next state\)"):
        tf_seqops.beam_search(lambda *_: result, (), [1], 0, beam_width=2, max_length=3)


def test_the_lowest_float_is_still_a_possible_logit():
    def step(tokens, state):
        return iter([tf.constant([[0, tf.float32.min]] * 2), state])

    beams = tf_seqops.beam_search(step, (), [0], 0, beam_width=2, max_length=1)
    assert_array_equal(beams.tokens, [[[0], [1]]])
    assert_array_equal(beams.scores, [[0, tf.float32.min]])
