"""Measures all that docs/performance.md shows, and writes that page. Run nothing else meanwhile."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import tf_seqops
from benchmarks import (
    ctc,
    decoding,
    frameworks,
    gather_tree,
    generation,
    metrics,
    overhead,
    plain_text,
    pooling,
    release,
    text,
    text_in_service,
    transducer,
    transducer_search,
    vocabularies,
)
from benchmarks.report import Figures

_FOLDER = Path(__file__).resolve().parent
_PAGE = _FOLDER.parent / "docs" / "performance.md"
_CHART = _FOLDER.parent / "out" / "ctc_speed.png"


def _machine() -> Figures:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name, simd = (
        processor[1] if processor else "an unnamed processor",
        tf_seqops.runtime_info()["simd"],
    )
    packages = {"TensorFlow": "tensorflow", "Keras": "keras", "PyTorch": "torch", "JAX": "jax"}
    return {
        "hardware": f"{len(os.sched_getaffinity(0))} cores of {name}, with `{simd}`",
        "software": ", ".join(f"{title} {version(x)}" for title, x in packages.items()),
    }


_SECTIONS: dict[str, Callable[[], Figures]] = {
    "machine": _machine,
    "ctc": lambda: ctc.peers(_CHART),
    "conditions": ctc.conditions,
    "growth": ctc.growth,
    "portable": ctc.portable,
    "transducer": transducer.peers,
    "joint": transducer.joint,
    "transducer_search": transducer_search.searches,
    "metrics": metrics.error_rates,
    "decoding": decoding.beam_search_and_alignment,
    "text": text.decoders,
    "starting": plain_text.starting,
    "one_by_one": plain_text.one_by_one,
    "in_service": text_in_service.in_service,
    "vocabularies": vocabularies.vocabularies,
    "language_models": text.language_models,
    "pooling": pooling.pooling,
    "generation": generation.peers,
    "beam_step": generation.step_cost,
    "gather_tree": gather_tree.gather_tree,
    "stable": release.stable_library,
    "overhead": overhead.overhead,
    "framework_ctc": frameworks.ctc,
    "rnnt": frameworks.rnnt,
    "framework_joint": frameworks.joint,
    "framework_pooling": frameworks.pooling,
    "tiny_loss": frameworks.tiny_loss,
    "keras_steps": frameworks.keras_steps,
}


def _measure(section: str) -> Figures:
    figures = _SECTIONS[section]()
    for name, figure in figures.items():
        print(f"\n{section}[{name}]:\n{figure}", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=_SECTIONS, help="print these, and write nothing"
    )
    parser.add_argument(
        "--beside",
        nargs="?",
        const=release.LATEST,
        metavar="COMMIT",
        help="only compare with a commit, by default the latest release",
    )
    options = parser.parse_args()
    if not tf_seqops.runtime_info()["native"]:
        parser.error("The kernels are not built.")
    if options.beside:
        print(release.beside(options.beside))
        return
    figures = {section: _measure(section) for section in options.only or _SECTIONS}
    if not options.only:
        _PAGE.write_text((_FOLDER / "page.md").read_text("utf-8").format_map(figures), "utf-8")
        _CHART.replace(_PAGE.with_name(_CHART.name))
        print(f"\nWrote {_PAGE}. The README repeats its headlines.", file=sys.stderr)


if __name__ == "__main__":
    main()
