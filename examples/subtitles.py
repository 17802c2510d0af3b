"""Turns a speech model's logits into subtitles, in SubRip (.srt) or WebVTT (.vtt).

python examples/subtitles.py --logits=talk.npy --vocabulary=vocab.json --output=talk.srt

The defaults suit wav2vec2. With --transcript it times your own text, where * stands for a gap.
It needs no TensorFlow.
"""

import sys
from pathlib import Path
from typing import Any

from absl import app, flags
from logits_file import read_logits

import seqops

LOGITS = flags.DEFINE_string("logits", None, "A .npy file of [T, C] logits.", required=True)
VOCABULARY = flags.DEFINE_string("vocabulary", None, "The tokenizer's file.", required=True)
FORMAT = flags.DEFINE_string("vocabulary_format", None, "The tool whose file it is, such as nemo.")
BLANK_INDEX = flags.DEFINE_integer("blank_index", None, "The blank's class, if no name shows it.")
FRAME_MS = flags.DEFINE_float("frame_ms", 20, "Milliseconds in a frame.", 0.001, 10_000)
LANGUAGE_MODEL = flags.DEFINE_string("language_model", None, "An ARPA file.")
HOTWORDS = flags.DEFINE_list("hotwords", [], "Names to favour, with commas between them.")
TRANSCRIPT = flags.DEFINE_string("transcript", None, "A UTF-8 file of what was said.")
OUTPUT = flags.DEFINE_string("output", "out/subtitles.srt", "The .srt or .vtt file to write.")


def read_words() -> Any:
    model = LANGUAGE_MODEL.value
    decoder = seqops.TextDecoder(
        seqops.Vocabulary.from_file(
            VOCABULARY.value, format=FORMAT.value, blank_index=BLANK_INDEX.value
        ),
        language_model=seqops.NGramModel.from_arpa(model) if model else None,
        hotwords=HOTWORDS.value,
        ignore_case=True,
    )
    logits = read_logits(LOGITS.value)
    if not TRANSCRIPT.value:
        return decoder(logits)
    return decoder.align(Path(TRANSCRIPT.value).read_text("utf-8-sig"), logits, wildcard="*")


def main(argv: list[str]) -> None:
    output = Path(OUTPUT.value)
    if argv[1:]:
        raise app.UsageError(f"Unexpected arguments: {argv[1:]}")
    if output.suffix.lower() not in (".srt", ".vtt"):
        sys.exit(f"--output is {output}, but must end in .srt or .vtt.")
    try:
        text = seqops.subtitles(read_words(), FRAME_MS.value / 1000, format=output.suffix)
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, "utf-8")
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"Cannot make subtitles from {LOGITS.value}: {error}")
    print(f"Wrote {text.count(' --> ')} subtitles to {output}")


if __name__ == "__main__":
    app.run(main)
