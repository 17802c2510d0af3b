"""Trains a small transducer on handwritten digit lines, and reads unseen ones as streams."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from absl import app, flags
from digit_lines import BLANK, HEIGHT, make_lines

import tf_seqops

EPOCHS = flags.DEFINE_integer("epochs", 4, "Passes over the training lines.", lower_bound=1)
LINES = flags.DEFINE_integer("lines", 8000, "Training lines.", lower_bound=1)
CHUNK = flags.DEFINE_integer("chunk", 8, "Columns that arrive at a time.", lower_bound=1)

WIDTH, LAYERS, KERNEL = 64, 3, 5
# The encoder sees only so many columns before a frame, and none after it.
CONTEXT = LAYERS * (KERNEL - 1)
# With each token, the model says how many frames to move on. It must always move, since on one
# frame it could not tell "7" from "77".
DURATIONS = [1, 2, 4]
OPTIONS: dict[str, Any] = {"blank_index": BLANK, "durations": DURATIONS}


def add_margin(columns: tf.Tensor, widths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Ends each line with empty columns, so that the model has time to name its last digit."""
    return tf.pad(columns, [[0, 0], [0, CONTEXT], [0, 0]]), widths + CONTEXT


class Transducer(keras.Model):
    """In `fit`, it takes the labels as an input, and its last layer adds the loss."""

    def __init__(self) -> None:
        super().__init__()
        # There are few images, so noise keeps it from learning them by heart.
        self.encoder = keras.Sequential([keras.layers.GaussianNoise(0.3)])
        for _ in range(LAYERS):
            self.encoder.add(keras.layers.Conv1D(WIDTH, KERNEL, activation="relu"))
            # Without normalisation, the model ignores the images for its first epochs.
            self.encoder.add(keras.layers.LayerNormalization())
        self.encoder.add(keras.layers.Dense(WIDTH))
        # The predictor knows only the last token, so it has no state.
        self.predictor = keras.layers.Embedding(BLANK + 1, WIDTH)
        sides = [keras.Input([WIDTH]), keras.Input([WIDTH])]
        logits = keras.layers.Dense(BLANK + 1 + len(DURATIONS))(keras.ops.tanh(sum(sides)))
        self.joiner = keras.Model(sides, logits)
        self.loss_layer = tf_seqops.layers.TransducerLoss(self.joiner, **OPTIONS)

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor, tf.Tensor]) -> tf.Tensor:
        columns, widths, labels = inputs
        encoded = self.encoder(tf.pad(columns, [[0, 0], [CONTEXT, 0], [0, 0]]))
        tokens = tf.pad(tf.maximum(labels, 0), [[0, 0], [1, 0]], constant_values=BLANK)
        return self.loss_layer(labels, encoded, self.predictor(tokens), logit_length=widths)


def make_feed(model: Transducer) -> Callable[..., Any]:
    """Returns a function that takes some rows through their next columns."""

    @tf.function(reduce_retracing=True)
    def feed(seen: tf.Tensor, chunk: tf.Tensor, lengths: tf.Tensor, carry: Any) -> Any:
        columns = tf.concat([seen, chunk], 1)
        found = tf_seqops.transducer_decode(
            model.encoder(columns),
            lengths,
            lambda tokens, state: (model.predictor(tokens), state),
            lambda encoded, predicted: model.joiner([encoded, predicted]),
            initial_state=(),
            carry=carry,
            **OPTIONS,
        )
        return columns[:, -CONTEXT:], found

    return feed  # type: ignore[no-any-return]


def read_as_streams(feed: Callable[..., Any], columns: tf.Tensor, widths: tf.Tensor) -> tf.Tensor:
    """Returns each row's digits, with -1 wherever a chunk had fewer than that of another row."""
    seen, carry, pieces = tf.zeros([len(columns), CONTEXT, HEIGHT]), None, []
    for start in range(0, columns.shape[1], CHUNK.value):
        lengths = tf.clip_by_value(widths - start, 0, CHUNK.value)
        seen, found = feed(seen, columns[:, start : start + CHUNK.value], lengths, carry)
        carry = found.carry
        pieces.append(found.tokens)
    return tf.concat(pieces, 1)


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"Unexpected arguments: {argv[1:]}")
    keras.utils.set_random_seed(0)
    train = make_lines("train", LINES.value, 32).map(lambda x, labels: ((*add_margin(*x), labels),))
    model = Transducer()
    schedule = keras.optimizers.schedules.CosineDecay(3e-3, EPOCHS.value * len(train))
    model.compile(keras.optimizers.AdamW(schedule, weight_decay=0.3))
    model.fit(train, epochs=EPOCHS.value, shuffle=False)

    lines, labels = next(iter(make_lines("test", 1024, 1024)))
    digits = read_as_streams(make_feed(model), *add_margin(*lines))
    for row in range(3):
        read, truth = ("".join(str(d) for d in x[row].numpy() if d >= 0) for x in (digits, labels))
        print(f"Read {read}" + ("" if read == truth else f", not {truth}"))
    read, truth = (tf.ragged.boolean_mask(x, x >= 0) for x in (digits, labels))
    errors = tf.reduce_sum(tf_seqops.edit_distance(read, truth))
    print(f"Label error rate on unseen images, as streams: {int(errors) / len(truth.values):.2%}")


if __name__ == "__main__":
    app.run(main)
