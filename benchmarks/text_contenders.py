"""Runs one decoder on noisy speech, or one reader of ARPA files, on one thread, for `Remote`.

Each has a process of its own, since three of them bring their own copy of KenLM.
"""

import functools
import gzip
import json
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.remote import serve
from tools.shapes import SHARED_DATA

# The names in "Sense and Sensibility", from which the speech is read.
NAMES = [
    "BARTON",
    "BRANDON",
    "DASHWOOD",
    "ELINOR",
    "FERRARS",
    "JENNINGS",
    "LUCY",
    "MARIANNE",
    "MIDDLETON",
    "NORLAND",
    "PALMER",
    "STEELE",
    "WILLOUGHBY",
]

Read = Callable[[], list[str]]


def hotwords(count: int) -> list[str]:
    """Returns none, or the names and then made-up words that begin as real ones do."""
    with gzip.open(SHARED_DATA / "austen.txt.gz", "rt") as file:
        words = sorted({word for word in file.read().split() if len(word) > 5})
    pairs = np.random.default_rng(0).choice(words, [count, 2])
    return [*NAMES, *(first[:4] + second[-4:] for first, second in pairs)][:count]


def _decoder_of(package: Any, speech: Any, arpa: str, count: str) -> Any:
    return package.TextDecoder(
        speech["vocabulary"],
        word_separator="|",
        language_model=package.NGramModel.from_arpa(arpa),
        hotwords=hotwords(int(count)),
    )


def _rows(speech: Any) -> list[np.ndarray]:
    return [x[:n] for x, n in zip(speech["logits"], speech["logit_length"], strict=True)]


def _seqops(is_batch: bool, speech: Any, arpa: str, count: str) -> Read:
    os.environ["SEQOPS_NUM_THREADS"] = "1"
    import seqops

    decoder, rows = _decoder_of(seqops, speech, arpa, count), _rows(speech)
    if is_batch:
        return lambda: [x.text for x in decoder(speech["logits"], speech["logit_length"])]
    return lambda: [decoder(row).text for row in rows]


def _tf_seqops(is_batch: bool, speech: Any, arpa: str, count: str) -> Read:
    import tensorflow as tf

    import tf_seqops

    tf.config.threading.set_intra_op_parallelism_threads(1)
    decoder = _decoder_of(tf_seqops, speech, arpa, count)
    calls = [(tf.constant(speech["logits"]), tf.constant(speech["logit_length"]))]
    calls = calls if is_batch else [(tf.constant(row[None]), None) for row in _rows(speech)]
    return lambda: [text.decode() for call in calls for text in decoder(*call).text.numpy()]


def _log_probs(speech: Any) -> list[np.ndarray]:
    logits = speech["logits"].astype(np.float32)
    logits -= np.logaddexp.reduce(logits, 2, keepdims=True)
    return [row[:length] for row, length in zip(logits, speech["logit_length"], strict=True)]


def _like_pyctcdecode(package: str) -> Callable[[Any, str, str], Read]:
    def make(speech: Any, arpa: str, count: str) -> Read:
        labels = ["", *(" " if name == "|" else str(name) for name in speech["vocabulary"][1:])]
        decoder = __import__(package).build_ctcdecoder(labels, arpa)
        rows, favoured = _log_probs(speech), hotwords(int(count)) or None
        return lambda: [decoder.decode(row, hotwords=favoured) for row in rows]

    return make


def _flashlight(speech: Any, arpa: str, width: str) -> Read:
    """With the model's words as its lexicon, which is how it looks ahead."""
    from flashlight.lib.text import decoder as flashlight
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    tokens = {str(name): i for i, name in enumerate(speech["vocabulary"])}
    with gzip.open(SHARED_DATA / "austen.txt.gz", "rt") as file:
        words = ["<unk>", *sorted(set(file.read().split()))]
    model, trie = KenLM(arpa, Dictionary(words)), flashlight.Trie(len(tokens), tokens["|"])
    for i, word in enumerate(words[1:], 1):
        trie.insert([tokens[c] for c in word + "|"], i, model.score(model.start(False), i)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(
        int(width), len(tokens), 25.0, 2.0, 0.0, -np.inf, 0.0, False, flashlight.CriterionType.CTC
    )
    decoder = flashlight.LexiconDecoder(options, trie, model, tokens["|"], 0, 0, [], False)
    rows = _log_probs(speech)

    def read(row: np.ndarray) -> str:
        best = decoder.decode(row.ctypes.data, *row.shape)[0]
        return " ".join(words[i] for i in best.words if i >= 0)

    return lambda: list(map(read, rows))


_DECODERS: dict[str, Callable[[Any, str, str], Read]] = {
    "seqops batch": functools.partial(_seqops, True),
    "seqops rows": functools.partial(_seqops, False),
    "tf_seqops batch": functools.partial(_tf_seqops, True),
    "tf_seqops rows": functools.partial(_tf_seqops, False),
    "ctc-beam-decoder": _like_pyctcdecode("ctc_beam_decoder"),
    "pyctcdecode": _like_pyctcdecode("pyctcdecode"),
    "flashlight": _flashlight,
}


def _serve_kenlm(arpa: str, sentence: str) -> None:
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    serve(lambda: kenlm.Model(arpa, config), str(kenlm.Model(arpa, config).score(sentence)))


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    if name == "kenlm":
        _serve_kenlm(*arguments)
    else:
        call = _DECODERS[name](dict(np.load(SHARED_DATA / "noisy_speech.npz")), *arguments)
        serve(call, json.dumps(call()))
