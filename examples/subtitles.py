"""Turns a speech model's logits into subtitles, in SubRip (.srt) or WebVTT (.vtt).

python examples/subtitles.py --logits=talk.npy --vocabulary=vocab.json --output=talk.srt

The defaults suit wav2vec2. With --transcript it times your own text, where * stands for a gap.
"""

import html
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from absl import app, flags
from logits_file import read_logits

import tf_seqops

LOGITS = flags.DEFINE_string("logits", None, "A .npy file of [T, C] logits.", required=True)
VOCABULARY = flags.DEFINE_string("vocabulary", None, "The tokenizer's file.", required=True)
BLANK_INDEX = flags.DEFINE_integer("blank_index", None, "The blank's class, if no name shows it.")
FRAME_MS = flags.DEFINE_float("frame_ms", 20, "Milliseconds in a frame.", 0.001, 10_000)
LANGUAGE_MODEL = flags.DEFINE_string("language_model", None, "An ARPA file.")
HOTWORDS = flags.DEFINE_list("hotwords", [], "Names to favour, with commas between them.")
TRANSCRIPT = flags.DEFINE_string("transcript", None, "A UTF-8 file of what was said.")
OUTPUT = flags.DEFINE_string("output", "out/subtitles.srt", "The .srt or .vtt file to write.")

LINE_WIDTH, MOST_LINES = 42, 2
LONGEST_PAUSE_MS, LONGEST_CUE_MS = 600, 6000
GAP = "*"


class Cue(NamedTuple):
    text: str
    start_ms: int
    end_ms: int


def make_decoder() -> tf_seqops.TextDecoder:
    model = LANGUAGE_MODEL.value
    return tf_seqops.TextDecoder(
        tf_seqops.Vocabulary.from_file(VOCABULARY.value, blank_index=BLANK_INDEX.value),
        language_model=tf_seqops.NGramModel.from_arpa(model) if model else None,
        hotwords=HOTWORDS.value,
        ignore_case=True,
    )


def read_words() -> list[Cue]:
    decoder, logits = make_decoder(), read_logits(LOGITS.value)[None]
    if TRANSCRIPT.value:
        written = Path(TRANSCRIPT.value).read_text("utf-8-sig").split()
        pieces = list(decoder.vocabulary)
        del pieces[decoder.blank_index]
        letters = {letter for piece in pieces if not piece.startswith("<") for letter in piece}
        result = decoder.align([" ".join(as_spoken(word, letters) for word in written)], logits)
    else:
        result = decoder(logits)
        written = [word.decode() for word in result.words[0].numpy()]
    if not np.isfinite(result.scores[0]):
        raise ValueError("The logits are not finite, or have too few frames for the transcript.")
    starts, ends = (np.rint(x[0].numpy() * FRAME_MS.value) for x in (result.starts, result.ends))
    words = zip(written, map(int, starts), map(int, ends), strict=True)
    return [Cue(*word) for word in words if word[0] != GAP]


def as_spoken(word: str, letters: set[str]) -> str:
    """Spells "Hello," as the model would, say "HELLO". A word such as "42" becomes a gap."""
    forms = ([x for x in (c, c.upper(), c.lower()) if x in letters - {"|"}] for c in word)
    return "".join(found[0] for found in forms if found) or GAP


def join_into_cues(words: Iterable[Cue]) -> Iterator[Cue]:
    """Ends a cue at a pause, or before it gets too long to read."""
    cue = None
    for word in words:
        if cue is not None:
            longer = Cue(f"{cue.text} {word.text}", cue.start_ms, word.end_ms)
            if (
                word.start_ms - cue.end_ms <= LONGEST_PAUSE_MS
                and longer.end_ms - longer.start_ms <= LONGEST_CUE_MS
                and len(textwrap.wrap(longer.text, LINE_WIDTH)) <= MOST_LINES
            ):
                cue = longer
                continue
            yield cue
        cue = word
    if cue is not None:
        yield cue


def to_file_text(cues: Iterable[Cue], is_vtt: bool) -> str:
    def clock(ms: int) -> str:
        whole = f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}"
        return f"{whole}{'.' if is_vtt else ','}{ms % 1000:03}"

    blocks = ["WEBVTT\n"] if is_vtt else []
    for number, cue in enumerate(cues, 1):
        text = textwrap.fill(cue.text, LINE_WIDTH)
        text = html.escape(text, quote=False) if is_vtt else text
        blocks.append(f"{number}\n{clock(cue.start_ms)} --> {clock(cue.end_ms)}\n{text}\n")
    return "\n".join(blocks)


def main(argv: list[str]) -> None:
    output = Path(OUTPUT.value)
    if argv[1:]:
        raise app.UsageError(f"Unexpected arguments: {argv[1:]}")
    if output.suffix.lower() not in (".srt", ".vtt"):
        sys.exit(f"--output is {output}, but must end in .srt or .vtt.")
    try:
        cues = list(join_into_cues(read_words()))
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(to_file_text(cues, output.suffix.lower() == ".vtt"), "utf-8")
    except (OSError, TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
        sys.exit(f"Cannot make subtitles from {LOGITS.value}: {error}")
    print(f"Wrote {len(cues)} subtitles to {output}")


if __name__ == "__main__":
    app.run(main)
