"""Steers a transducer's beam by a decoder's language model, lexicon, pattern and hotwords."""

from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_WEIGHT
from seqops._vocabulary.vocabulary import check_classes
from tf_seqops._runtime import Op
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._text.search import TensorSearch
from tf_seqops._transducer.grid import split_heads
from tf_seqops._transducer.model import Model
from tf_seqops._transducer.search import Moves

_EXTEND = Op("TextExtend", batching=None, cpu_only=True)

# How far behind the likeliest class a hotword's token may be, unless the user asks for a wider
# search. From about 7 on, Parakeet finds room for words that were never spoken.
_HOTWORD_MARGIN = 6.0


def widths_of(search: TensorSearch, width: int, brings_hotwords: bool) -> tuple[int, int, int]:
    """Returns how many slots each of the three rankings fills.

    Unfinished hotwords have slots of their own, so that they push nothing else out. One more slot
    keeps a text that the rules allow to end.
    """
    settings = search.settings
    has_rules = settings.lexicon is not None or settings.pattern is not None
    return width, width * bool(brings_hotwords or settings.hotwords), int(has_rules)


class TextGuide:
    """Has three rankings, which tf_ops/ops/text/extend/op.h describes.

    Args:
        search: The decoder's tables.
        model: The transducer.
        width: The slots of the first ranking.
        more: The op's inputs for the hotwords of this call, if it brings any.
    """

    last_terms: tf.Tensor
    """`[B, S]`: after the search, what each slot's text adds to its score in the first ranking."""

    def __init__(
        self, search: TensorSearch, model: Model, width: int, more: dict[str, Any]
    ) -> None:
        settings = search.settings
        _, promised, ending = widths_of(search, width, bool(more))
        # Under a lexicon, the leader may have begun a word that the frames do not end.
        threshold = search.beam()[1] if settings.lexicon is None else LARGEST_WEIGHT
        self.slots = width + promised + ending
        self.attributes = {
            "second_width": promised,
            "third_width": ending,
            "threshold": min(threshold, LARGEST_WEIGHT),
        }
        self._vocabulary, self._options = settings.vocabulary, model.options
        most = len(self._vocabulary)
        self._arguments = search.arguments(1, bool(more)) | more
        self._arguments |= {"beam_width": min(width, most), "promised_width": min(promised, most)}
        margin = max(_HOTWORD_MARGIN, 2 / 3 * (settings.beam_threshold or 0))
        self._arguments["hotword_margin"] = min(margin, LARGEST_WEIGHT)
        self._arguments["blank_penalty"] = model.blank_penalty

    def advise(self, logits: tf.Tensor, notes: tf.Tensor, moves: Moves) -> tuple[tf.Tensor, Any]:
        logits = split_heads(logits, self._options)[0]
        check_classes(self._vocabulary, (None, None, logits.shape[1]))
        # All of a hypothesis's logits go to the CPU, since a bonus can lift any token.
        with on_the_cpu():
            logits = tf.cast(logits, tf.float32)
            if self._options.from_logits is False:
                logits = tf.math.log(logits)
            found = _EXTEND(prefixes=notes, log_probs=logits, **moves._asdict(), **self._arguments)
        return found.next_prefixes, {"choices": found.choices, "terms": found.terms}

    def end(self, notes: tf.Tensor, moves: Moves) -> tuple[tf.Tensor, Any]:
        with on_the_cpu():
            none = tf.zeros([0, len(self._vocabulary)])
            found = _EXTEND(prefixes=notes, log_probs=none, **moves._asdict(), **self._arguments)
            self.last_terms, _, endings = tf.unstack(found.terms[:, :, 0], 3, 2)
        return found.next_prefixes, {"result_keys": found.text_keys, "endings": endings}
