"""Has Bazel build the kernels when the wheel of tf-seqops or of seqops is built.

SEQOPS_TENSORFLOW names the one version to build a full library for, or is "installed", or is
"stable" for none. SEQOPS_CUDA=0 leaves CUDA out. SEQOPS_MACHINE=aarch64 builds for Arm.
"""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import configure
from tools import library, tensorflows
from tools.toolchain import SetupError


class BazelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        name, system = self.metadata.name, platform.system()
        if name == "seqops" and system != "Linux":
            sys.exit(f"seqops has kernels only for Linux, and needs them, but this is {system}.")
        # `make build` puts the libraries in the source tree, and other systems use stock ops.
        if version == "editable" or system != "Linux":
            return
        self._scratch = tempfile.TemporaryDirectory()
        self._packages = Path(self._scratch.name) / "packages"
        self._machine = os.environ.get("SEQOPS_MACHINE") or platform.machine()
        self._cuda = self._machine == "x86_64" and os.environ.get("SEQOPS_CUDA") != "0"
        try:
            if name == "seqops":
                self._bazel_build(None, ["//:neutral_library"])
            else:
                self._build_for_tensorflow()
        except SetupError as error:
            sys.exit(f"{name}: {error}")
        library.place(library.NEUTRAL, self._packages / "seqops" / "lib")
        for package in self._packages.iterdir():
            build_data["force_include"][str(package / "lib")] = f"{package.name}/lib"
        build_data["pure_python"] = False
        # Only the pinned compilers are known to earn the tag.
        tag = "linux" if os.environ.get("CC") else "manylinux_2_27"
        build_data["tag"] = f"py3-none-{tag}_{self._machine}"

    def _build_for_tensorflow(self) -> None:
        """Only the adapters depend on TensorFlow, so the kernels come from Bazel's cache."""
        one = os.environ.get("SEQOPS_TENSORFLOW") or (
            None if self._machine == "x86_64" else "stable"
        )
        if one != "stable" and self._machine != platform.machine():
            raise SetupError("A wheel for another machine can have only the stable library.")
        self._cuda &= one != "stable"
        lib = self._packages / "tf_seqops" / "lib"
        for wanted in tensorflows.VERSIONS if one is None else [one]:
            # The headers of any version serve the stable library.
            tensorflow = tensorflows.provide(
                tensorflows.VERSIONS[-1] if one == "stable" else wanted
            )
            is_last = wanted in (one, tensorflows.VERSIONS[-1])
            others = ["//:stable_library", "//:neutral_library"] * is_last
            self._bazel_build(tensorflow, ["//:library"] * (one != "stable") + others)
            if one != "stable":
                library.install(library.FULL, tensorflow, lib)
        library.install(library.STABLE, None, lib)

    def _bazel_build(self, tensorflow: Path | None, targets: list[str]) -> None:
        bazelrc = self._packages.with_name("bazelrc")
        bazel = configure.configure(bazelrc, tensorflow, self._cuda, self._machine)
        # This bazelrc overrides the clone's settings without editing them. `--batch` leaves no
        # Bazel server running.
        options = [f"--bazelrc={bazelrc}", "--batch", "build", *["--config=cuda"] * self._cuda]
        subprocess.run([bazel, *options, *targets], cwd=configure.ROOT, check=True)
