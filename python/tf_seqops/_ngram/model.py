"""The language model as a `tf.Module`. Pickles name this file."""

import weakref
from typing import Any

import numpy as np
import tensorflow as tf

import seqops
from seqops._ngram.model import table_of
from tf_seqops._runtime.tables import HoldsTables, to_table


class NGramModel(seqops.NGramModel, HoldsTables):
    """A back-off language model over words or tokens, for a `TextDecoder`.

    Make one with `from_arpa`, `from_text` or `load`. It never changes, so decoders and threads can
    share it. `word in model` tells whether it knows a word. It is a `seqops.NGramModel` that is
    also a `tf.Module`, and either kind serves wherever the other does.

    >>> model = tf_seqops.NGramModel.from_text(["the cat sat", "the cat ran", "a dog ran"])
    >>> model.order, model.counts, "cat" in model
    (3, (9, 9, 8), True)
    >>> model.score("the cat ran") > model.score("ran cat the")
    True
    """

    def __init__(self, table: np.ndarray) -> None:
        tf.Module.__init__(self, name="ngram_model")
        seqops.NGramModel.__init__(self, table)
        self._variable = to_table("language_model", table_of(self).cells)


# An export would store a table once for each of its variables. A module keeps its cells alive, so
# their id cannot pass to other cells.
_modules: weakref.WeakValueDictionary[int, NGramModel] = weakref.WeakValueDictionary()


def as_module(model: seqops.NGramModel) -> NGramModel:
    """Returns a model of either kind as a `tf.Module`, which shares its table."""
    if isinstance(model, NGramModel):
        return model
    cells = table_of(model).cells
    return _modules.get(id(cells)) or _modules.setdefault(id(cells), NGramModel(cells))


def variable_of(model: NGramModel) -> Any:
    """Returns the table as the ops of text take it."""
    return model._variable  # noqa: SLF001
