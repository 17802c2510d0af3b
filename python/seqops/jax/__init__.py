"""The kernels under JAX, on the CPU and on CUDA."""

import jax

from seqops._arguments import require_version

require_version("JAX", jax.__version__, (0, 8))

from seqops._ops import beams, ctc, joint, pooling, transducer
from seqops.jax._framework import JAX
from seqops.jax._optax import ctc_loss

ctc_greedy_decode = JAX.bind(ctc.ctc_greedy_decode)
ctc_align = JAX.bind(ctc.ctc_align)
transducer_loss = JAX.bind(transducer.transducer_loss)
transducer_joint_loss = JAX.bind(joint.transducer_joint_loss)
transducer_simple_loss = JAX.bind(transducer.transducer_simple_loss)
masked_mean = JAX.bind(pooling.masked_mean)
gather_tree = JAX.bind(beams.gather_tree)

# The reference lists the names in this order.
__all__ = [  # noqa: RUF022
    "ctc_loss", "ctc_greedy_decode", "ctc_align",
    "transducer_loss", "transducer_joint_loss", "transducer_simple_loss",
    "masked_mean", "gather_tree",
]  # fmt: skip
