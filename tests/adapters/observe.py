"""Notes all that a user could tell a library by, for `test_stable.py` to compare.

As a program, it loads the SavedModel in its first argument, and writes one to its second.
"""

import hashlib
import json
import re
import sys

import numpy as np
import pytest
import tensorflow as tf

import tf_seqops
from tests.every_op.test_promises import definitions
from tests.support import calls
from tests.support.frozen import text_results
from tests.text.support import LETTERS, SENTENCES, doubtful
from tf_seqops._runtime.library import ops
from tf_seqops._runtime.op import OPS

MEAN, DECODE = OPS["SeqOps>MaskedMean"], OPS["SeqOps>CtcGreedyDecode"]


def digest(results):
    arrays = [np.asarray(x) for x in tf.nest.flatten(results)]
    return hashlib.sha256(
        repr([(x.shape, x.dtype, x.tolist()) for x in arrays]).encode()
    ).hexdigest()


def static_shapes(function, specs):
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    ours = [op for op in concrete.graph.get_operations() if op.type.startswith("SeqOps>")]
    assert ours
    return [(op.type, [str(x.shape) for x in op.outputs]) for op in ours]


def error_of(call):
    with pytest.raises((ValueError, tf.errors.OpError)) as caught:
        call()
    # TensorFlow adds the node to a message, and the memory limit may differ between processes.
    message = re.split(r" for '|, but this process", str(caught.value))[0]
    return type(caught.value).__name__, re.sub(r"\{\{.*?\}\}", "", message)


def errors():
    x, lengths = tf.zeros([2, 3, 4]), tf.constant([1, 9])
    eager = [
        lambda: tf_seqops.masked_mean(x, lengths=lengths),
        lambda: ops.seq_ops_masked_mean(x, [], [lengths, lengths]),
        lambda: ops.seq_ops_masked_mean(x, [], [lengths[:1]]),
        lambda: ops.seq_ops_masked_mean(tf.zeros([2**23, 0, 2**23]), [], []),
    ]
    traced = [
        lambda: MEAN(inputs=x, axis=7),
        lambda: DECODE(logits=x, logit_length=lengths),
    ]
    return list(map(error_of, eager + [tf.function(f, autograph=False) for f in traced]))


def save(folder):
    module = tf.Module()
    module.serve = tf.function(calls.every_op, calls.every_spec(), autograph=False)
    tf.saved_model.save(module, folder)


def everything(saved_model):
    arguments = calls.every_argument(5, 300)
    found = {"library": tf_seqops.runtime_info()["library"], "definitions": definitions()}
    for dtype in tf.float32, tf.float16, tf.bfloat16:
        found[dtype.name] = digest(calls.every_op(*calls.cast_floats(arguments, dtype)))
    found["empty"] = digest(calls.every_op(*calls.every_argument(0, 3)))
    found["known shapes"] = static_shapes(calls.every_op, arguments)
    found["unknown shapes"] = static_shapes(calls.every_op, calls.every_spec())
    found["unknown rank"] = static_shapes(lambda x: MEAN(inputs=x), [tf.TensorSpec(None)])
    tf.debugging.enable_check_numerics()
    try:
        checked = tf.function(tf_seqops.masked_mean).get_concrete_function(
            tf.TensorSpec([None, 2, 3])
        )
        found["checked"] = str(checked.output_shapes)
    finally:
        tf.debugging.disable_check_numerics()
    found["errors"] = errors()

    decoder = tf_seqops.TextDecoder(
        LETTERS, language_model=tf_seqops.NGramModel.from_text(SENTENCES)
    )
    found["text"] = digest(
        tf.function(text_results, autograph=False)(decoder, doubtful("a cot", "a cat"))
    )
    compiled = tf.function(tf_seqops.masked_mean, jit_compile=True)(tf.constant([[1.0, 4.0]]))
    found["compiled"] = digest(compiled)
    loaded = tf.saved_model.load(saved_model)
    found["loaded"] = digest(loaded.serve(*arguments))
    outputs = loaded.serve.concrete_functions[0].outputs
    found["loaded shapes"] = [str(x.shape) for x in outputs]
    return found


if __name__ == "__main__":
    save(sys.argv[2])
    print(json.dumps(everything(sys.argv[1])))
