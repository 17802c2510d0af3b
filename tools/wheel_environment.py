"""A clean environment in which to install the wheel, and the checks that run in each."""

import dataclasses
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tf_seqops._runtime.examples import Example, find_examples
from tools import toolchain

ROOT = Path(__file__).resolve().parent.parent
PYTEST = "-m", "pytest", "-q", "-p", "no:cacheprovider"
XLA_CALL = """
import tensorflow as tf, tf_seqops
loss = tf.function(lambda x: tf_seqops.ctc_loss([[1]], x, None, None), jit_compile=True)
assert abs(loss(tf.zeros([2, 1, 3]))[0] - 1.098612) < 1e-5
hlo = loss.experimental_get_compiler_ir(tf.zeros([2, 1, 3]))("hlo")
assert ('target="seqops' in hlo) == (tf_seqops.runtime_info()["library"] == "full")
import keras, sys
print("Python", sys.version.split()[0], "TensorFlow", tf.__version__, "Keras", keras.__version__)
"""


def tests_of(example: Example) -> list[Path]:
    """Returns a family's own tests, such as tests/ctc/test_loss*.py for _ctc/loss_portable.py."""
    family = example.call.__module__.split(".")[1]
    twins = (ROOT / "python" / "tf_seqops" / family).glob("*_portable.py")
    patterns = (f"test_{twin.stem.removesuffix('_portable')}*.py" for twin in twins)
    folder = ROOT / "tests" / family.removeprefix("_")
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def core_tests(keras_3: bool = True) -> list[Path]:
    """Returns the tests that run in each environment: every op's own, and the Keras classes'."""
    names = "layers", "loss", "metrics", "masks"
    keras = [ROOT / "tests" / "keras" / f"test_{name}.py" for name in names if keras_3]
    return [*sorted({file for x in find_examples().values() for file in tests_of(x)}), *keras]


def assert_self_check_passed(text: str, library: str) -> None:
    """Requires that `python -m tf_seqops` has passed every op in each of its types and modes."""
    assert f"library: {library}" in text, text
    for name, example in find_examples().items():
        dtypes = "int32 int64" if example.arrays[0].integers else "float32 float16 bfloat16"
        modes = ["graph", *["xla"] * (library == "full")]
        for dtype, mode in itertools.product(dtypes.split(), modes):
            assert re.search(rf"^{name} +{dtype} .* {mode} +ok$", text, re.MULTILINE), text
    assert len(re.findall("^text .* ok$", text, re.MULTILINE)) == 3, text


@dataclasses.dataclass
class Environment:
    """A virtual environment outside the checkout."""

    folder: Path
    quick: bool
    """Whether to leave out the example, and the core tests that trace or compile."""
    variables: dict[str, str] = dataclasses.field(default_factory=dict)

    def create(self, python: Path) -> None:
        subprocess.run([python, "-m", "venv", "--without-pip", self.folder], check=True)

    def run(self, *command: str | Path, **variables: str) -> str:
        # uv installs no bytecode, so without Python's own, each import would compile TensorFlow.
        unwanted = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"
        clean = {name: value for name, value in os.environ.items() if name not in unwanted}
        process = subprocess.run(
            command,
            cwd=self.folder,
            env=clean | self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert process.returncode == 0, f"{command} failed:\n{process.stdout[-8000:]}"
        return process.stdout

    def python(self, *arguments: str | Path, **variables: str) -> str:
        return self.run(self.folder / "bin" / "python", *arguments, **variables)

    def install(self, *arguments: str | Path) -> None:
        """With uv, which takes a fraction of pip's time."""
        uv = sys.executable, "-m", "uv", "pip", "install", "--system-certs"
        self.run(*uv, *self._install_target(), *arguments)

    def install_with_pip(self, requirement: str) -> None:
        self.run(sys.executable, "-m", "pip", *self._install_target(), "install", requirement)

    def _install_target(self) -> list[str | Path]:
        return ["--python", self.folder / "bin" / "python"]

    def check(self, library: str = "full", tests: bool = True) -> str:
        """Runs the self-check, an XLA call and the core tests. Returns the versions."""
        text = self.python("-m", "tf_seqops")
        assert f"cuda: {library == 'full'}" in text, text
        assert not re.search("RuntimeWarning: .*tf-seqops", text), text
        assert_self_check_passed(text, library)
        versions = self.versions()
        if not tests:
            return versions
        self.install("outlines-core", "pytest")
        keras_3 = "Keras 2." not in versions
        chosen = "kernel and not 4000" + " and not xla" * (self.quick or library == "stable")
        texts = [
            ROOT / "tests" / "text" / f"test_{name}.py" for name in ("decoder", "stream", "serving")
        ]
        outputs = [
            self.python(*PYTEST, "-k", chosen, *core_tests(keras_3)),
            self.python(*PYTEST, *texts[: 2 + keras_3], "-m", "not (slow or large)"),
        ]
        if not keras_3:
            keras_2 = ROOT / "tests" / "keras" / "test_keras2.py"
            outputs.append(self.python(*PYTEST, keras_2, "-k", "one_import or the_functions"))
        passed = sum(int(re.findall(r"(\d+) passed", output)[-1]) for output in outputs)
        return f"{versions} and {passed} tests"

    def versions(self) -> str:
        """Runs an XLA call, and returns the versions."""
        lines = self.python("-c", XLA_CALL).splitlines()
        return next(line for line in lines if line.startswith("Python"))


class EmulatedArm(Environment):
    """Its Python is one for aarch64, which a script runs under qemu."""

    def create(self, python: Path) -> None:
        qemu = toolchain.provide(["qemu-execve-aarch64 ==10.2.2", "sysroot_linux-aarch64 ==2.28"])
        prefix = toolchain.provide(["python 3.10.*", "libstdcxx"], "linux-aarch64")
        sysroot = qemu / "aarch64-conda-linux-gnu" / "sysroot"
        script = self.folder / "bin" / "python"
        script.parent.mkdir()
        # With the script as its name, Python also starts other processes through it.
        command = [
            qemu / "bin" / "qemu-execve-aarch64",
            "-L",
            sysroot,
            "-cpu",
            "neoverse-n1",
            "-0",
            script,
        ]
        command += ["-E", f"LD_LIBRARY_PATH={prefix / 'lib'}", prefix / "bin" / "python"]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        script.chmod(0o755)
        self.variables |= {"PYTHONHOME": str(prefix), "PYTHONPATH": str(self.folder / "packages")}

    def install(self, *arguments: str | Path) -> None:
        """uv runs on this machine's own Python."""
        emulated, self.variables = self.variables, {}
        super().install(*arguments)
        self.variables = emulated

    def _install_target(self) -> list[str | Path]:
        machine = ["--python-platform=aarch64-manylinux_2_28", "--python-version=3.10"]
        return [*machine, "--only-binary=:all:", "--target", self.folder / "packages"]
