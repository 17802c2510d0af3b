"""On the kernel path, a graph stays on a GPU. `tests/support/host_ops.py` has the rule."""

import functools
import inspect

import keras
import pytest
import tensorflow as tf

import tf_seqops
from tests.support.host_ops import (
    assert_only_text_leaves_a_gpu,
    assert_stays_on_a_gpu,
    find_host_ops,
    find_racing_ops,
    trace_beside_a_gpu,
)
from tests.support.models import masked
from tf_seqops import compat, layers, losses, metrics, models

B, T, C, L, W = 9, 20, 12, 10, 3
BATCH_MAJOR = {"logits_time_major": False}
VOCABULARY = tf_seqops.Vocabulary(["", " ", *"abcdefghij"])


class Given:
    """What a case may ask for by the names of its parameters. The values do not matter."""

    def __init__(self, form):
        dense = tf.ones([B, L], tf.int32)
        ragged = tf.RaggedTensor.from_tensor(dense, row_splits_dtype=tf.int32)
        forms = {"ragged": ragged, "sparse": ragged.to_sparse(), "float": tf.ones([B, L])}
        self.labels, self.tokens = forms.get(form, dense), dense
        self.texts = tf.fill([B], "a b")
        self.splits = T * tf.range(B + 1)
        self.x, self.predicted = tf.zeros([B, T, C]), tf.zeros([B, L + 1, C])
        self.cells, self.tree = tf.zeros([B, T, L + 1, C]), tf.zeros([T, B, W], tf.int32)
        self.sizes, self.times, self.mask = tf.fill([B], L), tf.fill([B], T), tf.ones([B, T], bool)


def wildcards(x, labels, sizes, times):
    found = tf_seqops.ctc_align(labels, x, sizes, times, wildcard_index=C, **BATCH_MAJOR)
    return tf_seqops.ctc_confidences(found, x, **BATCH_MAJOR)


def search(x, times, **options):
    def step(tokens, state):
        return state + tf.one_hot(tokens, C), state

    return tf_seqops.beam_search(step, x[:, 0], times, 0, beam_width=W, max_length=T, **options)


def search_with_every_option(x, times, tokens):
    options = {"min_length": 2, "no_repeat_ngram_size": 2, "length_formula": "transformers"}
    return search(x, times, prompt=tokens, length_penalty=x[0, 0, 0], from_logits=False, **options)


def loss_layer(x, labels, sizes, times, mask):
    layer = layers.CTCLoss()
    layer(labels, masked(x, mask), sizes, times, x[:, 0, 0])
    return layer.losses[0]


def metric(rate):
    def update(x, labels, mask):
        rate.update_state(labels, masked(x, mask), x[:, 0, 0])
        return rate.result()

    return update


def ragged(x, splits):
    return tf.RaggedTensor.from_row_splits(tf.reshape(x, [-1, C]), splits, validate=False)


def joint_loss(x, predicted, labels, sizes, times, **options):
    return tf_seqops.transducer_joint_loss(labels, x, predicted, tf.add, sizes, times, **options)


def pruned_loss(x, predicted, labels, sizes, times):
    simple, windows = tf_seqops.transducer_simple_loss(labels, x, predicted, sizes, times)
    return simple + joint_loss(x, predicted, labels, sizes, times, windows=windows)


def transducer_layer(x, predicted, labels, times, mask):
    layer = layers.TransducerLoss(keras.layers.Add())
    layer(labels, masked(x, mask), predicted, logit_length=times, sample_weight=x[:, 0, 0])
    return layer.losses[0]


def model_of(x):
    """Returns a transducer's predictor, joiner and first state."""
    return lambda tokens, state: (state + tf.one_hot(tokens, C), state), tf.add, x[:, 0]


def transducer_search(x, times, **options):
    return tf_seqops.transducer_decode(x, times, *model_of(x), **options).tokens


@functools.cache
def transducer_model():
    with tf.init_scope():
        inputs = keras.Input([None, C])
        encoder = keras.Model(inputs, keras.layers.Conv1D(C, 3, 2, "same")(inputs))
        predictor = keras.Sequential(
            [keras.layers.Embedding(C, C), keras.layers.Conv1D(C, 2, padding="causal")]
        )
        joiner = keras.layers.Add()
        model = models.Transducer(encoder, predictor, joiner, window_size=W, ctc_weight=0.2)
        model.compile(metrics=[metrics.LabelErrorRate(), metrics.CharacterErrorRate(VOCABULARY)])
    return model


def transducer_training(x, times, labels):
    model = transducer_model()
    return model.compute_loss(None, labels, model((x, times), training=True), x[:, 0, 0])


def transducer_validation(x, times, tokens):
    return transducer_model().test_step(((x, times), tokens))


