"""Checks a wheel without installing it."""

import io
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from tools import tensorflows

_TENSORFLOW = ("libtensorflow_cc.so.2", "libtensorflow_framework.so.2")


def is_light(wheel: Path) -> bool:
    """Returns whether it is the wheel of seqops, and not of tf-seqops."""
    return wheel.name.startswith("seqops-")


def audit(wheel: Path, full: int = len(tensorflows.VERSIONS)) -> None:
    """Raises if the wheel is not fit to publish. `full` counts tf-seqops's full libraries."""
    tag = wheel.stem.split("-py3-none-")[-1]
    assert tag in ("manylinux_2_27_x86_64", "manylinux_2_27_aarch64"), wheel.name
    assert wheel.stat().st_size < 40e6, wheel.stat().st_size
    libraries = _libraries(wheel)
    neutral = ELFFile(io.BytesIO(libraries["seqops/lib/libseqops.so"]))
    assert _needed_by(neutral).isdisjoint(_TENSORFLOW), "The neutral library needs TensorFlow."
    if is_light(wheel):
        with zipfile.ZipFile(wheel) as archive:
            strangers = [name for name in archive.namelist() if not name.startswith("seqops")]
        assert not strangers, strangers
    else:
        assert len(libraries) == 2 + full * tag.endswith("x86_64"), list(libraries)
        check_stable(libraries["tf_seqops/lib/stable/libseqops.so"])
    for name, content in libraries.items():
        elf = ELFFile(io.BytesIO(content))
        tags = {entry.entry.d_tag for entry in elf.get_section_by_name(".dynamic").iter_tags()}
        assert not tags & {"DT_RPATH", "DT_RUNPATH"}, f"{name} has a search path."
        borrowed = [symbol for symbol in _from_tensorflow(elf) if re.match("_ZN?K?St", symbol)]
        assert not borrowed, f"{name} takes the C++ runtime's {borrowed} from TensorFlow."
        for symbol in elf.get_section_by_name(".dynsym").iter_symbols():
            if symbol["st_shndx"] == "SHN_UNDEF":
                foreign = "3hwy" in symbol.name or symbol.name.lstrip("_").startswith("cu")
                assert not foreign, f"{name} needs {symbol.name}."
            elif symbol["st_info"]["bind"] != "STB_LOCAL":
                assert symbol.name.startswith("seqops_"), f"{name} exports {symbol.name}."

    # auditwheel finds the oldest tag that the symbols allow, and bundles any library it forbids.
    with tempfile.TemporaryDirectory() as folder:
        options = ["--plat=auto", *(f"--exclude={name}" for name in _TENSORFLOW)]
        subprocess.run(
            [sys.executable, "-m", "auditwheel", "repair", *options, "--wheel-dir", folder, wheel],
            env=os.environ
            | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
            check=True,
        )
        (repaired,) = Path(folder).iterdir()
        assert min(map(int, re.findall(r"manylinux_2_(\d+)", repaired.name))) <= 27, repaired.name
        assert _libraries(repaired) == libraries, "auditwheel changed the libraries."


def check_stable(content: bytes) -> None:
    """Raises if a library needs anything of TensorFlow but its C functions, or their versions."""
    elf = ELFFile(io.BytesIO(content))
    assert _needed_by(elf) >= set(_TENSORFLOW), _needed_by(elf)
    sources = {
        source.name for source, _ in elf.get_section_by_name(".gnu.version_r").iter_versions()
    }
    assert sources.isdisjoint(_TENSORFLOW), "It needs a symbol version of TensorFlow."
    # The system's libraries give each symbol a version, so any other must come from TensorFlow.
    symbols = elf.get_section_by_name(".dynsym").iter_symbols()
    versions = elf.get_section_by_name(".gnu.version").iter_symbols()
    for symbol, version in zip(symbols, versions, strict=True):
        is_needed = symbol["st_shndx"] == "SHN_UNDEF" and symbol["st_info"]["bind"] == "STB_GLOBAL"
        if is_needed and version["ndx"] in ("VER_NDX_LOCAL", "VER_NDX_GLOBAL"):
            assert symbol.name.startswith("TF_"), f"The stable library needs {symbol.name}."


def _needed_by(elf: ELFFile) -> set[str]:
    return {tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")}


def _from_tensorflow(elf: ELFFile) -> list[str]:
    """Returns the symbols that the linker has bound to a version of TensorFlow's libraries."""
    indices = {
        version["vna_other"]
        for source, versions in elf.get_section_by_name(".gnu.version_r").iter_versions()
        if source.name in _TENSORFLOW
        for version in versions
    }
    versions = elf.get_section_by_name(".gnu.version").iter_symbols()
    return [symbol.name for symbol in versions if symbol["ndx"] in indices]


def _libraries(wheel: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".so" in name}
