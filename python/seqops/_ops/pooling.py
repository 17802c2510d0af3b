"""Masked mean-pooling."""

from typing import Any

from seqops._arguments import to_index
from seqops._ops import convert
from seqops._ops.framework import Array, Framework

MASK_AND_LENGTHS = "Give mask or lengths, not both."


def masked_mean(
    framework: Framework,
    inputs: Any,
    mask: Any = None,
    *,
    lengths: Any = None,
    axis: int = 1,
    keepdims: bool = False,
) -> Array:
    """Returns the mean over `axis` of the steps that a `[B, steps]` mask or `[B]` lengths keep.

    The arguments and results are those of `tf_seqops.masked_mean`.
    """
    if mask is not None and lengths is not None:
        raise ValueError(MASK_AND_LENGTHS)
    inputs, xp = convert.to_floats(framework, "inputs", inputs), framework.xp
    if mask is not None:
        mask = framework.to_array("mask", mask, inputs)
        if mask.dtype in (xp.int8, xp.int16, xp.uint8, xp.uint16, xp.uint32, xp.uint64):
            mask = framework.cast(mask, xp.bool)
    return framework.call(
        "MaskedMean",
        inputs=inputs,
        mask=mask,
        lengths=convert.to_lengths(framework, "lengths", lengths, inputs),
        axis=to_index("axis", axis),
        keepdims=bool(keepdims),
    )