# Each name begins with the public name that it covers.
CASES = {
    "ctc_loss": lambda x, labels, sizes, times: tf_seqops.ctc_loss(
        labels, x, sizes, times, False, blank_index=0
    ),
    "ctc_loss of probabilities": lambda x, tokens, times: tf_seqops.ctc_loss(
        tokens, x, None, times, False, from_logits=False
    ),
    "ctc_greedy_decode": lambda x, times, mask: tf_seqops.ctc_greedy_decode(
        masked(x, mask), times, **BATCH_MAJOR
    ),
    "ctc_greedy_decode of ragged logits": lambda x, splits, times: (
        tf_seqops.ctc_greedy_decode(ragged(x, splits), times).tokens
    ),
    "ctc_beam_search_decode": lambda x, times, mask: tf_seqops.ctc_beam_search_decode(
        masked(x, mask), times, **BATCH_MAJOR
    ),
    "ctc_align": lambda x, labels, sizes, times: tf_seqops.ctc_align(
        labels, x, sizes, times, **BATCH_MAJOR
    ),
    "ctc_confidences with wildcards": wildcards,
    "edit_distance": lambda tokens, labels, sizes: tf_seqops.edit_distance(tokens, labels, sizes),
    "masked_mean": lambda x, times: tf_seqops.masked_mean(x, lengths=times),
    "masked_mean with weights": lambda x: tf_seqops.masked_mean(x, x[:, :, 0]),
    "masked_mean of ragged rows": lambda x, splits: tf_seqops.masked_mean(ragged(x, splits)),
    "transducer_loss": lambda cells, labels, sizes, times: tf_seqops.transducer_loss(
        labels, cells, sizes, times
    ),
    "transducer_loss of probabilities": lambda cells, tokens, times: tf_seqops.transducer_loss(
        tokens, cells, None, times, from_logits=False
    ),
    "transducer_joint_loss": lambda x, predicted, labels, sizes, times: joint_loss(
        x, predicted, labels, sizes, times
    ),
    "transducer_joint_loss of probabilities": lambda x, predicted, tokens, times: joint_loss(
        x, predicted, tokens, None, times, from_logits=False
    ),
    "transducer_simple_loss and the pruned one": pruned_loss,
    "transducer_align": lambda x, predicted, labels, sizes, times: tf_seqops.transducer_align(
        labels, x, predicted, tf.add, sizes, times
    ),
    "TransducerLoss": transducer_layer,
    "transducer_decode": lambda x, times: transducer_search(x, times),
    "transducer_decode with a beam": lambda x, times: transducer_search(x, times, beam_width=W),
    "transducer_decode of probabilities": lambda x, times: transducer_search(
        x, times, from_logits=False
    ),
    "Transducer in training": transducer_training,
    "Transducer in validation": transducer_validation,
    "beam_search": lambda x, times: search(x, times),
    "beam_search with every option": search_with_every_option,
    "tile_batch": lambda x, tokens, sizes, times, tree: tf_seqops.tile_batch(
        (x, tokens, sizes, times, tree), W
    ),
    "gather_tree": lambda tree, times: tf_seqops.gather_tree(tree, tree, times, 2),
    "gather_tree_from_array": lambda x, tree, times: tf_seqops.gather_tree_from_array(
        tf.transpose(x, [1, 0, 2])[..., :W], tree, times
    ),
    "ctc_batch_cost": lambda x, labels, sizes, times: compat.ctc_batch_cost(
        labels, x, times, sizes
    ),
    "ctc_decode": lambda x, times: compat.ctc_decode(x, times),
    "ctc_decode with a beam": lambda x, times: compat.ctc_decode(x, times, False, W, 2),
    "CTC": lambda x, labels, mask: losses.CTC()(labels, masked(x, mask), x[:, 0, 0]),
    "CTCLoss": loss_layer,
    "CTCDecode": lambda x, mask: layers.CTCDecode()(masked(x, mask)),
    "CTCDecode with a beam": lambda x, mask: layers.CTCDecode(beam_width=W)(masked(x, mask)),
    "BlankPadding": lambda x, times, mask: layers.BlankPadding()(masked(x, mask), times),
    "MaskFromLengths": lambda x, times, mask: layers.MaskFromLengths()(masked(x, mask), times),
    "MaskedMeanPooling": lambda x, mask: layers.MaskedMeanPooling()(masked(x, mask)),
    "GatherTree": lambda tree, times: layers.GatherTree(2, True)(tree, tree, times),
    "LabelErrorRate": metric(metrics.LabelErrorRate()),
    "WordErrorRate": metric(metrics.WordErrorRate(1)),
    "WordErrorRate with a vocabulary": metric(metrics.WordErrorRate(vocabulary=VOCABULARY)),
    "CharacterErrorRate": metric(metrics.CharacterErrorRate(VOCABULARY)),
    "NoAlignmentRate": metric(metrics.NoAlignmentRate()),
}
TEXT_CASES = {
    "TextDecoder": lambda decoder, x, times: decoder(x, times),
    "TextDecoder aligning": lambda decoder, texts, x, times: decoder.align(texts, x, times),
    "TextDecoder of a transducer": lambda decoder, x, times: decoder.transduce(
        x, times, *model_of(x)
    ),
    "TextDecoder of a transducer's stream": lambda decoder, x: decoder.for_transducer(
        *model_of(x[:1])[:2], lambda _: model_of(x[:1])[2]
    ).advance("", x[0]),
    "TextDecode": lambda decoder, x, mask: layers.TextDecode(decoder)(masked(x, mask)),
    "Vocabulary": lambda _, texts: VOCABULARY.to_text(VOCABULARY.encode(texts)),
    "error_rate": lambda _, texts: tf_seqops.error_rate(texts, texts),
}


