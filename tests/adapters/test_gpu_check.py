"""Rehearses `tools/gpu_check` on the CPU, with the emulated kernels."""

import os
import re

import pytest

from tests.support.runner import LIBRARY_FOR_JAX, ROOT, needs_bazels_outputs, run_python
from tools.gpu_check.table import to_markdown
from tools.gpu_check.timing import short_name, times_per_call

pytestmark = needs_bazels_outputs

TOOLS = "memcheck", "racecheck", "synccheck", "initcheck"


def gpu_check(*options, **keywords):
    return run_python(
        "-m", "tools.gpu_check", "--emulated", LIBRARY_FOR_JAX, *options, **keywords
    ).stdout


def passed(text, kind):
    return [
        tuple(map(int, pair)) for pair in re.findall(rf"^(\d+) of (\d+) {kind} passed", text, re.M)
    ]


@pytest.mark.slow
def test_every_check_and_timing(tmp_path):
    ((ok, total),) = passed(gpu_check("--only", "checks"), "checks")
    assert ok == total > 70
    text = gpu_check("--small", f"--logs={tmp_path}", "--only", "timings")
    assert re.search(r"\| 2, 9, 3, 5 \| float16 \| \d", (tmp_path / "transducer.md").read_text())
    assert passed(text, "timings") == [(18, 18)]
    assert len(re.findall(r"ours +[\d.]+ by the clock", text)) == 18


@pytest.mark.slow
def test_another_package_named_tests_does_no_harm(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "__init__.py").write_text("raise ImportError('The wrong tests.')")
    text = gpu_check("--only", "checks", "--match=masked=True", PYTHONPATH=str(tmp_path))
    assert passed(text, "checks") == [(5, 5)]


# Spoils the checks of gather_tree: one crashes its process, and one gets a wrong result.
SABOTAGE = """
import os
from tests.beams import reference

real = reference.gather_tree

def gather_tree(ids, *others):
    if ids.shape[2] == 1 and not os.path.exists(os.environ["CRASHED"]):
        open(os.environ["CRASHED"], "w").close()
        os.abort()
    return real(ids, *others) + (ids.shape[2] == 300)

reference.gather_tree = gather_tree
"""
# Stands in for compute-sanitizer. As racecheck it finds an error. As synccheck it is silent.
SANITIZER = """#!/bin/sh
tool=$2
while [ "${1#/}" = "$1" ]; do shift; done
"$@" || exit
[ $tool = synccheck ] || echo "========= ERROR SUMMARY: from $tool"
[ $tool != racecheck ]
"""


@pytest.mark.slow
def test_a_fault_or_a_wrong_result_costs_no_other_case_or_stage(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    (tmp_path / "compute-sanitizer").write_text(SANITIZER)
    (tmp_path / "compute-sanitizer").chmod(0o755)
    text = gpu_check(
        "--small",
        "--match=gather_tree",
        f"--logs={tmp_path}",
        status=1,
        PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}",
        PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        NVCC="absent",
        CRASHED=str(tmp_path / "crashed"),
    )
    assert "FAILED gather_tree(int64, 300)" in text
    assert passed(text, "checks") == [(9, 12)] + [(10, 12)] * len(TOOLS)
    assert passed(text, "timings") == [(1, 1)]
    assert all("gather_tree(int64, 33)" in (tmp_path / f"{tool}.log").read_text() for tool in TOOLS)
    checks, sanitizer = text.split("checks: FAILED\n")[1].split("timings: ok\nsanitizer: FAILED\n")
    assert re.match(
        r"  A process ended .* after starting 1 cases.\n  gather_tree\(int32, 1\)\n", checks
    )
    assert re.findall(r"(\w+): A process ended with status 1", sanitizer) == ["racecheck"]
    assert re.findall(r"(\w+): It printed no summary", sanitizer) == ["synccheck"]


def test_the_table_has_a_mean_only_for_ratios_that_every_row_has():
    names = "Job", "Ours", "a / b", "b / c"
    rows = [("x", 1234.5678, 2.0, 1.0), ("y", 9.0, 8.0, None)]
    assert to_markdown([dict(zip(names, row, strict=True)) for row in rows]).splitlines()[2:] == [
        "| x | 1,235 | 2 | 1 |",
        "| y | 9 | 8 | not run |",
        "| Geometric mean |  | 4 | not run |",
    ]


def test_a_profile_that_has_lost_kernels_gives_no_times():
    events = [("First(int)", 2.0), ("Second<1>(int)", 1.0), ("Second<2>(int)", 3.0)] * 10
    assert times_per_call(events) == {"First": 2, "Second": 4}
    assert times_per_call(events[1:]) == {}


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        (
            "void seqops::(anonymous namespace)::EmitFrames<float, seqops::Team<32> >(Problem)",
            "EmitFrames",
        ),
        ("seqops::ctc::loss::PrepareRows(seqops::ctc::loss::Problem)", "PrepareRows"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
    ],
)
def test_the_names_of_kernels(signature, name):
    assert short_name(signature) == name
