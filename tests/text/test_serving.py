"""A decoder in graphs, in Keras models, and in the files that hold those."""

import gc
import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from seqops._text.base import search_of
from tests.support.runner import run_python
from tests.text.support import LETTERS, SENTENCES, doubtful, plain, texts
from tf_seqops import NGramModel, TextDecoder, layers
from tf_seqops._text.search import tensors_of

LOGITS = np.concatenate(
    [doubtful("the cot sat", "the cat sat"), doubtful("a zod ranxx", "a zed ran__")]
)
LENGTHS = np.array([11, 9], np.int32)
TEXTS = ["the cat sat", "a zed ran"]


def make_decoder(extra="on"):
    """`extra` makes a language model that no other test holds."""
    model = NGramModel.from_text([*SENTENCES, extra])
    aids = {"hotwords": ["zed"], "pattern": "[a-z ]+", "lexicon": " ".join(SENTENCES).split()}
    return TextDecoder(LETTERS, language_model=model, beam_threshold=np.inf, **aids)


def every_method(decoder, logits, lengths):
    read = decoder(logits, lengths)
    best = decoder.n_best(logits, lengths, top_paths=2)
    return (
        read,
        decoder.align(read.text, logits, lengths),
        best,
        decoder.to_text(decoder.encode(read.text)),
    )


