"""Real tokenizers, which are downloaded, against their own `decode`."""

import functools
import re
import types

import numpy as np
import pytest
import tensorflow as tf

from tests.support.runner import raises
from tests.text.support import texts
from tests.vocabulary.support import train_sentencepiece
from tf_seqops import NGramModel, TextDecoder, Vocabulary

pytestmark = pytest.mark.slow

SENTENCES = [
    "Marianne Dashwood's café, in 1811, wasn't naïve!",
    "Съешь же ещё этих мягких французских булок.",
    "مرحبا بالعالم، كيف حالك؟",
    "แมวกินปลาทุกวัน",
    "张伟在北京用 iPhone 打电话。",
    "東京タワーへ行きました。",
    "Well done 👍🏽 🎉",
    "THE CAT SAT",
]
FILES = {
    "openai-community/gpt2": "tokenizer.json vocab.json",
    "openai/whisper-tiny": "tokenizer.json",
    "google-t5/t5-small": "tokenizer.json spiece.model",
    "google-bert/bert-base-multilingual-cased": "tokenizer.json vocab.txt",
    "facebook/wav2vec2-base-960h": "vocab.json",
    "nvidia/parakeet-tdt-0.6b-v3": "tokenizer.json",
}
WIDE = "\u3001-\u30ff\u4e00-\u9fff"


@functools.cache
def load(name):
    """Returns the tokenizer, the sentences' tokens, and what it decodes them as."""
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
    rows = [tokenizer(sentence)["input_ids"] for sentence in SENTENCES]
    # The tokenizers of CTC models would merge double letters.
    options = {"group_tokens": False} if re.search("wav2vec2|parakeet", name) else {}
    options |= {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    expected = [" ".join(tokenizer.decode(row, **options).split()) for row in rows]
    if "bert" in name:  # Its decoder puts a space before each wide character, and ours none.
        expected = [re.sub(f" (?=[{WIDE}])", "", text) for text in expected]
    return tokenizer, rows, expected


def logits_of(rows, vocabulary):
    """Each token has a frame, and then a blank."""
    blank = vocabulary.blank_index
    tokens = tf.ragged.constant(rows).to_tensor(blank).numpy()
    path = np.stack([tokens, np.full_like(tokens, blank)], 2).reshape(len(rows), -1)
    return tf.one_hot(path, len(vocabulary), 25.0, 0.0)


def assert_reads(vocabulary, rows, expected):
    assert texts(vocabulary.to_text(tf.ragged.constant(rows))) == expected
    assert texts(vocabulary.to_text(vocabulary.encode(expected))) == expected
    decoder, logits = TextDecoder(vocabulary), logits_of(rows, vocabulary)
    read, aligned = decoder(logits), decoder.align(expected, logits)
    assert texts(read.text) == texts(aligned.text) == expected
    assert (read.starts.to_list(), texts(read.words)) == (
        aligned.starts.to_list(),
        texts(aligned.words),
    )
    assert ["".join(row) for row in texts(read.words)] == [x.replace(" ", "") for x in expected]
    assert [decoder.stream().feed(row) for row in logits] == expected


@pytest.mark.parametrize("name", FILES)
def test_the_text_is_the_tokenizers(name):
    tokenizer, rows, expected = load(name)
    settings = {} if re.search("wav2vec2|parakeet", name) else {"blank_index": "append"}
    assert expected[-1] == SENTENCES[-1]
    assert_reads(Vocabulary.from_tokenizer(tokenizer, **settings), rows, expected)


@pytest.mark.parametrize(("name", "file"), [(x, y) for x in FILES for y in FILES[x].split()])
def test_its_files_give_the_same(name, file):
    hub = pytest.importorskip("huggingface_hub")
    _, rows, expected = load(name)
    settings = {"tight_punctuation": True} if file == "vocab.txt" else {}
    vocabulary = Vocabulary.from_file(
        hub.hf_hub_download(name, file), blank_index="append", **settings
    )
    assert texts(vocabulary.to_text(tf.ragged.constant(rows))) == expected


def test_every_token_alone_is_what_the_tokenizer_decodes():
    tokenizer, *_ = load("openai/whisper-tiny")
    vocabulary = Vocabulary.from_tokenizer(tokenizer.backend_tokenizer, blank_index="append")
    rows = [[i] for i in range(50257)]
    expected = [
        b" ".join(x.encode().split()).decode()
        for x in tokenizer.backend_tokenizer.decode_batch(rows)
    ]
    assert texts(vocabulary.to_text(rows)) == expected
    assert set(texts(vocabulary.to_text([[i] for i in range(50257, len(tokenizer))]))) == {""}


@pytest.mark.parametrize("sentence", [0, 1, 4])
def test_each_aid_settles_a_doubt_among_gpt2s_bytes(sentence):
    tokenizer, *_ = load("openai-community/gpt2")
    right = SENTENCES[sentence]
    word, other = [("café", "cafè"), ("ещё", "еще"), ("张伟", "张位")][[0, 1, 4].index(sentence)]
    wrong = right.replace(word, other)
    vocabulary = Vocabulary.from_tokenizer(tokenizer, blank_index="append")
    rows = [tokenizer(text)["input_ids"] for text in (wrong, right)]
    # The two spellings take the same frames, though one may need more tokens.
    same = next(i for i in range(1, 99) if rows[0][-i] != rows[1][-i]) - 1
    blanks = [[vocabulary.blank_index] * (max(map(len, rows)) - len(row)) for row in rows]
    rows = [x[:-same] + y + x[-same:] for x, y in zip(rows, blanks, strict=True)]
    both = logits_of(rows, vocabulary)
    logits = tf.maximum(both[:1], 0.98 * both[1:])
    decoder = TextDecoder(vocabulary, punctuation=",.!。", ignore_case=True)
    assert texts(decoder(logits).text) == [wrong]
    spaced = re.sub(f"([{WIDE}])", r" \1 ", right)
    for aid in (
        {"hotwords": [word.upper()]},
        {"lexicon": [right]},
        {"pattern": f".*{word}[, 在].*"},
        {"language_model": NGramModel.from_text([spaced] * 3)},
        {"language_model": NGramModel.from_text([" ".join(tokenizer.tokenize(right))] * 3)},
    ):
        assert texts(decoder.replace(**aid)(logits).text) == [right], aid


def test_sentencepiece_with_byte_fallback(tmp_path):
    tokenizer = train_sentencepiece(
        SENTENCES[:2], vocab_size=320, byte_fallback=True, normalization_rule_name="identity"
    )
    rows = tokenizer.encode(SENTENCES, add_bos=True, add_eos=True)
    assert tokenizer.is_byte(rows[4][2])
    vocabulary = Vocabulary.from_tokenizer(tokenizer, blank_index="append")
    assert_reads(vocabulary, rows, tokenizer.decode(rows))
    (tmp_path / "pieces.model").write_bytes(tokenizer.serialized_model_proto())
    assert Vocabulary.from_file(tmp_path / "pieces.model", blank_index="append") == vocabulary
    of_keras_hub = types.SimpleNamespace(proto=tokenizer.serialized_model_proto())
    assert Vocabulary.from_tokenizer(of_keras_hub, blank_index="append") == vocabulary


def test_what_is_no_tokenizer():
    with raises(TypeError, "tokenizer must be one of Transformers.*is str"):
        Vocabulary.from_tokenizer("openai-community/gpt2")
