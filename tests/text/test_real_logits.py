"""What real models' logits give. The data lies beside the checkout, or else these are skipped."""

import functools
import gzip

import jiwer
import numpy as np
import pytest

import tf_seqops
from benchmarks.text_contenders import NAMES, hotwords
from tests.text.support import best, clean, shared, texts
from tf_seqops import NGramModel, TextDecoder


@functools.cache
def noisy_speech():
    speech = dict(np.load(shared("noisy_speech.npz")))
    model = NGramModel.from_arpa(shared("austen.arpa.gz"))
    return speech, TextDecoder(speech["vocabulary"], word_separator="|", language_model=model)


def one_row():
    """Returns the frames of all the noisy sentences, end to end, and their transcripts."""
    speech = noisy_speech()[0]
    used = np.arange(speech["logits"].shape[1]) < speech["logit_length"][:, None]
    return speech["logits"][used], speech["transcripts"].tolist()


def word_errors(**settings):
    speech, decoder = noisy_speech()
    result = decoder.replace(**settings)(speech["logits"], speech["logit_length"])
    return jiwer.wer(speech["transcripts"].tolist(), texts(result.text))


def austen():
    return gzip.decompress(shared("austen.txt.gz").read_bytes()).decode().splitlines()


def test_word_errors_on_noisy_speech():
    assert word_errors() <= 0.158
    assert word_errors(hotwords=NAMES) <= 0.142


@pytest.mark.parametrize("model", [{}, {"language_model": None}], ids=["a model", "none"])
def test_hotwords_that_are_never_spoken_do_no_harm(model):
    shared("austen.txt.gz")
    short, made_up = ["AL", "ED", "ANN", "JO", "IAN", "LEE", "ART"], hotwords(1013)[len(NAMES) :]
    for unspoken in short, made_up, *([word] for word in short):
        assert word_errors(hotwords=unspoken, **model) <= word_errors(**model) + 0.003


@pytest.mark.parametrize("model", [{}, {"language_model": None}], ids=["a model", "none"])
@pytest.mark.parametrize("count", [10, 100, 1000])
def test_unspoken_words_of_the_same_author_do_no_harm(model, count):
    """These are harder than made-up words, since many are a letter away from a spoken one."""
    spoken = " ".join(noisy_speech()[0]["transcripts"]).split()
    others = sorted(filter(str.isalpha, set(" ".join(austen()).split()) - set(spoken)))
    for seed in range(4):
        unspoken = np.random.default_rng(seed).choice(others, count, replace=False)
        assert word_errors(hotwords=unspoken, **model) <= word_errors(**model) + 0.003


@pytest.mark.parametrize("count", [20, 200, 2000])
@pytest.mark.parametrize("recording", ["noisy_speech.npz", "speech.npz"])
def test_a_small_model_does_no_harm(recording, count):
    lines, speech = austen(), np.load(shared(recording))
    frames, truth = (speech["logits"], speech["logit_length"]), speech["transcripts"].tolist()
    decoder = TextDecoder(speech["vocabulary"], word_separator="|")
    without = jiwer.wer(truth, best(decoder, *frames)[0])
    for sentences in lines[:count], lines[-count:], np.random.default_rng(0).choice(lines, count):
        helped = decoder.replace(language_model=NGramModel.from_text(sentences))
        assert jiwer.wer(truth, best(helped, *frames)[0]) <= without


def test_an_unfinished_hotword_prunes_no_text():
    speech, decoder = noisy_speech()
    row = speech["logits"][25:26], speech["logit_length"][25:26]
    for score in None, 10:
        favoured = decoder.replace(hotwords=["MARIANNE"], hotword_score=score)
        assert favoured(*row).scores >= decoder(*row).scores - 0.01


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [(0.5, 1.5), (1, 3), *(pytest.param(*x, marks=pytest.mark.slow) for x in [(0, 5), (1.5, -2)])],
)
def test_the_default_beam_is_as_good_as_a_wide_one(alpha, beta):
    weights, wide = {"alpha": alpha, "beta": beta}, {"beam_width": 2000, "beam_threshold": 36}
    assert abs(word_errors(**weights) - word_errors(**weights, **wide)) <= 0.005


def test_clean_sentences_are_read_under_heavy_weights():
    sentences, decoder = austen()[::250], noisy_speech()[1].replace(alpha=1, beta=3)
    assert best(decoder, *clean(decoder, sentences))[0] == sentences


def test_confidences_tell_right_words_from_wrong():
    """A language model mends the least sure words, which lowers this: see docs/text.md."""
    speech, decoder = noisy_speech()
    result = decoder.replace(language_model=None)(speech["logits"], speech["logit_length"])
    comparison = jiwer.process_words(speech["transcripts"].tolist(), texts(result.text))
    is_right = [
        chunk.type == "equal"
        for row in comparison.alignments
        for chunk in row
        for _ in range(chunk.hyp_start_idx, chunk.hyp_end_idx)
    ]
    roc_auc_score = pytest.importorskip("sklearn.metrics").roc_auc_score
    assert roc_auc_score(is_right, result.confidences.values) >= 0.9


def test_a_lexicon_reads_the_handwriting():
    """All words but one, for which the logits themselves prefer another of the lexicon's."""
    line = np.load(shared("handwriting.npz"))
    truth = line["transcripts"][0].replace(",", "")
    decoder = TextDecoder(line["vocabulary"], lexicon=line["lexicon"])
    (found,), _ = decoder.n_best(line["logits"], top_paths=2)
    assert texts(found) == [truth.replace("like", "fake"), truth]
    twice = np.tile(line["logits"], [2, 1, 1])
    losses = tf_seqops.ctc_loss(decoder.encode(found), twice, None, None, False, blank_index=-1)
    assert losses[0] + 1 < losses[1]
    favoured = decoder.replace(hotwords=["like"], hotword_score=2)
    assert texts(favoured(line["logits"]).text) == [truth]


@pytest.mark.parametrize("missing", range(5))
def test_the_words_around_a_missing_sentence_keep_their_times(missing):
    speech = np.load(shared("speech.npz"))
    used = np.arange(speech["logits"].shape[1]) < speech["logit_length"][:, None]
    logits, sentences = speech["logits"][used][None], speech["transcripts"].tolist()
    decoder = TextDecoder(speech["vocabulary"], word_separator="|")
    before, after = " ".join(sentences[:missing]), " ".join(sentences[missing + 1 :])

    def assert_kept(whole, gapped, first, last):
        for a, b in (whole.starts, gapped.starts), (whole.ends, gapped.ends):
            a, b = a[0].numpy(), b[0].numpy()
            assert np.abs(np.r_[a[:first], a[len(a) - last :]] - np.delete(b, first)).max() <= 2

    whole, gapped = (
        decoder.align([t], logits) for t in (" ".join(sentences), f"{before} * {after}")
    )
    assert_kept(whole, gapped, len(before.split()), len(after.split()))

    def align(labels):
        options = {"logits_time_major": False, "wildcard_index": 99}
        return tf_seqops.ctc_align([labels], logits, None, None, **options)

    first, last, every = (
        decoder.encode([t])[0].numpy() for t in (before, after, " ".join(sentences))
    )
    assert_kept(align(every), align([*first, 99, *last]), len(first), len(last))
