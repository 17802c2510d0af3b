"""The library that has no TensorFlow, and its loader."""

import re
import runpy
import shutil
from unittest import mock

import pytest
from elftools.elf.elffile import ELFFile

import seqops
import tf_seqops
from seqops._native import checksum, library
from tests.support.runner import ROOT

load = library.functions.__wrapped__


def test_it_exports_what_the_header_declares():
    """tf_ops/adapters/c_api/interface_test.c compiles that header as C."""
    header = (ROOT / "tf_ops" / "adapters" / "c_api" / "interface.h").read_text()
    with (library._FOLDER / checksum.LIBRARY).open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        defined = [x for x in symbols if x["st_shndx"] != "SHN_UNDEF"]
    exported = {x.name for x in defined if x["st_info"]["bind"] != "STB_LOCAL"}
    handlers = {"seqops_xla_cpu", "seqops_xla_gpu"}
    assert exported == handlers | set(re.findall(r"(?m)^\w[\w* ]* (seqops_\w+)\(", header))


@pytest.mark.parametrize("name", [checksum.LIBRARY, "crc32.txt"])
def test_a_damaged_or_missing_file_is_not_loaded(name, tmp_path, monkeypatch):
    """Loading half of a library would end the process with SIGBUS."""
    file = shutil.copytree(library._FOLDER, tmp_path / "lib") / name
    monkeypatch.setattr(library, "_FOLDER", file.parent)
    for damage in (
        lambda: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
        file.unlink,
    ):
        damage()
        with pytest.raises(RuntimeError, match=r"missing or damaged\. Reinstall"):
            load()


def test_another_system_is_named():
    with (
        mock.patch("platform.system", return_value="Darwin"),
        pytest.raises(RuntimeError, match="only for Linux, but this is Darwin"),
    ):
        load()


def test_a_bad_instruction_set_is_ignored(monkeypatch):
    monkeypatch.setenv("SEQOPS_SIMD", "avx3")
    with pytest.warns(RuntimeWarning, match="Ignoring SEQOPS_SIMD=avx3"):
        load()


def test_tf_seqops_refuses_another_seqops():
    def check():
        runpy.run_path(str(ROOT / "python" / "tf_seqops" / "_sibling.py"))

    assert seqops.__version__ == tf_seqops.__version__
    with (
        mock.patch.object(seqops, "__version__", "9.0"),
        pytest.raises(ImportError, match=r"now version 9\.0.* install only tf-seqops"),
    ):
        check()
    with mock.patch.dict("sys.modules", seqops=None), pytest.raises(ImportError, match="is gone"):
        check()
