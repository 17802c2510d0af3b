"""`models.Transducer` in `fit`, `evaluate` and `predict`, and in files."""

import jiwer
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

import tf_seqops
from tests.ctc.reference import ctc
from tests.models.support import (
    CLASSES,
    FEATURES,
    VOCABULARY,
    WIDTH,
    exact_losses,
    full_model,
    greedy_tokens,
    joined,
    make_batch,
    make_joiner,
    make_model,
    padded,
    randomize,
    rows_of,
)
from tests.support.backends import BACKEND, only_tensorflow, to_numpy
from tests.support.runner import bad_value, run_python
from tests.transducer import reference
from tf_seqops import metrics

pytestmark = pytest.mark.filterwarnings("error:.*neither lengths")


def compiled(model, optimizer="sgd", **options):
    model.compile(optimizer, **{"run_eagerly": True} | options)
    return model


def trained(model, *batch):
    model.reset_metrics()  # Keras 3.12 would give the mean of all steps so far.
    return model.train_on_batch(*batch)


def evaluated(model, *batch):
    model.reset_metrics()
    return model.test_on_batch(*batch)


@pytest.mark.parametrize(
    "options",
    [{}, {"blank_index": -1, "topology": "modified"}, {"durations": [0, 1, 2], "sigma": 0.05}],
    ids=str,
)
def test_the_loss_is_the_weighted_mean_of_the_exact_ones(kernels, options):
    inputs, labels = make_batch(blank=options.get("blank_index", 0))
    model, weights = compiled(make_model(**options)), np.array([0.5, 2, 1])
    expected = np.mean(exact_losses(model, inputs, labels, **options) * weights)
    assert_allclose(evaluated(model, inputs, labels, weights), expected, 1e-5)
    assert_allclose(trained(model, inputs, labels, weights), expected, 1e-5)
    assert evaluated(model, inputs, labels, weights) < expected


def test_every_form_of_labels_gives_the_same_loss(kernels):
    inputs, labels = make_batch()
    model = make_model(padding_value=99)
    ragged = tf.ragged.boolean_mask(labels, labels >= 0)
    in_front = np.array([np.roll(row, np.sum(row < 0)) for row in labels])
    forms = [in_front, np.float32(labels), np.maximum(labels, 0)]
    forms += [ragged, ragged.to_sparse()] * (BACKEND == "tensorflow")
    expected = exact_losses(model, inputs, labels).mean()
    for form in *forms, np.where(labels < 0, 99, labels):
        assert_allclose(to_numpy(model.compute_loss(inputs, form, training=False)), expected, 1e-5)
    with bad_value("labels: row 0, position 0 is 7"):
        to_numpy(model.compute_loss(inputs, np.full([3, 1], 7)))


def test_a_weight_of_0_drops_a_row_that_has_no_alignment(kernels):
    inputs, labels = make_batch([12, 2], [2, 4])
    model = compiled(make_model(topology="modified"))
    expected = exact_losses(model, inputs, labels, topology="modified")
    assert np.isinf([expected[1], evaluated(model, inputs, labels)]).all()
    assert_allclose(trained(model, inputs, labels, np.array([1, 0])), expected[0] / 2, 1e-5)
    assert all(np.isfinite(x).all() for x in model.get_weights())


def simple_and_pruned(model, inputs, labels):
    """Each row's two losses, in float64 but for the choice of the windows."""
    heads, results = (model._objective.encoder_head, model._objective.predictor_head), []
    for *sides, label in rows_of(model, inputs, labels):
        logits = [to_numpy(head(x)) for head, x in zip(heads, sides, strict=True)]
        batch = [label[None], *(np.float32(x[None]) for x in logits)]
        _, (windows,) = tf_seqops.transducer_simple_loss(
            *batch, None, None, window_size=model.window_size, predictor_scale=0.25
        )
        keep = (windows.numpy()[..., None] == np.arange(len(label) + 1)).any(1)
        pruned = reference.transducer(joined(model, *sides), label, keep=keep)[0]
        results.append([reference.simple(*logits, label, 0.25)[0], pruned])
    return np.transpose(results)


def test_the_pruned_loss_warms_up_and_validation_is_exact(kernels):
    inputs, labels = make_batch([12, 7, 2], [4, 2, 3])
    model = compiled(make_model(window_size=2, warm_up_steps=2), keras.optimizers.SGD(0.0))
    simple, pruned = simple_and_pruned(model, inputs, labels)
    exact = exact_losses(model, inputs, labels)
    assert pruned[0] > exact[0] + 0.1
    assert np.isinf(pruned[2])  # No window fits it, so it has only the simple loss.
    for of_simple, of_pruned in (1, 0.1), (0.75, 0.55), (0.5, 1), (0.5, 1):
        expected = (of_simple * simple.sum() + of_pruned * pruned[:2].sum()) / 3
        assert_allclose(trained(model, inputs, labels), expected, 1e-5)
        assert_allclose(evaluated(model, inputs, labels), exact.mean(), 1e-5)


