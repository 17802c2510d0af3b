"""Converts and checks the settings of a beam search."""

import math
import numbers
from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks, convert
from tf_seqops._arguments.limits import LARGEST_INDEX
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._beams.slots import Rules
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
) -> tuple[tf.Tensor, Rules, tf.Tensor]:
    """Returns the start tokens, the rules, and `[B]` booleans for the rows that are bad."""
    ngram_size = convert.to_index("no_repeat_ngram_size", no_repeat_ngram_size)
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
        for length in (convert.to_count("min_length", min_length), max_length)
    )
    bad = tf.zeros_like(start_tokens, tf.bool) | (shortest < 0)
    if prompt is not None:
        bad |= _bad_prompts(prompt, longest)
    rules = Rules(ends, prompt, shortest, longest, penalty, bool(keep_finished), ngram_size)
    return start_tokens, rules, bad


def require_vocabulary(rules: Rules, size: tf.Tensor) -> list[tf.Operation]:
    """Requires that the rules name only tokens for which there are logits."""
    ends, reason = rules.end_tokens, (", but step_fn gives ", size, " logits a beam.")
    outside = tf.pad(tf.cast((ends < 0) | (ends >= size), tf.int32), [[0, 1]])
    first = tf.gather(tf.pad(ends, [[0, 1]]), tf.argmax(outside))
    with tf.control_dependencies(
        checks.require(tf.reduce_max(outside) < 1, lambda: ["end_token is ", first, *reason])
    ):
        required = checks.require(size > 0, lambda: ["step_fn gives no logits."])
    if rules.prompt is not None:
        largest = tf.reduce_max(tf.pad(tf.reshape(rules.prompt, [-1]), [[0, 1]]))
        required += checks.require(largest < size, lambda: ["prompt has ", largest, *reason])
    return required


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


def _bad_prompts(prompt: tf.Tensor, max_length: tf.Tensor) -> tf.Tensor:
    after_padding = tf.cumsum(tf.cast(prompt < 0, tf.int32), 1, exclusive=True) > 0
    too_late = tf.cast(tf.range(tf.shape(prompt)[1]), tf.int64) >= max_length
    faults = (
        (prompt < -1, [", but must be a token, or -1 for padding."]),
        (after_padding & (prompt >= 0), [", but follows padding. Pad each row at its end."]),
        (too_late & (prompt >= 0), [", but max_length, which counts the prompt, is ", max_length]),
    )
    first, second, third = (
        checks.bad_rows("prompt", prompt, bad, *reason, axes=("row", "position"))
        for bad, reason in faults
    )
    return first | second | third


def _to_penalty(value: Any) -> tf.Tensor:
    message = "length_penalty must be finite, but is "
    if isinstance(value, numbers.Real):
        checks.require(math.isfinite(value), lambda: [message, value, "."])
        return tf.constant(float(value), tf.float64)
    penalty = convert.to_tensor("length_penalty", value)
    penalty = tf.cast(penalty, floats.sum_type(penalty))
    finite = tf.reduce_all(floats.is_finite(penalty))
    with tf.control_dependencies(checks.require(finite, lambda: [message, penalty, "."])):
        return tf.identity(penalty)
