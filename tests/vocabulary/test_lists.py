"""What a `Vocabulary` makes of a bare list or dict."""

import json
import pickle

import numpy as np
import pytest
import tensorflow as tf

from tests.support.runner import bad_value, raises
from tests.text.support import LETTERS, clean, texts
from tf_seqops import TextDecoder, Vocabulary, layers

CHINESE = [chr(0x4E00 + i) for i in range(3000)]
WORDS = [a + b for a in "abcdefghijklmnopqrstuvwxyz" for b in "abcdefghij"]


def spelt(vocabulary, *names):
    return texts(vocabulary.to_text([vocabulary.index(name) for name in names]))


@pytest.mark.parametrize(
    ("kind", "classes", "text"),
    [
        ("characters", ["a", " ", "ch", "b"], "a chb"),
        ("characters", ["a", "|", "b", "<unk>", "</s>", "c"], "a bc"),
        ("characters", ["a", "<space>", "b"], "a b"),
        ("characters", ["a", "▁", "b"], "a b"),
        ("characters", ["a", "|", " ", "<td>"], "a| <td>"),
        ("sentencepiece", ["▁the", "▁", "s", "|"], "the s|"),
        ("sentencepiece", ["caf", "<0xC3>", "<0xA9>"], "café"),
        ("wordpiece", ["the", "##s", "[UNK]", ",", "你", "好", "##"], "thes ,你好 ##"),
        ("byte_level", ["M", "arian", "ne", "ĠDash", "wood", "Ċ", "Ã", "©"], "Marianne Dashwood é"),
        ("suffix", ["lo", "w</w>", "new</w>"], "low new"),
        ("suffix", ["lo@@", "w", "new"], "low new"),
        ("sentencepiece", ["the▁", "cat", "s▁"], "the cats"),
        ("characters", ["a", "<en-US>", "<EOU>", "<zh-Hans-CN>", "<es-419>", "<tr>"], "a<tr>"),
        ("characters", ["अं", "|", "ɔ̃", "b"], "अं ɔ̃b"),
        ("words", ["HH", "AH", "L", "OW"], "HH AH L OW"),
    ],
)
def test_each_kind_shows_in_its_list(kind, classes, text):
    vocabulary = Vocabulary(["", *classes])
    assert (vocabulary.kind, spelt(vocabulary, *classes)) == (kind, text)
    assert texts(vocabulary.to_text(vocabulary.encode([text]))) == [text]
    assert pickle.loads(pickle.dumps(vocabulary)) == vocabulary


def test_one_odd_entry_does_not_decide_the_kind():
    paddle = Vocabulary(["", *CHINESE, "A", "B", " ", "▁"])
    assert paddle.kind == "characters"
    assert [paddle[i] for i in paddle.encode(["A B▁"])[0]] == ["A", " ", "B", "▁"]
    assert Vocabulary(["", "###", *WORDS, *(f"Ġ{word}" for word in WORDS)]).kind == "byte_level"


@pytest.mark.parametrize(
    "classes",
    [
        ["▁the", "▁a", "##s", "##ing"],
        ["Ġthe", "Ġa", "low</w>", "er</w>"],
        [*CHINESE, "▁the"],
        [*WORDS[:40], "##s", "##ing"],
    ],
)
def test_mixed_evidence_is_refused(classes):
    with raises(ValueError, "does not show one kind.*like '.*Give kind"):
        TextDecoder(["", *classes])
    assert Vocabulary(["", *classes], kind="characters").kind == "characters"