def test_the_ctc_head_adds_its_loss_where_it_can_align(kernels):
    inputs, labels = make_batch([12, 7, 2], [4, 2, 3], blank=-1)
    model = make_model(ctc_weight=0.3, blank_index=-1, durations=[0, 1])
    total = exact_losses(model, inputs, labels, blank_index=-1, durations=[0, 1]).sum()
    for encoded, _, label in list(rows_of(model, inputs, labels))[:2]:
        total += 0.3 * ctc(to_numpy(model.ctc_head(encoded)), label, CLASSES - 1)[0]
    assert_allclose(to_numpy(model.compute_loss(inputs, labels, training=False)), total / 3, 1e-5)


def test_regularizers_count_once_and_dropout_only_in_training(kernels):
    inputs, labels = make_batch()
    options = {"embeddings_regularizer": "l2", "activity_regularizer": "l1"}
    embedding = layers.Embedding(CLASSES, WIDTH, **options)
    model = make_model(predictor=embedding, joiner=make_joiner(dropout=0.5))
    compiled(model, keras.optimizers.SGD(0.0), metrics=[metrics.LabelErrorRate()])
    table, read = embedding.get_weights()[0], np.pad(np.maximum(labels, 0), [(0, 0), (1, 0)])
    expected = exact_losses(model, inputs, labels).mean()
    expected += 0.01 * (np.square(table).sum() + np.abs(table[read]).sum() / 3)
    for _ in range(2):
        assert_allclose(evaluated(model, inputs, labels)[0], expected, 1e-5)
    assert abs(trained(model, inputs, labels) - expected) > 0.01


def talkative(**options):
    model = make_model(max_tokens_per_frame=2, **options)
    randomize(model)
    return model


def two_batches():
    """They have different lengths, and so do their results."""
    batches = make_batch(), make_batch([5, 3], [1, 3], seed=1)
    spec = tf.TensorSpec([None, None, FEATURES]), tf.TensorSpec([None], tf.int32)
    signature = spec, tf.TensorSpec([None, None], tf.int32)
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=signature)
    return batches, dataset.apply(tf.data.experimental.assert_cardinality(2))


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.exhaustive_for(jit=[True])
def test_predict_pads_the_greedy_tokens_of_all_batches(kernels, jit):
    model, (batches, dataset) = talkative(), two_batches()
    model.compile(jit_compile=jit, steps_per_execution=2)
    rows = [row for inputs, _ in batches for row in greedy_tokens(model, inputs)]
    assert len(set(map(len, rows))) > 2
    # These are pairs of features and lengths, which Keras takes for `x` and `y`.
    found = model.predict(dataset.map(lambda inputs, _: inputs), verbose=0)
    assert_array_equal(found, padded(rows), strict=True)
    compiled(model)
    assert_array_equal(model.predict_on_batch(batches[0][0]), padded(rows[:3]))
    called = to_numpy(model(batches[0][0]))  # Where sizes are fixed, it has room for the most.
    assert_array_equal(
        called if BACKEND == "tensorflow" else called[:, called.max(0) >= 0], padded(rows[:3])
    )


def test_validation_counts_the_errors_of_the_greedy_text(kernels):
    model, (batches, dataset) = talkative(vocabulary=VOCABULARY), two_batches()
    rates = [metrics.WordErrorRate(vocabulary=VOCABULARY), metrics.CharacterErrorRate(VOCABULARY)]
    model.compile(keras.optimizers.SGD(0.01), metrics=rates)
    logs = model.fit(dataset, validation_data=dataset, verbose=0, shuffle=False).history
    assert set(logs) == {"loss", "val_loss", "val_word_error_rate", "val_character_error_rate"}

    def text(row):
        return " ".join("".join(VOCABULARY[x] for x in row if x >= 0).replace("▁", " ").split())

    truths = [text(row) for _, labels in batches for row in labels]
    read = [text(row) for inputs, _ in batches for row in greedy_tokens(model, inputs)]
    assert_allclose(logs["val_word_error_rate"], jiwer.wer(truths, read), 1e-6)
    assert_allclose(logs["val_character_error_rate"], jiwer.cer(truths, read), 1e-6)
    losses = np.concatenate([exact_losses(model, *batch) for batch in batches])
    assert_allclose(logs["val_loss"], losses.mean(), 1e-5)


