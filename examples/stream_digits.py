"""Trains a small transducer on handwritten digit lines, and captions unseen ones as they arrive."""

from collections.abc import Iterator

import keras
import tensorflow as tf
from absl import app, flags
from digit_lines import HEIGHT, make_lines

import tf_seqops

EPOCHS = flags.DEFINE_integer("epochs", 4, "Passes over the training lines.", lower_bound=1)
LINES = flags.DEFINE_integer("lines", 6400, "Training lines.", lower_bound=1)
CHUNK = flags.DEFINE_integer("chunk", 16, "Columns that arrive at a time.", lower_bound=1)

VOCABULARY = tf_seqops.Vocabulary([*"0123456789", ""])
WIDTH, LAYERS, KERNEL = 64, 3, 5
# The encoder sees only so many columns before a frame, and none after it.
CONTEXT = LAYERS * (KERNEL - 1)
# With each token, the model says how many frames to move on. It must always move, since on one
# frame it could not tell "7" from "77".
DURATIONS = [1, 2, 4]


def add_margin(lines: tuple[tf.Tensor, tf.Tensor], labels: tf.Tensor) -> tuple[object, tf.Tensor]:
    """Ends each line with empty columns, so that the model has time to name its last digit."""
    columns, widths = lines
    return (tf.pad(columns, [[0, 0], [0, CONTEXT], [0, 0]]), widths + CONTEXT), labels


def make_model() -> tf_seqops.models.Transducer:
    encoder = keras.Sequential(
        [keras.Input([None, HEIGHT]), keras.layers.ZeroPadding1D((CONTEXT, 0))]
    )
    for _ in range(LAYERS):
        encoder.add(keras.layers.Conv1D(WIDTH, KERNEL, activation="relu"))
        # Without normalisation, the model ignores the images for its first epochs.
        encoder.add(keras.layers.LayerNormalization())
    encoder.add(keras.layers.Dense(WIDTH))
    predictor = keras.layers.Embedding(len(VOCABULARY), WIDTH)  # It knows only the last token.
    sides = [keras.Input([WIDTH]), keras.Input([WIDTH])]
    logits = keras.layers.Dense(len(VOCABULARY) + len(DURATIONS))(keras.ops.tanh(sum(sides)))
    return tf_seqops.models.Transducer(
        encoder, predictor, keras.Model(sides, logits), vocabulary=VOCABULARY, durations=DURATIONS
    )


def captions(model: tf_seqops.models.Transducer, columns: tf.Tensor, hotword: str) -> Iterator[str]:
    """Yields the text so far after each chunk of a line, and at last the final text."""
    stream = tf_seqops.TextDecoder(VOCABULARY).for_transducer(model).stream(hotwords=[hotword])
    for start in range(0, len(columns), CHUNK.value):
        seen = min(start, CONTEXT)  # The encoder reads these columns again.
        frames = model.encoder(columns[None, start - seen : start + CHUNK.value])
        yield stream.feed(frames[0, seen:])
    yield stream.finish().text[0].numpy().decode()


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"Unexpected arguments: {argv[1:]}")
    keras.utils.set_random_seed(0)
    train = make_lines("train", LINES.value, 32).map(add_margin)
    test = make_lines("test", 1024, 1024).map(add_margin)
    model, errors = make_model(), tf_seqops.metrics.LabelErrorRate(vocabulary=VOCABULARY)
    schedule = keras.optimizers.schedules.CosineDecay(3e-3, EPOCHS.value * len(train))
    model.compile(keras.optimizers.AdamW(schedule, weight_decay=0.3), metrics=[errors])
    model.fit(train, epochs=EPOCHS.value, shuffle=False)
    print(f"Label error rate on unseen images: {model.evaluate(test, verbose=0)[1]:.2%}")

    (columns, widths), labels = next(iter(test))
    numbers = [text.decode() for text in VOCABULARY.to_text(labels[:3]).numpy()]
    # The first line's number is one that we expect, as we would a contact's name in speech.
    print(f"Live captions, with the hotword {numbers[0]}:")
    for row, number in enumerate(numbers):
        print(f"{number:>10}:", end="")
        for text in captions(model, columns[row, : widths[row]], numbers[0]):
            print(f" {text}", end="", flush=True)
        print()


if __name__ == "__main__":
    app.run(main)
