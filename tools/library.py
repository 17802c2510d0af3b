"""Puts a built library where the loader looks for it.

Run as a program, it copies the libraries that Bazel built into the source tree.
"""

import json
import runpy
import shutil
from pathlib import Path

from tools import tensorflows

_ROOT = Path(__file__).resolve().parent.parent
_PACKAGE = _ROOT / "python" / "tf_seqops"
FULL = _ROOT / "bazel-bin" / "tf_ops" / "libseqops.so"
STABLE = FULL.with_name("libseqops_stable.so")
NEUTRAL = FULL.with_name("libseqops_neutral.so")


def place(library: Path, folder: Path) -> None:
    """Copies a library with its checksum."""
    rules = runpy.run_path(str(_ROOT / "python" / "seqops" / "_native" / "checksum.py"))
    folder.mkdir(parents=True, exist_ok=True)
    # A rename leaves the old file intact for processes that have it loaded.
    shutil.copyfile(library, folder / "new").replace(folder / rules["LIBRARY"])
    rules["seal"](folder)


def install(library: Path, tensorflow: Path | None, destination: Path) -> None:
    """Copies a library with its manifest. `tensorflow` is the one that a full library is for."""
    # The file is run by its path, since importing the package would import TensorFlow.
    rules = runpy.run_path(str(_PACKAGE / "_runtime" / "manifest.py"))
    series, abi = rules["STABLE"], ""
    if tensorflow is not None:
        series = rules["series_of"](tensorflows.version_of(tensorflow))
        abi = rules["abi_of"](tensorflow / "include")
    manifest = rules["Manifest"](series, abi)
    folder = destination / rules["folder_name"](series)
    place(library, folder)
    (folder / rules["NAME"]).write_text(json.dumps(manifest._asdict()))


if __name__ == "__main__":
    place(NEUTRAL, _ROOT / "python" / "seqops" / "lib")
    install(FULL, tensorflows.installed(), _PACKAGE / "lib")
    install(STABLE, None, _PACKAGE / "lib")
