"""`transducer_joint_loss` gives what the loss of the joined logits does."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.runner import raises, run_python, to_numpy
from tests.transducer import reference
from tests.transducer.support import VARIANTS, draw_rows, each_variant
from tf_seqops import transducer_joint_loss

FACTORS = np.float32([1, 0.5, -1, 2])
# It holds eleven cells, so there are many tiles and the last is not full.
SMALL_TILES = 11 * 2 * 4 * (7 + 6 + 6)


def draw_sides(options, time=9, size=4):
    """Returns `encoded` and `predicted` with NaN as their padding, a head, and the rows."""
    random, rows = np.random.default_rng(0), draw_rows(4, time, size, 7, options)
    encoded, predicted = (random.standard_normal([4, n, 6], np.float32) for n in (time, size + 1))
    used = rows.used(time, size + 1)
    encoded[~used.any(2)] = predicted[~used.any(1)] = np.nan
    head = random.standard_normal([6, 7 + len(options.get("durations", ()))], np.float32)
    return encoded, predicted, head, rows


def expected(encoded, predicted, head, rows, keep=None, **options):
    """For the joiner `tanh(encoded + predicted) @ head`, with its gradients written out."""
    hidden = np.nan_to_num(np.tanh(np.float64(encoded)[:, :, None] + predicted[:, None]))
    losses, gradient = reference.batch(hidden @ head, *rows, keep, **options)
    gradient *= FACTORS[: len(losses), None, None, None]
    of_sum = gradient @ head.T * (1 - hidden**2)
    return losses, of_sum.sum(2), of_sum.sum(1), np.einsum("btuh,btuc->hc", hidden, gradient)


def step_with(head, windows=None, **options):
    """`head` is a variable, or else the function makes a tensor of it that the joiner captures."""

    def step(encoded, predicted, labels, sizes, frames):
        weights = head if isinstance(head, tf.Variable) else tf.identity(head)
        with tf.GradientTape() as tape:
            tape.watch([encoded, predicted, weights])
            tied = weights if isinstance(head, tf.Variable) else 1 * weights
            loss = transducer_joint_loss(
                labels,
                encoded,
                predicted,
                lambda e, p: tf.tanh(e + p) @ tied,
                sizes,
                frames,
                windows=windows,
                **options,
            )
        return loss, *tape.gradient(loss, [encoded, predicted, weights], tf.constant(FACTORS))

    return step


def assert_close(actual, wanted, tolerance=1e-5):
    for ours, theirs in zip(to_numpy(list(actual)), wanted, strict=True):
        assert_allclose(ours, theirs, tolerance, tolerance)


@each_variant
def test_each_variant(run, options):
    encoded, predicted, head, rows = draw_sides(options)
    step = step_with(tf.Variable(head), max_bytes=SMALL_TILES, **options)
    assert_close(
        run(step, encoded, predicted, *rows), expected(encoded, predicted, head, rows, **options)
    )


@pytest.mark.parametrize("max_bytes", [1, 2**28])
def test_a_captured_tensor_gets_its_gradient(run, max_bytes):
    encoded, predicted, head, rows = draw_sides({})
    results = run(step_with(head, max_bytes=max_bytes), encoded, predicted, *rows)
    assert_close(results, expected(encoded, predicted, head, rows))


def test_it_joins_only_the_cells_in_use_and_a_tile_at_a_time(kernels):
    encoded, predicted, head, rows = draw_sides({}, 60, 20)
    sizes = []

    def join(e, p):
        tf.py_function(lambda n: sizes.append(int(n)), [tf.shape(e)[0]], [])
        return tf.tanh(e + p) @ (8 * head)

    with tf.GradientTape() as tape:
        tape.watch(encoded := tf.constant(encoded))
        loss = transducer_joint_loss(
            rows.labels, encoded, predicted, join, *rows[1:], max_bytes=20 * SMALL_TILES
        )
    cells, forward = rows.used(60, 21).sum(), sum(sizes)
    assert cells <= forward < cells + len(sizes)
    tape.gradient(loss, encoded)
    assert max(sizes) <= 220
    # With such sharp logits, most cells have no gradient.
    assert 0 < sum(sizes) - forward < cells / 2


@each_variant
def test_windows(run, options):
    encoded, predicted, head, rows = draw_sides(options)
    windows = np.tile((np.arange(9) // 3)[:, None] + [2, -1, 0, 1, 1], [4, 1, 1])
    keep = (windows[..., None] == np.arange(5)).any(2)
    wanted = expected(encoded, predicted, head, rows, keep, **options)
    assert np.isfinite(wanted[0]).sum() >= 3
    assert np.any(wanted[0] > expected(encoded, predicted, head, rows, **options)[0] + 0.1)
    assert_close(run(step_with(head, windows, **options), encoded, predicted, *rows), wanted)


def test_windows_that_hold_everything_give_the_exact_loss(request, path):
    if path == "portable":  # On a GPU, the stock scatter adds in an order that varies.
        request.getfixturevalue("only_the_cpu")
    encoded, predicted, head, rows = draw_sides({})
    arguments = [*map(tf.constant, (encoded, predicted, *rows))]
    pruned = step_with(head, np.tile(np.arange(7), [4, 9, 1]))(*arguments)
    for ours, exact in zip(pruned, step_with(head)(*arguments), strict=True):
        assert_array_equal(ours, exact)


@pytest.mark.parametrize(("batch", "time"), [(0, 3), (2, 0)])
def test_no_cells(run, batch, time):
    head = tf.Variable(tf.ones([6, 7]))

    def step(encoded, predicted, labels):
        with tf.GradientTape() as tape:
            loss = transducer_joint_loss(
                labels, encoded, predicted, lambda e, p: (e + p) @ head, None, None
            )
        return loss, tape.gradient(loss, head)

    sides = tf.ones([batch, time, 6]), tf.ones([batch, 1, 6])
    loss, gradient = run(step, *sides, tf.zeros([batch, 0], tf.int32))
    assert_array_equal(loss, [0] * batch)
    assert_array_equal(gradient, np.zeros([6, 7]))


def test_a_tape_outside_the_function(run):
    encoded, predicted, head, rows = draw_sides({})
    weights, sides = tf.Variable(head), [tf.constant(encoded), tf.constant(predicted)]

    def loss_of(encoded, predicted):
        return transducer_joint_loss(
            rows.labels, encoded, predicted, lambda e, p: tf.tanh(e + p) @ weights, *rows[1:]
        )

    with tf.GradientTape() as tape:
        tape.watch(sides)
        loss = run(loss_of, *sides)
    gradients = tape.gradient(loss, [*sides, weights], tf.constant(FACTORS))
    assert_close([loss, *gradients], expected(encoded, predicted, head, rows))


@pytest.mark.parametrize("tape_is_outside", [False, True])
def test_the_gradient_is_that_at_the_weights_of_the_forward_pass(run, tape_is_outside):
    if tape_is_outside and run[:2] == ("portable", "xla"):
        pytest.skip("XLA cannot give a persistent tape the lists of the portable lattice's loop.")
    encoded, predicted, head, rows = draw_sides({})
    weights, scale = tf.Variable(head), tf.Variable(1.0, trainable=False)

    def loss_of(encoded):
        def join(e, p):
            return tf.tanh(e + p) @ weights * scale

        return transducer_joint_loss(rows.labels, encoded, predicted, join, *rows[1:])

    def step(encoded):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(encoded)
            loss = run(loss_of, encoded) if tape_is_outside else loss_of(encoded)
        of_weights = tape.gradient(loss, weights, tf.constant(FACTORS))
        weights.assign_sub(0.1 * of_weights)
        scale.assign(2.0)
        return tape.gradient(loss, encoded, tf.constant(FACTORS)), of_weights

    results = step(tf.constant(encoded)) if tape_is_outside else run(step, encoded)
    _, of_encoded, _, of_head = expected(encoded, predicted, head, rows)
    assert_close([*results, weights, scale], [of_encoded, of_head, head - 0.1 * of_head, 2])


@pytest.mark.parametrize("run", ["eager", "graph"], indirect=True)
def test_a_second_derivative_is_an_error(run):
    head = tf.Variable(tf.ones([3, 3]))

    def second(encoded):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                loss = transducer_joint_loss(
                    [[1]], encoded, encoded, lambda e, p: (e + p) @ head, None, None
                )
            first = inner.gradient(loss, head)
        return outer.gradient(first, head)

    with raises(LookupError, "no second derivative"):
        run(second, tf.ones([1, 2, 3]))


@pytest.mark.parametrize("path", ["kernel"], indirect=True)
@pytest.mark.parametrize("source", ["keras", "generator", "constant seed"])
def test_dropout_has_one_mask_in_both_passes(run, source):
    """The gradient is then the slope of the loss, as long as the seed is put back."""
    encoded, predicted, head, rows = draw_sides({}, 30, 8)
    layer, generator = keras.layers.Dropout(0.5, seed=1), tf.random.Generator.from_seed(1)
    state = layer.seed_generator.state if source == "keras" else generator.state
    first = state.numpy()
    drop = {
        "keras": lambda x: layer(x, training=True),
        "generator": lambda x: x * generator.normal(tf.shape(x)),
        "constant seed": lambda x: tf.nn.experimental.stateless_dropout(x, 0.5, [1, 2]),
    }[source]

    def step(scale, encoded, predicted):
        with tf.GradientTape() as tape:
            tape.watch(scale)
            loss = transducer_joint_loss(
                rows.labels,
                encoded,
                predicted,
                lambda e, p: drop(tf.tanh(e + p)) @ head * scale,
                *rows[1:],
                max_bytes=9 * SMALL_TILES,
            )
        return tf.reduce_sum(loss), tape.gradient(loss, scale)

    if run.mode != "eager":
        step = tf.function(step, autograph=False, jit_compile=run.mode == "xla")

    def at(scale):
        return to_numpy(step(*map(tf.constant, (scale, encoded, predicted))))

    (loss, slope), losses = at(4.0), []
    assert (at(4.0)[0] == loss) == (source == "constant seed")
    for scale in 4.02, 3.98:
        state.assign(first)
        losses.append(at(scale)[0])
    assert_allclose(slope, (losses[0] - losses[1]) / 0.04, 1e-3)


def test_joiners_that_cannot_be_repeated_are_refused(path):
    normalise = keras.layers.BatchNormalization()
    regularised = keras.layers.Dense(3, activity_regularizer="l2")
    for join, message in [
        (lambda e, p: tf.nn.dropout(e + p, 0.1), "Use keras.layers.Dropout"),
        (tf.function(lambda e, p: tf.nn.dropout(e + p, 0.1)), "Use keras.layers.Dropout"),
        (lambda e, p: normalise(e + p, training=True), "batch normalisation"),
        (lambda e, p: regularised(e + p), "has an activity_regularizer"),
        (lambda e, p: (e + p)[:, None], "result of join_fn must have shape cells, classes"),
    ]:
        with raises(ValueError, message):
            transducer_joint_loss([[1]], tf.ones([1, 2, 3]), tf.ones([1, 2, 3]), join, None, None)


def test_a_small_eager_call_follows_a_joiner_that_changes(path):
    """Each call makes a new function of the same code, which is traced only for a new width."""
    traced = []

    def step(encoded, predicted, head, rows):
        def join(e, p):
            traced.append(not tf.executing_eagerly())
            return tf.tanh(e + p) @ head

        with tf.GradientTape() as tape:
            tape.watch(sources := [encoded, predicted, head])
            loss = transducer_joint_loss(rows.labels, *sources[:2], join, *rows[1:])
        return loss, *tape.gradient(loss, sources, tf.constant(FACTORS))

    encoded, predicted, head, rows = draw_sides({})
    narrow = rows._replace(labels=rows.labels % 2 + 1)
    calls = [(head[:, :3], narrow), (head, rows), (-head, rows), (head[:, :3], narrow)]
    for i, (weights, own) in enumerate(calls):
        traced.clear()
        results = step(*map(tf.constant, (encoded, predicted, weights)), own)
        assert_close(results, expected(encoded, predicted, weights, own))
        assert i == 0 or any(traced) == (i != 2)
    with raises(tf.errors.InvalidArgumentError, "logits has only 3 classes"):
        step(*map(tf.constant, (encoded, predicted, head[:, :3])), rows)


def test_infinity_with_a_finite_loss_and_a_weight_of_zero_leaves_no_trace():
    encoded, predicted, head, rows = draw_sides({})
    weights = tf.Variable(head)

    def step(encoded):
        def join(e, p):
            return tf.tanh((e + p) @ weights)

        with tf.GradientTape() as tape:
            loss = transducer_joint_loss(rows.labels, encoded, predicted, join, *rows[1:])
        assert np.isfinite(loss[3])
        return tape.gradient(loss, weights, tf.constant(FACTORS * [1, 1, 1, 0], tf.float32))

    wanted = step(encoded).numpy()
    encoded[3, 0, 0] = np.inf
    assert_close([step(encoded)], [wanted])


def test_forward_mode_is_refused_for_its_own_reason():
    side, weights = tf.ones([1, 2, 3]), tf.Variable(tf.eye(3))
    with raises(LookupError, "forward-mode"), tf.autodiff.ForwardAccumulator(weights, tf.eye(3)):
        transducer_joint_loss([[1]], side, side, lambda e, p: (e + p) @ weights, None, None)


def test_a_row_of_nan_with_a_weight_of_zero_leaves_no_trace(run):
    encoded, predicted, head, rows = draw_sides({})
    spoilt, weights = encoded.copy(), tf.Variable(head)
    spoilt[3] = np.nan

    def step(encoded):
        def join(e, p):
            return tf.tanh(e + p) @ weights

        with tf.GradientTape() as tape:
            loss = transducer_joint_loss(rows.labels, encoded, predicted, join, *rows[1:])
        return tape.gradient(loss, weights, tf.constant(FACTORS * [1, 1, 1, 0], tf.float32))

    wanted = expected(encoded[:3], predicted[:3], head, [x[:3] for x in rows])[3]
    assert_close([run(step, spoilt)], [wanted])


@pytest.mark.parametrize("max_bytes", [SMALL_TILES, 2**28])
def test_a_joiner_may_ignore_an_input(run, max_bytes):
    encoded, predicted, head, rows = draw_sides({})

    def step(*sides):
        with tf.GradientTape() as tape:
            tape.watch(sides)
            loss = transducer_joint_loss(
                rows.labels, *sides, lambda _, p: tf.tanh(p) @ head, *rows[1:], max_bytes=max_bytes
            )
        return loss, *tape.gradient(loss, sides, tf.constant(FACTORS))

    losses, _, of_predicted, _ = expected(0 * encoded, predicted, head, rows)
    assert_close(run(step, encoded, predicted), [losses, np.zeros_like(encoded), of_predicted])


def test_a_joiner_may_compute_what_it_does_not_return(kernels):
    encoded, predicted, head, rows = draw_sides({})
    dense = keras.layers.Dense(7, use_bias=False, kernel_initializer=lambda *_, **__: head)

    def join(e, p):
        return dense(tf.tanh(tf.unstack([e + p, e - p])[0]))

    loss = transducer_joint_loss(rows.labels, encoded, predicted, join, *rows[1:])
    assert_close([loss], expected(encoded, predicted, head, rows)[:1])


def test_bad_arguments(run):
    def loss(labels, predicted, **options):
        return transducer_joint_loss(
            labels, tf.ones([2, 3, 4]), predicted, tf.add, None, None, **options
        )

    arguments = [[1, 0], [1, 2]], tf.ones([2, 2, 4])
    if not run.can_raise:
        assert_array_equal(np.isnan(run(loss, *arguments)), [False, True])
    else:
        with raises(tf.errors.InvalidArgumentError, "row 1 is 2 long.*one more than the labels"):
            run(loss, *arguments)
    with raises(TypeError, "There is no option blank"):
        loss(*arguments, blank=1)
    with raises(ValueError, "windows.*differ in their time axis"):
        loss([[1], [2]], arguments[1], windows=tf.zeros([2, 4, 1], tf.int32))
    with raises(ValueError, "max_bytes is 0"):
        loss(*arguments, max_bytes=0)


@pytest.mark.parametrize("run", ["graph"], indirect=True)
def test_mixed_precision(run, policy):
    options = VARIANTS["durations"]
    encoded, predicted, head, rows = draw_sides(options)
    dense = keras.layers.Dense(11, use_bias=False, kernel_initializer=lambda *_, **__: head)
    dense.build([None, 6])

    def step(*sides):
        with tf.GradientTape() as tape:
            tape.watch(sides)
            loss = transducer_joint_loss(
                rows.labels,
                *sides,
                lambda e, p: dense(tf.tanh(e + p)),
                *rows[1:],
                loss_dtype="float32",
                **options,
            )
        return loss, *tape.gradient(loss, [*sides, dense.kernel], tf.constant(FACTORS))

    sides = [tf.cast(x, policy.compute_dtype) for x in (encoded, predicted)]
    results = run(step, *sides)
    assert [x.dtype for x in results] == [tf.float32, *[policy.compute_dtype] * 2, tf.float32]
    tolerance = {"float32": 1e-5, "float16": 1e-2, "bfloat16": 8e-2}[policy.compute_dtype]
    assert_close(results, expected(*to_numpy(sides), head, rows, **options), tolerance)


@pytest.mark.slow
def test_under_a_mirrored_strategy():
    run_python(
        code="""
        import tensorflow as tf
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
        )
        from tests.transducer.test_layer import check_replicas
        check_replicas(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
        """
    )