def assert_same(actual, expected):
    flat = (tf.nest.flatten(x, expand_composites=True) for x in (actual, expected))
    for ours, theirs in zip(*flat, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("shape", [[2, 11, 28], [None] * 3, None], ids=str)
def test_in_a_function(shape):
    decoder = make_decoder()
    specs = tf.TensorSpec(shape), tf.TensorSpec(shape and shape[:1], tf.int32)
    function = tf.function(lambda *a: every_method(decoder, *a), specs)
    results = function(LOGITS, LENGTHS)
    assert texts(results[0].text) == texts(results[3]) == TEXTS
    assert_same(results, every_method(decoder, LOGITS, LENGTHS))
    read = function.get_concrete_function().structured_outputs[0]
    batch = shape and shape[0]
    assert (read.text.shape, read.words.shape.as_list()) == ([batch], [batch, None])


def test_in_a_dataset_and_under_a_tape_and_check_numerics():
    decoder = make_decoder()
    dataset = tf.data.Dataset.from_tensors((LOGITS, LENGTHS)).map(decoder)
    assert plain(next(iter(dataset))) == plain(decoder(LOGITS, LENGTHS))
    logits = tf.Variable(LOGITS)
    tf.debugging.enable_check_numerics()
    try:
        with tf.GradientTape() as tape:
            result = tf.function(decoder)(logits, LENGTHS)
    finally:
        tf.debugging.disable_check_numerics()
    assert texts(result.text) == TEXTS
    assert not np.any(tape.gradient(result.scores, logits, unconnected_gradients="zero"))


def test_in_a_tf1_graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        assert texts(session.run(make_decoder()(LOGITS, LENGTHS).text)) == TEXTS


def test_its_ops_and_tables_stay_on_the_cpu():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        decoder = make_decoder()
    assert not any(isinstance(v, tf.distribute.DistributedValues) for v in decoder.variables)

    @tf.function
    def on_a_gpu(logits):
        with tf.device("GPU:0"):
            return every_method(decoder, logits, None)

    operations = on_a_gpu.get_concrete_function(
        tf.TensorSpec([None, None, 28])
    ).graph.get_operations()
    with_strings = [
        op
        for op in operations
        if op.type != "Identity" and any(x.dtype == tf.string for x in [*op.inputs, *op.outputs])
    ]
    ours = [op for op in operations if op.type.startswith("SeqOps>")]
    assert len(ours) == 5
    assert {op.device for op in ours + with_strings} == {"/device:CPU:0"}


def test_a_saved_model_holds_the_tables_as_variables(tmp_path):
    module = tf.Module()
    module.decoder = decoder = make_decoder(
        " ".join(map("".join, itertools.product("abcdefghijklmn", repeat=4)))
    )
    specs = tf.TensorSpec([None, None, 28]), tf.TensorSpec([None], tf.int32)
    module.serve = tf.function(lambda *a: every_method(decoder, *a), specs)
    tf.saved_model.save(module, tmp_path)
    table_bytes = 4 * decoder.language_model.variables[0].shape[0]
    assert (tmp_path / "saved_model.pb").stat().st_size < table_bytes / 2
    loaded = tf.saved_model.load(tmp_path)
    assert_same(loaded.serve(LOGITS, LENGTHS), every_method(decoder, LOGITS, LENGTHS))


def reader(decoder):
    logits, lengths = keras.Input([None, 28]), keras.Input([], dtype="int32")
    text = layers.TextDecode(decoder, name="text")(layers.MaskFromLengths()(logits, lengths))
    return keras.Model([logits, lengths], text)


def read(model):
    return texts(model.predict([LOGITS, LENGTHS], verbose=0))


def test_the_layer_under_each_policy(policy):
    model = reader(make_decoder())
    assert (model.output.shape, model.output.dtype, model.weights) == ((None,), "string", [])
    assert read(model) == texts(model([LOGITS, LENGTHS])) == TEXTS
    with pytest.warns(UserWarning, match="doesn't support `jit_compile=True`"):
        model.compile(jit_compile=True)
    assert read(model) == TEXTS


def test_the_layer_checks_the_classes_while_a_model_is_built():
    with pytest.raises(ValueError, match="the vocabulary has 28 strings"):
        layers.TextDecode(TextDecoder(LETTERS))(keras.Input([None, 30]))


def test_the_layer_takes_probabilities():
    probabilities, decoder = tf.nn.softmax(LOGITS[:1]), make_decoder()
    assert texts(layers.TextDecode(decoder, from_logits=False)(probabilities)) == TEXTS[:1]
    assert texts(layers.TextDecode(decoder.replace(from_logits=False))(probabilities)) == TEXTS[:1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"softmax.*from_logits=False"):
        layers.TextDecode(decoder)(probabilities)


def test_a_keras_file_holds_the_whole_decoder(tmp_path):
    model = reader(make_decoder("keras"))
    assert read(keras.models.clone_model(model)) == TEXTS
    model.save(tmp_path / "model.keras")
    config, settings = model.get_config(), search_of(model.get_layer("text").decoder).settings
    del model
    gc.unfreeze()
    gc.collect()
    with pytest.raises(RuntimeError, match="made from a config, which holds no language model"):
        read(keras.Model.from_config(config))
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    decoder = loaded.get_layer("text").decoder
    assert (read(loaded), search_of(decoder).settings, "keras" in decoder.language_model) == (
        TEXTS,
        settings,
        True,
    )


@keras.saving.register_keras_serializable("tests")
class Wrapper(keras.layers.Layer):
    """Keras knows the shape of its result only by tracing it."""

    def __init__(self, inner, **kwargs):
        super().__init__(**kwargs)
        self.inner = keras.layers.deserialize(inner) if isinstance(inner, dict) else inner

    def call(self, logits):
        return self.inner(logits)

    def get_config(self):
        return super().get_config() | {"inner": keras.saving.serialize_keras_object(self.inner)}


def test_every_kind_of_file_opens_whole_in_another_process(tmp_path, monkeypatch):
    """Each file has a model of its own, so that none can stand in for another's."""
    monkeypatch.chdir(tmp_path)

    def model_for(name, wrap=lambda layer: layer):
        logits = keras.Input([None, 28])
        return keras.Model(logits, wrap(layers.TextDecode(make_decoder(name)))(logits))

    model_for("plain").save("plain.keras")
    model_for("old").save("old.h5")
    model_for("folder").save("folder", zipped=False)
    model_for("pipeline", lambda layer: keras.layers.Pipeline([layer])).save("pipeline.keras")
    model_for("custom", Wrapper).save("custom.keras")
    apart = model_for("apart")
    apart.save_weights("apart.weights.h5")
    code = f"""
        import os, keras
        from tests.text.test_serving import LOGITS, TEXTS, layers, texts

        os.chdir({str(tmp_path)!r})
        names = "plain.keras", "old.h5", "folder", "pipeline.keras", "custom.keras"
        models = {{name.split(".")[0]: keras.saving.load_model(name) for name in names}}
        models["apart"] = keras.models.model_from_json({apart.to_json()!r})
        models["apart"].load_weights("apart.weights.h5")
        for name, model in models.items():
            (layer,) = (x for x in model._flatten_layers() if isinstance(x, layers.TextDecode))
            assert name in layer.decoder.language_model
            assert texts(model.predict(LOGITS[:1], verbose=0)) == TEXTS[:1]
    """
    run_python(code=code)


def test_restoring_leaves_a_decoder_as_it_was_made(tmp_path):
    def model_with(hotword, sentences):
        decoder = TextDecoder(LETTERS, language_model=NGramModel.from_text(sentences), alpha=0)
        model = reader(decoder.replace(hotwords=[hotword]))
        return model, tf.train.Checkpoint(model=model, decoder=model.get_layer("text").decoder)

    saved, checkpoint = model_with("cot", ["a b"])
    path = checkpoint.write(tmp_path / "checkpoint")
    saved.save_weights(tmp_path / "model.weights.h5")
    for sentences in ["a b"], SENTENCES:
        model, checkpoint = model_with("cat", sentences)
        checkpoint.read(path).assert_consumed()
        model.load_weights(tmp_path / "model.weights.h5")
        assert read(model)[0] == "the cat sat"


def test_tables_in_a_checkpoint_of_an_earlier_version_are_left_out(tmp_path):
    earlier = tf.Module()
    earlier._tables = tensors_of(TextDecoder(LETTERS, hotwords=["cot"])).tables
    path = tf.train.Checkpoint(decoder=earlier).write(tmp_path / "checkpoint")
    decoder = TextDecoder(LETTERS, hotwords=["cat"])
    tf.train.Checkpoint(decoder=decoder).read(path).expect_partial()
    for same in decoder, decoder.replace(alpha=1):
        assert texts(same(LOGITS[:1]).text) == ["the cat sat"]


@pytest.mark.slow
def test_an_export_runs_with_only_the_library(tmp_path):
    reader(make_decoder()).export(tmp_path / "export", verbose=False)
    np.save(tmp_path / "logits.npy", LOGITS)
    code = f"""
        import numpy as np, tensorflow as tf
        tf.load_op_library({tf_seqops.library_path()!r})
        model = tf.saved_model.load({str(tmp_path / "export")!r})
        logits = np.load({str(tmp_path / "logits.npy")!r})
        print(model.serve([logits, tf.constant({LENGTHS.tolist()})]).numpy().tolist())
    """
    assert run_python(code=code).stdout.strip() == str([text.encode() for text in TEXTS])


@pytest.mark.large
def test_a_model_of_over_2_gb_travels_in_both_kinds_of_file(tmp_path):
    """Long words make it that large in less time than many n-grams would."""
    long_words = (f"0{i}" + "0" * 2**16 for i in range(2**15 - 99))
    # The words' own bytes must stay under 2^31, so these entries make up the rest.
    sentences = [*SENTENCES * 9999, *map(str, range(500_000))]
    lexicon = " ".join(SENTENCES).split()
    model = NGramModel.from_text(itertools.chain(sentences, long_words), 1)
    assert 4 * model.variables[0].shape[0] > 2**31
    keras_model = reader(
        TextDecoder(LETTERS, language_model=model, lexicon=lexicon, hotwords=["zed"])
    )
    keras_model.save(tmp_path / "model.keras")
    keras_model.export(tmp_path / "export", verbose=False)
    del model, keras_model
    gc.unfreeze()
    gc.collect()
    assert texts(tf.saved_model.load(tmp_path / "export").serve([LOGITS, LENGTHS])) == TEXTS
    assert read(keras.saving.load_model(tmp_path / "model.keras")) == TEXTS
