"""Trains a reader of blurred lines of text, adds a language model, and draws what it reads."""

from pathlib import Path

import keras
import matplotlib
import numpy as np
import tensorflow as tf
from absl import app, flags
from matplotlib.figure import Figure
from text_lines import HEIGHT, VOCABULARY, make_lines, sentences

import tf_seqops

EPOCHS = flags.DEFINE_integer("epochs", 5, "Passes over the training lines.", lower_bound=1)
LINES = flags.DEFINE_integer("lines", 6000, "Training lines.", lower_bound=1)
OUTPUT = flags.DEFINE_string("output", "out", "The folder for the model and the picture.")

BATCH_SIZE = 16
COLUMNS_IN_A_FRAME = 2


def train_reader(pictures: np.ndarray, labels: tf.Tensor) -> keras.Model:
    columns = keras.Input([None, HEIGHT], name="columns")
    x = columns
    for stride in COLUMNS_IN_A_FRAME, 1, 1:
        x = keras.layers.Conv1D(64, 5, stride, padding="same", use_bias=False)(x)
        x = keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.9)(x))
    reader = keras.Model(columns, keras.layers.Dense(len(VOCABULARY))(x))
    steps = EPOCHS.value * -(-len(pictures) // BATCH_SIZE)
    reader.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(1e-2, steps)),
        tf_seqops.losses.CTC(),
        metrics=[tf_seqops.metrics.LabelErrorRate()],
    )
    reader.fit(pictures, labels, BATCH_SIZE, EPOCHS.value, verbose=2)
    return reader


def draw(pictures: np.ndarray, result: tf_seqops.Transcripts, path: Path) -> None:
    """Writes each word and its confidence over the columns that it was read from."""
    figure = Figure((10, 9), layout="constrained")
    for row, axes in enumerate(figure.subplots(8)):
        axes.imshow(pictures[row].T, "gray_r", vmin=-0.2, vmax=1.2)
        axes.axis("off")
        fields = result.words, result.starts, result.ends, result.confidences
        for word, start, end, confidence in zip(*(x[row].numpy() for x in fields), strict=True):
            left, right = COLUMNS_IN_A_FRAME * start - 2, COLUMNS_IN_A_FRAME * end + 1
            colour = matplotlib.colormaps["RdYlGn"](confidence)
            axes.plot([left, right], [-2, -2], color=colour, linewidth=4, solid_capstyle="butt")
            axes.text((left + right) / 2, -4, f"{word.decode()}\n{confidence:.0%}", ha="center")
    figure.savefig(path)


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"Unexpected arguments: {argv[1:]}")
    keras.utils.set_random_seed(0)
    plain = tf_seqops.TextDecoder(VOCABULARY)
    pictures, texts = make_lines("train", LINES.value)
    reader = train_reader(pictures, plain.encode(texts))

    # The weights are tuned on lines that neither the reader nor the final figures use.
    pictures, texts = make_lines("test", 500)
    logits = reader.predict(pictures, verbose=0)
    decoder = plain.replace(language_model=tf_seqops.NGramModel.from_text(sentences("train")))
    decoder = decoder.tune(logits[400:], None, texts[400:])
    pictures, texts, logits = pictures[:400], texts[:400], logits[:400]

    output = Path(OUTPUT.value)
    output.mkdir(parents=True, exist_ok=True)
    whole = keras.Model(reader.input, tf_seqops.layers.TextDecode(decoder)(reader.output))
    whole.save(output / "text_reader.keras")
    read = keras.saving.load_model(output / "text_reader.keras")(pictures)
    draw(pictures, decoder(logits), output / "text_lines.png")
    without, with_it = (tf_seqops.error_rate(x, texts) for x in (plain(logits).text, read))
    print(f"Word errors without the language model: {without:.1%}")
    print(f"Word errors with it, from the reloaded model: {with_it:.1%}")
    print(f"Wrote text_reader.keras and text_lines.png to {output}")


if __name__ == "__main__":
    app.run(main)
