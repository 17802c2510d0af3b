"""gather_tree beside the compiled kernel of TensorFlow Addons."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import tf_seqops
from benchmarks.remote import Remote
from benchmarks.report import Figures
from tools import shapes, toolchain
from tools.timing import race


def _install_addons(folder: Path) -> None:
    """Addons' kernel loads only under this Python and TensorFlow."""
    subprocess.run(
        [toolchain.provide(["python 3.11.*"]) / "bin" / "python", "-m", "venv", folder], check=True
    )
    packages = "tensorflow==2.15.1", "tensorflow-addons==0.23.0"
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", *packages], check=True)


def python_with_addons() -> Path:
    return toolchain.cached("addons", _install_addons) / "bin" / "python"


def gather_tree() -> Figures:
    arguments = map(tf.constant, shapes.tree_batch(shapes.TREE))
    ours = functools.partial(
        tf.function(lambda x, y, n, end: tf_seqops.gather_tree(x, y, n, end)), *arguments
    )
    with tempfile.NamedTemporaryFile(suffix=".npy") as expected:
        np.save(expected.name, ours())
        addons = Remote("addons", expected.name, python=python_with_addons())
        seconds = race({"ours": ours, "addons": addons})
        addons.close()
    return {"shape": str(list(shapes.TREE)), "ratio": f"{seconds['addons'] / seconds['ours']:.1f}"}
