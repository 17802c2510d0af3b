"""A decoder over 50,000 pieces, and a language model over letters."""

import functools
import gzip
from typing import Any

import jiwer
import numpy as np
import tensorflow as tf
import transformers

import tf_seqops
from benchmarks.report import NO_DATA, Figures, milliseconds, table
from tools.shapes import SHARED_DATA
from tools.timing import race

_ROWS, _FRAMES = 8, 200


def _logits(rows: list[list[int]], classes: int) -> tf.Tensor:
    """Every fourth frame has a token. Each frame also has five rivals, 2 to 12 below its best."""
    random = np.random.default_rng(0)
    logits = 2 * random.standard_normal([len(rows), _FRAMES, classes], np.float32)
    for frames, row in zip(logits, rows, strict=True):
        path = np.full(_FRAMES, classes - 1)
        path[::4] = row[: _FRAMES // 4]
        rivals = random.integers(0, classes, [_FRAMES, 5])
        np.put_along_axis(frames, rivals, random.uniform(10, 20, rivals.shape), 1)
        frames[np.arange(_FRAMES), path] = 22
    return tf.constant(logits)


def vocabularies() -> Figures:
    if not SHARED_DATA.is_dir():
        return {"large": NO_DATA, "letters": "not measured"}
    with gzip.open(SHARED_DATA / "austen.txt.gz", "rt") as file:
        sentences = file.read().splitlines()
    return {"large": _large_vocabulary(sentences), "letters": _model_of_letters(sentences)}


def _large_vocabulary(sentences: list[str]) -> str:
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    classes = list(tf_seqops.Vocabulary.from_tokenizer(tokenizer, blank_index="append"))
    texts = [" ".join(sentences[20 * i : 20 * i + 20]).lower() for i in range(1, _ROWS + 1)]
    logits = _logits(tokenizer(texts)["input_ids"], len(classes))
    model = tf_seqops.NGramModel.from_arpa(SHARED_DATA / "austen.arpa.gz")
    aids: dict[str, Any] = {"language_model": model, "ignore_case": True}
    names = aids | {"hotwords": ["Elinor", "Marianne"]}
    rows = []
    for name, settings in {"None": {}, "The 4-gram": aids, "And two hotwords": names}.items():
        make = functools.partial(tf_seqops.TextDecoder, classes, **settings)
        decoder = make()
        seconds = race(
            {
                "make": make,
                "pass": lambda: tf.reduce_max(logits, 2),
                "search": functools.partial(decoder.n_best, logits, top_paths=1),
                "timed": functools.partial(decoder, logits),
            },
            rounds=7,
        )
        ratios = (f"{seconds[kind] / seconds['pass']:.1f}" for kind in ("search", "timed"))
        rows.append([name, milliseconds(seconds["make"]), milliseconds(seconds["pass"]), *ratios])
    header = [
        "Aids",
        "Making it, ms",
        "One pass, ms",
        "The search / that",
        "With word times / that",
    ]
    return table(header, rows)


def _model_of_letters(sentences: list[str]) -> str:
    speech = np.load(SHARED_DATA / "noisy_speech.npz")
    model = tf_seqops.NGramModel.from_text((" ".join("|".join(x.split())) for x in sentences), 6)
    decoder = tf_seqops.TextDecoder(speech["vocabulary"], language_model=model)
    read = decoder(speech["logits"], speech["logit_length"]).text.numpy()
    return f"{jiwer.wer(speech['transcripts'].tolist(), [text.decode() for text in read]):.1%}"
