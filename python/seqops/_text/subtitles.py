"""Writes timed words as subtitles."""

import html
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from seqops._arguments import to_index
from seqops._text.transcript import Transcript

_LINE_WIDTH, _MOST_LINES = 42, 2
_LONGEST_PAUSE_MS, _LONGEST_CUE_MS, _SHORTEST_CUE_MS = 600, 7000, 700
# SRT has no escapes. But a word joiner shows nothing, and keeps a player from seeing a tag, an
# entity or a cue's times. Many hide all that is in braces, so those become their wide forms.
_MARKUP_IN_SRT, _JOINER = re.compile(r"[<\\]|&(?=#?\w+;)|--(?=>)"), "\u2060"
_WIDE_BRACES = str.maketrans("{}", "\uff5b\uff5d")


class _Word(NamedTuple):
    text: str
    """With the space before it, if the text has one."""
    start_ms: int
    end_ms: int


def subtitles(
    transcripts: Transcript | Sequence[Transcript],
    frame_seconds: float,
    *,
    row: int = 0,
    format: str = "srt",
) -> str:
    """Returns the text of a subtitle file. Write it as UTF-8.

    >>> decoder = seqops.TextDecoder(["", " ", "a", "b"])
    >>> print(seqops.subtitles(decoder(9 * np.eye(4)[[2, 3, 1, 2]]), 0.25), end="")
    1
    00:00:00,000 --> 00:00:01,000
    ab a

    A cue ends at a pause of over 0.6 s, and before it would pass 7 s or two lines of 42 columns. It
    stays for at least 0.7 s if there is room. A wildcard is not shown, and ends a cue.

    Args:
        transcripts: What a `TextDecoder`, its `align` or a stream gave.
        frame_seconds: The length of a frame, such as 0.02 for wav2vec2.
        row: Which of the transcripts to write.
        format: "srt" for SubRip, or "vtt" for WebVTT.
    """
    rows: Any = transcripts if isinstance(transcripts, list | tuple) else [transcripts]
    if others := [type(x).__name__ for x in rows if not isinstance(x, Transcript)]:
        raise TypeError(f"transcripts must be a Transcript or a list of them, but has {others[0]}.")
    return subtitles_of(rows.__getitem__, len(rows), frame_seconds, row, format)


def subtitles_of(
    transcript_of: Callable[[int], Transcript],
    rows: int,
    frame_seconds: float,
    row: int,
    format: str,
) -> str:
    """Does `subtitles`, given a function that returns the transcript of one of so many rows."""
    kind = {"srt": "srt", "vtt": "vtt", "webvtt": "vtt"}.get(str(format).lower().lstrip("."))
    if kind is None:
        raise ValueError(f"format is {format!r}, but must be 'srt' or 'vtt'.")
    if not 0 < float(frame_seconds) < math.inf:
        raise ValueError(f"frame_seconds is {frame_seconds}, but must be above 0.")
    row = to_index("row", row)
    if not -rows <= row < rows:
        raise ValueError(f"row is {row}, but there are {rows} transcripts.")
    words = _words_of(transcript_of(row), row, 1000 * float(frame_seconds))
    cues = [cue for run in words for cue in _cues_of(run)]
    blocks, free_ms = ["WEBVTT\n"] * (kind == "vtt"), 0
    for number, cue in enumerate(cues, 1):
        start = max(cue[0].start_ms, free_ms)
        next_start = cues[number][0].start_ms if number < len(cues) else math.inf
        free_ms = int(max(cue[-1].end_ms, start + 1, min(start + _SHORTEST_CUE_MS, next_start)))
        text = "\n".join(_lines_of(cue))
        if kind == "vtt":
            text = html.escape(text, quote=False)
        else:
            text = _MARKUP_IN_SRT.sub(rf"\g<0>{_JOINER}", text).translate(_WIDE_BRACES)
        blocks.append(f"{number}\n{_clock(start, kind)} --> {_clock(free_ms, kind)}\n{text}\n")
    return "\n".join(blocks)


def _words_of(transcript: Transcript, row: int, frame_ms: float) -> list[list[_Word]]:
    """Returns the runs of words between the wildcards."""
    text, score = transcript.text, transcript.score
    if not math.isfinite(score):
        raise ValueError(
            f"Row {row} has a score of {score}, and so no words. Its logits are not finite, or "
            "have too few frames for the transcript, or allow no text."
        )
    runs: list[list[_Word]] = [[]]
    place = 0
    for word in transcript.words:
        # Words that the caller has changed are no longer in the text.
        is_joined = text.startswith(word.text, place)
        place = place + len(word.text) + (not is_joined and place > 0)
        # `align` gives a wildcard -0.0, which tells it from a word that no class spells.
        if word.confidence == 0 and (word.text == "*" or math.copysign(1, word.confidence) < 0):
            runs.append([])
            continue
        shown = " " * (not is_joined) + " ".join(word.text.split())
        runs[-1].append(_Word(shown, round(word.start * frame_ms), round(word.end * frame_ms)))
    return runs


def _cues_of(words: Iterable[_Word]) -> Iterator[list[_Word]]:
    cue: list[_Word] = []
    for word in words:
        if cue and not (word.text.startswith(" ") or any(map(str.isalnum, word.text))):
            # A comma or a full stop that is a word of its own goes with the word before it.
            word = word._replace(end_ms=cue[-1].end_ms)
        elif cue and (
            word.start_ms - cue[-1].end_ms > _LONGEST_PAUSE_MS
            or word.end_ms - cue[0].start_ms > _LONGEST_CUE_MS
            or len(_lines_of([*cue, word])) > _MOST_LINES
        ):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _lines_of(cue: list[_Word]) -> list[str]:
    lines, width = [""], 0
    for word in cue:
        if width > 0 and width + _width_of(word.text) > _LINE_WIDTH:
            lines, width = [*lines, ""], 0
        text = word.text if width else word.text.lstrip()
        lines[-1], width = lines[-1] + text, width + _width_of(text)
    return lines


def _width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (x for x in text if unicodedata.category(x) != "Mn")
    return sum(1 + (unicodedata.east_asian_width(x) in "WF") for x in shown)


def _clock(ms: int, kind: str) -> str:
    whole = f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}"
    return f"{whole}{'.' if kind == 'vtt' else ','}{ms % 1000:03}"
