"""Finds the runtime that all Python canisters share: a wheel's, or else one built at first use.

A runtime is a folder with the interpreter, the standard library, and their licences.
"""

import hashlib
import logging
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from cannery.compiler import cpython, toolchain
from cannery_emulator.paths import cache_dir

INTERPRETER = "python.wasm"
LIBRARY = "library.zip"
STACK_SIZE = 4 << 20
"""The C stack, which is at the bottom of memory."""
PAGE_SIZE = 64 << 10
FUEL = 20_000_000_000
"""About as many Wasm instructions as top-level code may run: half of what an update may."""

_HERE = Path(__file__).resolve().parent
_C_FLAGS = (
    "-O2 -DNDEBUG -std=gnu23 -Wall -I. -IInclude -IInclude/internal -Izlib -IModules/_hacl "
    "-IModules/_hacl/include"
)
_LINK_FLAGS = (
    f"-mexec-model=reactor -s -Wl,-z,stack-size={STACK_SIZE} {cpython.LIBRARIES} zlib/libz.a "
    "-lwasi-emulated-signal -lwasi-emulated-getpid -lwasi-emulated-process-clocks"
)
# What needs a screen, a process or a missing C library, or serves only CPython's own development.
_LEFT_OUT = (
    "__phello__ antigravity ctypes curses dbm ensurepip idlelib multiprocessing pydoc_data "
    "site-packages sqlite3 test tkinter turtle turtledemo venv webbrowser"
)
# `make install` would write this, and `zoneinfo` reads it.
_SYSCONFIG = "_sysconfigdata__wasi_wasm32-wasi.py", b"build_time_vars = {'TZPATH': ''}\n"

_log = logging.getLogger(__name__)


def runtime_dir() -> Path:
    """Where the runtime is, or will be once it is built."""
    in_wheel = _HERE / "prebuilt"
    return in_wheel if in_wheel.is_dir() else cache_dir() / f"python/runtime-{_digest_of_inputs()}"


def ensure_runtime() -> Path:
    folder = runtime_dir()
    if not folder.is_dir():
        from filelock import FileLock

        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name("lock"))
        try:
            lock.acquire(blocking=False)
        except TimeoutError:
            _log.warning("Waiting for another process to build the Python runtime.")
            lock.acquire()
        try:
            if not folder.is_dir():
                _build(folder)
        finally:
            lock.release()
    return folder


def guest_dir() -> Path:
    """Cannery's own part of the runtime."""
    installed = _HERE / "guest"
    return installed if installed.is_dir() else _HERE.parents[2] / "native" / "guest"


def _digest_of_inputs() -> str:
    contents = [(file.name, file.read_bytes()) for file in sorted(guest_dir().glob("*.[ch]"))]
    inputs = cpython.RECIPE, _C_FLAGS, _LINK_FLAGS, _LEFT_OUT, _SYSCONFIG, contents
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def _build(folder: Path) -> None:
    from rich.console import Console
    from rich.progress import Progress

    _log.warning("Building the Python runtime in %s. It takes a few minutes, once.", folder.parent)
    toolchain.install()
    with (
        Progress(console=Console(stderr=True), transient=True) as progress,
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
    ):
        task = progress.add_task("Compiling CPython", total=cpython.EXPECTED_LINES)
        tree = cpython.build(lambda: progress.advance(task))
        progress.update(task, description="Linking", completed=cpython.EXPECTED_LINES - 1)
        draft = Path(scratch, "runtime")
        (draft / "licenses").mkdir(parents=True)
        _link(tree, Path(scratch), draft / INTERPRETER)
        _pack_library(tree / "Lib", draft / LIBRARY)
        _copy_licenses(tree, draft / "licenses")
        draft.rename(folder)


def _link(tree: Path, scratch: Path, target: Path) -> None:
    """calls.c must reach the linker first, and zig puts sources after libraries, unlike objects."""
    calls = guest_dir() / "calls.c"
    others = sorted(set(guest_dir().glob("*.c")) - {calls})
    first = scratch / "calls.o"
    steps = (["-c", calls, "-o", first], ""), ([first, *others, "-o", target], _LINK_FLAGS)
    for arguments, flags in steps:
        toolchain.run(f"{toolchain.CC} {_C_FLAGS} {shlex.join(map(str, arguments))} {flags}", tree)


def _pack_library(source: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in (*_library_files(source), _SYSCONFIG):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _library_files(source: Path) -> Iterator[tuple[str, bytes]]:
    left_out = _LEFT_OUT.split()
    for file in sorted(source.rglob("*.py")):
        path = file.relative_to(source)
        if path.parts[0].removesuffix(".py") not in left_out:
            yield path.as_posix(), file.read_bytes()


def _copy_licenses(tree: Path, target: Path) -> None:
    zig = toolchain.zig_folder()
    libc = zig / "lib" / "libc" / "wasi"
    licenses = {
        "cpython": tree / "LICENSE",
        "cpython-incorporated-software": tree / "Doc" / "license.rst",
        "zlib": tree / "zlib" / "LICENSE",
        "zig": zig / "LICENSE",
        "musl": libc / "libc-top-half" / "musl" / "COPYRIGHT",
        "cloudlibc": libc / "libc-bottom-half" / "cloudlibc" / "LICENSE",
        **{f"wasi-libc{file.name[7:].lower()}": file for file in libc.glob("LICENSE*")},
    }
    for name, file in licenses.items():
        shutil.copyfile(file, target / f"{name}.txt")
    # HACL* has its licence only in the comment that heads each file.
    header = (tree / "Modules" / "_hacl" / "Hacl_Hash_SHA2.h").read_bytes()
    (target / "hacl.txt").write_bytes(b"".join(header.partition(b"*/")[:2]))
