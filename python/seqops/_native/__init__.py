"""The loader, the one binding to C, and the limits. The library loads at its first use."""

from seqops._native import limits
from seqops._native.arrays import ATTRIBUTE_TYPES, BFloat16, Spec
from seqops._native.c_api import Call, Functions
from seqops._native.library import functions
from seqops._native.op import Op
from seqops._native.plan import Plan
from seqops._native.symbols import symbolic_outputs

__all__ = [
    "ATTRIBUTE_TYPES",
    "BFloat16",
    "Call",
    "Functions",
    "Op",
    "Plan",
    "Spec",
    "functions",
    "limits",
    "symbolic_outputs",
]
