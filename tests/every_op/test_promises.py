"""Programs and files from any release keep working. A failure here is a break, so mend the code.

A new function, class, op or optional argument adds to `signatures.txt` or `op_definitions.txt`. A
changed default needs its upgrade step in CHANGELOG.md.
"""

import inspect
import json
import pickle
import re
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from packaging.version import Version
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry
from tensorflow.python.framework.kernels import get_all_registered_kernels

import seqops
import tf_seqops
from tests.support.calls import assert_same
from tests.support.frozen import (
    as_arrays,
    keras_results,
    pickled_results,
    reader_results,
    service_results,
    text_results,
    transducer_results,
)
from tests.support.runner import MODES, ROOT, Runner, slow_if_portable
from tests.transducer.reference import log_softmax

TESTS = ROOT / "tests"
RELEASES = sorted(file.parent for file in TESTS.glob("fixtures/*/model.keras"))
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
WITH_TEXT = sorted(TESTS.glob("fixtures/*/text"))
each_with_text = pytest.mark.parametrize("folder", WITH_TEXT, ids=lambda folder: folder.parent.name)
WITH_TRANSDUCER = sorted(TESTS.glob("fixtures/*/transducer"))
KERAS_MODULES = tf_seqops.layers, tf_seqops.losses, tf_seqops.metrics, tf_seqops.models


def signature(name, function):
    whole = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}\n"


def is_ours(kind, method):
    """Whether one of our classes defines it, and not only a base from TensorFlow or Keras."""
    return any(method in vars(x) and "seqops" in x.__module__ for x in kind.__mro__)


def signatures():
    lines = []
    for module in seqops, tf_seqops, tf_seqops.compat, *KERAS_MODULES:
        for name in sorted(module.__all__):
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.ismodule(value):
                continue
            lines.append(signature(name, value.__init__ if module in KERAS_MODULES else value))
            methods = ["__call__", "call", "update_state"]
            if name.endswith(("NGramModel", "TextDecoder", "TextStream", "Reader", "Vocabulary")):
                methods += [x for x, _ in inspect.getmembers(value, callable) if x[0] != "_"]
            if name.endswith(".Transducer"):
                methods += ["encode", "predict_fn", "join_fn", "initial_state"]
            for method in methods:
                if inspect.isclass(value) and is_ours(value, method):
                    lines.append(signature(f"{name}.{method}", getattr(value, method)))
    return "".join(lines)


def test_the_signatures_are_the_promised_ones():
    assert signatures() == (TESTS / "signatures.txt").read_text()


def describe(op):
    def argument(arg):
        kind = arg.type_attr or arg.type_list_attr or tf.as_dtype(arg.type).name
        return f"{arg.name}: {kind}"

    def attribute(attr):
        allowed = ", ".join(tf.as_dtype(t).name for t in attr.allowed_values.list.type)
        field = attr.default_value.WhichOneof("value")
        value = field and getattr(attr.default_value, field)
        default = f" = {list(value.type) if field == 'list' else value}" if field else ""
        minimum = f" >= {attr.minimum}" if attr.has_minimum else ""
        return f"{attr.name}: {attr.type}{f' {{{allowed}}}' if allowed else ''}{minimum}{default}"

    lines = [op.name + " stateful" * op.is_stateful]
    lines += [f"  in   {argument(arg)}" for arg in op.input_arg]
    lines += [f"  out  {argument(arg)}" for arg in op.output_arg]
    return lines + [f"  attr {attribute(attr)}" for attr in op.attr]


def op_names():
    return sorted({k.op for k in get_all_registered_kernels().kernel if k.op.startswith("SeqOps>")})


def definitions():
    return "".join(
        f"{line}\n" for name in op_names() for line in describe(op_def_registry.get(name))
    )


def test_the_op_definitions_are_the_promised_ones():
    assert definitions() == (TESTS / "op_definitions.txt").read_text()


def load(folder, name):
    return dict(np.load(folder / f"{name}.npz"))


def load_model(folder):
    writer = json.loads(zipfile.ZipFile(folder / "model.keras").read("metadata.json"))
    if Version(keras.__version__) < Version(writer["keras_version"]):
        pytest.skip("Keras cannot read the configs that its later versions give their own layers.")
    return keras.saving.load_model(folder / "model.keras")


@slow_if_portable
@each_release
def test_a_stored_keras_model_gives_its_outputs_and_trains_on(path, folder):
    model, inputs = load_model(folder), load(folder, "keras_inputs")
    assert_same(keras_results(model, inputs), load(folder, "keras_outputs"))
    model.train_on_batch(inputs, inputs["labels"])
    assert model.optimizer.iterations == 2


@pytest.mark.parametrize("folder", WITH_TRANSDUCER, ids=lambda folder: folder.parent.name)
def test_a_stored_transducer_gives_its_outputs_and_goes_on_warming_up(kernels, folder):
    results = transducer_results(load_model(folder), **load(folder, "inputs"))
    assert_same(results, load(folder, "outputs"))


