"""Searches a transducer under a decoder's language model, lexicon, pattern and hotwords."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._runtime import Op
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._stock.floats import is_finite
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.search import Search
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._transducer import beam
from tf_seqops._transducer.guides import Advice
from tf_seqops._transducer.model import Model
from tf_seqops._vocabulary.texts import escape
from tf_seqops._vocabulary.vocabulary import check_classes

_EXTEND = Op("TextExtend", batching=None, cpu_only=True)


class _TextGuide:
    """Has three rankings, which tf_ops/ops/text/extend/op.h describes."""

    def __init__(self, search: Search, width: int, hotwords: Any) -> None:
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


def transduce(search: Search, model: Model, width: int, hotwords: Any) -> Transcripts:
    with on_the_cpu():
        guide = _TextGuide(search, width, hotwords)
    steps, scores, _ = beam.search(model, guide, None)
    with on_the_cpu():
        tokens, starts, ends, bits = tf.unstack(steps, 4, 2)
        tokens = checks.mark(~is_finite(scores)[:, None], tokens)
        words = _timed_words(search, tokens, starts, ends, tf.bitcast(bits, tf.float32))
        text = search.pieces.mend(search.pieces.join(tokens))
        return Transcripts(text, tf.stop_gradient(tf.cast(scores, tf.float32)), *words)


def _timed_words(
    search: Search, tokens: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, probabilities: tf.Tensor
) -> list[tf.RaggedTensor]:
    """Returns the words of `[B, N]` tokens, with their starts, ends and confidences.

    Without the spaces, the words and the tokens spell the same bytes. So each byte of a word has a
    token, whose values the word gathers.
    """
    pieces = search.pieces
    words = pieces.words(tokens, search.splits)

    def sizes_of(strings: tf.Tensor) -> tf.Tensor:
        return tf.strings.length(tf.strings.regex_replace(tf.reshape(strings, [-1]), " ", ""))

    token_of_byte = tf.repeat(tf.range(tf.size(tokens)), sizes_of(pieces.spell(tokens)))
    sizes = sizes_of(words.values)
    firsts, lasts = tf.cumsum(sizes, exclusive=True), tf.cumsum(sizes)
    all_bytes = timed_bytes = tf.ragged.range(firsts, lasts, row_splits_dtype=tf.int32)
    if search.marks:  # The punctuation at a word's edges takes no time, unless it has no more.
        marks = f"[{escape(search.marks)}]+"
        after_opening, bare = (
            sizes_of(tf.strings.regex_replace(words.values, edges, ""))
            for edges in (f"^{marks}", f"^{marks}|{marks}$")
        )
        firsts = tf.where(bare > 0, lasts - after_opening, firsts)
        lasts = tf.where(bare > 0, firsts + bare, lasts)
        timed_bytes = tf.ragged.range(firsts, lasts, row_splits_dtype=tf.int32)
    fields = (
        reduce(
            tf.gather(tf.reshape(values, [-1]), tf.gather(token_of_byte, places.values)),
            places.value_rowids(),
        )
        for reduce, values, places in [
            (tf.math.segment_min, starts, timed_bytes),
            (tf.math.segment_max, ends, timed_bytes),
            (tf.math.segment_min, probabilities, all_bytes),
        ]
    )
    return [words.with_values(x) for x in (pieces.mend(words.values), *fields)]
