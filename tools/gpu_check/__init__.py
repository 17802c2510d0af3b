"""Builds, checks, sanitises and times the CUDA kernels, with no TensorFlow and no Bazel."""

import sys
from pathlib import Path

# A machine with a GPU may have only the source, and no installed `seqops`.
sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))
