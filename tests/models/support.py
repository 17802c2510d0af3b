"""A small transducer, its data, and its results computed a row at a time."""

import keras
import numpy as np

import tf_seqops
from tests.transducer import reference
from tf_seqops.models import Transducer

FEATURES, WIDTH = 3, 6
VOCABULARY = tf_seqops.Vocabulary(["", " ", "a", "b", "▁ab"])
CLASSES = len(VOCABULARY)
layers, to_numpy = keras.layers, keras.ops.convert_to_numpy


def make_joiner(outputs=CLASSES, dropout=0.0):
    sides = [keras.Input([WIDTH]), keras.Input([WIDTH])]
    hidden = layers.Dropout(dropout, seed=0)(keras.ops.tanh(sides[0] + sides[1]))
    return keras.Model(sides, layers.Dense(outputs)(hidden))


def make_model(encoder=None, predictor=None, joiner=None, **options):
    """Its encoder halves the frames."""
    keras.utils.set_random_seed(0)
    encoder = encoder or keras.Sequential(
        [
            keras.Input([None, FEATURES]),
            layers.Conv1D(WIDTH, 3, 2, "same", bias_initializer="random_normal"),
        ]
    )
    predictor = predictor or keras.Sequential(
        [
            layers.Embedding(CLASSES, WIDTH, embeddings_initializer="glorot_normal"),
            layers.Conv1D(WIDTH, 2, padding="causal"),
        ]
    )
    joiner = joiner or make_joiner(CLASSES + len(options.get("durations", ())))
    return Transducer(encoder, predictor, joiner, **options)


def full_model(**options):
    """It has every part, and an encoder that only the first batch builds."""
    encoder = keras.Sequential([layers.Conv1D(WIDTH, 3, 2, "same"), layers.LayerNormalization()])
    # On JAX, cuDNN's LSTM fails under mixed precision.
    is_narrow = keras.backend.backend() == "jax" and keras.config.dtype_policy().name != "float32"
    lstm = layers.LSTM(WIDTH, return_sequences=True, use_cudnn=False if is_narrow else "auto")
    predictor = keras.Sequential([layers.Embedding(CLASSES, WIDTH), lstm])
    settings = {"window_size": 3, "warm_up_steps": 4, "ctc_weight": 0.2, "vocabulary": VOCABULARY}
    return make_model(encoder, predictor, **settings | options)


def make_batch(lengths=(12, 7, 4), sizes=(4, 2, 0), blank=0, seed=0):
    """The features' padding is noise, so it changes any result that it reaches."""
    random = np.random.default_rng(seed)
    features = random.normal(size=[len(lengths), max(lengths), FEATURES]).astype("float32")
    labels = random.choice(np.delete(np.arange(CLASSES), blank), [len(sizes), max(sizes)])
    labels[np.arange(max(sizes)) >= np.array(sizes)[:, None]] = -1
    return (features, np.array(lengths, "int32")), labels.astype("int32")


def randomize(model):
    """Biases of 0 would hide padding that counts."""
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(random.normal(0, 0.5, weight.shape))


def rows_of(model, inputs, labels):
    """Yields each row's frames, predictions and label, from the parts' own calls on it alone."""
    blank = model.blank_index % CLASSES
    for features, length, label in zip(*inputs, labels, strict=True):
        label = label[label >= 0]
        encoded = model.encoder(features[None, :length])
        yield to_numpy(encoded)[0], to_numpy(model.predictor(np.r_[blank, label][None]))[0], label


def joined(model, encoded, predicted):
    sides = np.repeat(encoded, len(predicted), 0), np.tile(predicted, [len(encoded), 1])
    logits = to_numpy(model.joiner(list(sides))).astype("float64")
    return logits.reshape(len(encoded), len(predicted), -1)


def exact_losses(model, inputs, labels, **options):
    return np.array(
        [
            reference.transducer(joined(model, encoded, predicted), label, **options)[0]
            for encoded, predicted, label in rows_of(model, inputs, labels)
        ]
    )


def greedy_tokens(model, inputs):
    """Each row's list. The predictor reads the whole prefix again for each token."""
    rows, blank = [], model.blank_index % CLASSES
    for features, length in zip(*inputs, strict=True):
        tokens = [blank]
        predicted = model.predictor(np.array([tokens]))[:, -1]
        for frame in model.encoder(features[None, :length])[0]:
            for _ in range(model.max_tokens_per_frame):
                if (best := int(keras.ops.argmax(model.joiner([frame[None], predicted])))) == blank:
                    break
                tokens.append(best)
                predicted = model.predictor(np.array([tokens]))[:, -1]
        rows.append(tokens[1:])
    return rows


def padded(rows):
    width = max(map(len, rows))
    return np.array([row + [-1] * (width - len(row)) for row in rows], "int32")
