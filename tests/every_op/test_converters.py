"""Under `portable()`, a converted file gives the same values in LiteRT and onnxruntime."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_seqops
from tests.ctc import reference
from tests.support import calls, models
from tests.support.calls import assert_same
from tests.support.runner import only_path, with_gradient
from tf_seqops import layers

pytestmark = pytest.mark.slow

NAMES = "floats", "ints", "lengths"
each_shape = pytest.mark.parametrize("shape", [[5, 8, 4], [None, None, 4]], ids=["fixed", "any"])


def named(results):
    return {f"output_{i:02}": value for i, value in enumerate(tf.nest.flatten(results))}


def for_any_runtime(floats, ints, lengths):
    results = [
        calls.FORWARD["masked_mean"](floats, lengths),
        calls.FORWARD["weighted_mean"](floats, ints[..., 0]),
        calls.FORWARD["ctc_greedy_decode"](floats, lengths),
        calls.FORWARD["gather_tree"](ints, lengths),
    ]
    masked = layers.MaskFromLengths()(floats, lengths)
    padded = tf.identity(layers.BlankPadding()(floats, lengths))
    results += [layers.MaskedMeanPooling()(masked), layers.CTCDecode()(masked), padded]
    return named(results)


def search(floats, ints, lengths, **options):
    def step(tokens, state):
        return state + tf.one_hot(tokens, 4), 0.9 * tf.reverse(state, [1])

    options |= {"beam_width": 3, "max_length": 6, "length_penalty": 0.5}
    return named(tf_seqops.beam_search(step, floats[:, 0], ints[:, 0, 0], 3, **options))


def search_with_every_option(floats, ints, lengths):
    options = {"keep_finished": True, "min_length": 4, "no_repeat_ngram_size": 2}
    return search(floats, ints, lengths, prompt=ints[:, :2, 1], **options)


def score(floats, ints, lengths):
    return named(calls.FORWARD["ctc_loss"](floats, tf.maximum(ints[:, 0, ::2], 1), lengths))


def cases_for(shape):
    """The good arguments have NaN as padding and a class ruled out. The bad ones have a bad row."""

    def inputs(*sizes):
        return dict(zip(NAMES, (x.numpy() for x in calls.arguments(*sizes)), strict=True))

    good, other, bad = inputs(5, 8), inputs(*([5, 8, 1] if shape[0] else [2, 300])), inputs(5, 8)
    good["lengths"][0], good["floats"][0, 3:, 1:] = 3, np.nan
    good["floats"][0, 3:, 2], good["ints"][2, :, 0], good["floats"][2, 1, 3] = np.inf, 1, -np.inf
    bad["lengths"][1], bad["ints"][1, 7] = 9, -1
    return {"good": good, "other": other, "bad": bad}


def traced(function, shape):
    example = cases_for(shape)["good"]
    specs = [tf.TensorSpec(shape[: x.ndim], x.dtype, name) for name, x in example.items()]
    return tf.function(function, specs, autograph=False)


def check(function, cases, outputs, marks_bad_rows=True):
    with only_path("kernel"):
        for name in "good", "other":
            assert_same(outputs[name], function(*map(tf.constant, cases[name].values())))
    # Nothing can raise there, so the bad row is marked.
    for value in outputs["bad"].values() if marks_bad_rows else ():
        is_marked = np.isnan(value) if value.dtype == np.float32 else value == -1
        assert np.all(is_marked[1])
        assert not np.all(is_marked[0])


@each_shape
@pytest.mark.parametrize("function", [for_any_runtime, search, search_with_every_option, score])
def test_litert_with_built_in_ops_only(function, shape, tmp_path):
    module, cases = tf.Module(), cases_for(shape)
    module.serve = traced(function, shape)
    with only_path("portable"), tf_seqops.portable(float64=function is not score):
        tf.saved_model.save(module, tmp_path / "model", module.serve)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "model"))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    model = tf.lite.Interpreter(model_content=converter.convert())
    outputs = {name: model.get_signature_runner()(**case) for name, case in cases.items()}
    check(function, cases, outputs, marks_bad_rows=function in (for_any_runtime, score))


def run_onnx(file, inputs):
    session = pytest.importorskip("onnxruntime").InferenceSession(str(file))
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


@each_shape
def test_onnxruntime_through_tf2onnx(shape, tmp_path):
    tf2onnx = pytest.importorskip("tf2onnx")
    function, cases = traced(for_any_runtime, shape), cases_for(shape)
    with only_path("portable"):
        tf2onnx.convert.from_function(
            function, function.input_signature, output_path=str(tmp_path / "model.onnx")
        )
    outputs = {name: run_onnx(tmp_path / "model.onnx", case) for name, case in cases.items()}
    check(for_any_runtime, cases, outputs)


def test_onnxruntime_through_keras(tmp_path):
    inputs = models.every_layer_inputs()
    del inputs["labels"]
    logits = layers.MaskFromLengths()(keras.layers.Dense(5)(inputs["features"]), inputs["lengths"])
    outputs = [
        layers.MaskedMeanPooling()(logits),
        layers.CTCDecode()(logits),
        layers.GatherTree(2)(inputs["tree"], inputs["tree"], inputs["lengths"]),
    ]
    model = keras.Model(list(inputs.values()), outputs)
    batches = [
        {name: models.every_layer_batch(*sizes)[name] for name in inputs}
        for sizes in ((6, 9), (1, 40))
    ]
    with only_path("kernel"):
        expected = [model(list(batch.values())) for batch in batches]
    with only_path("portable"):
        model.export(tmp_path / "model.onnx", format="onnx", verbose=False)
    for batch, results in zip(batches, expected, strict=True):
        assert_same(list(run_onnx(tmp_path / "model.onnx", batch).values()), results)


class TestWithoutFloat64:
    @pytest.mark.parametrize("name", calls.WITH_GRADIENTS)
    def test_no_op_has_it(self, name):
        function, arguments = calls.WITH_GRADIENTS[name], calls.arguments_of(name)
        with only_path("portable"), tf_seqops.portable(float64=False):
            concrete = tf.function(lambda *a: function(*a)).get_concrete_function(*arguments)
        assert "DT_DOUBLE" not in str(concrete.graph.as_graph_def())
        assert_same(concrete(*arguments), function(*arguments))

    def test_float64_logits_keep_it(self):
        with tf_seqops.portable(float64=False):
            loss = tf_seqops.ctc_loss([[1]], tf.zeros([2, 1, 3], tf.float64), None, None)
        assert_allclose(loss, [np.log(3)], 1e-14)

    @pytest.mark.parametrize(("time", "bound"), [(200, 1e-4), (4000, 3e-3)])
    def test_the_accuracy_that_the_docs_give(self, time, bound):
        random = np.random.default_rng(0)
        logits = (3 * random.normal(size=[time, 1, 32])).astype(np.float32)
        label = random.integers(1, 32, time // 4)
        both = with_gradient(lambda x: tf_seqops.ctc_loss([label], x, None, None))
        with only_path("portable"), tf_seqops.portable(float64=False):
            loss, gradient = both(tf.constant(logits))
        expected = reference.ctc(logits[:, 0].astype(np.float64), label)
        assert_allclose(loss, [expected[0]], 1e-5)
        assert_allclose(gradient[:, 0], expected[1], 0, bound)
