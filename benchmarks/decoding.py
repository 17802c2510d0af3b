"""CTC beam search beside TensorFlow's, and forced alignment."""

import functools

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.report import NO_DATA, Figures, milliseconds, span
from tools import shapes
from tools.timing import peak_megabytes, race

_WIDTH = 16


def _gain(batch: shapes.CtcBatch) -> float:
    lengths = tf.constant(batch.logit_length)
    ours = functools.partial(
        tf.function(lambda x, n: tf_seqops.ctc_beam_search_decode(x, n, beam_width=_WIDTH)),
        tf.constant(batch.logits),
        lengths,
    )
    theirs = functools.partial(
        tf.function(lambda x, n: tf.nn.ctc_beam_search_decoder(x, n, _WIDTH)),
        tf.constant(np.roll(batch.logits, -1, 2)),  # It wants the blank last.
        lengths,
    )
    # TensorFlow sums in float32, so where prefixes score nearly alike it keeps other ones.
    np.testing.assert_allclose(theirs()[1], ours().log_probs, 2e-3, 1e-3)
    seconds = race({"ours": ours, "theirs": theirs}, rounds=3)
    return seconds["theirs"] / seconds["ours"]


def beam_search_and_alignment() -> Figures:
    # Small, because TensorFlow takes milliseconds for a frame of this many classes.
    pieces = shapes.ctc_batch(shapes.CtcShape(4, 100, 1024, 20))
    speech = shapes.real_speech()
    align = tf.function(lambda x, y, *lengths: tf_seqops.ctc_align(y, x, *lengths))
    short, hour = (
        functools.partial(align, *map(tf.constant, shapes.ctc_batch(shape)))
        for shape in (shapes.CTC["Speech, characters"], shapes.AN_HOUR)
    )
    seconds = race({"short": short, "hour": hour}, rounds=3)
    return {
        "speech": f"{_gain(speech):.0f}" if speech else NO_DATA,
        "pieces": span(map(_gain, [pieces, shapes.confident(pieces)]), 0),
        "align": milliseconds(seconds["short"]),
        "hour": f"{seconds['hour']:.1f} s and {peak_megabytes(hour):.0f} MB",
    }
