"""What a child process gives up before it meets a student's code."""

import resource
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cannery
import cannery_emulator
from cannery.compiler.runtime import guest_dir
from cannery_emulator import _native
from cannery_emulator.paths import cache_dir, code_cache_dir

MEMORY_BYTES = 2 << 30
_FILE_BYTES = 512 << 20
_GRACE_SECONDS = 5
# What an import may load, and what threads and random numbers ask of the system.
_SYSTEM = "/etc/ld.so.cache", "/lib", "/lib64", "/usr/lib", "/dev/urandom", "/proc/self"


def cap(seconds: int) -> None:
    """The parent keeps the time. The alarm is for when that has died."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds + _GRACE_SECONDS)
    most = {resource.RLIMIT_DATA: MEMORY_BYTES, resource.RLIMIT_FSIZE: _FILE_BYTES}
    for kind, amount in most.items():
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (amount, amount))


def confine(writable: Iterable[Path], readable: Iterable[Path] = ()) -> None:
    """Beyond those, it keeps only what Python and Cannery are made of."""
    sys.dont_write_bytecode = True
    packages = [Path(it.__file__ or "").parent for it in (cannery, cannery_emulator)]
    # `python -m` puts the working folder on the path, and the class's keys may be in that.
    imports = {Path(it).absolute() for it in (*sys.path, sys.base_prefix + "/lib")} - {Path.cwd()}
    own = [*packages, guest_dir(), cache_dir() / "python", code_cache_dir()]
    _native.confine(
        [*writable, Path("/dev/null")], [*readable, *imports, *own, *map(Path, _SYSTEM)]
    )
