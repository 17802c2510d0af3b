"""Reading and writing ARPA files."""

import bz2
import gzip
import json
import lzma
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.text import reference
from tests.text.support import read_arpa, shared
from tf_seqops import NGramModel

WORDS = ["a", "b", "7", "-1.5", "é", "你好", "no\u00a0break", "\\x", "<unk>"]
MODEL = reference.random_model(WORDS, 3)
CLEAN = MODEL.arpa()


def assert_scores_as(model, expected, words=WORDS):
    random = np.random.default_rng(0)
    sentences = [list(random.choice([*words, "unseen"], random.integers(14))) for _ in range(60)]
    sentences += [list(ngram) for ngram in list(expected.ngrams)[::3]]
    for i, sentence in enumerate(sentences):
        bos, eos = i % 4 > 0, i % 5 > 0
        actual = model.score(" ".join(sentence), bos, eos)
        assert_allclose(actual, expected.score(sentence, bos, eos), 0, 1e-5, err_msg=str(sentence))


@pytest.mark.parametrize("order", [1, 2, 3, 6, 10, 32])
def test_any_order_with_missing_contexts(order):
    expected = reference.random_model(WORDS[:3], order, count=20)
    model = read_arpa(expected.arpa())
    assert model.order == order
    assert list(model.counts) == [int(n) for n in re.findall(r"=(\d+)", expected.arpa())]
    assert_scores_as(model, expected, WORDS[:3])


@pytest.mark.parametrize(
    "name",
    [
        *("arpa/cmu_toolkit.lm.gz", "arpa/quicklm.lm", "arpa/irstlm.arpa"),
        *("arpa/missing_contexts.arpa", "austen.arpa.gz"),
    ],
)
def test_what_real_tools_write(name):
    model = NGramModel.from_arpa(shared(name))
    scores = json.loads(shared("language_model_scores.json").read_text())[name]["scores"]
    assert_allclose([model.score(sentence) for sentence in scores], list(scores.values()), 0, 1e-4)


FORMS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "spaces": CLEAN.replace("\t", "  ").replace("\n", " \n ").replace("=", " =  "),
    "tabs": CLEAN.replace(" ", "\t"),
    "text around": b"Caf\xe9: \\data\\\nngram 1=n\n\\1-grams:\n" + CLEAN.encode() + b"Bye\n",
    "no empty lines": CLEAN.replace("\n\n", "\n").rstrip(),
    "more empty lines": CLEAN.replace("\n", "\n\n"),
    "capitals": re.sub(r"data|ngram|grams|end|unk", lambda m: m[0].upper(), CLEAN),
    "empty section": CLEAN.replace("\n\n\\1", "\nngram 4=0\n\\1").replace("\\e", "\\4-grams:\n\\e"),
    "section left out": CLEAN.replace("\n\n\\1", "\nngram 4=0\n\\1"),
    "exponents": re.sub(r"^-[\d.]+", lambda m: f"{float(m[0]):.20E}", CLEAN, flags=re.M),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_scores(form):
    assert_scores_as(read_arpa(FORMS[form]), MODEL)


def arpa(*unigrams, bigrams=()):
    sections = [f"\\{n}-grams:\n" + "\n".join(x) for n, x in enumerate([unigrams, bigrams], 1)]
    header = f"\\data\\\nngram 1={len(unigrams)}\nngram 2={len(bigrams)}"
    return "\n".join([header, *sections, "\\end\\"])


def test_markers_as_real_files_have_them():
    model = read_arpa(arpa("-1 <UNK>", "-2 <unk>", "-3 </s>", "0 </s>", "1e-6 a", "-inf b"))
    assert (model.score("x"), model.score("<UNK>"), model.score("b")) == (-4, -4, -np.inf)
    assert [word in model for word in ("a", "</s>", "<unk>", "A", "")] == [1, 1, 0, 0, 0]
    capitals = read_arpa(arpa("-9 <S> -1", "-2 </S>", "-3 A", bigrams=["-0.5 <S> A"]))
    assert (capitals.score("A"), capitals.score("x")) == (-2.5, -103)


