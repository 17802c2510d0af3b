"""Writes what a user of this version could store, for `test_promises.py` to open ever after.

    python -m tests.support.frozen tests/fixtures/VERSION

Add a folder when a release adds a class or an op. Never write an existing one again.
"""

import pickle
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import seqops
from tests.models import support as transducers
from tests.support import calls, models
from tests.support.runner import only_path
from tests.text.support import LETTERS, SENTENCES, doubtful, frames_of
from tf_seqops import NGramModel, TextDecoder, Vocabulary, layers, losses, metrics

PIECES = ["", "▁a", "b", "<0xC3>", "<0xA9>", "▁", "c"]


def keras_results(model, inputs):
    """The outputs, the loss and the metric."""
    scores = model.evaluate(inputs, inputs["labels"], verbose=0, return_dict=True)
    outputs = model.get_layer("every_layer").predict(inputs, verbose=0)
    outputs["beams"] = outputs["beams"].astype(np.int64)  # JAX has narrowed the model's input.
    return outputs | {name: np.float32(score) for name, score in scores.items()}


def write_keras(folder):
    inner = models.every_layer()
    inner.name = "every_layer"
    pooled = keras.layers.Reshape([1, models.CLASSES])(inner(inner.input)["pooled"])
    logits = keras.layers.Dense(models.CLASSES)(inner.input["features"]) + pooled
    sides = [keras.Input([models.CLASSES]), keras.Input([2])]
    joiner = keras.Model(sides, keras.layers.Dense(models.CLASSES + 2)(keras.ops.hstack(sides)))
    predicted = keras.layers.Embedding(100, 2)(
        keras.ops.pad(inner.input["labels"], [[0, 0], [1, 0]])
    )
    transducer = layers.TransducerLoss(joiner, durations=[0, 1], sigma=0.05, padding_value=99)
    logits = transducer(
        inner.input["labels"], logits, predicted, logit_length=inner.input["lengths"]
    )
    model = keras.Model(inner.input, layers.BlankPadding()(logits, inner.input["lengths"]))
    model.compile(
        keras.optimizers.Adam(),
        losses.CTC(padding_value=99, zero_infinity=True, require_mask=True),
        metrics=[
            metrics.LabelErrorRate(padding_value=99),
            metrics.WordErrorRate(2, padding_value=99, require_mask=True),
            metrics.NoAlignmentRate(padding_value=99),
            metrics.CharacterErrorRate(Vocabulary(PIECES[: models.CLASSES]), padding_value=99),
        ],
    )
    inputs = models.every_layer_batch()
    model.fit(inputs, inputs["labels"], verbose=0)
    model.save(folder / "model.keras")
    np.savez_compressed(folder / "keras_inputs.npz", **inputs)
    np.savez_compressed(folder / "keras_outputs.npz", **keras_results(model, inputs))


def transducer_results(model, features, lengths, labels):
    """The tokens, the scores, and the loss of the next training step."""
    inputs = features, lengths
    results = model.evaluate(inputs, labels, verbose=0, return_dict=True)
    model.reset_metrics()
    results["training_loss"] = model.train_on_batch(inputs, labels)
    scores = {name: np.float32(x) for name, x in results.items()}
    return scores | {"tokens": model.predict_on_batch(inputs)}


def write_transducer(folder):
    """It has every head, and is stored in the middle of its warm-up."""
    folder.mkdir(parents=True)
    model = transducers.full_model(durations=[0, 1, 2], sigma=0.05, max_tokens_per_frame=3)
    rate = metrics.WordErrorRate(vocabulary=model.vocabulary)
    model.compile(keras.optimizers.Adam(), metrics=[rate], run_eagerly=True)
    (features, lengths), labels = transducers.make_batch()
    model.train_on_batch((features, lengths), labels)
    transducers.randomize(model)
    model.save(folder / "model.keras")
    inputs = {"features": features, "lengths": lengths, "labels": labels}
    np.savez_compressed(folder / "inputs.npz", **inputs)
    np.savez_compressed(folder / "outputs.npz", **transducer_results(model, **inputs))


def write_saved_model(folder):
    inputs = dict(zip((x.name for x in calls.every_spec()), calls.every_argument(), strict=True))
    module = tf.Module()
    module.serve = tf.function(calls.every_op, calls.every_spec(), autograph=False)
    # XLA cannot compile a transducer's loop that was traced without it.
    module.compilable = tf.function(
        lambda *x: calls.every_op_but(calls.LOOPS, x), calls.every_spec(), autograph=False
    )
    tf.saved_model.save(module, folder / "saved_model", module.serve)
    np.savez_compressed(folder / "saved_model_inputs.npz", **inputs)
    np.savez_compressed(folder / "compilable_outputs.npz", **module.compilable(*inputs.values()))
    np.savez_compressed(folder / "saved_model_outputs.npz", **module.serve(*inputs.values()))


def text_results(decoder, logits):
    """What a decoder's methods give, as dense tensors."""
    read = decoder(logits)
    texts, scores = decoder.n_best(logits, top_paths=3)
    results = {"texts": texts, "scores": scores, "tokens": decoder.encode(read.text)}
    return results | {name: getattr(read, name).to_tensor() for name in read._fields[2:]}