def test_a_metric_takes_weights_and_the_models_classes(kernels):
    model, (inputs, labels) = talkative(blank_index=-1), make_batch(blank=-1)
    compiled(
        model,
        metrics=[metrics.WordErrorRate(-2, blank_index=4)],
        weighted_metrics=[metrics.LabelErrorRate(blank_index=-1)],
    )
    read = ["".join(map(str, row)) for row in greedy_tokens(model, inputs)]
    truths = ["".join(map(str, row[row >= 0])) for row in labels]
    _, words, tokens = evaluated(model, inputs, labels, np.array([1, 0, 0]))
    assert_allclose(tokens, jiwer.cer(truths[0], read[0]), 1e-6)
    assert_allclose(words, jiwer.wer(*([x.replace("3", " ") for x in y] for y in (truths, read))))


def test_a_metric_counts_given_tokens(path):
    tokens, labels = keras.ops.array([[2, 1, 3, -1], [4, 4, 1, 2]]), [[2, 1, 2, 0], [2, 3, 1, 9]]
    ragged = (tf.ragged.constant if BACKEND == "tensorflow" else np.array)([[2, 1, 2], [2, 3, 1]])
    for metric, expected in (
        (metrics.LabelErrorRate(padding_value=9), 4 / 6),
        (metrics.WordErrorRate(1, padding_value=9), 3 / 3),
        (metrics.CharacterErrorRate(VOCABULARY, padding_value=9), 6 / 5),
    ):
        assert_allclose(to_numpy([metric(labels, tokens), metric(ragged, tokens)]), expected, 1e-6)
    with pytest.raises(ValueError, match="blank_index is -1, but tokens do not show"):
        metrics.LabelErrorRate(blank_index=-1)(labels, tokens)
    with bad_value("references: row 1, position 3 is 9, but the voc"):
        to_numpy(metrics.CharacterErrorRate(VOCABULARY)(labels, tokens))


def test_mistakes_are_named(kernels):
    inputs, labels = make_batch()
    for options, error, message in (
        ({"window_size": 1}, ValueError, "window_size is 1, but must be at least 2"),
        ({"ctc_weight": -1}, ValueError, "ctc_weight is -1"),
        ({"blank_index": 5}, ValueError, "blank_index is 5, but the joiner has 5 classes"),
        ({"vocabulary": tf_seqops.Vocabulary(["", "a"])}, ValueError, "vocabulary has 2 strings"),
        ({"window": 3}, ValueError, "Unrecognized keyword arguments.*window"),
        ({"joiner": tf.add}, TypeError, "joiner must be a Keras layer or model"),
    ):
        with pytest.raises(error, match=message):
            make_model(**options)
    model = make_model()
    for options, error, message in (
        ({"loss": "mse"}, ValueError, "brings its own loss"),
        ({"metrics": [metrics.LabelErrorRate(blank_index=-1)]}, ValueError, "Give both the same"),
        ({"metrics": [metrics.WordErrorRate(5)]}, ValueError, "one of the 5 classes"),
        ({"metrics": [metrics.NoAlignmentRate()]}, TypeError, "needs CTC logits"),
    ):
        with pytest.raises(error, match=message):
            compiled(model, **options).test_on_batch(inputs, labels)
    with pytest.raises(TypeError, match="needs the labels as `y`"):
        compiled(model).train_on_batch(inputs)


@pytest.mark.parametrize(
    "kind", ["model.keras", "model.weights.h5", pytest.param("checkpoint", marks=only_tensorflow)]
)
def test_training_resumes_from_a_file(kernels, tmp_path, kind):
    def made():
        keras.utils.set_random_seed(0)
        model = full_model(durations=[0, 1, 2], fast_emit=0.01, max_tokens_per_frame=3)
        return compiled(model, "adam", metrics=[metrics.CharacterErrorRate(VOCABULARY)])

    batch, model, file = make_batch(), made(), str(tmp_path / kind)
    for _ in range(2):
        trained(model, *batch)
    if kind == "model.keras":
        model.save(file)
        resumed = keras.saving.load_model(file)
        assert resumed.search_options == model.search_options
        assert resumed.vocabulary[:] == VOCABULARY[:]
    else:
        resumed = made()
        resumed.build(batch[0][0].shape)
        resumed.optimizer.build(resumed.trainable_variables)
        if kind == "checkpoint":
            tf.train.Checkpoint(resumed).restore(tf.train.Checkpoint(model).save(file))
        else:
            model.save_weights(file)
            resumed.load_weights(file)
    assert_allclose(trained(resumed, *batch), trained(model, *batch), 1e-6)
    assert_allclose(evaluated(resumed, *batch), evaluated(model, *batch), 1e-6)


@keras.saving.register_keras_serializable("tests")
class TiedJoiner(layers.Layer):
    def __init__(self, embedding, **kwargs):
        super().__init__(**kwargs)
        self.embedding = embedding

    def call(self, sides):
        return keras.ops.tanh(sides[0] + sides[1]) @ keras.ops.transpose(self.embedding.embeddings)

    def get_config(self):
        return super().get_config() | {"embedding": self.embedding}

    @classmethod
    def from_config(cls, config):
        return cls(keras.saving.deserialize_keras_object(config.pop("embedding")), **config)


