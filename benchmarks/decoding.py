"""CTC beam search beside TensorFlow's, and forced alignment."""

import functools

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.report import Figures, milliseconds, table
from tools import shapes
from tools.timing import peak_megabytes, race

_WIDTH = 16


def _compare(name: str, batch: shapes.CtcBatch) -> list[object]:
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
    time, rows, classes = batch.logits.shape
    ratio = f"{seconds['theirs'] / seconds['ours']:.0f}"
    return [name, rows, time, classes, *map(milliseconds, seconds.values()), ratio]


def beam_search_and_alignment() -> Figures:
    # Small, because TensorFlow takes milliseconds for a frame of this many classes.
    pieces = shapes.ctc_batch(shapes.CtcShape(4, 100, 1024, 20))
    batches = {
        "A speech model's": shapes.real_speech(),
        "Random": pieces,
        "Confident": shapes.confident(pieces),
    }
    rows = [_compare(name, batch) for name, batch in batches.items() if batch]
    align = tf.function(lambda x, y, *lengths: tf_seqops.ctc_align(y, x, *lengths))
    short, hour = (
        functools.partial(align, *map(tf.constant, shapes.ctc_batch(shape)))
        for shape in (shapes.CTC["Speech, characters"], shapes.AN_HOUR)
    )
    seconds = race({"short": short, "hour": hour}, rounds=3)
    return {
        "search": table(["Logits", *"BTC", "Ours, ms", "TensorFlow, ms", "Ratio"], rows),
        "align": milliseconds(seconds["short"]),
        "hour": f"{seconds['hour']:.1f} s and {peak_megabytes(hour):.0f} MB",
    }
