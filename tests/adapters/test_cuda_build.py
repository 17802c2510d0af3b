"""What can be told of the CUDA build without a GPU. The build itself fails on a spill."""

import re
import subprocess
from pathlib import Path

import pytest
from tensorflow.python.framework.kernels import get_all_registered_kernels

import tf_seqops
from tests.support.runner import run_python
from tf_seqops._runtime.op import OPS
from tools import machine_code as analysis
from tools import toolchain
from tools.wheel_environment import assert_self_check_passed

pytestmark = pytest.mark.cuda_build


def cuobjdump(*options):
    programs = toolchain.provide(toolchain.CUDA) / "bin"
    command = [programs / "cuobjdump", *options, tf_seqops.library_path()]
    environment = {"PATH": str(programs)}  # For nvdisasm.
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_it_loads_and_runs_with_no_driver():
    text = run_python("-m", "tf_seqops", CUDA_VISIBLE_DEVICES="").stdout
    assert "cuda: True" in text
    assert_self_check_passed(text, "full")


def test_the_gpu_kernels_are_registered_with_no_host_memory():
    ours = [k for k in get_all_registered_kernels().kernel if k.op.startswith("SeqOps>")]
    expected = {
        (name, device)
        for name, op in OPS.items()
        for device in ["CPU", "XLA_CPU_JIT"] + ["GPU", "XLA_GPU_JIT"] * (not op.cpu_only)
    }
    assert sorted((kernel.op, kernel.device_type) for kernel in ours) == sorted(expected)
    assert not any(kernel.host_memory_arg for kernel in ours)


def test_architectures():
    assert set(re.findall(r"sm_(\d+)\.cubin", cuobjdump("--list-elf"))) == {"60", "70", "80", "90"}
    assert set(re.findall(r"sm_(\d+)\.ptx", cuobjdump("--list-ptx"))) == {"90"}


@pytest.fixture(scope="module")
def machine_code():
    """For the H100, by each kernel's mangled name."""
    functions = cuobjdump("--dump-sass", "--gpu-architecture=sm_90").split("Function : ")[1:]
    return dict(function.split("\n", 1) for function in functions)


@pytest.mark.parametrize(
    ("kernels", "count", "instruction"),
    [
        (
            "EmitFrames|FindBestClasses|WriteGradients|SumParts|ScoreCells|WriteCellGradients"
            "|(SumSteps|SumChunks|ShareGradients).*Li[48]E",
            45,
            "LDG.E.128",
        ),
        ("WriteGradients|WriteCellGradients|ShareGradients.*Li[48]E", 18, "STG.E.128"),
    ],
)
def test_large_arrays_move_16_bytes_at_a_time(machine_code, kernels, count, instruction):
    names = [name for name in machine_code if re.search(kernels, name)]
    assert len(names) == count
    assert [name for name in names if instruction not in machine_code[name]] == []


def test_the_cost_of_the_lattice():
    programs = toolchain.provide(toolchain.CUDA) / "bin"
    by_architecture = analysis.disassemble(Path(tf_seqops.library_path()), programs)
    assert set(by_architecture) == {70, 80, 90}
    for kernels in by_architecture.values():
        (lattice,) = analysis.named(kernels, "SweepLattices")
        sweeps = [*analysis.sweeps(lattice, False), *analysis.sweeps(lattice, True)]
        assert len(sweeps) == 6
        for sweep in sweeps:
            assert sweep.instructions <= 40 * sweep.frames
            assert sweep.float64 == 5 * sweep.frames
            assert sweep.frames_ahead == sweep.frames == 8
        assert [*map(analysis.count_float64, analysis.named(kernels, "EmitFrames"))] == [0] * 6


def test_the_transducer_sums_its_classes_without_float64(machine_code):
    """A cell's finish has one logarithm. One float64 step for each logit of a pack would show."""
    for name, code in machine_code.items():
        count = len(re.findall(r"\bD(?:ADD|MUL|FMA)\b", code))
        assert "WriteCellGradients" not in name or count == 0
        assert "ScoreCells" not in name or count <= 60


def test_the_only_atomic_is_a_bitwise_or():
    assert set(re.findall(r"\s(?:atom|red)\.global\.([\w.]+)", cuobjdump("--dump-ptx"))) == {
        "or.b32"
    }


def test_the_gpu_tool_builds():
    prefix = toolchain.provide(toolchain.CUDA)
    process = run_python(
        *("-m", "tools.gpu_check", "--architecture=90", "--only"),
        NVCC=str(prefix / "bin" / "nvcc"),
        NVCC_PREPEND_FLAGS=f"-ccbin={str(toolchain.provide_compiler('x86_64')['CC']).removesuffix('cc')}++",
    )
    assert "build and load" in process.stdout
    assert "instructions a frame" in process.stdout
