"""The process that makes a student's code into a gzipped module. It runs that code only as Wasm."""

import gzip
import io
import os
import signal
import zlib
from pathlib import Path

from isal import igzip

from cannery.compiler.canister import Compiler
from cannery.errors import BuildError, CanneryError
from cannery.workshop import caps
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir

PROJECT, UPLOAD = "project", "upload"
MODULE, PROBLEM, OUTPUT = "module", "problem", "output"
MOST_MODULE_MIB = 32

_NICENESS = 5  # Calls come first, and checks last.


def build(scratch: Path, seconds: int) -> None:
    """`scratch` has a project or an upload, and gets a module or a problem."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    output = os.open(scratch / OUTPUT, os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    is_upload = (scratch / UPLOAD).exists()
    caps.cap(seconds)
    os.nice(_NICENESS)
    compiler = None if is_upload else Compiler()
    # Compiling runs none of a module, so that alone may fill the cache.
    caps.confine([scratch, code_cache_dir()] if is_upload else [scratch])
    try:
        wasm = _from_python(compiler, scratch / PROJECT) if compiler else _compile(scratch / UPLOAD)
        if len(wasm) > MOST_MODULE_MIB << 20:
            raise _too_large()
        # zlib would take as long over it as the whole build.
        (scratch / MODULE).write_bytes(igzip.compress(wasm, mtime=0))
    except CanneryError as error:
        (scratch / PROBLEM).write_text(str(error), "utf-8", "backslashreplace")


def _from_python(compiler: Compiler, project: Path) -> bytes:
    os.chdir(project)  # so that an error names main.py, and no folder of the server's
    return compiler.compile(Path("main.py"))


def _compile(upload: Path) -> bytes:
    wasm = upload.read_bytes()
    if wasm.startswith(b"\x1f\x8b"):
        try:
            wasm = gzip.GzipFile(fileobj=io.BytesIO(wasm)).read((MOST_MODULE_MIB << 20) + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BuildError(f"The module is gzipped, and damaged: {error}.") from None
    if len(wasm) > MOST_MODULE_MIB << 20:
        raise _too_large()
    if not wasm.startswith(b"\0asm"):
        raise BuildError("That is not a Wasm module, gzipped or plain.")
    if problem := _native.check_module(wasm, code_cache_dir()):
        raise BuildError(problem)
    if not _native.compile_module(wasm, code_cache_dir()):
        raise BuildError("The module is valid, but cannot be instantiated.")
    return wasm


def _too_large() -> BuildError:
    return BuildError(f"In a class, a module has at most {MOST_MODULE_MIB} MiB.")
