"""`transducer_decode` against plain loops and every path."""

from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.host_ops import assert_stays_on_a_gpu
from tests.support.runner import only_path, raises, run_python, to_numpy
from tests.transducer import reference
from tests.transducer.support import Toy
from tf_seqops import transducer_decode, transducer_loss
from tf_seqops._transducer import search

SHAPES = {
    "regular": {"max_tokens_per_frame": 2},
    "modified": {"topology": "modified", "blank_index": -1},
    "durations": {"durations": [0, 2, 1], "blank_index": -1, "max_tokens_per_frame": 2},
}
each_shape = pytest.mark.parametrize("options", SHAPES.values(), ids=SHAPES)
each_width = pytest.mark.parametrize("width", [1, 3], ids=["greedy", "beam"])


def decoder_of(model, **options):
    def decode(encoded, lengths=None, carry=None):
        if tf.is_tensor(encoded):
            encoded.set_shape([None, None, model.WIDTH])
        return transducer_decode(
            encoded, lengths, *model.arguments(encoded), carry=carry, **options
        )

    return decode


def rows_of(found):
    tokens, lengths, frames, scores = to_numpy(found[:4])
    for padded in tokens, frames:
        assert_array_equal(padded >= 0, np.arange(padded.shape[1]) < lengths[:, None])
    return [
        (list(y[:n]), list(t[:n]), s)
        for y, t, n, s in zip(tokens, frames, lengths, scores, strict=True)
    ]


@each_shape
def test_greedy_search(run, options):
    model, lengths = Toy(5, blank_bias=2, **options), [41, 0, 17, 1, 30]
    encoded = model.frames(lengths)
    rows = rows_of(run(decoder_of(model, **options), encoded, lengths))
    assert len(rows[0][0]) > 5
    for (tokens, frames, score), row, length in zip(rows, encoded, lengths, strict=True):
        wanted = reference.greedy(model, row[:length], **options)
        assert (tokens, frames) == wanted[:2]
        assert_allclose(score, wanted[2], 1e-5)


@each_shape
def test_a_wide_beam_is_exhaustive(run, options):
    """The carry has all hypotheses, so every label's score can be checked."""
    model, lengths = Toy(3, **options), [3, 2, 0]
    encoded = model.frames(lengths)
    found = run(
        decoder_of(model, beam_width=450 if "durations" in options else 260, **options),
        encoded,
        lengths,
    )
    carry = to_numpy(found.carry)
    for row, (tokens, _, score) in enumerate(rows_of(found)):
        wanted, ours = reference.every_label(model, encoded[row, : lengths[row]], **options), {}
        assert tuple(tokens) == max(wanted, key=wanted.get)
        assert_allclose(score, max(wanted.values()), 1e-5, 1e-6)
        for steps, part in zip(carry["steps"][row, :, 0], carry["scores"][row], strict=True):
            label = tuple(steps[steps >= 0])
            ours[label] = np.logaddexp(ours.get(label, -np.inf), part)
        assert ours.keys() == wanted.keys()
        assert_allclose([ours[label] for label in wanted], list(wanted.values()), 1e-5, 1e-5)


def test_a_beams_score_is_minus_the_loss_and_beats_greedy_search(kernels):
    model = Toy(4, blank_bias=2.5, seed=2)
    encoded = model.frames([7])
    ((tokens, _, score),), (greedy,) = (
        rows_of(decoder_of(model, beam_width=w)(encoded)) for w in (200, 1)
    )
    logits = [[model.logits(x, tokens[:u]) for u in range(len(tokens) + 1)] for x in encoded[0]]
    assert tokens
    assert_allclose(score, -transducer_loss([tokens], np.float32([logits]), None, None)[0], 1e-3)
    assert score > greedy[2]


@each_shape
@each_width
def test_chunks_give_the_tokens_of_one_call(run, options, width):
    model, lengths = Toy(5, blank_bias=1.5, **options), np.array([12, 7, 12])
    encoded, decode = model.frames(lengths), decoder_of(model, beam_width=width, **options)

    def in_chunks(encoded, lengths):
        parts, carry = [], None
        for start, end in [(0, 5), (5, 6), (6, 12)]:
            parts.append(
                decode(
                    encoded[:, start:end], tf.clip_by_value(lengths - start, 0, end - start), carry
                )
            )
            carry = parts[-1].carry
        return parts

    parts = [rows_of(part) for part in run(in_chunks, encoded, lengths)]
    for row, (tokens, frames, score) in enumerate(rows_of(decode(encoded, lengths))):
        own = [part[row] for part in (parts if width == 1 else parts[-1:])]
        assert [[x for part in own for x in part[i]] for i in (0, 1)] == [tokens, frames]
        assert_allclose(own[-1][2], score, 1e-5)


