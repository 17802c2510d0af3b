"""Steers a transducer's beam by a decoder's language model, lexicon, pattern and hotwords."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from seqops._vocabulary.vocabulary import check_classes
from tf_seqops._arguments import checks
from tf_seqops._runtime import Op
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._stock.floats import is_finite
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.search import TensorSearch
from tf_seqops._transducer import beam
from tf_seqops._transducer.guides import Advice
from tf_seqops._transducer.model import Model

_EXTEND = Op("TextExtend", batching=None, cpu_only=True)


class _TextGuide:
    """Has three rankings, which tf_ops/ops/text/extend/op.h describes."""

    def __init__(self, search: TensorSearch, width: int, hotwords: Any) -> None:
        settings = search.settings
        more = {} if hotwords is None else call_arguments(hotwords)
        # Unfinished hotwords have slots of their own, so that they push nothing else out. One more
        # slot keeps a text that the rules allow to end.
        promised = width * bool(more or settings.hotwords)
        has_rules = settings.lexicon is not None or settings.pattern is not None
        self.widths: Sequence[int] = [width, promised, int(has_rules)]
        # Under a lexicon, the leader may have begun a word that the frames do not end.
        self.threshold = min(search.beam()[1], 1e29) if settings.lexicon is None else None
        self._vocabulary = settings.vocabulary
        most = len(self._vocabulary)
        choices = {"beam_width": min(width, most), "promised_width": min(promised, most)}
        self._arguments = search.arguments(1, bool(more)) | more | choices

    def advise(
        self, notes: tf.Tensor, new_tokens: tf.Tensor, log_probs: tf.Tensor, places: tf.Tensor
    ) -> Advice:
        check_classes(self._vocabulary, (None, None, log_probs.shape[1]))
        notes, _, tokens, terms = self._extend(notes, new_tokens, log_probs, places)
        return Advice(notes, tokens, terms)

    def end(
        self, notes: tf.Tensor, new_tokens: tf.Tensor, places: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        none = tf.zeros([0, len(self._vocabulary)])
        _, keys, _, terms = self._extend(notes, new_tokens, none, places)
        return keys, terms[:, :, 0, 2]

    def _extend(
        self, notes: tf.Tensor, new_tokens: tf.Tensor, log_probs: tf.Tensor, places: tf.Tensor
    ) -> Any:
        log_probs = tf.cast(log_probs, tf.float32)
        with on_the_cpu():
            return _EXTEND(
                prefixes=notes,
                new_tokens=new_tokens,
                log_probs=log_probs,
                places=places,
                **self._arguments,
            )


class TimedTokens(NamedTuple):
    """Each row's best tokens. A row whose score is not finite has none."""

    tokens: tf.Tensor
    """`[B, N]` int32, padded with -1."""
    starts: tf.Tensor
    """`[B, N]` int32: the frame of each token."""
    ends: tf.Tensor
    """`[B, N]` int32: the frame after it."""
    probabilities: tf.Tensor
    """`[B, N]` float32."""
    scores: tf.Tensor
    """`[B]` float32."""


def guided_search(search: TensorSearch, model: Model, width: int, hotwords: Any) -> TimedTokens:
    with on_the_cpu():
        guide = _TextGuide(search, width, hotwords)
    steps, scores, _ = beam.search(model, guide, None)
    with on_the_cpu():
        tokens, starts, ends, bits = tf.unstack(steps, 4, 2)
        tokens = checks.mark(~is_finite(scores)[:, None], tokens)
        scores = tf.stop_gradient(tf.cast(scores, tf.float32))
        return TimedTokens(tokens, starts, ends, tf.bitcast(bits, tf.float32), scores)
