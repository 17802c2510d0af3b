"""What a tokenizer states about its text, against small ones that the real libraries make."""

import pickle

import pytest
import tensorflow as tf

pytest.importorskip("tokenizers")

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from tests.support.runner import raises
from tests.text.support import texts
from tests.vocabulary.support import train_sentencepiece
from tf_seqops import TextDecoder, Vocabulary

SENTENCES = ["the cat sat on the mat", "a dog and the cat"]


def tokenizer_of(classes, **parts):
    tokenizer = Tokenizer(models.Unigram([(name, -1.0) for name in classes]))
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    return tokenizer


@pytest.mark.parametrize(
    ("classes", "steps"),
    [
        (["a", "[SPACE]", "b", "▁", "|"], [decoders.Replace("[SPACE]", " ")]),
        (["a", "_b", "_", "c"], [decoders.Replace("_", " "), decoders.Fuse()]),
        (["a", "_b", "<0x41>"], [decoders.Replace("_", " "), decoders.ByteFallback()]),
        (["a", "▁b", "c@"], [decoders.Replace("@", "!"), decoders.Metaspace()]),
        (["a", "▁b"], [decoders.Replace("▁", "")]),
        (["a", "▁b"], [decoders.Sequence([decoders.Replace("▁", " ")]), decoders.Strip(" ", 0)]),
        (["ab", "cd", "ef"], [decoders.Fuse()]),
        (["a", "_", "b", "|", "c"], [decoders.CTC(pad_token="_")]),
    ],
)
def test_the_text_is_the_decoders(classes, steps):
    tokenizer, ids = tokenizer_of(classes, decoder=decoders.Sequence(steps)), [*range(len(classes))]
    vocabulary = Vocabulary.from_tokenizer(tokenizer, blank_index="append")
    assert texts(vocabulary.to_text(ids)) == " ".join(tokenizer.decode(ids).split())


@pytest.mark.parametrize(
    "steps",
    [
        [decoders.Replace(Regex("a+"), " ")],
        [decoders.Fuse(), decoders.Replace("ab", " ")],
        [decoders.ByteLevel(), decoders.Replace("a", " ")],
        [decoders.Strip("a", 1)],
    ],
)
def test_a_decoder_that_cannot_be_followed_is_refused(steps):
    with raises(ValueError, "The tokenizer's (decoder replaces|content is 'a')"):
        Vocabulary.from_tokenizer(tokenizer_of("ab", decoder=decoders.Sequence(steps)))


@pytest.mark.parametrize("settings", [{}, {"blank_index": None}])
def test_the_blank_is_the_ctc_decoders(settings):
    tokenizer = tokenizer_of("ab|_", decoder=decoders.CTC(pad_token="_"))
    decoder = TextDecoder(Vocabulary.from_tokenizer(tokenizer, **settings))
    assert texts(decoder(9 * tf.one_hot([[0, 3, 0, 1]], 4)).text) == ["aab"]


@pytest.mark.parametrize(
    "parts",
    [
        {"pre_tokenizer": pre_tokenizers.Metaspace()},
        {"pre_tokenizer": pre_tokenizers.Metaspace(prepend_scheme="never")},
        {"normalizer": normalizers.Replace(" ", "▁")},
        {
            "normalizer": normalizers.Sequence(
                [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
            )
        },
        *(
            {"pre_tokenizer": pre_tokenizers.ByteLevel(x), "decoder": decoders.ByteLevel()}
            for x in (False, True)
        ),
    ],
)
def test_the_first_word_has_a_mark_if_the_tokenizer_gives_it_one(parts):
    mark = "Ġ" if "decoder" in parts else "▁"
    tokenizer = tokenizer_of(
        ["a", mark, f"{mark}a"], **{"decoder": decoders.Replace("▁", " ")} | parts
    )
    vocabulary = Vocabulary.from_tokenizer(tokenizer, blank_index="append")
    assert vocabulary.encode(["a a"])[0].numpy().tolist() == tokenizer.encode("a a").ids


@pytest.mark.parametrize("model_type", ["char", "bpe"])
@pytest.mark.parametrize(
    "options", [{}, {"add_dummy_prefix": False}, {"treat_whitespace_as_suffix": True}]
)
def test_sentencepiece_has_its_mark_where_it_was_trained_to(model_type, options):
    tokenizer = train_sentencepiece(SENTENCES, vocab_size=24, model_type=model_type, **options)
    vocabulary = pickle.loads(pickle.dumps(Vocabulary.from_tokenizer(tokenizer)))
    sentences = ["the cat", "", "dog"]
    labels = tf.function(vocabulary.encode)(tf.constant(sentences))
    assert tf.RaggedTensor.from_tensor(labels, padding=-1).to_list() == tokenizer.encode(sentences)
    assert texts(vocabulary.to_text(labels)) == sentences


def test_a_mark_that_no_last_word_has_is_refused():
    tokenizer = train_sentencepiece(
        SENTENCES, vocab_size=24, treat_whitespace_as_suffix=True, add_dummy_prefix=False
    )
    with raises(ValueError, "treat_whitespace_as_suffix without add_dummy_prefix"):
        Vocabulary.from_tokenizer(tokenizer)


def test_sentencepieces_tags_spell_nothing():
    tags = ["<en-US>", "<EOU>"]
    tokenizer = train_sentencepiece(SENTENCES, vocab_size=24, user_defined_symbols=tags)
    ids = tokenizer.encode("the cat<EOU> <en-US>")
    assert {*tokenizer.piece_to_id(tags)} < {*ids}
    assert texts(Vocabulary.from_tokenizer(tokenizer).to_text(ids)) == "the cat"


def test_a_sentencepiece_model_that_is_cut_short_is_refused(read):
    model = train_sentencepiece(SENTENCES, vocab_size=24).serialized_model_proto()
    for size in [*range(120), len(model) - 1]:
        with raises(ValueError, "no SentencePiece model, or it is damaged"):
            read(model[:size], "pieces.model")