@pytest.mark.parametrize(
    ("classes", "blank"),
    [
        (["<pad>", "a", "<blk>"], 2),
        (["", "a", "[PAD]"], 0),
        (["<pad>", "a", "[PAD]"], 0),
        (["a", "b", "|", "[UNK]", "[PAD]"], 4),
        (["_", "a"], 0),
        (["a", "", "b"], 1),
        (["<pad>", "a", "[BLANK]"], 2),
        (["", "a", "", ""], 0),
        (["a", "[PAD]", "", ""], 1),
        (["<s>", "<pad>", "</s>", "<unk>", "a", "<blank>"], 5),
        (["<s>", "<pad>", "</s>", "<unk>", "a"], "'<s>', class 0 or '<pad>', class 1.*fairseq"),
        (["<pad>", "a", ""], "'<pad>', class 0 or '', class 2"),
        (["a", "", "[PAD]"], "'', class 1 or 'PAD', class 2"),
        (["", "a", "<blank>"], "'', class 0 or '<blank>', class 2"),
        (["a", "b", "", ""], "'a', class 0 or '', class 2"),
        (["<blank>", "a", "<blk>"], "'<blank>', class 0 or '<blk>', class 2"),
        (["a", "<pad>", "[PAD]"], "'<pad>', class 1 or 'PAD', class 2"),
    ],
)
def test_the_blank_follows_the_names(classes, blank):
    if isinstance(blank, str):
        with raises(ValueError, blank):
            Vocabulary(classes)
    else:
        assert Vocabulary(classes).blank_index == TextDecoder(classes).blank_index == blank


@pytest.mark.parametrize("blank", ["", "[blank]"])
def test_a_blank_at_the_end(blank):
    decoder = TextDecoder([*"ehlo ", blank])
    assert texts(decoder(9 * tf.one_hot([[1, 0, 2, 5, 2, 3]], 6)).text) == ["hello"]


@pytest.mark.parametrize(
    "others", [["|"], [*"BDFG"], ["|", *"BDFGKLMNPRSTVWY"], ["<space>"], [" ", "AA", "AE"]]
)
def test_phonemes_are_never_joined_on_a_guess(others):
    classes = ["", "CH", "IY", "Z", *others]
    with raises(ValueError, "several letters, such as 'CH'. Give kind: 'words'"):
        Vocabulary(classes)
    assert spelt(Vocabulary(classes, kind="words"), "CH", "IY", "Z") == "CH IY Z"


def test_what_an_earlier_version_stored_is_not_guessed_again():
    classes = ["<s>", "<pad>", "</s>", "<unk>", "▁a", "b▁", "c▁", "<EOU>", "▁", ""]
    state = {"classes": classes, "blank_index": 1, "kind": "sentencepiece", "hidden": [0, 2, 3]}
    state |= {"word_separator": " ", "tight_punctuation": False, "is_old": False}
    layer = layers.CTCLoss.from_config({"vocabulary": json.dumps(state), "blank_index": 1})
    assert texts(layer.vocabulary.to_text([*range(10)])) == "ab c <EOU>"
    assert layer.vocabulary.encode(["b", "a"]).numpy().tolist() == [[8, 5], [4, -1]]


@pytest.mark.parametrize(("where", "tokens"), [("append", [0, 1, 3, 2]), ("prepend", [1, 2, 0, 3])])
def test_a_blank_can_be_added(where, tokens):
    decoder = TextDecoder(["a", "<unk>", "b"], blank_index=where)
    assert (len(decoder.vocabulary), decoder.blank_index) == (4, tokens[2])
    assert texts(decoder.replace(hotwords=["ab"])(9 * tf.one_hot([tokens], 4)).text) == ["ab"]


@pytest.mark.parametrize("ids", [{"a": 0, "b": 1, "|": 2}, {"|": 0, "a": 1, "b": 2}])
def test_a_fine_tuned_wav2vec2(ids):
    path = [4, ids["b"], 4, ids["b"], 3, ids["|"], 4, ids["a"]]
    result = TextDecoder(ids | {"[UNK]": 3, "[PAD]": 4})(9 * tf.one_hot([path], 5))
    assert (texts(result.text), result.ends.to_list()) == (["bb a"], [[4, 8]])


def test_special_tokens_can_show():
    classes = ["", "a", "<unk>", "<noise>"]
    assert spelt(Vocabulary(classes, kind="characters"), *classes) == "a<noise>"
    assert spelt(Vocabulary(classes, kind="characters", hidden=()), *classes) == "a<unk><noise>"
    assert spelt(Vocabulary(classes, kind="characters", hidden=["<noise>", 1]), *classes) == "<unk>"