@each_release
@pytest.mark.parametrize("mode", MODES)
def test_a_stored_saved_model_gives_its_outputs(folder, mode):
    model, inputs = tf.saved_model.load(folder / "saved_model"), load(folder, "saved_model_inputs")
    serve, expected = model.serve, "saved_model_outputs"
    if mode == "xla" and hasattr(model, "compilable"):
        serve, expected = model.compilable, "compilable_outputs"
    with tf.device("CPU:0"):
        outputs = Runner("kernel", mode)(lambda *a: serve(*a), *inputs.values())
    assert_same(outputs, load(folder, expected))


def assert_reads(results, expected):
    for name, values in results.items():
        if values.dtype == np.float32:
            np.testing.assert_allclose(values, expected[name], 1e-6, 1e-7)
        else:
            np.testing.assert_array_equal(values, expected[name], strict=True)


@each_with_text
def test_a_stored_decoder_reads_the_same_text(folder, only_the_cpu):
    logits, expected = load(folder, "inputs")["logits"], load(folder, "outputs")
    model = keras.saving.load_model(folder / "model.keras")
    assert model(logits).numpy().tolist() == expected["texts"][:, 0].tolist()
    loaded = tf.saved_model.load(folder / "saved_model")
    decoder = model.get_layer("text").decoder
    calls = [loaded.serve(logits), text_results(decoder, logits)]
    if hasattr(loaded, "reader"):
        for results in loaded.reader(logits), reader_results(decoder, logits):
            assert_reads(as_arrays(results), load(folder, "reader_outputs"))
    for results in calls:
        assert_reads(as_arrays(results), expected)
    if hasattr(loaded, "service"):
        expected = load(folder, "service_outputs")
        assert_reads(as_arrays(loaded.service(logits)), expected)
        if folder.parent.name == "0.3.0":
            expected["transduced_scores"] -= error_of_tensorflows_softmax(logits)
        assert_reads(as_arrays(service_results(decoder, logits)), expected)


def error_of_tensorflows_softmax(logits):
    """Version 0.3.0's beam took it in float32, once for each frame. Today's is exact."""
    narrow, exact = tf.nn.log_softmax(logits).numpy(), log_softmax(np.float64(logits))
    return np.float32((narrow.max(2) - exact.max(2)).sum(1))


@pytest.mark.parametrize(
    "file", sorted(TESTS.glob("fixtures/**/*.pickle")), ids=lambda x: f"{x.parent.name}-{x.stem}"
)
def test_a_pickled_decoder_reads_the_same_text(file):
    decoder, expected = pickle.loads(file.read_bytes()), load(file.parent, file.stem)
    for reader in decoder, pickle.loads(pickle.dumps(decoder)):
        assert_reads(pickled_results(reader, expected["logits"]), expected)


@pytest.mark.parametrize(
    "file",
    sorted([*TESTS.glob("fixtures/*/pickles/*.zip"), *TESTS.glob("fixtures/*/pickles/*.seqops")]),
    ids=lambda x: f"{x.parents[1].name}-{x.name}",
)
def test_a_file_or_pickle_of_seqops_reads_the_same_text(file):
    is_pickle, expected = file.suffix == ".seqops", load(file.parent, file.stem)
    decoder = pickle.loads(file.read_bytes()) if is_pickle else seqops.TextDecoder.load(file)
    assert_reads(pickled_results(tf_seqops.TextDecoder(decoder), expected["logits"]), expected)


@each_with_text
def test_a_stored_language_model_has_its_ngrams(folder, tmp_path):
    model = tf_seqops.NGramModel.load(folder / "language_model.bin")
    model.to_arpa(tmp_path / "model.arpa")
    assert (tmp_path / "model.arpa").read_bytes() == (folder / "language_model.arpa").read_bytes()
    # Writing walks through the table, but scoring has to find things in it by their hashes.
    fresh = tf_seqops.NGramModel.from_arpa(folder / "language_model.arpa")
    for sentence in "the dog sat on the cat", "the caf\xe9 ran zed":
        assert model.score(sentence) == fresh.score(sentence)


def ops_in(folder):
    """Our ops among the nodes of a release's SavedModel, by their whole names."""
    stored = saved_model_pb2.SavedModel.FromString(
        (folder / "saved_model" / "saved_model.pb").read_bytes()
    )
    (graph,) = (meta_graph.graph_def for meta_graph in stored.meta_graphs)
    nodes = [
        *graph.node,
        *(node for function in graph.library.function for node in function.node_def),
    ]
    return {node.op for node in nodes if node.op.startswith("SeqOps>")}


def test_the_stored_models_use_every_class_and_op():
    folders = RELEASES + WITH_TEXT
    configs = "".join(
        zipfile.ZipFile(f / "model.keras").read("config.json").decode()
        for f in folders + WITH_TRANSDUCER
    )
    classes = {name for module in KERAS_MODULES for name in module.__all__}
    assert set(re.findall(r'"tf_seqops>(\w+)"', configs)) == classes
    assert set().union(*map(ops_in, folders)) == set(op_names())
