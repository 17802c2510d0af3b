"""Files as users have them. test_tokenizers.py reads real ones."""

import json
import tracemalloc

import pytest

from tests.support.runner import raises
from tests.text.support import texts
from tf_seqops import Vocabulary

CLASSES = ["<blk>", " ", "a", ",", '"', "7", "é", "\u2028"]
BARE = "\n".join(CLASSES) + "\n"
WITH_IDS = "".join(f"{name} {i}\n" for i, name in enumerate(CLASSES))
AS_JSON = json.dumps({name: i for i, name in reversed([*enumerate(CLASSES)])}, indent=1)


def table(line, classes=CLASSES):
    return "".join(line.format(name=name, id=i) + "\n" for i, name in enumerate(classes))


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
        table("{name},{id}"),
        table("{name}, {id}"),
        table("{name},{id}.0"),
        table("{name},{id},"),
        table("{name} ; {id};;"),
        table("{name},{id}").replace("a,", " a ,") + ",\n",
        table("{id},{name}"),
        table("{id}, {name}"),
        table("{id}\t{name}"),
        "The model's classes\n\ntoken id\n" + WITH_IDS,
        "id,token\n" + table("{id},{name}"),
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
        ("a 0\nb\nc 1\nd 2\n", "tokens.txt", "Line 2, 'b', is not a token and its id"),
        ("c\nb 1\na 0\n", "tokens.txt", "Line 1, 'c', is not a token and its id"),
        ("the 9000\ncat 70\n", "dict.txt", 'no name has 0. If these.*format="fairseq"'),
        ("a 1\nb 2\n", "tokens.txt", "no name has 0.$"),
        ("a 0\nb 1\nc 1\n", "tokens.txt", "no name has 2"),
        (" 0\na 1\n  2\n", "tokens.txt", "could be the space or the blank"),
        ("0,1\n1,2\n2,0\n", "tokens.txt", "Either column"),
        ("token\n" + BARE, "tokens.txt", "'token', could be a heading or class 0"),
        ("Phonemes\nCH\nIY\n", "tokens.txt", "could be a heading"),
        ("Zeichen\n" + BARE, "tokens.txt", "could be a heading"),
        (table("{name}|{id}", "abc"), "tokens.txt", "'a.0', hold a separator of columns"),
        (table("{name}={id}", "abc"), "tokens.txt", "separator of columns"),
        (table("{name}: {id}", "abc"), "tokens.txt", "separator of columns"),
        (table("{name},", "abc"), "tokens.txt", "separator of columns"),
        (table(",{name},{id}", "abc"), "tokens.txt", "separator of columns"),
        (table("{name} 9 {id}", "abc"), "tokens.txt", "separator of columns"),
        ("a\t0\nb\tabout 1\n", "tokens.txt", "is more than a token"),
        ('"a\nb",0\nc,1\n', "tokens.txt", "Line 1.*is not a token and its id"),
        ('{"model": {"vocab": {"a": "0"}}}', "tokenizer.json", "The id of 'a' is '0'"),
        ('<blk>\na\n","\n', "tokens.txt", "or ',' in a spreadsheet's quotes"),
        ('<blk>\t0\n""""\t1\n', "tokens.txt", "in a spreadsheet's quotes"),
        ("piece\n<unk>\t0\na\t-1\nb\t-2\nc\t-3", "p.vocab", "Line 1.*a token and its score"),
        ('"abc"', "vocab.json", "neither a list nor an object"),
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
        ('{"model": {"vocab": {"a": 0}}, "decoder": {"type": "X"}}', "t.json", "'X' is not known"),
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


@pytest.mark.parametrize(
    ("content", "classes"),
    [
        ("blank\na\nb\n", ["blank", "a", "b"]),
        ("0\n1\n2\n", ["0", "1", "2"]),
        ("<blk> 0\n0 1\n1 2\n", ["<blk>", "0", "1"]),
        ("<blk> 0\na 1\na 2\n", ["<blk>", "a", "a"]),
        ('"",0\n the,1\ns,2\n', ["", " the", "s"]),
        ('<blk>\na\nb\n,\n","\n', ["<blk>", "a", "b", ",", '","']),
    ],
)
def test_odd_names_stand_as_they_are(read, content, classes):
    assert list(read(content, kind="characters")) == classes


def test_an_id_that_a_tokenizer_leaves_out_is_not_the_blank(read):
    vocabulary = read('{"model": {"vocab": {"<pad>": 0, "a": 1, "b": 3}}}', "tokenizer.json")
    assert (vocabulary.blank_index, texts(vocabulary.to_text([1, 2, 3]))) == (0, "ab")


@pytest.mark.parametrize(
    ("name", "part", "times"),
    [
        ("tokens.txt", "a\n", 2**23),
        ("tokens.txt", "a 0\n", 2**22),
        ("tokens.txt", "a", 2**23),
        ("tokens.txt", "a" * 999 + " 0\n", 2**13),
        ("tokens.txt", "a", 2**24 + 1),
        ("vocab.json", "[[],", 2**22),
        ("pieces.model", "\n\x7f\n\x7d" + "a" * 125, 2**16),
    ],
    ids=["bare", "ids", "one line", "long names", "bytes", "json", "sentencepiece"],
)
def test_a_large_file_is_refused_in_little_memory(tmp_path, name, part, times):
    (tmp_path / name).write_text(part * times)
    tracemalloc.start()
    try:
        with raises(ValueError, "at most"):
            Vocabulary.from_file(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 2**26 + 2**20
    finally:
        tracemalloc.stop()
