"""Decoding with a language model, and the models themselves, beside other libraries."""

import functools
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jiwer
import numpy as np

import tf_seqops
from benchmarks.remote import Remote
from benchmarks.report import NO_DATA, Figures, milliseconds, table
from benchmarks.text_contenders import NAMES
from tools import toolchain
from tools.shapes import SHARED_DATA
from tools.timing import Timed, race

_PEERS = "ctc-beam-decoder==0.2.0 flashlight-text==0.0.7 kenlm==0.3.0 pyctcdecode==0.5.0 pygtrie"


def _install_peers(folder: Path) -> None:
    """pyctcdecode would replace NumPy, so they go into a folder without their dependencies."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", folder, *_PEERS.split()], check=True)


def contender(*arguments: str) -> Remote:
    peers = toolchain.cached(f"text-peers-{sys.implementation.cache_tag}", _install_peers)
    return Remote(*arguments, package=peers, module="benchmarks.text_contenders")


def decoders() -> Figures:
    if not SHARED_DATA.is_dir():
        return {"decoders": NO_DATA}
    speech, many = np.load(SHARED_DATA / "noisy_speech.npz"), str(len(NAMES) + 1000)
    cases = {
        "`seqops`": ("seqops batch", "0"),
        "`seqops`, with the names": ("seqops batch", str(len(NAMES))),
        "`seqops`, with 1,000 more": ("seqops batch", many),
        "`tf_seqops`": ("tf_seqops batch", "0"),
        "ctc-beam-decoder": ("ctc-beam-decoder", "0"),
        "ctc-beam-decoder, with the names": ("ctc-beam-decoder", str(len(NAMES))),
        "pyctcdecode": ("pyctcdecode", "0"),
        "flashlight-text, width 16": ("flashlight", "16"),
    }
    with tempfile.NamedTemporaryFile(suffix=".arpa") as arpa:
        Path(arpa.name).write_bytes(gzip.decompress((SHARED_DATA / "austen.arpa.gz").read_bytes()))
        remotes = {name: contender(kind, arpa.name, x) for name, (kind, x) in cases.items()}
        texts = {name: json.loads(remote.digest) for name, remote in remotes.items()}
    seconds = race(remotes, rounds=9, turn=0.3)

    def errors(read: list[str]) -> str:
        return f"{jiwer.wer(speech['transcripts'].tolist(), read):.1%}"

    rows = [["Greedy", errors(speech["greedy_text"].tolist()), "", ""]]
    for name, remote in remotes.items():
        remote.close()
        ratio = f"{seconds[name] / seconds['`seqops`']:.1f}"
        rows.append([name, errors(texts[name]), milliseconds(seconds[name]), ratio])
    return {"decoders": table(["Decoder", "Word errors", "ms", "Over `seqops`"], rows)}


def _random_sentences(count: int) -> Iterator[str]:
    """Twenty words each, whose frequencies fall as 1 / rank."""
    ranks = (200_000 ** np.random.default_rng(0).random([count, 20])).astype(int)
    return (" ".join(f"w{rank}" for rank in row) for row in ranks.tolist())


def _compare_models(name: str, text: Path, folder: Path) -> list[object]:
    def estimate() -> tf_seqops.NGramModel:
        with text.open() as file:
            return tf_seqops.NGramModel.from_text(file, order=4)

    model, arpa, saved = estimate(), folder / "model.arpa", folder / "model.bin"
    model.to_arpa(arpa)
    model.save(saved)
    sentence = " ".join(text.read_text()[:999].split()[::2])
    kenlm = contender("kenlm", str(arpa), sentence)
    np.testing.assert_allclose(float(kenlm.digest), model.score(sentence), 1e-6)
    calls: dict[str, Timed] = {
        "from_arpa": functools.partial(tf_seqops.NGramModel.from_arpa, arpa),
        "kenlm": kenlm,
        "load": functools.partial(tf_seqops.NGramModel.load, saved),
        "from_text": estimate,
    }
    seconds = race(calls, rounds=3)
    kenlm.close()
    times = [milliseconds(seconds[key]) for key in calls]
    ngrams = sum(model.counts)
    return [name, f"{ngrams:,}", f"{saved.stat().st_size / ngrams:.1f}", *times]


def language_models() -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        text = folder / "text.txt"
        if SHARED_DATA.is_dir():
            text.write_bytes(gzip.decompress((SHARED_DATA / "austen.txt.gz").read_bytes()))
            rows.append(_compare_models("Five novels", text, folder))
        text.write_text("\n".join(_random_sentences(50_000)) + "\n")
        rows.append(_compare_models("A million random words", text, folder))
    header = ["Text", "n-grams", "Bytes each", "`from_arpa`", "KenLM", "`load`", "`from_text`"]
    return {"models": table(header, rows)}