def parameters_of(case):
    return list(inspect.signature(case).parameters)


def with_gradients(call):
    def both(*arguments):
        floats = [x for x in arguments if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(floats)
            results = tf.nest.flatten(call(*arguments))
        targets = [x for x in results if x is not None and x.dtype.is_floating]
        return results, targets and floats and tape.gradient(targets, floats)

    return both


@pytest.mark.parametrize(
    ("name", "form"),
    [
        (name, form)
        for name in CASES
        for form in ("dense", "ragged", "sparse", "float")
        if form == "dense" or "labels" in parameters_of(CASES[name])
    ],
)
def test_a_graph_stays_on_a_gpu(kernels, name, form):
    given = Given(form)
    arguments = [getattr(given, parameter) for parameter in parameters_of(CASES[name])]
    assert_stays_on_a_gpu(with_gradients(CASES[name]), *arguments)


@pytest.mark.parametrize("name", TEXT_CASES)
def test_text_is_one_stretch_on_the_cpu(kernels, name):
    given, case = (
        Given("dense"),
        functools.partial(TEXT_CASES[name], tf_seqops.TextDecoder(VOCABULARY)),
    )
    assert_only_text_leaves_a_gpu(case, *(getattr(given, x) for x in parameters_of(case)))


@pytest.mark.parametrize("name", [x for x in CASES | TEXT_CASES if not x.startswith("Transducer")])
def test_an_eager_call_stacks_no_sizes(kernels, name):
    given, decoder = Given("dense"), tf_seqops.TextDecoder(VOCABULARY)
    case = CASES.get(name) or functools.partial(TEXT_CASES[name], decoder)
    arguments = [getattr(given, parameter) for parameter in parameters_of(case)]
    assert not find_racing_ops(with_gradients(case), *arguments)


def test_what_races():
    with tf_seqops.portable():
        assert find_racing_ops(tf_seqops.ctc_loss, [[1]], tf.zeros([T, 1, C]), [1], [T])


def test_no_public_name_is_left_out():
    names = {name for x in (compat, layers, losses, metrics, models) for name in x.__all__}
    names |= {name for name in tf_seqops.__all__ if inspect.isfunction(getattr(tf_seqops, name))}
    # These make no graph.
    names -= {"library_path", "portable", "runtime_info", "subtitles"}
    assert names | {"TextDecoder", "Vocabulary"} == {name.split()[0] for name in CASES | TEXT_CASES}


def in_a_loop(step, value):
    return tf.while_loop(lambda _: True, lambda x: [step(x)], [value], maximum_iterations=5)


@pytest.mark.parametrize(
    ("function", "outside", "inside"),
    [
        (lambda x: tf.cast(x, tf.int64) + 1, [], []),
        (lambda x: x + 1, ["AddV2"], []),
        (lambda x: tf.strings.as_string(x), ["AsString"], []),
        (lambda x: tf.shape(x) + 1, [], []),
        (lambda x: tf.raw_ops.Assert(condition=tf.size(x) > 0, data=[0]) and x, [], []),
        (
            lambda x: tf.raw_ops.Assert(condition=x[0] > 0, data=[0]) and x,
            ["StridedSlice", "Assert"],
            [],
        ),
        (lambda x: in_a_loop(lambda y: y + 1, tf.cast(x, tf.int64)), [], []),
        (lambda x: in_a_loop(lambda y: y + 1, x), [], ["StatelessWhile", "AddV2"]),
        (lambda x: tf.cond(tf.size(x) > 1, lambda: x * 2, lambda: x), ["Mul"], []),
    ],
)
def test_what_counts(function, outside, inside):
    found = find_host_ops(trace_beside_a_gpu(function, tf.range(B)))
    assert [[entry.split()[0] for entry in entries] for entries in found] == [outside, inside]


def test_the_portable_path_fails():
    arguments = tf.ones([B, L], tf.int32), tf.zeros([T, B, C]), None, tf.fill([B], T)
    assert_stays_on_a_gpu(tf_seqops.ctc_loss, *arguments)
    with tf_seqops.portable(), pytest.raises(AssertionError, match="These leave"):
        assert_stays_on_a_gpu(tf_seqops.ctc_loss, *arguments)


def test_text_outside_the_scope_of_the_cpu_fails():
    with pytest.raises(AssertionError, match="not placed on the CPU"):
        assert_only_text_leaves_a_gpu(tf.strings.as_string, tf.range(B))
