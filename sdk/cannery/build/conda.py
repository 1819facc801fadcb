"""Installs conda-forge packages into a folder, with no conda on the machine."""

import os
import shutil
import tempfile
from pathlib import Path

from cannery.errors import BuildError

# Packages have their prefix written into them, so one cannot be made aside and then renamed.
# This file, written last, tells a finished prefix from an interrupted one.
_FINISHED = ".finished"


def is_installed(prefix: Path) -> bool:
    return (prefix / _FINISHED).is_file()


def install(specs: list[str], prefix: Path) -> None:
    """Installs `specs` at `prefix`, unless another process does so first."""
    import asyncio

    from filelock import FileLock

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if is_installed(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        # Beside the prefix, so that files are linked into it and not copied.
        with tempfile.TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as scratch:
            asyncio.run(_solve_and_install(specs, prefix, Path(scratch)))
        (prefix / _FINISHED).touch()


async def _solve_and_install(specs: list[str], prefix: Path, scratch: Path) -> None:
    import rattler

    channel = os.environ.get("CANNERY_CONDA_CHANNEL") or "conda-forge"
    try:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=scratch / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no narrower base
        raise BuildError(str(error).strip()) from error