def test_nested_models_and_tied_weights_survive_a_file(kernels, tmp_path, capsys):
    features, inner = keras.Input([None, FEATURES]), keras.Input([None, WIDTH])
    block = keras.Model(inner, inner + layers.Conv1D(WIDTH, 2, padding="causal")(inner))
    encoder = keras.Model(features, block(block(layers.Dense(WIDTH)(features))))
    embedding, batch = layers.Embedding(CLASSES, WIDTH), make_batch()
    model = make_model(encoder, keras.Sequential([embedding]), TiedJoiner(embedding))
    randomize(model)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.joiner.embedding is loaded.predictor.layers[0]
    assert_allclose(to_numpy(loaded.compute_loss(*batch)), exact_losses(model, *batch).mean(), 1e-5)
    loaded.summary()
    assert f"Total params: {model.count_params()} " in capsys.readouterr().out
    with pytest.raises(ValueError, match="encoder and the predictor both call"):
        make_model(encoder, keras.Sequential([embedding, block])).save(tmp_path / "other.keras")


@only_tensorflow
def test_a_decoder_reads_it_whole_and_streams_it_from_a_saved_model(kernels, tmp_path):
    model, ((features, _), _) = full_model(max_tokens_per_frame=2), make_batch()
    model.build((features.shape, [3]))
    randomize(model)
    model.joiner.layers[-1].bias.assign([-4, 0, 0, 0, 0])  # Or the likeliest text is empty.
    encoded, lengths = model.encode(features[:1])
    module = tf.Module()
    module.reader = reader = tf_seqops.TextDecoder(VOCABULARY).for_transducer(model)
    specs = tf.TensorSpec([], tf.string), tf.TensorSpec([None, WIDTH]), tf.TensorSpec([], bool)
    module.advance = tf.function(reader.advance, specs)
    tf.saved_model.save(module, tmp_path)
    loaded, state, words = tf.saved_model.load(tmp_path), "", []
    for start in 0, 3:
        final, _, state = loaded.advance(state, encoded[0, start : start + 3], start == 3)
        words += final.words.to_list()[0]
    assert words
    assert words == reader(encoded, lengths).words.to_list()[0]


@only_tensorflow
@pytest.mark.slow
def test_a_new_process_loads_the_file_and_the_export(kernels, tmp_path):
    model, (inputs, _) = talkative(window_size=3, vocabulary=VOCABULARY), make_batch()
    model.save(tmp_path / "model.keras")
    spec = tf.TensorSpec([None, None, FEATURES]), tf.TensorSpec([None], tf.int32)
    model.export(tmp_path / "export", verbose=False, input_signature=[spec])
    np.savez(tmp_path / "data.npz", *inputs, padded(greedy_tokens(model, inputs)))
    code = f"""
import keras, numpy as np, tensorflow as tf, tf_seqops
*inputs, tokens = np.load({str(tmp_path / "data.npz")!r}).values()
model = keras.saving.load_model({str(tmp_path / "model.keras")!r})
np.testing.assert_array_equal(model.predict(inputs, verbose=0), tokens)
export = tf.saved_model.load({str(tmp_path / "export")!r})
np.testing.assert_array_equal(export.serve(tuple(inputs)), tokens)
"""
    run_python(code=code)


@pytest.mark.slow
@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("window_size", [None, 3])
@pytest.mark.exhaustive_for(path=["portable"])
@pytest.mark.exhaustive_for(policy=["float32", "mixed_bfloat16"])
@pytest.mark.exhaustive_for(jit=[False])
@pytest.mark.exhaustive_for(window_size=[None])
def test_it_learns_to_read(path, policy, jit, window_size):
    _, labels = make_batch([12] * 4, [4, 3, 2, 1])
    sounds = np.random.default_rng(0).normal(size=[CLASSES, 4, FEATURES]).astype("float32")
    inputs = sounds[labels].reshape(4, 16, FEATURES), 4 * np.sum(labels >= 0, 1)
    model = full_model(window_size=window_size, max_tokens_per_frame=2)
    model.compile(keras.optimizers.Adam(0.03), metrics=[metrics.LabelErrorRate()], jit_compile=jit)
    before = [x.numpy() for x in model.predictor.weights]
    model.fit(tf.data.Dataset.from_tensors((inputs, labels)).repeat(300), shuffle=False, verbose=0)
    loss, rate = evaluated(model, inputs, labels)
    assert model.jit_compile == jit
    assert (loss < 1, rate) == (True, 0)
    assert all((x != y).any() for x, y in zip(before, model.predictor.get_weights(), strict=True))


@only_tensorflow
@pytest.mark.slow
def test_three_replicas_with_one_left_empty():
    run_python("-m", "tests.models.replicas")
