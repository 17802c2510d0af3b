"""Calls of every op on the benchmarks' shapes, by name. They use only the public interface."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.ctc_contenders import ours
from benchmarks.steps import forward_and_backward
from tools import shapes

_Call = Callable[[], Any]
_SPEECH = shapes.CTC["Speech, characters"]


def _loss(shape: shapes.CtcShape, jit: bool = False, scale: float = 1) -> _Call:
    batch = shapes.ctc_batch(shape)
    return ours(batch._replace(logits=scale * batch.logits), jit=jit).call


def _on_speech(function: Callable[..., Any]) -> _Call:
    return functools.partial(tf.function(function), *map(tf.constant, shapes.ctc_batch(_SPEECH)))


def _pooling() -> _Call:
    arguments = map(tf.constant, shapes.pooling_batch(shapes.POOLING[0]))
    return forward_and_backward(lambda x, mask: tf_seqops.masked_mean(x, mask), *arguments)


def _gather_tree() -> _Call:
    trace = tf.function(lambda x, y, n, end: tf_seqops.gather_tree(x, y, n, end))
    return functools.partial(trace, *map(tf.constant, shapes.tree_batch(shapes.TREE)))


def _wildcards(logits: tf.Tensor, labels: tf.Tensor, *lengths: tf.Tensor) -> Any:
    labels = tf.where(tf.range(labels.shape[1]) % 10 == 0, -2, labels)
    return tf_seqops.ctc_align(labels, logits, *lengths, wildcard_index=-2)


def _confidences() -> _Call:
    logits, labels, *lengths = map(tf.constant, shapes.ctc_batch(_SPEECH))
    alignment = tf_seqops.ctc_align(labels, logits, *lengths)
    return functools.partial(tf.function(tf_seqops.ctc_confidences), alignment, logits)


def _loss_of_probabilities() -> _Call:
    logits, labels, *lengths = map(tf.constant, shapes.ctc_batch(_SPEECH))
    return forward_and_backward(
        lambda x, y, m, n: tf_seqops.ctc_loss(y, x, m, n, from_logits=False),
        *(tf.nn.softmax(logits), labels, *lengths),
    )


def _beam_search(jit: bool) -> _Call:
    """Its vocabulary is small, so that the loop's own work shows."""

    def search(table: tf.Tensor, start: tf.Tensor) -> Any:
        return tf_seqops.beam_search(
            lambda tokens, state: (tf.gather(table, tokens), state),
            *((), start, None),
            beam_width=4,
            max_length=64,
        )

    table = tf.random.stateless_normal([256, 256], [0, 0])
    return functools.partial(tf.function(search, jit_compile=jit), table, tf.range(8))


def _eager_loss() -> _Call:
    logits, labels, *lengths = map(tf.constant, shapes.ctc_batch(shapes.CtcShape(2, 2, 3, 1)))
    return functools.partial(tf_seqops.ctc_loss, labels, logits, *lengths)


def _text(has_model: bool) -> _Call:
    speech = np.load(shapes.SHARED_DATA / "noisy_speech.npz")
    arpa = shapes.SHARED_DATA / "austen.arpa.gz"
    model = tf_seqops.NGramModel.from_arpa(arpa) if has_model else None
    decoder = tf_seqops.TextDecoder(speech["vocabulary"], word_separator="|", language_model=model)
    frames = tf.constant(speech["logits"]), tf.constant(speech["logit_length"])
    return lambda: decoder(*frames).scores


EVERY_OP: dict[str, Callable[[], _Call]] = {
    **{f"CTC loss: {name}": functools.partial(_loss, shape) for name, shape in shapes.CTC.items()},
    "CTC loss under XLA: OCR": lambda: _loss(shapes.CTC["OCR"], jit=True),
    "CTC loss in extended spans": lambda: _loss(_SPEECH, scale=100),
    "CTC loss, eager and tiny": _eager_loss,
    "Greedy decoding": lambda: _on_speech(lambda x, y, m, n: tf_seqops.ctc_greedy_decode(x, n)),
    "CTC beam search": lambda: _on_speech(
        lambda x, y, m, n: tf_seqops.ctc_beam_search_decode(x, n)
    ),
    "Alignment": lambda: _on_speech(lambda x, y, m, n: tf_seqops.ctc_align(y, x, m, n)),
    "Alignment with wildcards": lambda: _on_speech(_wildcards),
    "Confidences": _confidences,
    "CTC loss of probabilities": _loss_of_probabilities,
    "beam_search": lambda: _beam_search(False),
    "beam_search under XLA": lambda: _beam_search(True),
    "Masked mean": _pooling,
    "gather_tree": _gather_tree,
}
if shapes.SHARED_DATA.is_dir():
    EVERY_OP["Text"] = functools.partial(_text, False)
    EVERY_OP["Text with a language model"] = functools.partial(_text, True)