@each_width
def test_a_model_that_never_emits_a_blank_ends(run, width):
    model = Toy(4, blank_bias=-np.inf)
    found = run(decoder_of(model, beam_width=width, max_tokens_per_frame=3), model.frames([4]))
    assert rows_of(found)[0][1] == sorted([0, 1, 2, 3] * 3)


@each_width
def test_nan_and_bad_lengths_spoil_only_their_rows(run, width):
    model = Toy(4)
    encoded, decode = model.frames([6, 6, 6]), decoder_of(model, beam_width=width)
    sound = rows_of(decode(encoded))
    encoded[1, 3, 0] = np.nan
    lengths = [6, 6, 6 if run.can_raise else 7]
    found = run(decode, encoded, lengths)
    assert_array_equal(np.isnan(found.scores), [False, True, not run.can_raise])
    assert found.lengths[1] == -1
    assert np.all(found.tokens[1] == -1)
    assert rows_of(found)[0][:2] == sound[0][:2]
    if run.can_raise:
        with raises(tf.errors.InvalidArgumentError, "encoded_length: row 2 is 7"):
            run(decode, encoded, [6, 6, 7])


@each_width
@pytest.mark.parametrize(("batch", "time"), [(0, 3), (2, 0)])
def test_no_frames(run, width, batch, time):
    found = run(decoder_of(Toy(4), beam_width=width), tf.zeros([batch, time, Toy.WIDTH]))
    assert rows_of(found) == [([], [], 0)] * batch


def test_a_beam_over_many_classes(run):
    """With one frame and one token in it, the beam holds the likeliest classes."""
    model = Toy(700)
    encoded = model.frames([1, 1])
    carry = to_numpy(run(decoder_of(model, beam_width=4, topology="modified"), encoded).carry)
    for row, steps in zip(encoded, carry["steps"], strict=True):
        assert_array_equal(np.maximum(steps[:, 0, 0], 0), np.argsort(-model.logits(row[0], []))[:4])


def test_the_predictor_runs_for_tokens_and_not_for_frames(kernels, only_the_cpu):
    model, sizes = Toy(5, blank_bias=4), []
    encoded = model.frames([200, 200])
    predict, *others = model.arguments(encoded)

    def counted(tokens, state):
        sizes.append(len(tokens))
        return predict(tokens, state)

    found = transducer_decode(encoded, None, counted, *others, topology="modified")
    assert len(sizes) <= 2 + 200 // 4 + max(found.lengths) < 120
    assert sum(sizes) == 2 + sum(found.lengths)


@each_shape
@each_width
def test_a_blank_penalty_is_taken_from_the_blanks_logit(path, options, width):
    model, lowered = (Toy(5, blank_bias=bias, **options) for bias in (3, 1.5))
    encoded, lengths = model.frames([12, 9]), [12, 9]
    plain, ours, wanted = (
        rows_of(decoder_of(x, beam_width=width, blank_penalty=penalty, **options)(encoded, lengths))
        for x, penalty in [(model, 0), (model, 1.5), (lowered, 0)]
    )
    assert [x[:2] for x in plain] != [x[:2] for x in ours] == [x[:2] for x in wanted]
    assert_allclose([x[2] for x in ours], [x[2] for x in wanted], 1e-5)


@each_shape
@each_width
def test_a_carry_passes_between_the_paths(options, width):
    """The portable beam is also the reference for one that is too narrow to be exhaustive."""
    model = Toy(9, blank_bias=1.5, **options)
    encoded, decode = model.frames([24, 24]), decoder_of(model, beam_width=width, **options)

    def in_chunks(*paths):
        rows, carry = [], None
        for path, chunk in zip(paths, np.split(encoded, len(paths), 1), strict=True):
            with only_path(path):
                found = decode(chunk, None, carry)
            rows, carry = rows + rows_of(found), found.carry
        return rows

    mixed, wanted = in_chunks("kernel", "portable", "kernel"), in_chunks(*["portable"] * 3)
    assert [x[:2] for x in mixed] == [x[:2] for x in wanted]
    assert_allclose([x[2] for x in mixed], [x[2] for x in wanted], 1e-5)


@each_width
@pytest.mark.parametrize("run", ["graph"], indirect=True)
@pytest.mark.parametrize("path", ["kernel"], indirect=True)
@pytest.mark.skipif(keras.__version__.startswith("2."), reason="These policies are Keras 3's.")
def test_keras_layers_in_any_policy(run, policy, width):
    keras.utils.set_random_seed(0)
    embed, cell, head = (
        keras.layers.Embedding(5, 4),
        keras.layers.LSTMCell(4),
        keras.layers.Dense(5),
    )

    def decode(encoded):
        encoded.set_shape([None, None, 4])
        state = cell.get_initial_state(tf.shape(encoded)[0])
        return transducer_decode(
            encoded,
            None,
            lambda y, s: cell(embed(tf.cast(y, tf.int64)), s),
            lambda e, p: head(e + p),
            state,
            beam_width=width,
            topology="modified",
        )

    encoded = tf.cast(3 * Toy(2).frames([9, 9])[..., :4], policy.compute_dtype)
    found = run(decode, encoded)
    assert_stays_on_a_gpu(decode, tf.tile(encoded, [5, 1, 1]))
    assert found.scores.dtype == tf.float32
    assert all(tokens and -20 < score < 0 for tokens, _, score in rows_of(found))


