"""Runs everything in a mode that TensorFlow cannot leave again, for `every_op/test_modes.py`.

python -m tests.support.modes MODE PATH FOLDER
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.support.everything import METRICS, WITHOUT_A_GRADIENT, everything, total, with_gradient
from tests.support.runner import only_path, raises
from tf_seqops._runtime import use_kernels

v1 = tf.compat.v1


def specs_for(arrays):
    """The batch, of 5, and the time, of 8, are unknown."""
    shapes = ([None if size in (5, 8) else size for size in x.shape] for x in arrays)
    return [tf.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, arrays, strict=True)]


def numpy_promotion(arguments):
    """Yields each call's results, eagerly and in a graph."""
    tf.experimental.numpy.experimental_enable_numpy_behavior(dtype_conversion_mode="all")
    for name, call in everything().items():
        both = with_gradient(name, call)
        for function in both, tf.function(both, specs_for(arguments[name]), autograph=False):
            yield name, [np.asarray(x) for x in function(*map(tf.constant, arguments[name]))]


def tf1(arguments):
    """Yields each call's results from a TF1 graph: in its loop, and in its conditional."""
    v1.disable_v2_behavior()
    # Stock ops take long to trace, so their calls take turns between these.
    wraps = [in_a_loop, in_a_conditional]
    for i, name in enumerate(everything()):
        own = wraps if use_kernels(tf.float32) else [wraps[i % 2]]
        for wrap in [in_a_function] if name in METRICS else own:
            with tf.Graph().as_default(), v1.Session() as session:
                inputs = [v1.placeholder(x.dtype, x.shape) for x in specs_for(arguments[name])]
                call = everything()[name]
                results = wrap(lambda *a, call=call: tf.nest.flatten(call(*a)))(*inputs)
                if name not in WITHOUT_A_GRADIENT:
                    results = [
                        *results,
                        tf.convert_to_tensor(*tf.gradients(total(results), inputs[0])),
                    ]
                session.run(v1.global_variables_initializer())
                yield name, session.run(results, dict(zip(inputs, arguments[name], strict=True)))


def in_a_function(call):
    """A metric has to be updated in one, and says so."""

    def checked(*arguments):
        with raises(RuntimeError, "TF1 graph would never run the update.*in a tf.function"):
            call(*arguments)
        return tf.function(call, autograph=False)(*arguments)

    return checked


def in_a_loop(call):
    def looped(floats, *others):
        with tf.Graph().as_default():  # Only to learn the results' types.
            types = [
                x.dtype
                for x in call(*(v1.placeholder(x.dtype, x.shape) for x in (floats, *others)))
            ]
        start = [tf.zeros([], dtype) for dtype in types]
        _, results = tf.while_loop(
            lambda i, _: i < 2,
            lambda i, _: (i + 1, call(tf.identity(floats), *others)),
            (0, start),
            (tf.TensorShape([]), [tf.TensorShape(None)] * len(start)),
        )
        return results

    return looped


def in_a_conditional(call):
    def chosen(floats, *others):
        branches = lambda: call(floats, *others), lambda: call(floats, *others)
        return tf.nest.flatten(tf.cond(tf.size(floats) > 0, *branches))

    return chosen


if __name__ == "__main__":
    mode, path, folder = sys.argv[1:]
    arguments = pickle.loads(Path(folder, "arguments").read_bytes())
    with only_path(path):
        results = list({"numpy_promotion": numpy_promotion, "tf1": tf1}[mode](arguments))
    Path(folder, "results").write_bytes(pickle.dumps(results))
