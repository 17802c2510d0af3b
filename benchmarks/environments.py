"""Pythons for the peers that need other versions of TensorFlow or PyTorch than `.venv` has."""

import subprocess
import sys
from pathlib import Path

from tools import toolchain


def _python_with(name: str, version: str, *packages: str) -> Path:
    def install(folder: Path) -> None:
        python = toolchain.provide([f"python {version}.*"]) / "bin" / "python"
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        uv = sys.executable, "-m", "uv", "pip", "install", "--quiet", "--system-certs"
        subprocess.run([*uv, "--python", folder / "bin" / "python", *packages], check=True)

    return toolchain.cached(name, install) / "bin" / "python"


def python_with_addons() -> Path:
    """Addons' kernel loads only under this Python and TensorFlow."""
    return _python_with("addons", "3.11", "tensorflow==2.15.1", "tensorflow-addons==0.23.0")


def python_with_torchaudio() -> Path:
    return _python_with("torchaudio", "3.12", "torch==2.9.1", "torchaudio==2.9.1", "numpy")


def python_with_tensorflow_asr() -> Path:
    return _python_with("tensorflow-asr", "3.12", "tensorflowasr==3.1.1", "keras==3.15.*")