@each_shape
@each_width
def test_whole_lists_give_the_results_of_cut_ones(kernels, options, width):
    """Beside a GPU, the model runs on every entry of a round's lists."""
    model, lengths = Toy(5, blank_bias=1.5, **options), [12, 0, 7]
    encoded, decode = model.frames(lengths), decoder_of(model, beam_width=width, **options)
    with mock.patch.object(search, "has_only_a_cpu", return_value=False):
        whole = rows_of(tf.function(decode, SPECS, autograph=False)(encoded, lengths))
    cut = rows_of(decode(encoded, lengths))
    assert [x[:2] for x in whole] == [x[:2] for x in cut]
    assert_allclose([x[2] for x in whole], [x[2] for x in cut], 1e-5)


def test_bad_arguments(path):
    model = Toy(4)
    encoded = model.frames([3])
    predict, join, state = model.arguments(encoded)
    carry = transducer_decode(encoded, None, predict, join, state, beam_width=2).carry
    for changes, error, message in [
        ({"beam_width": 0}, ValueError, "beam_width is 0"),
        ({"max_tokens_per_frame": 0}, ValueError, "max_tokens_per_frame is 0"),
        ({"blank_penalty": -1}, ValueError, "blank_penalty is -1"),
        ({"blank_index": 4}, (ValueError, tf.errors.InvalidArgumentError), "is 4|indices"),
        ({"carry": carry}, ValueError, "same model and beam_width"),
        ({"carry": carry, "beam_width": 3}, ValueError, "from a search with beam_width 2"),
        ({"initial_state": state | {"count": 0}}, ValueError, "batch as its first axis"),
        ({"initial_state": state | {"count": tf.zeros(2)}}, ValueError, "differ in their batch"),
        ({"predict_fn": lambda y, s: predict(y, s)[0]}, TypeError, "must return a pair"),
        ({"predict_fn": lambda y, s: (s["hidden"], [])}, ValueError, "structure of initial_state"),
        ({"join_fn": lambda e, p: join(e, p)[:, None]}, ValueError, "result of join_fn must have"),
    ]:
        with raises(error, message):
            given = {"predict_fn": predict, "join_fn": join, "initial_state": state} | changes
            transducer_decode(encoded, None, **given)


SPECS = [
    tf.TensorSpec([None, None, Toy.WIDTH], name="encoded"),
    tf.TensorSpec([None], tf.int32, "lengths"),
]


@pytest.mark.slow
@each_width
def test_a_stream_runs_in_a_saved_model_without_the_package(width, tmp_path):
    model, module = Toy(5, blank_bias=1.5), tf.Module()
    encoded, decode = model.frames([12, 12]), decoder_of(model, beam_width=width)
    with only_path("portable"):
        module.start = tf.function(lambda *a: tuple(decode(*a)), SPECS)
        carry = module.start.get_concrete_function().structured_outputs[-1]
        specs = {
            name: tf.TensorSpec([None] * x.shape.rank if name == "steps" else x.shape, x.dtype)
            for name, x in carry.items()
        }
        module.go_on = tf.function(lambda *a: tuple(decode(*a)), [*SPECS, specs])
        tf.saved_model.save(module, tmp_path)
    np.save(tmp_path / "encoded.npy", encoded)
    code = """
        import sys, numpy as np, tensorflow as tf
        model, encoded = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[1] + "/encoded.npy")
        carry = model.start(encoded[:, :0], [0, 0])[-1]
        print(*model.go_on(encoded, [12, 12], carry)[0].numpy().ravel())
    """
    assert run_python(tmp_path, code=code).stdout.split() == list(
        map(str, np.ravel(decode(encoded).tokens))
    )


@pytest.mark.slow
@each_shape
def test_greedy_search_in_litert_with_built_in_ops_only(options, tmp_path):
    model, module = Toy(5, blank_bias=2, **options), tf.Module()
    decode, names = decoder_of(model, **options), ["tokens", "lengths", "frames", "scores"]
    module.serve = tf.function(
        lambda *a: dict(zip(names, decode(*a), strict=False)), SPECS, autograph=False
    )
    with only_path("portable"):
        tf.saved_model.save(module, tmp_path, module.serve)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    serve = tf.lite.Interpreter(model_content=converter.convert()).get_signature_runner()
    for lengths in [23, 9], [40]:
        encoded = model.frames(lengths)
        results, wanted = (
            serve(encoded=encoded, lengths=np.int32(lengths)),
            decode(encoded, lengths),
        )
        for name in names:
            assert_allclose(results[name], getattr(wanted, name), 1e-5)
