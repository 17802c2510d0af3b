"""`transducer_decode` in stock ops. No size in its loops depends on data, for XLA and LiteRT."""

from typing import Any

import tensorflow as tf

from tf_seqops._arguments import checks
from tf_seqops._stock.floats import is_finite, is_nan
from tf_seqops._transducer import beam, greedy
from tf_seqops._transducer.model import BEAM_CARRY, GREEDY_CARRY, Model
from tf_seqops._transducer.stock_model import StockModel


def transducer_decode(model: Model, width: int, carry: Any) -> tuple[Any, ...]:
    """Returns the fields of `Emitted`."""
    stock = StockModel(model)
    if width == 1:
        steps, scores, carry = greedy.search(stock, *model.begin(1, carry, GREEDY_CARRY))
    else:
        steps, scores, carry = beam.search(stock, width, *model.begin(width, carry, BEAM_CARRY))
    scores = checks.mark(stock.bad, scores)
    tokens, frames = (checks.mark(~is_finite(scores)[:, None], steps[..., i]) for i in (0, 1))
    lengths = checks.mark(is_nan(scores), tf.reduce_sum(tf.cast(tokens >= 0, tf.int32), 1))
    return tokens, lengths, frames, tf.stop_gradient(scores), carry
