"""Searches a transducer under a decoder's language model, lexicon, pattern and hotwords."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_WEIGHT
from seqops._text.search import punctuation_argument
from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.masks import frame_mask_of
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._ctc.ragged_logits import has_rows_of_their_own, padded
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._stock import floats
from tf_seqops._stock.axes import length_mask, merge_first_axes, size_of, take
from tf_seqops._text.guide import TextGuide
from tf_seqops._text.hotwords import call_arguments
from tf_seqops._text.search import TensorSearch
from tf_seqops._text.transcripts import Transcripts, transcripts_of
from tf_seqops._transducer import search as rounds
from tf_seqops._transducer.model import Model
from tf_seqops._transducer.options import Options
from tf_seqops._vocabulary.texts import spell, strings_of


@dataclasses.dataclass(frozen=True)
class Transducer:
    """The user's model, and the settings of its search."""

    predict_fn: Callable[..., Any]
    join_fn: Callable[..., Any]
    initial_state: Callable[[Any], Any]
    options: Options
    width: int
    blank_penalty: float
    max_tokens_per_frame: int

    def on(self, encoded: Any, encoded_length: Any) -> Model:
        """Returns the model with these frames. Without lengths, their Keras mask applies."""
        if has_rows_of_their_own(encoded, time_major=False):
            encoded, encoded_length = padded(encoded, encoded_length)
        mask = frame_mask_of(encoded) if encoded_length is None else None
        lengths = encoded_length if mask is None else _lengths_of(mask)
        frames = convert.to_floats("encoded", encoded)
        (frames,) = conform(Argument("encoded", frames, ("batch", "time", "features")))
        return Model(
            frames,
            lengths,
            self.predict_fn,
            self.join_fn,
            self.initial_state(size_of(frames, 0)),
            self.options,
            self.max_tokens_per_frame,
            self.blank_penalty,
        )


def read(search: TensorSearch, model: Model, width: int, hotwords: Any) -> Transcripts:
    """Returns each row's best text, with its words."""
    found = _search(search, model, width, hotwords)
    with on_the_cpu():
        _, starts, ends, bits = tf.unstack(take(found.all_steps, found.best), 4, 1)
        spelt = spell(
            found.tokens,
            search.pieces,
            token_starts=starts,
            token_ends=tf.minimum(ends, tf.expand_dims(found.elapsed, 1)),
            token_probabilities=tf.bitcast(bits, tf.float32),
            **wording_of(search),
        )
        return transcripts_of(spelt, found.best_scores)


def n_best(
    search: TensorSearch, model: Model, width: int, hotwords: Any, top_paths: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's best texts and their scores."""
    if not 1 <= top_paths <= width:
        raise ValueError(f"top_paths is {top_paths}, but must be from 1 to beam_width, {width}.")
    found = _search(search, model, width, hotwords)
    with on_the_cpu():
        scores, slots = tf.math.top_k(found.results, top_paths)
        is_text = scores > -LARGEST_WEIGHT / 2
        tokens = tf.gather(found.all_steps[:, :, 0], slots, batch_dims=1)
        tokens = merge_first_axes(checks.mark(~is_text[:, :, None], tokens))
        spelt = spell(tokens, search.pieces, finds_words=False)
        texts = tf.reshape(strings_of(spelt.text_codes, spelt.text_offsets), [-1, top_paths])
        texts.set_shape(scores.shape)
        is_missing = ~(is_text | floats.is_nan(scores))
        return texts, floats.infinity_where(is_missing, tf.cast(scores, tf.float32), -1)


def wording_of(search: TensorSearch) -> dict[str, Any]:
    """Returns the arguments by which an op cuts tokens into timed words."""
    rules = {"splits": search.plain.splits, "class_is_word": search.pieces.class_is_word}
    return rules | punctuation_argument(search.plain.marks)


def _search(search: TensorSearch, model: Model, width: int, hotwords: Any) -> Any:
    with on_the_cpu():
        more = {} if hotwords is None else call_arguments(hotwords)
    guide = TextGuide(search, model, width, more)
    return rounds.search(model, guide.slots, None, guide)[0]


def _lengths_of(mask: tf.Tensor) -> tf.Tensor:
    lengths = tf.math.count_nonzero(mask, 1)
    is_padding = tf.reduce_all(tf.equal(mask, length_mask(lengths, tf.shape(mask, tf.int64)[1])))
    reason = "The Keras mask of encoded must hide only the last frames of a row."
    with tf.control_dependencies(checks.require(is_padding, lambda: [reason])):
        return tf.identity(lengths)
