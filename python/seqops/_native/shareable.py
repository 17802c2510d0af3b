"""Memory that TensorFlow can use as a tensor's, so that a large table exists only once."""

import math
from collections.abc import Sequence

import numpy as np

_ALIGNMENT = 64


def is_shareable(array: np.ndarray) -> bool:
    return array.flags.carray and array.ctypes.data % _ALIGNMENT == 0


def empty_shareable(shape: Sequence[int], dtype: str) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
