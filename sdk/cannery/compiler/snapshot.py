"""The memory of an interpreter that has started and imported the CDK, where each build begins."""

import io
import zipfile
from pathlib import Path

import cannery
import cannery_emulator
from cannery.compiler import runtime
from cannery.compiler.bundle import LIBRARY, PACKAGES, PROJECT, Archiver
from cannery.errors import BuildError
from cannery.flow.hosts import Host
from cannery.flow.values import Value, blob, strict


def starting_point() -> tuple[Value, Value]:
    """The interpreter, and an encode for its memory."""
    folder = runtime.ensure_runtime()
    interpreter = blob((folder / runtime.INTERPRETER).read_bytes())
    own = sorted(_own_files().items())
    return interpreter, strict(
        START.apply(interpreter, (folder / runtime.LIBRARY).read_bytes(), own)
    )


def _start(interpreter: Value, library: Value, own: Value) -> bytes:
    from cannery.compiler.machine import Machine, Stopped

    with zipfile.ZipFile(io.BytesIO(library.read())) as archive:
        files = {f"{LIBRARY}/{name}": archive.read(name) for name in archive.namelist()}
    files |= {path.read().decode(): content.read() for path, content in own}
    machine = Machine(interpreter, lambda verb, subject: b"", lambda text: None)
    try:
        machine.run("_initialize")
        machine.run("start", Archiver().pack({PROJECT: None, **files}))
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


START = Host("python-start", _start, ("compiler/*.py",))
