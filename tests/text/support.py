"""Inputs for the tests of text, and plain forms of the results."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.support.runner import ROOT

LETTERS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]
SENTENCES = ["the cat sat", "the cat ran", "a dog ran", "the dog sat on the cat"]


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"There is no ../shared/data/{name} beside the checkout.")
    return path


def read_arpa(content, name="model.arpa"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tf_seqops.NGramModel.from_arpa(path)


def frames_of(path, vocabulary=LETTERS, margin=12.0):
    """Returns `[T, C]` logits that favour one class in each frame. "_" is the blank, class 0."""
    classes = [0 if name == "_" else vocabulary.index(name) for name in path]
    return np.float32(margin) * np.eye(len(vocabulary), dtype=np.float32)[classes]


def doubtful(path, other, lead=1.0):
    """Returns `[1, T, C]` logits in which `path` is a little likelier where the two differ."""
    return np.maximum(frames_of(path), frames_of(other, margin=12 - lead))[None]


def texts(tensor):
    nested = tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else np.array(tensor).tolist()
    return tf.nest.map_structure(bytes.decode, nested)


def plain(transcripts):
    """Returns the fields as lists, which `==` compares exactly."""
    text, scores, words, *others = transcripts
    return [texts(text), scores.numpy().tolist(), texts(words), *(x.to_list() for x in others)]


def clean(decoder, sentences, margins=12):
    """Returns logits with a frame for each token and a blank after it, and their lengths."""
    tokens = decoder.encode(sentences).numpy()
    path = np.stack([np.maximum(tokens, 0), np.zeros_like(tokens)], 2).reshape(len(tokens), -1)
    logits = np.eye(len(decoder.vocabulary), dtype=np.float32)[path] * np.float32(margins)
    return logits, 2 * (tokens >= 0).sum(1)


def joined(pieces):
    """Returns the pieces of a stream as `plain` gives one row. It puts spaces between them."""
    text, scores, *others = (
        [field[0] for field in fields] for fields in zip(*map(plain, pieces), strict=True)
    )
    return [
        [" ".join(filter(None, text))],
        [sum(scores)],
        *([list(itertools.chain(*x))] for x in others),
    ]


def best(decoder, *frames):
    found, scores = decoder.n_best(*frames, top_paths=1)
    return texts(found[:, 0]), scores[:, 0].numpy()


def full_decoder(**changes):
    aids = {"hotwords": ["the dog", "dog sat on", "zed"], "pattern": "[a-z ]*", "beam_width": 10}
    model = tf_seqops.NGramModel.from_text(SENTENCES)
    return tf_seqops.TextDecoder(LETTERS, language_model=model, **aids | changes)


def as_0_2_0_stored(**arguments):
    """Returns the settings that version 0.2.0 stored for a decoder of LETTERS."""
    return {
        "vocabulary": LETTERS,
        "blank_index": 0,
        "word_separator": " ",
        "punctuation": "",
        "alpha": 0.5,
        "beta": 1.5,
        "unknown_offset": None,
        "ignore_case": False,
        "lexicon": None,
        "pattern": None,
        "hotwords": [],
        "hotword_score": 5.0,
        "beam_width": 100,
        "beam_threshold": 9.0,
    } | arguments
