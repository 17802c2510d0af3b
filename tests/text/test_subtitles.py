"""Subtitles, as two parsers of others read them."""

import html
import unicodedata

import numpy as np
import pysubs2
import pytest
import webvtt

from tests.support.runner import raises
from tests.text.support import LETTERS, frames_of, texts
from tests.text.test_real_logits import noisy_speech, one_row
from tf_seqops import TextDecoder, subtitles

each_format = pytest.mark.parametrize("kind", ["srt", "vtt"])


def cues(transcripts, kind, seconds=0.02, **options):
    """Returns the start and end of each in milliseconds, and the text that a player shows."""
    file = subtitles(transcripts, seconds, format=kind, **options)
    events = pysubs2.SSAFile.from_string(file, kind)
    shown = [event.plaintext.replace("\u2060", "") for event in events]
    if kind == "vtt":
        shown = [html.unescape(caption.text) for caption in webvtt.from_string(file)]
    return [(x.start, x.end, text) for x, text in zip(events, shown, strict=True)]


@each_format
def test_real_speech_keeps_every_word_and_is_readable(kind):
    result = noisy_speech()[1](one_row()[0][None])
    found, place = cues(result, kind), 0
    starts, ends = 20 * result.starts.values.numpy(), 20 * result.ends.values.numpy()
    for (start, end, text), (next_start, *_) in zip(found, [*found[1:], [np.inf]], strict=True):
        count = len(text.split())
        assert text.split() == texts(result.words)[0][place : place + count]
        assert start == starts[place]
        assert ends[place + count - 1] <= end <= min(next_start, start + 7000)
        assert len(text.splitlines()) <= 2
        assert max(map(len, text.splitlines())) <= 42
        place += count
    assert place == len(starts) > 5 * len(found)


@each_format
@pytest.mark.parametrize(
    "word", ["-->", "<b>a</b>", "{\\an8}a", "a\\Nb", "&amp;", "a<b", "<00:01.000>", "{y:i}"]
)
def test_words_stay_text(word, kind):
    text = f"one {word} two"
    result = TextDecoder(LETTERS).align([text], frames_of("one " + "_" * 20 + " two")[None])
    assert [unicodedata.normalize("NFKC", cue[2]) for cue in cues(result, kind)] == [text]
    assert subtitles(result, 0.02, format=kind).count("-->") == 1


@each_format
def test_a_pause_ends_a_cue_and_a_dash_goes_with_its_words(kind):
    logits = np.stack([frames_of("hi " + "_" * 200_000 + "ok")] * 2)
    result = TextDecoder(LETTERS).align(["hi *", "Hi. - Ok."], logits)
    assert cues(result, kind, row=1) == [(0, 700, "Hi."), (4_000_060, 4_000_760, "- Ok.")]
    assert cues(result, kind) == [(0, 700, "hi")]


@each_format
def test_chinese_gets_no_spaces_and_half_as_many_characters_in_a_line(kind):
    vocabulary = ["", *"你好吗"]
    logits = frames_of("你好" + "_" * 99 + "你好吗" * 8, vocabulary)[None]
    result = TextDecoder(vocabulary, word_separator=None).align(["你好。" + "你好吗" * 8], logits)
    assert [cue[2] for cue in cues(result, kind)] == ["你好。", "你好吗" * 7 + "\n你好吗"]


def test_no_words_and_bad_arguments():
    decoder, logits = TextDecoder(LETTERS), frames_of("___")[None]
    result = decoder(logits)
    assert (subtitles(result, 1), subtitles(result, 1, format="WebVTT")) == ("", "WEBVTT\n")
    for arguments, options, error, message in (
        ((result, 0), {}, ValueError, "frame_seconds is 0"),
        ((result, 1), {"row": 1}, ValueError, "row is 1, but there are 1"),
        ((result, 1), {"format": "ass"}, ValueError, "'srt' or 'vtt'"),
        ((result.text, 1), {}, TypeError, "must be Transcripts"),
        ((decoder.align(["abcd"], logits), 1), {}, ValueError, "score of -inf"),
    ):
        with raises(error, message):
            subtitles(*arguments, **options)


@each_format
@pytest.mark.parametrize("wildcard", ["*", "[...]", "25"])
def test_no_wildcard_is_shown_whatever_its_name(kind, wildcard):
    logits = frames_of("go_od " + "bla " * 750 + "for bye")[None]
    result = TextDecoder(LETTERS).align([f"good {wildcard} for bye"], logits, wildcard=wildcard)
    assert [text for _, _, text in cues(result, kind)] == ["good", "for bye"]


def test_a_late_full_stop_does_not_hold_a_cue():
    vocabulary = ["", "好", "。"]
    result = TextDecoder(vocabulary)(frames_of("好" + "_" * 200 + "。", vocabulary)[None])
    assert cues(result, "srt") == [(0, 700, "好。")]
