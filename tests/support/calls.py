"""The package's example calls, and arguments for them."""

import numpy as np
import tensorflow as tf

from tests.support.runner import with_gradient
from tf_seqops._runtime.examples import LENGTHS, find_examples
from tf_seqops._runtime.op import OPS

EXAMPLES = find_examples()
OPS_OF = {name: [f"SeqOps>{op}" for op in x.ops.split()] for name, x in EXAMPLES.items()}
# These have no twins, and serve strings, which XLA lacks. So tests/text has their calls.
TEXT_OPS = [name for name in OPS if name.startswith("SeqOps>Text")]
# Only stored graphs hold this one, so it has no example. The fixtures run it.
STORED_OPS = ["SeqOps>CtcAlignWildcards"]

FORWARD = {name: example.call for name, example in EXAMPLES.items()}
DIFFERENTIABLE = {name: FORWARD[name] for name, ops in OPS_OF.items() if "Grad" in ops[-1]}
# Each of these runs some of its ops inside a loop, which cannot be vectorised.
_IN_A_LOOP = {"SeqOps>TransducerSearchRound", "SeqOps>TransducerTile"}
LOOPS = [name for name, ops in OPS_OF.items() if _IN_A_LOOP.intersection(ops)]
CPU_ONLY = [name for name, ops in OPS_OF.items() if OPS[ops[0]].cpu_only]
WITH_LENGTHS = [name for name, example in EXAMPLES.items() if example.arrays[-1] is LENGTHS]
WITH_GRADIENTS = FORWARD | {name: with_gradient(f) for name, f in DIFFERENTIABLE.items()}


def arguments(batch=5, time=8, seed=0):
    """Floats `[B, T, 4]`, integers from 0 to 3 of that shape, and lengths."""
    random = np.random.default_rng(seed)
    return (
        tf.constant(random.normal(size=[batch, time, 4]), tf.float32),
        tf.constant(random.integers(0, 4, [batch, time, 4]), tf.int32),
        tf.constant(random.integers(3, time + 1, batch)),
    )


def arguments_of(name, batch=5, time=8, seed=0):
    """An example's own arguments. Any other call takes those of `arguments`."""
    draw = EXAMPLES[name].arguments if name in EXAMPLES else arguments
    return tuple(draw(batch, time, seed))


def specs_of(name):
    """The batch and the time are unknown."""
    shapes = (
        [x.shape for x in EXAMPLES[name].arrays] if name in EXAMPLES else [("time", 4)] * 2 + [()]
    )
    return [
        tf.TensorSpec([None, *(None if size == "time" else size for size in shape)], x.dtype)
        for shape, x in zip(shapes, arguments_of(name), strict=True)
    ]


def has_time(name):
    """For each argument, whether its axis 1 is the time."""
    return [array.shape[:1] == ("time",) for array in EXAMPLES[name].arrays]


def cast_floats(tensors, dtype):
    return [tf.cast(x, dtype) if x.dtype.is_floating else x for x in tensors]


def swap(tensor):
    return tf.transpose(tensor, [1, 0, 2])


def every_argument(batch=5, time=8):
    """The arguments of all examples, end to end."""
    return [x for name in EXAMPLES for x in arguments_of(name, batch, time)]


def every_spec():
    specs = [spec for name in EXAMPLES for spec in specs_of(name)]
    return [tf.TensorSpec(x.shape, x.dtype, f"input_{i:02}") for i, x in enumerate(specs)]


def every_op(*arguments):
    return every_op_but((), arguments)


def every_op_but(left_out, arguments):
    given = iter(arguments)
    own = {name: [next(given) for _ in example.arrays] for name, example in EXAMPLES.items()}
    results = [WITH_GRADIENTS[name](*x) for name, x in own.items() if name not in left_out]
    return {f"output_{i:02}": value for i, value in enumerate(tf.nest.flatten(results))}


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
    actual, expected = tf.nest.flatten(actual), tf.nest.flatten(expected)
    for a, b in zip(actual, expected, strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, 1e-5, 1e-6)
