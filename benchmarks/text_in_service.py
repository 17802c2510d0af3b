"""What a transcription service does: hotwords for a call, long rows, and a stream that lasts."""

import collections
import functools
import itertools
import time
from typing import Any

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.report import NO_DATA, Figures, milliseconds, span, table
from benchmarks.text_contenders import hotwords
from tools.shapes import SHARED_DATA
from tools.timing import peak_megabytes, race

_FRAMES_A_SECOND = 50
_COPIES = 10
_STREAM_HOURS = 10


def in_service() -> Figures:
    if not SHARED_DATA.is_dir():
        return collections.defaultdict(lambda: NO_DATA)
    speech = dict(np.load(SHARED_DATA / "noisy_speech.npz"))
    model = tf_seqops.NGramModel.from_arpa(SHARED_DATA / "austen.arpa.gz")
    decoder = tf_seqops.TextDecoder(speech["vocabulary"], language_model=model)
    used = np.arange(speech["logits"].shape[1]) < speech["logit_length"][:, None]
    return {
        "hotwords": _hotwords_for_a_call(decoder, speech),
        "rows": _long_rows(decoder, speech["logits"][used], speech["transcripts"].tolist()),
        **_stream(decoder, speech["logits"][used]),
    }


def _hotwords_for_a_call(decoder: tf_seqops.TextDecoder, speech: dict[str, Any]) -> str:
    """Decodes ten sentences one by one."""
    rows = [
        tf.constant(speech["logits"][i : i + 1, : speech["logit_length"][i]]) for i in range(10)
    ]
    made_up = map("".join, itertools.product("ETAOINSRHDLU", repeat=5))
    text = [*speech["transcripts"][10:].tolist(), *itertools.islice(made_up, 200_000)]
    large = decoder.replace(language_model=tf_seqops.NGramModel.from_text(text))

    def read(call: Any, **more: Any) -> None:
        for row in rows:
            call(row, **more)

    ratios = []
    for eager in decoder, large:
        traced = tf.function(eager, reduce_retracing=True)
        for call, given in (eager, hotwords(100)), (traced, tf.constant(hotwords(100))):
            plain = functools.partial(read, call)
            seconds = race({"with": functools.partial(plain, hotwords=given), "without": plain})
            ratios.append(seconds["with"] / seconds["without"])
    return span(ratios)


def _with_faults(sentences: list[str]) -> list[str]:
    """Of every twenty sentences, one is wrong, one missing, and one has another before it."""
    others = [" ".join(reversed(x.split())) for x in reversed(sentences)]
    faults = {3: "{1}", 10: "", 16: "{1} {0}"}
    return [faults.get(i % 20, "{0}").format(x, others[i]) for i, x in enumerate(sentences)]


def _long_rows(decoder: tf_seqops.TextDecoder, frames: np.ndarray, sentences: list[str]) -> str:
    rows = {n: tf.constant(np.tile(frames, [n, 1])[None]) for n in (1, _COPIES)}

    def align(texts: list[str], copies: int) -> None:
        assert np.isfinite(decoder.align([" ".join(texts * copies)], rows[copies]).scores[0])

    kinds: dict[str, Any] = {
        "The decoder": lambda copies: decoder(rows[copies]),
        "`align`, with the true transcripts": functools.partial(align, sentences),
        "`align`, with 15% of the sentences wrong, missing or extra": functools.partial(
            align, _with_faults(sentences)
        ),
    }
    calls = {f"{name}{n}": functools.partial(x, n) for name, x in kinds.items() for n in rows}
    seconds, lines = race(calls, rounds=5), []
    for name in kinds:
        short, long = (seconds[f"{name}{n}"] for n in rows)
        megabytes = peak_megabytes(calls[f"{name}{_COPIES}"])
        lines.append(
            [name, milliseconds(short), milliseconds(long), f"{long / short:.1f}", round(megabytes)]
        )
    minutes = [f"{x.shape[1] / _FRAMES_A_SECOND / 60:.2g} minutes, ms" for x in rows.values()]
    return table(["", *minutes, "Ratio", "Its peak, MB"], lines)


def _stream(decoder: tf_seqops.TextDecoder, frames: np.ndarray) -> Figures:
    """Feeds a second at a time. The times of a young and an old stream are taken in turns."""
    whole = len(frames) // _FRAMES_A_SECOND
    chunks = tf.unstack(frames[: whole * _FRAMES_A_SECOND].reshape(whole, _FRAMES_A_SECOND, -1))

    @tf.function
    def advance(state: tf.Tensor, chunk: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        final, _, state = decoder.advance(state, chunk)
        return final.ends.values, state

    copies = -(-_STREAM_HOURS * 3600 // whole)
    old = decoder.start()
    for chunk in chunks * copies:
        old = advance(old, chunk)[1]
    states = {0: decoder.start(), copies: old}
    figures: dict[int, Any] = {age: ([], [], []) for age in states}
    for i, chunk in enumerate(chunks, 1):
        for age, (seconds, sizes, waits) in figures.items():
            start = time.perf_counter()
            ends, states[age] = advance(states[age], chunk)
            seconds.append(time.perf_counter() - start)
            sizes.append(len(states[age].numpy()))
            waits.extend(age * whole + i - ends.numpy() / _FRAMES_A_SECOND)
    (young_seconds, *_), (old_seconds, sizes, waits) = figures.values()
    return {
        "chunk": milliseconds(float(np.median(young_seconds))),
        "old_chunk": milliseconds(float(np.median(old_seconds))),
        "state": f"{max(sizes) / 1e3:.0f}",
        "wait": f"{np.median(waits):.1f}",
        "long_wait": f"{np.quantile(waits, 0.9):.1f}",
    }
