"""Files as users have them. test_tokenizers.py reads real ones."""

import json

import pytest

from tests.support.runner import raises
from tests.text.support import texts
from tf_seqops import Vocabulary

CLASSES = ["<blk>", " ", "a", ",", '"', "7", "é", "\u2028"]
BARE = "\n".join(CLASSES) + "\n"
WITH_IDS = "".join(f"{name} {i}\n" for i, name in enumerate(CLASSES))
AS_JSON = json.dumps({name: i for i, name in reversed([*enumerate(CLASSES)])}, indent=1)


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="tokens.txt", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Vocabulary.from_file(tmp_path / name, **settings)

    return from_content


@pytest.mark.parametrize(
    "content",
    [
        BARE,
        "\ufeff" + BARE.replace("\n", "\r\n") + "\r\n",
        BARE.replace("\n", "\r").rstrip("\r"),
        BARE.replace("a\n", "a \n"),
        WITH_IDS,
        "\n" + WITH_IDS.replace("\n", " \r\n\r\n"),
        WITH_IDS.replace("  1", " 1"),
        "".join(f"{name}\t{i}\n" for i, name in reversed([*enumerate(CLASSES)])),
        "".join(f"{name}\t{-i / 3}\n" for i, name in enumerate(CLASSES)),
        '<blk>,0\n" ",1\na,2\n",",3\n"""",4\n7,5\né,6\n\u2028,7\n',
        "\ufeff" + AS_JSON,
        json.dumps(CLASSES),
    ],
)
def test_each_form_gives_the_same(read, content):
    assert read(content) == Vocabulary(CLASSES)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("a\n\nb\n", "tokens.txt", "Line 2 is empty"),
        ("My tokens\na\nb\n", "tokens.txt", "Line 1, 'My tokens', is more than a token"),
        ("token id\na 0\nb 1\n", "tokens.txt", "Line 1, 'token id', is not a new token and its id"),
        ("a 0\nb 1\na 2\n", "tokens.txt", "Line 3"),
        ("the 9000\ncat 70\n", "dict.txt", "ids must be 0, 1, 2"),
        ("", "tokens.txt", "The file is empty"),
        ('{"a": "0"}', "vocab.json", "The id of 'a' is '0', but must be an integer"),
        ("é".encode("latin-1"), "tokens.txt", "utf-8"),
        ("a\nb".encode("utf-16-le"), "tokens.txt", "not in UTF-8"),
        (AS_JSON[:-9], "vocab.JSON", "not JSON"),
        ('{"eng": {"a": 0}, "fra": {"a": 0}}', "vocab.json", "each of 2 languages"),
        ('{"model": {"type": "BPE"}}', "tokenizer.json", "has no vocab"),
        ('{"model": {"vocab": {"a": 0}}, "added_tokens": [{}]}', "tokenizer.json", "damaged"),
        ('{"model": {"vocab": {"a": 99999999999}}}', "tokenizer.json", "ids up to"),
        ('{"model": {"vocab": {"a": 0}}, "decoder": {"prefix": "+"}}', "t.json", "prefix is '.'"),
        (BARE, "pieces.model", "no SentencePiece model"),
    ],
)
def test_a_file_that_cannot_be_read_gets_the_cause(read, content, name, message):
    with raises(ValueError, f"{name}: .*{message}"):
        read(content, name)


@pytest.mark.parametrize(
    ("decoder", "model", "classes", "text"),
    [
        ({"type": "Metaspace"}, {}, ["a", "##b", "##c"], "a##b##c"),
        ({"type": "BPEDecoder", "suffix": "</w>"}, {}, ["a", "b</w>", "c"], "ab c"),
        ({"type": "ByteLevel"}, {"end_of_word_suffix": "</w>"}, ["Ã", "©</w>", "c"], "é c"),
        (
            {"type": "WordPiece", "cleanup": True},
            {"unk_token": "?!"},
            ["a", "?!", ".", "b"],
            "a. b",
        ),
        ({"type": "CTC", "word_delimiter_token": "/"}, {}, ["a", "/", "|"], "a |"),
        (None, {"type": "WordLevel"}, ["a", "b"], "a b"),
        (
            {"type": "Sequence", "decoders": [{"type": "Replace"}, {"type": "ByteFallback"}]},
            {},
            ["a", "▁", "<0x41>"],
            "a A",
        ),
    ],
)
def test_a_file_that_states_its_kind_is_believed(read, decoder, model, classes, text):
    model = model | {"vocab": {name: i for i, name in enumerate(classes)}}
    content = json.dumps({"decoder": decoder, "model": model})
    vocabulary = read(content, "tokenizer.json", blank_index="append")
    assert texts(vocabulary.to_text([*range(len(classes))])) == text


@pytest.mark.parametrize(("last", "classes"), [(" ", ["a", "b", " "]), ("  \t", ["a", "b"])])
def test_only_one_space_on_a_line_is_a_class(read, last, classes):
    assert list(read(f"a\nb\n{last}\n")) == classes
