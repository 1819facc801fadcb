"""The memory of an interpreter that has started and imported the CDK, where each build begins."""

import hashlib
import zipfile
from pathlib import Path

import cannery
import cannery_emulator
from cannery.build.files import write_atomically
from cannery.compiler import runtime
from cannery.compiler.bundle import LIBRARY, PACKAGES, PROJECT, Archiver
from cannery.compiler.machine import Machine, Stopped
from cannery.errors import BuildError
from cannery_emulator.paths import cache_dir


def started_memory(folder: Path) -> bytes:
    own = _own_files()
    digest = hashlib.sha256(Archiver().pack(own))
    for name in (runtime.INTERPRETER, runtime.LIBRARY):
        digest.update((folder / name).read_bytes())
    cached = cache_dir() / "python" / f"{digest.hexdigest()[:16]}.memory"
    if not cached.is_file():
        write_atomically(cached, _start(folder, own))
    return cached.read_bytes()


def _start(folder: Path, own: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(folder / runtime.LIBRARY) as library:
        standard = {f"{LIBRARY}/{name}": library.read(name) for name in library.namelist()}
    machine = Machine(folder / runtime.INTERPRETER, lambda verb, subject: b"")
    try:
        machine.run("_initialize")
        machine.run("start", Archiver().pack({PROJECT: None, **standard, **own}))
    except Stopped as stop:
        raise BuildError(f"The Python runtime did not start: {stop}.") from None
    return machine.save()


def _own_files() -> dict[str, bytes]:
    """All of Cannery that runs in a canister."""
    sdk, emulator = Path(cannery.__file__).parent, Path(cannery_emulator.__file__).parent
    patterns = {
        sdk: ["__init__.py", "errors.py", "cdk/**/*.py"],
        emulator: ["__init__.py", "errors.py", "values.py"],
        runtime.guest_dir() / "_canister": ["*.py"],
    }
    return {
        f"{PACKAGES}/{file.relative_to(package.parent).as_posix()}": file.read_bytes()
        for package, wanted in patterns.items()
        for pattern in wanted
        for file in package.glob(pattern)
    }
