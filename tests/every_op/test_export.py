"""What a model is saved as opens in a new process, and gives the same values."""

import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.support import calls, models
from tests.support.calls import assert_same, every_op
from tests.support.runner import only_path, run_python

# Makes `import tf_seqops` fail.
WITHOUT_THE_PACKAGE = "import sys; sys.modules['tf_seqops'] = None\n"

SERVE = """
import sys, numpy as np, tensorflow as tf
tf.config.experimental.enable_tensor_float_32_execution(False)
folder, *library = sys.argv[1:]
for path in library:
    tf.load_op_library(path)
serve = tf.saved_model.load(f"{folder}/model").signatures["serving_default"]
inputs = {name: tf.constant(value) for name, value in np.load(f"{folder}/inputs.npz").items()}
np.savez(f"{folder}/outputs.npz", **serve(**inputs))
"""


def our_ops_in(folder):
    return b"SeqOps>" in (folder / "model" / "saved_model.pb").read_bytes()


def serve(folder, inputs, *library):
    np.savez(folder / "inputs.npz", **inputs)
    run_python(folder, *library, code=WITHOUT_THE_PACKAGE + SERVE)
    return dict(np.load(folder / "outputs.npz"))


@pytest.mark.slow
def test_keras_files_keep_their_loss_metric_and_layers(kernels, tmp_path):
    reader, (inputs, labels) = models.reader(), models.reader_batch()
    every_layer, batch = models.every_layer(), models.every_layer_batch()
    reader.fit(inputs, labels, verbose=0)
    reader.save(tmp_path / "reader.keras")
    every_layer.save(tmp_path / "every_layer.keras")
    np.savez(tmp_path / "inputs.npz", **batch)
    run_python(
        tmp_path,
        code="""
        import sys, keras, numpy as np, tensorflow as tf, tf_seqops
        tf.config.experimental.enable_tensor_float_32_execution(False)
        folder = sys.argv[1]
        x = dict(np.load(f"{folder}/inputs.npz"))
        reader = keras.saving.load_model(f"{folder}/reader.keras")
        assert reader.loss.require_mask
        scores = reader.train_on_batch((x["features"], x["lengths"]), x["labels"])
        model = keras.saving.load_model(f"{folder}/every_layer.keras")
        np.savez(f"{folder}/outputs.npz", scores=scores, loss=model.evaluate(x), **model.predict(x))
        """,
    )
    expected = every_layer.predict(batch, verbose=0) | {
        "scores": np.array(reader.train_on_batch(inputs, labels)),
        "loss": every_layer.evaluate(batch, verbose=0),
    }
    assert_same(dict(np.load(tmp_path / "outputs.npz")), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("path", "jit"), [("kernel", False), ("portable", True)])
def test_a_trained_keras_model_is_served_without_the_package(path, jit, tmp_path):
    model, batch = models.every_layer(jit_compile=jit), models.every_layer_batch(4, 12)
    with only_path("kernel"):
        model.fit(models.every_layer_batch(), verbose=0)
        expected = model.predict(batch, verbose=0)
    with only_path(path):
        model.export(tmp_path / "model", verbose=False)
    assert our_ops_in(tmp_path) == (path == "kernel")
    library = [tf_seqops.library_path()] if path == "kernel" else []
    assert_same(serve(tmp_path, batch, *library), expected)


@pytest.mark.slow
@pytest.mark.exhaustive_for(path=["portable"], jit=[True])
@pytest.mark.parametrize("jit", [False, True], ids=["graph", "xla"])
def test_every_op_and_gradient_is_served_without_the_package(path, jit, tmp_path):
    arguments, specs = calls.every_argument(), calls.every_spec()
    module = tf.Module()
    module.serve = tf.function(every_op, specs, autograph=False, jit_compile=jit)
    tf.saved_model.save(module, tmp_path / "model", module.serve)
    assert our_ops_in(tmp_path) == (path == "kernel")
    library = [tf_seqops.library_path()] if path == "kernel" else []
    inputs = dict(zip((x.name for x in specs), arguments, strict=True))
    assert_same(serve(tmp_path, inputs, *library), every_op(*arguments))


@pytest.mark.parametrize("name", calls.DIFFERENTIABLE)
def test_a_loaded_function_can_be_trained_further(path, name, tmp_path):
    module, arguments = tf.Module(), calls.arguments_of(name)
    module.call = tf.function(calls.DIFFERENTIABLE[name])
    module.call(*arguments)
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert_same(
        calls.with_gradient(loaded.call)(*arguments), calls.WITH_GRADIENTS[name](*arguments)
    )