BAD = {
    "": r"line 1: no line so far is \\data\\",
    "some text\n" * 3: r"line 4: no line so far is \\data\\",
    "\\data\\\nngram 1=2\n": "line 3: the file is cut off in its header",
    "\\data\\\n\\1-grams:\n": 'line 2: no "ngram 1=COUNT"',
    "\\data\\\nngram 2=1\n": 'line 2: expected "ngram 1=COUNT"',
    "\\data\\\nngram 1=-1\n": 'line 2: expected "ngram 1=COUNT"',
    "\\data\\\nngram 1=99999999999999999999999\n": "line 2: a count may be at most",
    "\\data\\\n" + "".join(f"ngram {n}=0\n" for n in range(1, 34)): "line 34: the order may be",
    arpa("-1 a").replace("1=1", "1=2000000000"): "line 6: .* 2000000000 1-grams, but .* has 1",
    arpa("-1 a", "-1 b").replace("1=2", "1=1"): "line 6: .* 1 1-grams, but the file has more",
    arpa("-1 a", "-1.25 b")[:-22]: "line 6: the file is cut off .* after 1 of its 2 1-grams",
    arpa("-1 a").replace("\\2", "\\3"): r"line 6: .*\\2-grams: should come next",
    arpa("-1,5 a"): 'line 5: "-1,5" is not the log10 of a probability',
    arpa("nan a"): 'line 5: "nan" is not the log10 of a probability',
    arpa("0.5 a"): 'line 5: "0.5" is not the log10 of a probability',
    arpa("-1 a b"): 'line 5: "b" follows the words of a 1-gram',
    arpa("-1 a 0 0"): 'line 5: "0" follows the back-off',
    arpa("-1 a", bigrams=["-1 a"]): "line 7: a 2-gram has only 1 of its words",
    arpa("-1 a", bigrams=["-1 a é"]): 'line 7: the word "é" is not among the 1-grams',
    arpa("-1 a", bigrams=["-1 a a", "-2 a a"]): "line 8: an earlier line has the same 2-gram",
    arpa("-1 é").encode("latin-1"): "line 5: the word is not in UTF-8",
    CLEAN.encode("utf-16"): "line 1: the file is in UTF-16",
    b"mmap lm http://kheafield.com/code format version 5\n\0": "line 1: this is KenLM's binary",
    bytes(2**21): "line 1: it is longer than",
    b"text\n" * 2**22: r"line 3\d{6}: no line so far",
    gzip.compress(CLEAN.encode())[:-40]: r"line \d+: the compressed file is cut off",
    gzip.compress(CLEAN.encode())[:-8] + bytes(8): r"line \d+: the compressed file is damaged",
    lzma.compress(CLEAN.encode())[:100] + bytes(999): r"line \d+: the compressed file is",
    b"BZh9" + bytes(99): "line 1: the compressed file is damaged",
}


@pytest.mark.parametrize(("content", "message"), BAD.items(), ids=range(len(BAD)))
def test_a_bad_file_names_the_line_and_the_cause(content, message):
    with pytest.raises(ValueError, match=f"model.arpa, {message}"):
        read_arpa(content)


@pytest.mark.parametrize("header", ["iARPA", "qARPA 3 256 256 256", "\ufeffiARPA \r"])
def test_irstlms_own_formats_are_refused(header):
    with pytest.raises(ValueError, match=r"line 1: this is IRSTLM's own .ARPA.*lm --text=yes"):
        read_arpa(f"{header}\n{CLEAN}")


def test_only_spaces_and_tabs_split_a_line(tmp_path):
    ngrams = reference.random_model(["a\fb", "\f", "c\v-1"], 2).ngrams
    read_arpa(reference.Model(ngrams, 2).arpa()).to_arpa(tmp_path / "again.arpa")
    lines = [line.split("\t") for line in (tmp_path / "again.arpa").read_text().split("\n")]
    written = {tuple(fields[1].split(" ")): float(fields[0]) for fields in lines if fields[1:]}
    assert written == {("<unk>",): -100} | {g: weights[0] for g, weights in ngrams.items()}


def test_kenlms_own_binary_is_refused():
    with pytest.raises(ValueError, match="KenLM's binary format"):
        NGramModel.from_arpa(shared("arpa/kenlm.binary"))


@pytest.mark.parametrize(("suffix", "module"), [("", None), (".gz", gzip), (".XZ", lzma)])
def test_to_arpa_writes_the_same_ngrams(suffix, module, tmp_path):
    path = tmp_path / f"model.arpa{suffix}"
    read_arpa(CLEAN).to_arpa(path)
    text = (module.decompress(path.read_bytes()) if module else path.read_bytes()).decode()
    rows = [[*line.split("\t"), 0] for line in text.split("\n") if "\t" in line]
    assert {
        tuple(row[1].split(" ")): (float(row[0]), float(row[2])) for row in rows
    } == MODEL.ngrams
    assert_scores_as(NGramModel.from_arpa(path), MODEL)
