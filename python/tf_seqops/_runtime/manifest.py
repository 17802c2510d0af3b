"""Says which TensorFlow a library was built for.

`tools/library.py` runs this file by its path, so it must not import the package.
"""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

NAME = "manifest.json"
STABLE = "stable"
"""The series of the library that serves every TensorFlow."""

# These headers lay out the objects that the library shares with TensorFlow. A vendor's build of the
# same version usually has its own Abseil and Protobuf, and so differs in them.
_ABI_HEADERS = (
    "absl/base/config.h",
    "absl/base/options.h",
    "absl/status/status.h",
    "google/protobuf/runtime_version.h",
    "tensorflow/compiler/tf2xla/xla_op_kernel.h",
    "tensorflow/core/framework/device_base.h",
    "tensorflow/core/framework/op_def_builder.h",
    "tensorflow/core/framework/op_kernel.h",
    "tensorflow/core/framework/shape_inference.h",
    "tensorflow/core/framework/tensor.h",
    "xla/ffi/api/c_api.h",
    "xla/hlo/builder/xla_builder.h",
    "xla/shape.h",
    "xla/stream_executor/stream.h",
)


class Manifest(NamedTuple):
    series: str
    abi: str


def read(path: Path) -> Manifest | None:
    """Returns `None` for a damaged file."""
    try:
        return Manifest(**json.loads(path.read_text()))
    except (OSError, TypeError, ValueError):
        return None


def series_of(version: str) -> str:
    """Returns "2.22" for any 2.22.x. A nightly or a vendor's version is a series of its own."""
    parsed = Version(version)
    return f"{parsed.major}.{parsed.minor}" if str(parsed) == parsed.base_version else str(parsed)


def folder_name(series: str) -> str:
    return series if series == STABLE else f"tensorflow-{series}"


def abi_of(include: Path) -> str:
    """Returns a fingerprint of TensorFlow's include folder. A missing header is a zero byte."""
    digest = hashlib.sha256()
    for header in _ABI_HEADERS:
        try:
            digest.update((include / header).read_bytes())
        except OSError:
            digest.update(b"\0")
    return digest.hexdigest()
