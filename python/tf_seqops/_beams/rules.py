"""Converts and checks the settings of a beam search."""

import math
import numbers
from typing import Any

import tensorflow as tf

from seqops._native.limits import LARGEST_INDEX
from tf_seqops._arguments import checks, convert, scalars
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._beams.slots import PENALTY_ERROR, Rules
from tf_seqops._stock import floats


def to_rules(
    start_tokens: Any,
    end_token: Any,
    prompt: Any,
    min_length: Any,
    max_length: int | tf.Tensor,
    length_penalty: Any,
    keep_finished: bool,
    no_repeat_ngram_size: Any,
) -> tuple[tf.Tensor, Rules]:
    """Returns the start tokens and the rules. `results.py` checks the values of their tensors."""
    ngram_size = scalars.to_index("no_repeat_ngram_size", no_repeat_ngram_size)
    if not 0 <= ngram_size <= LARGEST_INDEX:
        raise ValueError(
            f"no_repeat_ngram_size is {ngram_size}, but must be from 0 to {LARGEST_INDEX}."
        )
    start_tokens, ends, prompt, penalty = conform(
        Argument("start_tokens", convert.to_ints("start_tokens", start_tokens)),
        Argument("end_token", _to_end_tokens(end_token), ("end tokens",)),
        Argument("prompt", _to_prompt(prompt), ("batch", "prompt")),
        Argument("length_penalty", _to_penalty(length_penalty), ()),
    )
    shortest, longest = (
        tf.cast(length, tf.int64)
        for length in (scalars.to_count("min_length", min_length), max_length)
    )
    rules = Rules(ends, prompt, shortest, longest, penalty, bool(keep_finished), ngram_size)
    return start_tokens, rules


def _to_end_tokens(value: Any) -> tf.Tensor:
    if value is None:
        return tf.zeros([0], tf.int64)
    tokens = tf.cast(convert.to_ints("end_token", value), tf.int64)
    if (tokens.shape.rank or 0) > 1:
        raise ValueError(f"end_token must be a scalar or a list, but has shape {tokens.shape}.")
    return tf.reshape(tokens, [-1])


def _to_prompt(value: Any) -> tf.Tensor | None:
    if isinstance(value, tf.RaggedTensor):
        return value.with_flat_values(_to_prompt(value.flat_values)).to_tensor(-1)
    return None if value is None else tf.cast(convert.to_ints("prompt", value), tf.int64)


def _to_penalty(value: Any) -> tf.Tensor:
    if isinstance(value, numbers.Real):
        checks.require(math.isfinite(value), lambda: [PENALTY_ERROR, value, "."])
        return tf.constant(float(value), tf.float64)
    penalty = convert.to_tensor("length_penalty", value)
    return tf.cast(penalty, floats.sum_type(penalty))
