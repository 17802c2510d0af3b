"""The error rates of strings."""

from typing import Any

import tensorflow as tf

from seqops._text.error_rate import check_unit
from seqops._vocabulary.texts import WHITE_SPACE
from tf_seqops._arguments import convert
from tf_seqops._arguments.shapes import Argument, conform
from tf_seqops._edit_distance.edit_distance import edit_distance
from tf_seqops._runtime import public
from tf_seqops._vocabulary.normal_forms import to_nfc
from tf_seqops._vocabulary.texts import escape

_OTHER_SPACE = f"[{escape(''.join(sorted(WHITE_SPACE - {' '})))}]"
_SPACE = f"(?: |{_OTHER_SPACE})"


@public
def error_rate(hypotheses: Any, references: Any, *, unit: str = "word") -> tf.Tensor:
    """Returns the errors of all texts over the size of all references, as jiwer's `wer` does.

    >>> tf_seqops.error_rate(["the cot sat", "a"], ["the cat sat", "a"]).numpy().item()
    0.25

    Case and punctuation count. Unlike in jiwer, Unicode's normal form does not, and a line break
    or other white space is one space. With no word in any reference, it is the number of errors.

    Args:
        hypotheses: `[B]` strings, or one.
        references: Their true texts.
        unit: "word", or "character" for jiwer's `cer`, which also counts the spaces between words.

    Returns:
        A float64 scalar.
    """
    check_unit(unit)
    with tf.device("CPU:0"):
        sides = conform(_to_side("hypotheses", hypotheses), _to_side("references", references))
        texts = tf.strings.regex_replace(tf.concat(sides, 0), f"^{_SPACE}+|{_SPACE}+$", "")
        texts = tf.strings.regex_replace(texts, f"{_SPACE}*{_OTHER_SPACE}{_SPACE}*", " ")
        tokens = to_nfc(tf.strings.unicode_decode(texts, "UTF-8", errors="strict"))
        if unit == "word":
            words = tf.strings.split(tf.strings.unicode_encode(tokens, "UTF-8"))
            tokens = words.with_values(tf.unique(words.values).idx)
        rows = tf.size(sides[0])
        errors = tf.reduce_sum(tf.cast(edit_distance(tokens[:rows], tokens[rows:]), tf.float64))
        return errors / tf.maximum(tf.cast(tf.size(tokens[rows:].values), tf.float64), 1)


def _to_side(name: str, value: Any) -> Argument:
    texts = convert.to_strings(name, value)
    return Argument(name, texts[None] if texts.shape.rank == 0 else texts)
