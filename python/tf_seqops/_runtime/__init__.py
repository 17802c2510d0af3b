"""TensorFlow's library, and the choice of path. An op's module needs these names."""

from tf_seqops._runtime.dispatch import public, use_kernels
from tf_seqops._runtime.interruption import interruptibly
from tf_seqops._runtime.op import CALLER, Op, shared_gradient
from tf_seqops._runtime.vectorize import Batching

__all__ = ["CALLER", "Batching", "Op", "interruptibly", "public", "shared_gradient", "use_kernels"]
