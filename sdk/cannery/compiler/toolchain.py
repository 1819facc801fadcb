"""The tools that cross-compile CPython: Zig's C compiler, `make`, and a Python for the host."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from cannery.build import conda
from cannery.compiler.sources import PYTHON_VERSION
from cannery.errors import BuildError
from cannery_emulator.paths import cache_dir

ZIG_VERSION = "0.15.2"
# Of the `ziglang` wheels for Linux and macOS, on x86-64 and ARM.
_ZIG_SHA256 = (
    "806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130",
    "edc0aa60ec964a4cf462d40f68d7de242ddf37fd9a80f2afaee6397059463230",
    "47af4f85e3e59bd672126cc026d3a01b516cad24b9a9ea075abfe8532f4c6bc1",
    "acae2a9ce67ed249ad68d42c21bc73b5f9d51a33ba5ea42f609f78683e8d9bb7",
)
CC = (
    "python -m ziglang cc -target wasm32-wasi -g0 -fno-sanitize=undefined "
    "-mcpu=mvp+bulk_memory+sign_ext+nontrapping_fptoint+mutable_globals"
)
_RELEASE_DATE = "1749656217"  # CPython writes the time of its build into `sys.version`
_LINES_SHOWN = 20


def install() -> None:
    """The caller holds the runtime's lock."""
    conda.install([f"python {PYTHON_VERSION}.*", "pip", "make"], _prefix())
    installed = _prefix() / f"zig-{ZIG_VERSION}.txt"
    if not installed.exists():
        hashes = "".join(f" --hash=sha256:{sha256}" for sha256 in _ZIG_SHA256)
        draft = installed.with_suffix(".draft")
        draft.write_text(f"ziglang=={ZIG_VERSION}{hashes}\n")
        # With the user's environment, which may say where packages come from.
        pip = f"bin/python -I -m pip install --no-compile --force-reinstall -r {draft.name}"
        _run(pip, _prefix(), dict(os.environ), lambda: None)
        draft.replace(installed)


def run(command: str, folder: Path, on_line: Callable[[], None] = lambda: None) -> None:
    """Runs a shell command with none of the user's settings, which would change what is built."""
    environment = {
        "PATH": os.pathsep.join([str(_prefix() / "bin"), *os.get_exec_path()]),
        "LC_ALL": "C",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "SOURCE_DATE_EPOCH": _RELEASE_DATE,
        "ZIG_GLOBAL_CACHE_DIR": str(_prefix() / "zig-cache"),
        "ZIG_LOCAL_CACHE_DIR": str(_prefix() / "zig-cache"),
    }
    _run(command, folder, environment, on_line)


def zig_folder() -> Path:
    return _prefix() / "lib" / "python3.13" / "site-packages" / "ziglang"


def _run(command: str, folder: Path, env: dict[str, str], on_line: Callable[[], None]) -> None:
    lines = []
    with subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        for line in process.stdout or ():
            lines.append(line.decode(errors="replace"))
            on_line()
    if process.returncode:
        ending = "".join(lines[-_LINES_SHOWN:]).rstrip()
        raise BuildError(f"Building the Python runtime failed in {folder}:\n{ending}")


def _prefix() -> Path:
    return cache_dir() / "toolchains" / f"python-{PYTHON_VERSION}"
