"""Audits either wheel, then installs it into clean environments and tests it in each."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import other_wheels, pins, tensorflows, toolchain
from tools.audit_wheel import audit, is_light
from tools.wheel_environment import PYTEST, ROOT, XLA_CALL, EmulatedArm, Environment

_OLDEST_KERAS = "3.10"
_NEIGHBOURS = """
import {}
assert torch.ones(2).sum() == 2 and jax.jit(jax.numpy.sum)(jax.numpy.ones(2)) == 2
assert tf_seqops.runtime_info()["native"]
"""
_INSTALLED = "from importlib import metadata; print([x.name for x in metadata.distributions()])"


def _run_examples(environment: Environment) -> None:
    environment.install("matplotlib", "scikit-learn")
    for script, most in ("read_digits.py", 5), ("stream_digits.py", 3):
        text = environment.python(ROOT / "examples" / script)
        rate = re.search(r"unseen images.*: ([\d.]+)%", text)
        assert rate, text[-2000:]
        assert float(rate[1]) < most, rate[0]


def _newest(environment: Environment, wheel: Path) -> str:
    environment.install(wheel)
    if environment.quick:  # `make test` has run the core tests on this library.
        return environment.check(tests=False)
    _run_examples(environment)
    return environment.check()


def _version(version: str, *others: str) -> Callable[[Environment, Path], str]:
    def check(environment: Environment, wheel: Path) -> str:
        environment.install(f"tensorflow=={version}", *others)
        environment.install(wheel)
        versions = environment.check("full" if version in tensorflows.VERSIONS else "stable")
        assert f"TensorFlow {version} " in versions, f"The install changed TensorFlow: {versions}"
        return versions

    return check


def _stable(environment: Environment, wheel: Path) -> str:
    environment.install(wheel)
    environment.variables["TF_SEQOPS_LIBRARY"] = "stable"
    return environment.check("stable")


def _tensorflow_asr(environment: Environment, wheel: Path) -> str:
    environment.install("tensorflowasr==3.1.1", "keras==3.15.*", "pytest")
    environment.install(wheel)
    text = environment.python(*PYTEST, ROOT / "tests" / "keras" / "test_tensorflow_asr.py")
    assert "skipped" not in text, text
    return environment.versions()


def _keras2(environment: Environment, wheel: Path) -> str:
    environment.install(wheel, "tensorflow==2.21.0", "tf-keras==2.21.*", "pytest")
    tests = ROOT / "tests" / "keras" / "test_keras2.py"
    text = environment.python(*PYTEST, tests, TF_USE_LEGACY_KERAS="1")
    assert "skipped" not in text, text
    return environment.versions()


def _cpu_only(environment: Environment, wheel: Path) -> str:
    environment.install(f"tensorflow-cpu=={tensorflows.VERSIONS[-1]}", "numpy<2.6")
    environment.install("--no-deps", wheel)
    return environment.check()


def _neighbours(environment: Environment, wheel: Path) -> str:
    environment.install(wheel, "jax", "jiwer", "outlines-core", "pytest", "scipy")
    environment.install_with_pip("torch==2.13.0")
    for order in ("torch, jax, tf_seqops", "tf_seqops, jax, torch"):
        versions = environment.python("-c", _NEIGHBOURS.format(order) + XLA_CALL)
    for backend in "jax", "torch":
        tests = ROOT / "tests" / "keras" / "test_every_backend.py"
        environment.python(*PYTEST, tests, "-m", "not slow", KERAS_BACKEND=backend)
    return next(line for line in versions.splitlines() if line.startswith("Python"))


def _light(environment: Environment, wheel: Path) -> str:
    environment.install(wheel)
    speech = ROOT.parent / "shared" / "data" / "speech.npz"
    return environment.python(ROOT / "tools" / "light_wheel_trial.py", speech).strip()


def _light_beside(name: str, *requirements: str) -> Callable[[Environment, Path], str]:
    def check(environment: Environment, wheel: Path) -> str:
        environment.install(wheel, "pytest", *requirements)
        assert "tensorflow" not in environment.python("-c", _INSTALLED)
        folder = ROOT / "tests" / "frameworks"
        options = f"--confcutdir={folder}", "-m", "not slow" if environment.quick else ""
        text = environment.python(*PYTEST, *options, "-k", f"{name} or jit", folder)
        passed = int(re.findall(r"(\d+) passed", text)[-1])
        assert passed > 100, text
        return f"{requirements[0]} and {passed} tests"

    return check


def _source(kind: str) -> Callable[[Environment, Path], str]:
    def check(environment: Environment, _: Path) -> str:
        source = str(ROOT) if kind == "folder" else f"git+{ROOT.as_uri()}"
        if kind == "sdist":
            build = [
                sys.executable,
                "-m",
                "hatchling",
                "build",
                "-t",
                "sdist",
                "-d",
                str(environment.folder),
            ]
            subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
            source = str(next(environment.folder.glob("*.tar.gz")))
        environment.install_with_pip(source)
        if kind == "git":
            _run_examples(environment)
        return environment.check(tests=False)

    return check


_OLDEST, *_MIDDLE, _ = tensorflows.VERSIONS
_OLDER = "2.19.1", "2.18.1", "2.17.1", "2.16.2", "2.15.1"
_QUICK = ["newest", "stable", _OLDER[-1], "tf-keras"]
# Older TensorFlows have no wheels for newer Pythons, and only the newest Python gets the newest
# NumPy. The checks that are not named here take the running one.
_PYTHONS = {
    **dict.fromkeys([*_OLDER, "oldest-keras", "tf-keras"], "3.11"),
    "tensorflow-asr": "3.12",
    "tensorflow-cpu": "3.13",
    **dict.fromkeys(["oldest-jax", "oldest-torch"], "3.11"),
    **dict.fromkeys(["newest-jax", "newest-torch"], "3.13"),
    "newest": pins.PYTHONS[-1],
}
_LIGHT_CHECKS = {
    "light": _light,
    "oldest-jax": _light_beside("jax", f"jax=={other_wheels.OLDEST_JAX}", "optax"),
    "newest-jax": _light_beside("jax", "jax==0.12.2", "optax"),
    "oldest-torch": _light_beside("torch", "torch==2.6.0", "torchaudio==2.6.0", "setuptools"),
    "newest-torch": _light_beside("torch", "torch==2.16.0"),
}
_CHECKS = {
    "newest": _newest,
    "stable": _stable,
    "oldest-keras": _version(_OLDEST, f"keras=={_OLDEST_KERAS}.*"),
    **{version: _version(version) for version in [*_MIDDLE, *_OLDER]},
    "tensorflow-asr": _tensorflow_asr,
    "tf-keras": _keras2,
    "tensorflow-cpu": _cpu_only,
    "torch-and-jax": _neighbours,
    **{f"from-{kind}": _source(kind) for kind in ("folder", "git", "sdist")},
}


def _run(name: str, wheel: Path, quick: bool) -> bool:
    start, python = time.monotonic(), Path(sys.executable)
    check = (_CHECKS | _LIGHT_CHECKS)[name]
    for_arm, wanted = wheel.stem.endswith("aarch64"), _PYTHONS.get(name)
    if wanted and not sys.version.startswith(f"{wanted}."):
        python = toolchain.provide([f"python {wanted}.*"]) / "bin" / "python"
    with tempfile.TemporaryDirectory() as folder:
        environment = (EmulatedArm if for_arm else Environment)(Path(folder), quick)
        environment.create(python)
        try:
            versions = check(environment, wheel)
        except AssertionError as error:
            print(f"{name}: FAILED: {error}", flush=True)
            return False
    print(f"{name}: ok, with {versions}, in {time.monotonic() - start:.0f} s", flush=True)
    return True


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.check_wheel", description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("wheel", type=Path, nargs="?")
    task.add_argument("--list", action="store_true", help="print the environments, as JSON")
    parser.add_argument("--only", nargs="*", choices=_CHECKS | _LIGHT_CHECKS)
    parser.add_argument(
        "--quick", action="store_true", help="less, for a wheel with one full library"
    )
    options = parser.parse_args()
    if options.list:
        print(json.dumps(list(_CHECKS)))
        return True
    audit(options.wheel, 1 if options.quick else len(tensorflows.VERSIONS))
    names = options.only or (_QUICK if options.quick else list(_CHECKS))
    if is_light(options.wheel):
        names = options.only or list(_LIGHT_CHECKS)[: 2 if options.quick else None]
    elif options.wheel.stem.endswith("aarch64"):
        names = ["stable"]
    with ThreadPoolExecutor(2) as pool:
        return all(
            list(pool.map(lambda name: _run(name, options.wheel.resolve(), options.quick), names))
        )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
