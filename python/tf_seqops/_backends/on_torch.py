"""The table for PyTorch."""

from seqops.torch._framework import TORCH
from tf_seqops._backends.over_seqops import table_of

BACKEND = table_of(TORCH, copy=lambda tensor: tensor.view_as(tensor))
