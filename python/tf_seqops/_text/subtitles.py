"""Writes timed words in tensors as subtitles."""

import functools

import tensorflow as tf

from seqops._text.subtitles import subtitles_of
from tf_seqops._text.transcripts import Transcripts, plain_row


def subtitles(
    transcripts: Transcripts, frame_seconds: float, *, row: int = 0, format: str = "srt"
) -> str:
    """Returns the text of a subtitle file. Write it as UTF-8.

    >>> decoder = tf_seqops.TextDecoder(["", " ", "a", "b"])
    >>> print(tf_seqops.subtitles(decoder(9 * tf.one_hot([[2, 3, 1, 2]], 4)), 0.25), end="")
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
    if not isinstance(transcripts, Transcripts):
        raise TypeError(f"transcripts must be Transcripts, but is {type(transcripts).__name__}.")
    if tf.is_symbolic_tensor(transcripts.text):
        raise RuntimeError("subtitles works only eagerly, and not in a graph.")
    transcript_of = functools.partial(plain_row, transcripts)
    return subtitles_of(transcript_of, len(transcripts.text), frame_seconds, row, format)
