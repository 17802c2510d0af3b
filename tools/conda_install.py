"""Installs packages from conda-forge: `python conda_install.py PREFIX DOWNLOADS SUBDIR SPEC...`.

An empty SUBDIR means this machine. It is a program of its own because rattler's threads can crash
Python while it shuts down.
"""

import asyncio
import datetime
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

_CHANNEL = "conda-forge"
# Later releases are ignored, which also pins all that the pinned tools depend on.
_CUTOFF = datetime.datetime(2027, 1, 1, tzinfo=datetime.timezone.utc)


def find_channel() -> str:
    """Returns the user's mirror of conda-forge, or else its plain name."""
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        return f"{alias.rstrip('/')}/{_CHANNEL}"
    programs = map(shutil.which, ["micromamba", "mamba", os.environ.get("CONDA_EXE", "conda")])
    program = next(filter(None, programs), None)
    if program is None:
        return _CHANNEL
    # It knows where its settings are. Any mirror that they list comes after the plain name.
    settings = os.environ | {"CONDA_CHANNELS": _CHANNEL}
    info = json.loads(subprocess.check_output([program, "info", "--json"], env=settings))
    folders = [url.rpartition("/")[0] for url in info["channels"]]
    return next((url for url in reversed(folders) if url.endswith(f"/{_CHANNEL}")), _CHANNEL)


async def install(prefix: str, downloads: str, subdir: str, *specs: str) -> None:
    import rattler

    platform = rattler.Subdir(subdir) if subdir else rattler.Subdir.current()
    records = await rattler.solve(
        [find_channel()],
        specs,
        gateway=rattler.Gateway(cache_dir=Path(downloads) / "repodata"),
        platforms=[platform, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
        exclude_newer=_CUTOFF,
        timestamp_policy="allow-missing",
    )
    packages = Path(downloads) / "packages"
    await rattler.install(records, prefix, packages, platform=platform, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:  # rattler's errors have no common base class.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
