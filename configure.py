#!/usr/bin/env python3
"""Points Bazel at this Python's TensorFlow and at a toolchain. Asks no questions.

Set BAZEL, CC or NVCC to use your own Bazel or compilers in place of the pinned ones.
"""

import argparse
import os
import platform
import shlex
import shutil
import sys
from pathlib import Path

from tools import nvcc, other_wheels, tensorflows, toolchain
from tools.toolchain import SetupError

ROOT = Path(__file__).resolve().parent


def users_program(variable: str) -> Path | None:
    """Returns the program that an environment variable names, if it is set."""
    name = os.environ.get(variable)
    if not name:
        return None
    path = shutil.which(name)
    if path is None:
        raise SetupError(f"{variable} is {name!r}, which is not a program.")
    return Path(path).absolute()


def cuda_variables(host_compiler: Path) -> dict[str, Path | str]:
    """Takes the nvcc in NVCC, or a CUDA 12 on the path, or the pinned one."""
    program = users_program("NVCC")
    if (
        program is None
        and (found := shutil.which("nvcc"))
        and nvcc.major_version(Path(found)) == 12
    ):
        program = Path(found)
    program = (program or toolchain.provide(toolchain.CUDA) / "bin" / "nvcc").resolve()
    if nvcc.major_version(program) < 12:
        raise SetupError(f"{program} is not the nvcc of CUDA 12 or later.")
    root = nvcc.toolkit_of(program)
    folders = [*root.glob("targets/*/lib"), *root.glob("lib*"), *root.glob("lib/*-linux-gnu")]
    runtime = next((path for f in folders if (path := f / "libcudart_static.a").exists()), None)
    if runtime is None:
        raise SetupError(f"There is no libcudart_static.a under {root}.")
    flags = nvcc.flags(nvcc.all_architectures(program))
    return {
        "SEQOPS_NVCC_COMMAND": shlex.join([str(program), f"-ccbin={host_compiler}", *flags]),
        "SEQOPS_CUDA_RUNTIME": runtime,
    }


def compiler_variables(machine: str, for_a_wheel: bool) -> dict[str, Path | str]:
    """Takes the compiler in CC, or the pinned one. Arm's own GCC serves all but a wheel."""
    if compiler := users_program("CC"):
        return {"CC": compiler}
    if machine == "x86_64":
        return {**toolchain.provide_compiler(machine)}
    if not for_a_wheel and shutil.which("g++") and (own := shutil.which("gcc")):
        return {"CC": Path(own)}
    programs = toolchain.provide_compiler(machine)
    # Bazel takes the linker from the path, where this machine's own may be for another processor.
    linkers = programs["CC"].parent.parent / f"{machine}-conda-linux-gnu" / "bin"
    return {
        **programs,
        "PATH": f"{linkers}{os.pathsep}{os.defpath}",
        "BAZEL_LINKOPTS": "-static-libgcc",
        "BAZEL_LINKLIBS": "-l%:libstdc++.a:-lm",
    }


def configure(output: Path, tensorflow: Path | None, cuda: bool, wheel_machine: str = "") -> Path:
    """Writes Bazel's options to `output`, and returns the Bazel to run.

    They are for this machine, or for a wheel that will run on a `wheel_machine`. Without a
    `tensorflow`, they serve only the targets that need none.
    """
    if tensorflow is not None:
        tensorflows.check_buildable(tensorflow)
    options = []
    bazel = users_program("BAZEL")
    if bazel is None:
        prefix = toolchain.provide(toolchain.BAZEL)
        # Its `bazel` is a wrapper that splits arguments at spaces.
        bazel = prefix / "bin" / "bazel-real"
        options += [
            ("startup", f"--server_javabase={prefix / 'lib' / 'jvm'}"),
            # Only from here do the helpers that it unpacks find their libraries.
            ("startup", f"--output_user_root={prefix / 'share' / 'bazel'}"),
        ]

    variables: dict[str, Path | str] = {
        "SEQOPS_LIBRARIES_DIR": toolchain.provide(toolchain.LIBRARIES),
        "SEQOPS_JAXLIB_DIR": other_wheels.provide_jaxlib(),
    }
    if tensorflow is not None:
        variables["SEQOPS_TENSORFLOW_DIR"] = tensorflow
    machine = wheel_machine or platform.machine()
    variables |= compiler_variables(machine, for_a_wheel=bool(wheel_machine))
    if machine != platform.machine():
        options.append(("build", f"--cpu={machine}"))
    if "AR" in variables:
        # Only the sanitisers' tests need anything from the pinned compiler's folder to run.
        runtimes = Path(variables["AR"]).parent.parent / "lib"
        options += [
            (f"build:{name}", f"--linkopt=-Wl,-rpath,{runtimes}") for name in ("asan", "tsan")
        ]
    if cuda:
        variables |= cuda_variables(Path(variables["CC"]))
    options += [("common", f"--repo_env={name}={path}") for name, path in variables.items()]
    options.append(("build", f"--disk_cache={toolchain.cache_dir() / 'bazel-disk-cache'}"))
    lines = [f"{command} {shlex.quote(option)}\n" for command, option in options]
    output.write_text("# Written by configure.py.\n" + "".join(lines))
    return bazel


def put_on_path(bazel: Path) -> Path:
    """Makes `bazel` a command of the active virtual environment, if there is one."""
    link = Path(sys.prefix) / "bin" / "bazel"
    if sys.prefix == sys.base_prefix or link == bazel or (link.exists() and not link.is_symlink()):
        return bazel
    link.unlink(missing_ok=True)
    link.symlink_to(bazel)
    return link


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="also set up `--config=cuda`")
    cuda = parser.parse_args().cuda
    try:
        bazel = put_on_path(configure(ROOT / ".configure.bazelrc", tensorflows.installed(), cuda))
    except SetupError as error:
        sys.exit(f"configure.py: {error}")
    print(f"Configured. Build with: {bazel} build //...")


if __name__ == "__main__":
    main()
