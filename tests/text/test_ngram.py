"""Estimating, storing and sharing language models."""

import copy
import gzip
import json
import os
import pickle
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import seqops
from seqops._ngram.model import table_of
from tests.text import reference
from tests.text.support import SENTENCES, shared
from tf_seqops import NGramModel, TextDecoder


def random_sentences(count, words=300):
    random = np.random.default_rng(0)
    return [
        " ".join(f"w{rank}" for rank in (words ** random.random(random.integers(1, 9))).astype(int))
        for _ in range(count)
    ]


@pytest.mark.parametrize("order", [1, 2, 3, 5, 12])
@pytest.mark.parametrize("count", [1, 5, 400], ids="{} sentences".format)
def test_from_text_is_kneser_ney(order, count):
    sentences = random_sentences(count + 30)
    model = NGramModel.from_text(iter(sentences[:count]), order)
    expected = reference.kneser_ney(sentences[:count], order)
    assert sum(model.counts) == len(expected.ngrams)
    for sentence in sentences[:20] + sentences[-30:]:
        assert_allclose(model.score(sentence), expected.score(sentence.split()), 0, 1e-5)


@pytest.mark.parametrize("context", ["", "the", "the cat", "unseen words"])
def test_the_probabilities_of_a_tiny_text_sum_to_one(context):
    model = NGramModel.from_text(SENTENCES)
    words = {*" ".join(SENTENCES).split(), "<unk>", "</s>"}
    before = model.score(context, eos=False)
    total = sum(10 ** (model.score(f"{context} {word}", eos=False) - before) for word in words)
    assert_allclose(total, 1, 1e-6)


def test_from_text_gives_the_values_of_lmplz():
    with gzip.open(shared("austen.txt.gz"), "rt") as file:
        model = NGramModel.from_text(file, order=4)
    expected = json.loads(shared("language_model_scores.json").read_text())["austen.txt.gz"]
    assert list(model.counts) == expected["counts"]
    scores = expected["scores"]
    assert_allclose([model.score(sentence) for sentence in scores], list(scores.values()), 0, 1e-4)


def saved(model, tmp_path):
    model.save(tmp_path / "model.bin")
    return (tmp_path / "model.bin").read_bytes()


def test_text_as_users_have_it_gives_the_clean_model(tmp_path):
    first, second, third, fourth = SENTENCES
    untidy = [f"\ufeff{first}\r\n", "\r\n", f"<s> {second} </s>", "", third.replace(" ", "\n\t ")]
    model = NGramModel.from_text([*untidy, fourth.encode()])
    assert saved(model, tmp_path) == saved(NGramModel.from_text(np.array(SENTENCES)), tmp_path)


@pytest.mark.parametrize(
    ("sentences", "order", "error", "message"),
    [
        ("corpus.txt", 3, TypeError, "iterable of strings, .* but is one str"),
        ([["a", "b"]], 3, TypeError, "Each sentence must be a string, but is list"),
        ([b"caf\xe9"], 3, ValueError, "must be UTF-8"),
        (["", " "], 3, ValueError, "have no words"),
        (SENTENCES, 0, ValueError, "order must be from 1 to 32"),
        (SENTENCES, 2**70, ValueError, "order must be from 1 to 32"),
        (SENTENCES, 2.5, TypeError, "order must be an integer"),
    ],
)
def test_bad_text(sentences, order, error, message):
    with pytest.raises(error, match=message):
        NGramModel.from_text(sentences, order)


def test_an_ngram_takes_at_most_16_bytes(tmp_path):
    model = NGramModel.from_text(random_sentences(5000), order=10)
    assert len(saved(model, tmp_path)) <= 16 * sum(model.counts)
    assert 4 * model.variables[0].shape[0] == len(saved(model, tmp_path))


