"""The kernels under PyTorch, on the CPU and on CUDA."""

import torch

from seqops._arguments import require_version

require_version("PyTorch", torch.__version__, (2, 6))

from seqops._ops import beams, ctc, joint, pooling, transducer
from seqops.torch._ctc import CTCLoss, ctc_loss
from seqops.torch._framework import TORCH
from seqops.torch._rnnt import rnnt_loss

ctc_greedy_decode = TORCH.bind(ctc.ctc_greedy_decode)
ctc_align = TORCH.bind(ctc.ctc_align)
transducer_loss = TORCH.bind(transducer.transducer_loss)
transducer_joint_loss = TORCH.bind(joint.transducer_joint_loss)
transducer_simple_loss = TORCH.bind(transducer.transducer_simple_loss)
masked_mean = TORCH.bind(pooling.masked_mean)
gather_tree = TORCH.bind(beams.gather_tree)

# The reference lists the names in this order.
__all__ = [  # noqa: RUF022
    "ctc_loss", "CTCLoss", "ctc_greedy_decode", "ctc_align",
    "rnnt_loss", "transducer_loss", "transducer_joint_loss", "transducer_simple_loss",
    "masked_mean", "gather_tree",
]  # fmt: skip
