"""The files of other tools. The ids are those that each tool's own reader gives."""

import base64
import re

import pytest
import tensorflow as tf

from tests.support.runner import raises
from tests.text.support import texts
from tf_seqops import TextDecoder, Vocabulary


def lines(*names):
    return "".join(f"{name}\n" for name in names)


def with_ids(*names):
    return lines(*(f"{name} {i}" for i, name in enumerate(names)))


def in_base64(*names):
    return [base64.b64encode(name).decode() for name in names]


PADDLEOCR = lines(*"Taefortw|")
NEMO = lines("##s", "he", "and", "i", "▁", "##<0x41>", "##<en-US>", "##")
FAIRSEQ = lines(*(f"{x} {900 - 7 * i}" for i, x in enumerate("|ETAONIHSRDLUMWCFGYPBVK'XJQZ")))
ALPHABET = " abcdefghijklmnopqrstuvwxyz'"
TENSORFLOWASR = lines("# The characters", "#", *ALPHABET, "", "# The end")
WHISPER = with_ids(*in_base64(b"!", b" the", b" cat", b"\xc3", b"\xa9"))
ICEFALL = with_ids("<blk>", "<sos/eos>", "<unk>", "▁ƌŊŏ", "▁ƍŖķ", "▁O", "K", "ƌ", "Ŋŏ", "#0", "#1")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("format", "content", "size", "blank", "tokens", "text"),
    [
        ("paddleocr", PADDLEOCR, 11, 0, [1, 3, 2, 10, 4, 5, 6, 10, 7, 8, 5, 9], "Tea for two|"),
        ("paddleocr", lines(" ", "", "\t", "a", "a", "<s>", "7"), 9, 0, [4, 1, 5, 6, 7], "a a<s>7"),
        ("paddleocr", PADDLEOCR.replace("\n", " \n"), 11, 0, [1, 3, 2], "Tea"),
        ("nemo", NEMO, 10, 9, [2, 3, 4], "he and i"),
        ("nemo", NEMO, 10, 9, [2, 1, 5, 6, 0, 7, 8], "hes A ##"),
        ("nemo", lines("[PAD]", "[UNK]", "he", "##s"), 5, 4, [2, 3, 2], "hes he"),
        ("fairseq", FAIRSEQ, 32, 0, [6, 11, 5, 4, 1, 19, 7, 6, 2], "THE CAT"),
        ("fairseq", lines("▁a 9", "b 9", "madeupword0000 0"), 7, 0, [4, 5, 6, 4], "ab a"),
        ("fairseq", lines("<unk> 1 #fairseq:overwrite", "a 1"), 6, 0, [4, 5], "a"),
        ("sherpa", WHISPER, 6, 5, [1, 2, 3, 4, 0], "the caté!"),
        ("sherpa", WHISPER + "= 5\n", 6, 5, [1, 2], "the cat"),
        ("sherpa", with_ids("<blk>", *in_base64(b" the", b" cat")), 3, 0, [1, 2], "the cat"),
        ("sherpa", ICEFALL, 9, 0, [3, 4, 5, 6, 7, 8], "天 气 OK天"),
        ("sherpa", with_ids("<unk>", "▁a", "<unk>", "▁a", "b", "<blk>"), 6, 5, [1, 3, 4], "a ab"),
        ("sherpa", "0\na 1\n#1 2\n<blk> 3\n", 4, 3, [1, 0, 2], "a #1"),
        ("sherpa", with_ids("<eps>", "yeah", "okay", "#0"), 3, 0, [1, 2], "yeah okay"),
        ("sherpa", with_ids("<s>", "<pad>", "</s>", "<unk>", " ", "a"), 6, 0, [5, 4, 5], "a a"),
        ("tensorflowasr", TENSORFLOWASR, 29, 0, [2, 1, 3, 28], "a b'"),
        ("tensorflowasr", lines("# Version 2", "<blank>", *ALPHABET), 29, 0, [2, 1, 3], "a b"),
        ("tensorflowasr", lines("A", "e\u0301"), 3, 0, [1, 2], "aé"),
    ],
)
def test_the_classes_are_the_models(read, format, content, size, blank, tokens, text, line_end):
    vocabulary = read(content.replace("\n", line_end), format=format)
    assert (len(vocabulary), vocabulary.blank_index) == (size, blank)
    assert texts(vocabulary.to_text(tokens)) == text


