"""A call of every public function and class, on the arguments that `calls.arguments_of` gives."""

import functools

import keras
import tensorflow as tf

import tf_seqops
from tests.support import calls
from tests.support.models import masked
from tf_seqops import compat, layers, losses, metrics

PIECES = tf_seqops.Vocabulary(["", "▁a", "b", "▁é"])


def labels_of(ints):
    return tf.maximum(ints[:, 0, :1], 1)


def with_lengths(floats, lengths):
    return masked(floats, tf.sequence_mask(lengths, tf.shape(floats)[1]))


def search(floats, ints, lengths, **options):
    def step(tokens, state):
        return state + tf.one_hot(tokens, 4, dtype=state.dtype), tf.roll(state, 1, 1)

    options |= {"beam_width": 3, "max_length": 4, "length_penalty": 0.5}
    return tuple(tf_seqops.beam_search(step, floats[:, 0], ints[:, 0, 0], 3, **options))


def search_with_every_option(floats, ints, lengths):
    options = {"keep_finished": True, "min_length": 3, "no_repeat_ngram_size": 2}
    return search(floats, ints, lengths, prompt=ints[:, :1, 1], **options)


def from_array(floats, ints, lengths):
    return tf_seqops.gather_tree_from_array(calls.swap(floats), calls.swap(ints), lengths)


def cost(floats, ints, lengths):
    columns = lengths[:, None], tf.ones_like(lengths)[:, None]
    return compat.ctc_batch_cost(labels_of(ints) - 1, tf.nn.softmax(floats), *columns)


def decode(floats, ints, lengths):
    probabilities = tf.nn.softmax(floats)
    return [compat.ctc_decode(probabilities, lengths, greedy, 3) for greedy in (True, False)]


def loss_class(floats, ints, lengths):
    loss = losses.CTC(None, from_logits=False, padding_value=9)
    return loss(labels_of(ints), with_lengths(tf.nn.softmax(floats), lengths))


def loss_layer(floats, ints, lengths):
    layer = layers.CTCLoss()
    layer(labels_of(ints), floats, logit_length=lengths)
    return layer.losses[0]


def predictions(floats):
    return tf.reverse(floats[:, :2], [2])


def joint_loss(floats, ints, lengths):
    return tf_seqops.transducer_joint_loss(
        labels_of(ints), floats, predictions(floats), tf.multiply, None, lengths
    )


def simple_loss(floats, ints, lengths):
    return tf_seqops.transducer_simple_loss(
        labels_of(ints), floats, predictions(floats), None, lengths, predictor_scale=0.25
    )


def transducer_layer(floats, ints, lengths):
    layer = layers.TransducerLoss(keras.layers.Add())
    layer(labels_of(ints), with_lengths(floats, lengths), predictions(floats))
    return layer.losses[0]


def transduce(floats, ints, lengths, **options):
    def predict(tokens, state):
        return state - 3 * tf.one_hot(tokens, 4, dtype=state.dtype), tf.roll(state, 1, 1)

    return tf_seqops.transducer_decode(
        floats, lengths, predict, tf.add, floats[:, 0], max_tokens_per_frame=2, **options
    )[:4]


def with_mask(kind, floats, ints, lengths):
    return kind()(layers.MaskFromLengths()(floats, lengths))


def metric_call(metric):
    def call(floats, ints, lengths):
        metric.update_state(labels_of(ints), with_lengths(floats, lengths), floats[:, 0, 0] ** 2)
        return metric.result()

    return call


def everything():
    """Returns the calls by name. It makes the metrics' variables anew, under today's settings."""
    return {name: x for name, x in calls.FORWARD.items() if name not in calls.LOOPS} | {
        "beam_search": search,
        "beam_search with every option": search_with_every_option,
        "gather_tree_from_array": from_array,
        "tile_batch": lambda floats, *_: tf_seqops.tile_batch(floats, 2),
        "transducer_joint_loss": joint_loss,
        "transducer_simple_loss": simple_loss,
        "transducer_align": calls.FORWARD["transducer_align"],
        "transducer_decode": transduce,
        "transducer_decode with a beam": functools.partial(transduce, beam_width=3),
        "TransducerLoss": transducer_layer,
        "ctc_batch_cost": cost,
        "ctc_decode": decode,
        "CTC": loss_class,
        "CTCLoss": loss_layer,
        "GatherTree": lambda _, ints, lengths: layers.GatherTree(3)(ints, ints, lengths),
        "MaskFromLengths": lambda floats, _, lengths: layers.MaskFromLengths()(floats, lengths),
        "BlankPadding": functools.partial(with_mask, layers.BlankPadding),
        "CTCDecode": functools.partial(with_mask, layers.CTCDecode),
        "MaskedMeanPooling": functools.partial(with_mask, layers.MaskedMeanPooling),
        "LabelErrorRate": metric_call(metrics.LabelErrorRate()),
        "WordErrorRate": metric_call(metrics.WordErrorRate(2)),
        "WordErrorRate of pieces": metric_call(metrics.WordErrorRate(vocabulary=PIECES)),
        "CharacterErrorRate": metric_call(metrics.CharacterErrorRate(PIECES)),
        "NoAlignmentRate": metric_call(metrics.NoAlignmentRate()),
    }


METRICS = [*metrics.__all__, "WordErrorRate of pieces"]
WITHOUT_A_GRADIENT = {
    *("ctc_align", "ctc_beam_search_decode", "ctc_errors", "edit_distance", "gather_tree"),
    *("ctc_align_wildcards", "ctc_confidences", "CTCDecode", "GatherTree", *METRICS),
    *("length_mask", "pad_labels", "ctc_used_frames", "beam_follow"),
    *("transducer_align", "transducer_decode", "transducer_decode with a beam"),
}


def total(results):
    """A scalar that depends on all float results."""
    floats = [x for x in tf.nest.flatten(results) if x.dtype.is_floating]
    return tf.add_n([tf.reduce_sum(tf.sin(tf.reshape(x, [-1]))) for x in floats])


def with_gradient(name, call):
    """Makes a call return a flat list: its results, and its gradient if it has one."""

    def both(floats, *others):
        if name in WITHOUT_A_GRADIENT and not floats.dtype.is_floating:
            return tf.nest.flatten(call(floats, *others))
        with tf.GradientTape() as tape:
            tape.watch(floats)
            results = tf.nest.flatten(call(floats, *others))
            if name in WITHOUT_A_GRADIENT:
                return results
            scalar = total(results)
        return [*results, tf.convert_to_tensor(tape.gradient(scalar, floats))]

    return both