def service_results(decoder, logits):
    """Likewise for a call's hotwords, a written transcript, a stream and a transducer."""
    early, _, state = decoder.advance(decoder.start(hotwords=["cat"]), logits[0, :6])
    results = {
        # The text has these hotwords, so its score includes their default bonuses.
        "hot": decoder(logits, hotwords=[["the cat sat", "the"], []]),
        "aligned": decoder.align(["The 1 sat!", "A *"], logits),
        "early": early,
        "transduced": decoder.transduce(
            logits,
            None,
            lambda y, s: (tf.zeros([tf.size(y), 1]), s),
            tf.add,
            (),
            topology="modified",
        ),
        "late": decoder.advance(state, logits[0, 6:], last=True)[0],
    }
    return {
        f"{name}_{field}": x.to_tensor() if isinstance(x, tf.RaggedTensor) else x
        for name, result in results.items()
        for field, x in result._asdict().items()
    }


def reader_results(decoder, logits):
    """Likewise for a transducer's stream, and for the spelling of tokens."""
    reader = decoder.for_transducer(
        lambda y, count: (tf.zeros([tf.size(y), 1]), count + 1),
        tf.add,
        lambda batch: tf.zeros([batch]),
        topology="modified",
    )
    _, partial, state = reader.advance(reader.start(hotwords=["cat"]), logits[0, :6])
    final = reader.advance(state, logits[0, 6:], last=True)[0]
    spelt = decoder.to_text(tf.argmax(logits, 2))
    return {
        "partial": partial[None],
        "text": final.text,
        "ends": final.ends.to_tensor(),
        "spelt": spelt,
    }


def write_text(folder):
    """Every table of a decoder over words has something in it."""
    folder.mkdir()
    model = NGramModel.from_text([*SENTENCES, "the caf\xe9", "The Cat 伟"])
    model.save(folder / "language_model.bin")
    model.to_arpa(folder / "language_model.arpa")
    module = tf.Module()
    others = ["<0xC3>", "<0x89>", ",", "张", "伟", *(f"<extra_id_{i}>" for i in range(250))]
    module.decoder = decoder = TextDecoder(
        ["<blank>", "▁", *LETTERS[2:], *others],
        punctuation=",",
        language_model=model,
        alpha=0.7,
        ignore_case=True,
        lexicon=[*" ".join(SENTENCES).split(), "cot", "caf\xe9", "张伟"],
        pattern=r"\S+( \S+){2}",
        hotwords=["zed ran", "dog"],
        beam_width=1000,
        beam_threshold=np.inf,
    )
    rows = doubtful("the cot sat", "the cat sat"), doubtful("a caf__ ___", "a caf__ ___")
    logits = np.pad(np.concatenate(rows), [(0, 0), (0, 0), (0, len(others))])
    logits[1, [5, 6, 8, 9], [28, 29, 31, 32]] = 13
    spec = tf.TensorSpec([None, None, logits.shape[2]])
    module.serve = tf.function(lambda logits: text_results(decoder, logits), [spec])
    module.service = tf.function(lambda logits: service_results(decoder, logits), [spec])
    module.reader = tf.function(lambda logits: reader_results(decoder, logits), [spec])
    tf.saved_model.save(module, folder / "saved_model", module.serve)
    inputs = keras.Input(spec.shape[1:])
    keras.Model(inputs, layers.TextDecode(decoder, name="text")(inputs)).save(
        folder / "model.keras"
    )
    np.savez_compressed(folder / "inputs.npz", logits=logits)
    np.savez_compressed(folder / "outputs.npz", **as_arrays(module.serve(logits)))
    np.savez_compressed(folder / "service_outputs.npz", **as_arrays(module.service(logits)))
    np.savez_compressed(folder / "reader_outputs.npz", **as_arrays(module.reader(logits)))


def pickled_results(decoder, logits):
    read = decoder(logits)
    fields = {name: getattr(read, name).to_tensor() for name in read._fields[2:]}
    return as_arrays(fields | {"text": read.text, "scores": read.scores})


def write_pickles(folder):
    """One decoder has the defaults, under which a comma matters, and one has every setting."""
    folder.mkdir(parents=True)
    classes, model = [*LETTERS, ","], NGramModel.from_text(SENTENCES)
    plain = TextDecoder(classes, language_model=model, hotwords=["cat"])
    full = plain.replace(
        vocabulary=Vocabulary([*classes[1:], "<blank>"], hidden=["q"]),
        punctuation="-",
        alpha=0.7,
        beta=1,
        unknown_offset=-3,
        ignore_case=True,
        lexicon=["THE", "cat", "cot,", "sat"],
        pattern=r"\S+( \S+){2}",
        hotwords={"sat": 2.5},
        beam_width=1000,
        beam_threshold=np.inf,
        from_logits=True,
    )
    logits = np.maximum(
        frames_of("the cot, sat", classes), frames_of("the cat_ sat", classes, margin=11)
    )[None]
    for name, decoder, frames in ("plain", plain, logits), ("full", full, np.roll(logits, -1, 2)):
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(decoder))
        decoder.save(folder / f"{name}.zip")
        (folder / f"{name}.seqops").write_bytes(pickle.dumps(seqops.TextDecoder(decoder)))
        np.savez_compressed(folder / name, logits=frames, **pickled_results(decoder, frames))


def write_torch(folder):
    import torch

    import seqops.torch

    folder.mkdir()
    torch.save(seqops.torch.CTCLoss(-1, "sum", True, from_logits=True), folder / "ctc_loss.pt")


def as_arrays(tensors):
    """NumPy would need pickle for TensorFlow's strings."""
    return {
        k: x.numpy().astype("S" if x.dtype == tf.string else x.numpy().dtype)
        for k, x in tensors.items()
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    with only_path("kernel"):
        write_keras(folder)
        write_transducer(folder / "transducer")
        write_saved_model(folder)
        write_text(folder / "text")
        write_pickles(folder / "pickles")
    write_torch(folder / "torch")