def test_icefalls_bytes_are_encoded_and_searched(read):
    decoder = TextDecoder(read(ICEFALL, format="sherpa"), hotwords=["天"])
    assert decoder.encode(["天 气"]).numpy().tolist() == [[3, 4]]
    assert texts(decoder(12 * tf.one_hot([[3, 0, 4, 0]], 9)).words) == [["天", "气"]]


@pytest.mark.parametrize(
    ("format", "content", "blank_index", "size", "blank"),
    [
        ("nemo", NEMO, -1, 10, 9),
        ("nemo", NEMO, 9, 10, 9),
        ("nemo", NEMO, "append", 10, 9),
        ("nemo", NEMO, None, 10, 9),
        ("tensorflowasr", TENSORFLOWASR, 0, 29, 0),
        ("tensorflowasr", TENSORFLOWASR, "append", 29, 28),
    ],
)
def test_a_blank_that_is_also_given_is_added_once(read, format, content, blank_index, size, blank):
    vocabulary = read(content, format=format, blank_index=blank_index)
    assert (len(vocabulary), vocabulary.blank_index) == (size, blank)


@pytest.mark.parametrize(
    ("format", "content", "message"),
    [
        (None, FAIRSEQ, 'format="fairseq"'),
        (None, TENSORFLOWASR, "Line 1.*give its format"),
        (None, WHISPER, 'could be text or Base64.*format="sherpa"'),
        (None, ICEFALL, 'could be text, or icefall\'s bytes.*format="sherpa"'),
        ("kaldi", PADDLEOCR, "format is 'kaldi', but must be None or one of paddleocr, nemo"),
        ("paddleocr", '["a", "b"]', "is for PaddleOCR's dictionary"),
        ("paddleocr", PADDLEOCR + "\n", "ends in an empty line"),
        ("tensorflowasr", TENSORFLOWASR + " \n", "Line 33 is a second space"),
        ("nemo", "<unk>\n" + NEMO, "has <unk>, which NeMo leaves out"),
        ("nemo", with_ids("a", "##b"), "Line 1, 'a 0', is more than a token"),
        ("fairseq", "a 9\nb\n", "Line 2, 'b', is not a token and its count"),
        ("fairseq", "<s> 0\na 1\n", "'<s>' would be a class twice"),
        ("sherpa", PADDLEOCR, "must have a token and its id"),
        ("sherpa", lines(*"0123"), "Several lines have only an id"),
        ("tensorflowasr", with_ids("a", "b"), "Line 1, 'a 0', is no character"),
        ("tensorflowasr", "# Nothing\n", "only comments"),
        ("tensorflowasr", "token\na\n", "Line 1, 'token', is no character"),
    ],
)
def test_a_file_of_another_format_is_refused(read, format, content, message):
    with raises(ValueError, message):
        read(content, format=format)


@pytest.mark.parametrize("blank_index", [None, "append", "prepend"])
@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("paddleocr", PADDLEOCR),
        ("nemo", NEMO),
        ("tensorflowasr", lines(*ALPHABET)),
        ("sherpa", with_ids("<blk>", "▁a", "b", "#0", "#1")),
    ],
)
def test_a_wrong_count_names_the_format_that_fits(read, format, content, blank_index):
    # With a blank of the user's, TensorFlowASR's count is right already.
    added = {} if format == "tensorflowasr" else {"blank_index": blank_index}
    decoder = TextDecoder(read(content, **added))
    logits = tf.zeros([1, 2, len(read(content, format=format))])
    for call in lambda: decoder(logits), lambda: decoder.stream().feed(logits[0]):
        with pytest.raises(ValueError, match="must have shape") as error:
            call()
        assert re.findall('format="(.*?)"', str(error.value)) == [format]
        assert not re.search('pend|""', str(error.value))


def test_the_letters_of_fairseq_in_a_list_name_it_too():
    with raises(ValueError, 'format="fairseq"'):
        TextDecoder(Vocabulary([*"|ET"]))(tf.zeros([1, 2, 7]))


def test_a_paddleocr_model_without_a_space(read):
    vocabulary = read(PADDLEOCR, format="paddleocr")
    with raises(ValueError, r"strings. If the model lacks the last of them \(' '\)"):
        TextDecoder(vocabulary)(tf.zeros([1, 2, 10]))
    assert texts(TextDecoder(vocabulary[:-1])(9 * tf.one_hot([[1, 3, 2]], 10)).text) == ["Tea"]
