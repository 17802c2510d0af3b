"""Setting up a new machine: packages, compilers and mirrors."""

import shutil
import zipfile
from pathlib import Path
from unittest import mock

import pytest

import configure
from tests.support.runner import ON_GPU, run_python
from tools import conda_install, pins, toolchain

pytestmark = pytest.mark.skipif(ON_GPU, reason="These need a network and build tools, but no GPU.")


@pytest.mark.slow
def test_the_pins_are_all_that_the_requirements_need_on_each_python():
    assert pins.text_of_constraints() == pins.CONSTRAINTS.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("python", "pair"),
    [
        ("3.11", "tensorflow==2.15.1 numpy==1.26.4"),
        ("3.11", "tensorflow==2.17.1 numpy==1.26.4"),
        ("3.12", "tensorflow==2.22.0 numpy==2.5.5"),
    ],
)
def test_the_package_leaves_a_working_tensorflow_and_numpy_alone(python, pair):
    found = pins.resolve(python, "pyproject.toml", "-", requirements=pair.replace(" ", "\n"))
    assert set(pair.split()) <= set(found)


@pytest.mark.parametrize("system", ["Darwin", "Windows"])
def test_another_system_builds_a_wheel_with_no_toolchain(system, tmp_path):
    code = f"""
        import platform, sys
        platform.system = lambda: {system!r}
        sys.modules.update(fcntl=None, rattler=None)
        from hatchling.build import build_wheel
        build_wheel({str(tmp_path)!r})
    """
    run_python(code=code, XDG_CACHE_HOME=str(tmp_path / "cache"), PATH="")
    (wheel,) = tmp_path.iterdir()
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.endswith("-py3-none-any.whl")
    assert {"seqops/_native/op.py", "tf_seqops/layers.py"} <= set(names)
    assert not any("/lib/" in name for name in names)


MIRROR = "https://mirror.example/conda"


@pytest.mark.slow
@pytest.mark.parametrize(
    "condarc",
    [
        f"channel_alias: {MIRROR}/",
        f"channel_alias: https://other.example\r\ncustom_channels:\r\n  conda-forge: {MIRROR}",
        f"channels: [{MIRROR}/main, {MIRROR}/conda-forge]",
    ],
)
def test_the_users_conda_mirror_is_used(condarc, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(toolchain.provide(["micromamba"]) / "bin"))
    (tmp_path / ".condarc").write_text(condarc)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS", raising=False)
    assert conda_install.find_channel() == f"{MIRROR}/conda-forge"


def test_without_conda_only_the_environment_names_a_mirror(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS", raising=False)
    assert conda_install.find_channel() == "conda-forge"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"{MIRROR}/")
    assert conda_install.find_channel() == f"{MIRROR}/conda-forge"


@pytest.mark.slow
def test_downloads_stay_in_the_one_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert (toolchain.provide(toolchain.BUILDIFIER) / "bin" / "buildifier").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["tf-seqops"]
    assert list(tmp_path.glob("tf-seqops/downloads/packages/buildifier*"))


@pytest.mark.parametrize("folder", ["cache", "./clone/../cache", "{}/clone/../cache/"])
def test_the_cache_has_a_path_that_bazel_takes(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", folder.format(tmp_path))
    assert toolchain.cache_dir() == tmp_path / "cache" / "tf-seqops"


@pytest.mark.parametrize("has_gcc", [True, False])
def test_an_arm_machine_finds_a_compiler(has_gcc, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}" if has_gcc else None)
    with mock.patch.object(toolchain, "provide", return_value=Path("/pinned")):
        compiler = configure.compiler_variables("aarch64", for_a_wheel=False)["CC"]
    assert str(compiler) == (
        "/usr/bin/gcc" if has_gcc else "/pinned/bin/aarch64-conda-linux-gnu-gcc"
    )