def test_copies_are_the_same_model(tmp_path):
    model = NGramModel.from_text(SENTENCES)
    model.save(tmp_path / "first")
    loaded = NGramModel.load(str(tmp_path / "first"))
    for other in loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert (other.counts, other.score("the dog ran")) == (
            model.counts,
            model.score("the dog ran"),
        )


@pytest.mark.parametrize("method", ["save", "to_arpa"])
def test_writing_keeps_what_is_at_the_path(method, tmp_path):
    write = getattr(NGramModel.from_text(["a b"]), method)
    new, private, link, pipe = (tmp_path / name for name in ("new", "private", "link", "pipe"))
    write(new)
    (tmp_path / "touched").touch()
    assert new.stat().st_mode == (tmp_path / "touched").stat().st_mode
    private.touch(0o600)
    link.symlink_to(private)
    write(link)
    assert (link.is_symlink(), private.stat().st_mode & 0o777) == (True, 0o600)
    assert private.read_bytes() == new.read_bytes()
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert (pipe.is_fifo(), reader.read()) == (True, new.read_bytes())


def test_a_gzip_header_has_the_files_own_name(tmp_path):
    NGramModel.from_text(["a b"]).to_arpa(tmp_path / "words.arpa.gz")
    assert (tmp_path / "words.arpa.gz").read_bytes()[10:].startswith(b"words.arpa\0")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    before = saved(NGramModel.from_text(SENTENCES), tmp_path)
    with (
        mock.patch("os.fsync", side_effect=OSError("No space")),
        pytest.raises(OSError, match="No"),
    ):
        NGramModel.from_text(["other"]).save(tmp_path / "model.bin")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:-1], "damaged: it has"),
        (lambda x: x + b"more", "damaged: it has"),
        (lambda x: x[:20], "header is cut off"),
        (lambda x: x[:-1] + bytes([x[-1] ^ 1]), "checksum is wrong"),
        (lambda x: x[:8] + b"\2" + x[9:], "version 2 .* Upgrade"),
        (lambda x: b"\\data\\\n", "NGramModel.from_arpa"),
        (lambda x: b"", "not written by NGramModel.save"),
    ],
)
def test_a_spoilt_file_is_refused(spoil, message, tmp_path):
    (tmp_path / "spoilt").write_bytes(spoil(saved(NGramModel.from_text(SENTENCES), tmp_path)))
    with pytest.raises(ValueError, match=f"spoilt.*{message}"):
        NGramModel.load(tmp_path / "spoilt")
    with pytest.raises(ValueError, match=r"NGramModel\.load"):
        NGramModel.from_arpa(tmp_path / "model.bin")


def test_only_long_work_shows_progress(capsys):
    NGramModel.from_text(SENTENCES)
    assert capsys.readouterr().err == ""
    with mock.patch("tqdm.std.time", side_effect=range(0, 10**6, 5)):
        NGramModel.from_text(SENTENCES)
    assert "Counting: 4.00 sentences" in capsys.readouterr().err


def test_both_kinds_share_one_table(tmp_path):
    plain = seqops.NGramModel.from_text(SENTENCES)
    first, second = (TextDecoder(["", *" abc"], language_model=plain) for _ in range(2))
    assert first.language_model is second.language_model
    assert isinstance(first.language_model, NGramModel)
    plain.save(tmp_path / "model")
    for model in first.language_model, NGramModel.load(tmp_path / "model"):
        assert isinstance(model, seqops.NGramModel)
        assert isinstance(model, tf.Module)
        table_of(model).cells[-1] = 12345
        assert model.variables[0][-1] == 12345
    assert table_of(plain).cells[-1] == 12345


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
def test_numpy_alone_reads_and_writes_files(suffix, tmp_path):
    path = tmp_path / f"model{suffix}"
    with mock.patch.dict("sys.modules", tqdm=None, xopen=None):
        model = seqops.NGramModel.from_text(SENTENCES)
        model.to_arpa(path)
        assert seqops.NGramModel.from_arpa(path.rename(tmp_path / "bare")).counts == model.counts
