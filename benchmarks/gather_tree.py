"""gather_tree beside the compiled kernel of TensorFlow Addons."""

import functools
import tempfile

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.environments import python_with_addons
from benchmarks.remote import Remote
from benchmarks.report import Figures
from tools import shapes
from tools.timing import race


def gather_tree() -> Figures:
    arguments = map(tf.constant, shapes.tree_batch(shapes.TREE))
    ours = functools.partial(
        tf.function(lambda x, y, n, end: tf_seqops.gather_tree(x, y, n, end)), *arguments
    )
    with tempfile.NamedTemporaryFile(suffix=".npy") as expected:
        np.save(expected.name, ours())
        addons = Remote("addons", expected.name, python=python_with_addons())
        seconds = race({"ours": ours, "addons": addons})
        addons.close()
    return {"shape": str(list(shapes.TREE)), "ratio": f"{seconds['addons'] / seconds['ours']:.1f}"}