def test_any_bytes_become_what_python_makes_of_them():
    decoder = TextDecoder([f"<0x{byte:02X}>" for byte in range(256)], blank_index="append")
    chosen = [*b"a \x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"]
    rows = np.random.default_rng(0).choice(chosen, [500, 9])
    expected = [b" ".join(bytes(row.tolist()).split()).decode(errors="replace") for row in rows]
    assert texts(decoder.to_text(rows)) == expected
    path = np.stack([rows, np.full_like(rows, 256)], 2).reshape(500, -1)
    result = decoder(30 * tf.one_hot(path, 257))
    assert texts(result.text) == expected
    assert list(map("".join, texts(result.words))) == [x.replace(" ", "") for x in expected]


def test_a_letter_is_taken_before_its_byte():
    vocabulary = Vocabulary(["", "<0x61>", "<0xC3>", "<0xA9>", "▁", "a"])
    assert vocabulary.encode(["aé"]).numpy().tolist() == [[4, 5, 2, 3]]
    with bad_value("row 0 has 'à' .U.00E0. at position 2"):
        vocabulary.encode(["aéà"])


def test_a_stream_shows_no_half_of_a_character():
    decoder = TextDecoder(["", "▁caf", "<0xC3>", "<0xA9>"])
    stream = decoder.stream()
    assert [stream.feed(9 * tf.one_hot([i], 4)) for i in (1, 2, 3)] == ["caf", "caf", "café"]
    assert stream.finish().ends.to_list() == [[3]]


def test_a_program_states_its_blank_once():
    vocabulary = Vocabulary(["a", "|", "<blank>"])
    decoder = TextDecoder(vocabulary, blank_index=-1)
    assert decoder.vocabulary is vocabulary
    assert decoder.vocabulary == ("a", "|", "<blank>")
    with raises(ValueError, "blank_index is 0, but the vocabulary's is 2"):
        TextDecoder(vocabulary, blank_index=0)
    assert decoder.replace(blank_index=0).vocabulary.blank_index == 0
    assert decoder.replace(vocabulary=Vocabulary(LETTERS)).blank_index == 0


def test_no_break_spaces_in_a_transcript():
    decoder = TextDecoder(LETTERS)
    logits, _ = clean(decoder, ["a\xa0cat\u202fsat"])
    assert texts(decoder.align(["a\xa0cat\u3000sat"], logits).words) == [["a", "cat", "sat"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": {"eng": {"a": 0}, "fra": {"a": 0}}}, "each of 2 languages.*'eng', 'fra'"),
        ({"classes": {"a": 0, "b": 2}}, "no name has 1"),
        ({"classes": {"a": [0]}}, "id of .a. is .*, but must be an integer"),
        ({"classes": []}, "has 0 classes"),
        ({"classes": ["|", "a"], "word_separator": "|"}, "which is the blank"),
        ({"classes": LETTERS, "kind": "bpe"}, "kind is 'bpe', but must be one of characters"),
        ({"classes": LETTERS, "dummy_space": True}, "dummy_space is True, but must be 'start'"),
        ({"classes": LETTERS, "hidden": ["<x>"]}, "hidden has '<x>'"),
    ],
)
def test_bad_arguments(arguments, message):
    with raises(ValueError, message):
        Vocabulary(**arguments)


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (3, "lacks the last of them .'<s>', '</s>'."),
        (2, "a guess could shift every id"),
        (6, "a guess could shift every id"),
        (9, "a guess could shift every id"),
    ],
)
def test_logits_with_other_classes(classes, message):
    with raises(ValueError, message):
        TextDecoder(["<pad>", "|", "a", "<s>", "</s>"])(tf.zeros([1, 2, classes]))


def test_an_export_needs_no_attribute_for_it(tmp_path):
    vocabulary, module = Vocabulary(["", "▁caf", "<0xC3>", "<0xA9>"]), tf.Module()
    spec = tf.TensorSpec([None], tf.string)
    module.echo = tf.function(lambda x: vocabulary.to_text(vocabulary.encode(x)), [spec])
    tf.saved_model.save(module, tmp_path)
    assert texts(tf.saved_model.load(tmp_path).echo([" café  caf"])) == ["café caf"]
